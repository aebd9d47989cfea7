"""What `--select` takes by name and value, such as 'time=2007-07,lat=45,lon=-170:-120'."""

import re
from typing import Any

from explorer.conventions.dates import is_date
from explorer.errors import SelectionError

_VALUE = r"""(?:'[^']*'|"[^"]*"|\[[^\]]*\]|[^,=\[\]'"])"""
_PAIR = re.compile(rf"([^,=]+)=({_VALUE}++)(?:,|$)")
_ITEM = re.compile(r"""(?:'[^']*'|"[^"]*"|[^,])+""")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


def is_by_name(text: str) -> bool:
    return "=" in text


def parse_by_name(text: str) -> dict[str, Any]:
    """The values stay text, which each axis reads in its own way."""
    line, at, found = text.replace("\N{MINUS SIGN}", "-").strip(), 0, {}
    while at < len(line):
        if not (pair := _PAIR.match(line, at)) or not pair[2].strip():
            hint = "write NAME=VALUE, NAME=FROM:TO or NAME=[A,B], with commas between them"
            raise SelectionError(f"cannot read the selection at {line[at:]!r:.40}: {hint}")
        if (name := pair[1].strip()) in found:
            raise SelectionError(f"the selection names {name} twice")
        found[name], at = _value(pair[2].strip()), pair.end()
    return found


def _value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_unquoted(each) for each in _ITEM.findall(text[1:-1])]
    if _QUOTED.fullmatch(text) or is_date(text) or ":" not in text:
        return _unquoted(text)
    # The clock of a date has colons too.
    sides = ((text[:at].strip(), text[at + 1 :].strip()) for at, each in enumerate(text) if each == ":")
    parts = next((pair for pair in sides if all(not each or is_date(each) for each in pair)), None) or text.split(":")
    if len(parts) > 3:
        raise SelectionError(f"cannot read the slice {text!r:.60}: write FROM:TO or FROM:TO:STEP")
    return slice(*(_unquoted(each) or None for each in parts))


def _unquoted(text: str) -> str:
    return text.strip()[1:-1] if _QUOTED.fullmatch(text.strip()) else text.strip()
