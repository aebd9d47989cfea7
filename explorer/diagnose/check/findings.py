"""What a check can find, and the wording of faults. The codes are stable; docs/inspecting.md explains each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from explorer.decode.array import Array
from explorer.decode.blocks import Damage
from explorer.store.extras import INSTALL

Severity = Literal["fault", "advice"]
FAULTS = ("unreadable", "truncated", "damaged-chunk", "dangling-link", "missing-source", "missing-filter")
ADVICE = (
    *("unchecked", "attribute-type", "attribute-ignored", "chunks-small", "chunks-large", "chunks-shape"),
    *("packing-clips", "packing-wastes", "undeclared-fill", "coordinate-order", "readers-differ"),
    *("sibling-encoding", "sibling-packing", "sibling-grid", "time-gap", "time-overlap"),
)
_SEVERITIES: dict[str, Severity] = {**dict.fromkeys(FAULTS, "fault"), **dict.fromkeys(ADVICE, "advice")}
MOST_CHUNKS = 1000
"""Of one variable's damaged chunks, this many are listed."""
_CAUSES = (
    ("libhdf5 ", "unreadable"),
    ("truncated", "truncated"),
    ("needs the filter", "missing-filter"),
    ("virtual source", "missing-source"),
    ("its values are in", "missing-source"),
    *((words, "unchecked") for words in ("its type", "a raster image", "a DAP sequence", "DAP4's type")),
    *((words, "unchecked") for words in ("No Zarr data type", "is not known, so it is not read")),
    ("over the limit", "unchecked"),
)
_REMEDIES = {
    "unreadable": "Restore the file from a good copy, or download it again.",
    "truncated": "Copy or download the file again.",
    "damaged-chunk": "Restore the file from a good copy; --errors mask reads the rest.",
    "dangling-link": "Put its target back, or delete the link.",
    "missing-source": "Put the source where the file looks for it.",
    "missing-filter": "Install the filter's plugin, and name its folder in HDF5_PLUGIN_PATH.",
    "unchecked": "Its values were not checked; try the program that wrote them.",
}


@dataclass(frozen=True)
class Finding:
    """One fault or piece of advice from `check`."""

    file: str
    """The file's name."""
    path: str
    """The node's path."""
    code: str
    """The kind of finding, such as "damaged-chunk"."""
    message: str
    """What is wrong, then what to do."""
    chunk: tuple[int, ...] | None = None
    """The index of a damaged chunk's first element."""
    command: str | None = None
    """The `h5nc rewrite` that the message ends with, if one helps."""

    @property
    def severity(self) -> Severity:
        """ "fault" if something cannot be read, and otherwise "advice"."""
        return _SEVERITIES[self.code]


def fault(file: str, path: str, reason: str, code: str | None = None, chunk: tuple[int, ...] | None = None) -> Finding:
    reason = reason.removeprefix(f"{file}: ").removeprefix(f"{path}: ").rstrip(".")
    code = code or code_of(reason) or "unreadable"
    remedy = "Install that, and check the file again." if INSTALL in reason else _REMEDIES[code]
    return Finding(file, path, code, f"{reason}. {remedy}", chunk)


def code_of(reason: str) -> str | None:
    return next((code for words, code in _CAUSES if words in reason), None)


def damage_findings(array: Array, damage: list[Damage], count: int) -> Iterator[Finding]:
    """A finding for each damaged chunk. A cause that many chunks share, such as truncation, is reported once."""
    file, shared = array.snapshot.name, set()
    for each in damage:
        code = code_of(each.reason)
        if code not in ("truncated", "missing-source", "missing-filter"):
            yield fault(file, array.path, str(each), "damaged-chunk", each.chunk)
        elif code not in shared:
            shared.add(code)
            yield fault(file, array.path, str(each), code, each.chunk)
    if count > len(damage) and not shared:
        yield fault(file, array.path, f"{count - len(damage):,} more chunks cannot be read", "damaged-chunk")
