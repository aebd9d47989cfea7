"""What a comparison finds."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["tree", "attribute", "encoding", "values"]
KINDS: tuple[Kind, ...] = ("tree", "attribute", "encoding", "values")


@dataclass(frozen=True)
class Difference:
    """One way in which two files differ."""

    path: str
    """The node's path."""
    kind: Kind
    """"tree", "attribute", "encoding" or "values"."""
    message: str
    """The difference, in words."""
    name: str | None = None
    """The attribute or the aspect that differs."""
    first: str | None = None
    """The first file's side as text, or None where it is absent. For values, that of the cell at `index`."""
    second: str | None = None
    """The same for the second file."""
    count: int | None = None
    """The number of cells that differ."""
    largest: float | None = None
    """The largest difference; None if the cells differ only in being missing, or are not numbers."""
    index: tuple[int, ...] | None = None
    """The cell with the largest difference, or else the first that differs."""
