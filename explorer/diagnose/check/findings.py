"""What a check can find. The codes are stable; docs/inspecting.md explains each."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["fault", "advice"]
FAULTS = ("unreadable", "truncated", "damaged-chunk", "dangling-link", "missing-source", "missing-filter")
ADVICE = (
    *("unchecked", "attribute-type", "attribute-ignored", "chunks-small", "chunks-large", "chunks-shape"),
    *("packing-clips", "packing-wastes", "undeclared-fill", "coordinate-order", "readers-differ"),
    *("sibling-encoding", "sibling-packing", "sibling-grid", "time-gap", "time-overlap"),
)
_SEVERITIES: dict[str, Severity] = {**dict.fromkeys(FAULTS, "fault"), **dict.fromkeys(ADVICE, "advice")}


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
