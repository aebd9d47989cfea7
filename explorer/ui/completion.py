"""The names that can continue a formula which is being typed."""

import re
from collections.abc import Iterable

from explorer.api.formulas import ATTRIBUTES, CONSTANTS, FUNCTIONS, METHODS
from explorer.api.lazy import name_in_formula
from explorer.compute.periods import FIELDS
from explorer.errors import NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import join
from explorer.ui.messages import Completions

_MOST_NAMES, _MOST_OPTIONS = 20_000, 12
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def completions(snapshot: Snapshot, text: str) -> Completions:
    """`text` is all that stands before the caret. Only names are read from the file, and nothing is evaluated."""
    outside = _STRING.sub("()", text)
    dotted = re.split(r"[^\w.]", outside)[-1]
    owner, dot, word = dotted.rpartition(".")
    if "'" in outside or '"' in outside or not dotted or dotted[0].isdigit():
        known: list[tuple[str, str]] = []
    elif not dot:
        known = [*_members(snapshot, "/"), *_calls(FUNCTIONS), *((name, name) for name in CONSTANTS)]
    elif owner.endswith(".dt"):
        known = [(name, name) for name in FIELDS]
    elif owner == "np":
        known = _calls(FUNCTIONS)
    elif owner and _is_group(snapshot, group := join("/", owner.replace(".", "/"))):
        known = [(name, name) for name, _ in _members(snapshot, group) if name.isidentifier()]
    else:
        known = [*_calls(METHODS), *((name, name) for name in ATTRIBUTES)]
    options = [written for name, written in known if name.lower().startswith(word.lower())]
    options = [] if options == [word] else options
    return {"before": text, "word": word, "options": options if dot and not word else options[:_MOST_OPTIONS]}


def _calls(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, f"{name}(") for name in names]


def _members(snapshot: Snapshot, group: str) -> list[tuple[str, str]]:
    """Each name, and how a formula writes it."""
    names = snapshot.remember(("names to complete", group), lambda: snapshot.reader.names(group, 0, _MOST_NAMES))
    return [(name, name_in_formula(join(group, name))) for name in names]


def _is_group(snapshot: Snapshot, path: str) -> bool:
    try:
        return snapshot.node(path).kind == "group"
    except NodeNotFoundError:
        return False
