"""The components' scripts and stylesheets, as text."""

import functools
import re
from importlib.util import find_spec
from pathlib import Path

_IMPORT = re.compile(r'^import [^;]*? from "\./(.*?)";\n', re.MULTILINE)


@functools.cache
def static(name: str) -> str:
    return Path(__file__).with_name("static").joinpath(name).read_text(encoding="utf-8")


def bokeh_script() -> Path:
    """Where BokehJS is, found without the wait for Bokeh's import."""
    found = find_spec("bokeh")
    assert found and found.origin
    return Path(found.origin).with_name("server") / "static" / "js" / "bokeh.min.js"


def script(name: str) -> str:
    """A module with those that it imports written in, because a notebook has nowhere to fetch them from."""
    parts: dict[str, str] = {}

    def include(each: str) -> None:
        for needed in _IMPORT.findall(static(each)):
            if needed not in parts:
                include(needed)
        parts[each] = _IMPORT.sub("", static(each))

    include(name)
    return "\n".join(parts.values())
