"""Faults: whatever keeps a value from being read."""

from collections.abc import Iterator

from explorer.decode.array import Array
from explorer.decode.blocks import Damage
from explorer.diagnose.check.findings import Finding

MOST_CHUNKS = 1000
"""Of one variable's damaged chunks, this many are listed."""
_CAUSES = (
    ("libhdf5 ", "unreadable"),
    ("truncated", "truncated"),
    ("needs the filter", "missing-filter"),
    ("virtual source", "missing-source"),
    ("its values are in", "missing-source"),
    ("its type", "unchecked"),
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


def fault(file: str, path: str, reason: str, code: str | None = None, chunk: tuple[int, ...] | None = None) -> Finding:
    reason = reason.removeprefix(f"{file}: ").removeprefix(f"{path}: ").rstrip(".")
    code = code or code_of(reason) or "unreadable"
    return Finding(file, path, code, f"{reason}. {_REMEDIES[code]}", chunk)


def code_of(reason: str) -> str | None:
    return next((code for words, code in _CAUSES if words in reason), None)


def damage_findings(array: Array, damage: list[Damage], count: int) -> Iterator[Finding]:
    """One for each damaged chunk, but one in all for a cause that many share."""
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
