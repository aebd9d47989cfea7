"""What a comparison finds."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["tree", "attribute", "encoding", "values"]
KINDS: tuple[Kind, ...] = ("tree", "attribute", "encoding", "values")


@dataclass(frozen=True)
class Difference:
    path: str
    kind: Kind
    message: str
    name: str | None = None
    """The attribute or the aspect that differs."""
    first: str | None = None
    second: str | None = None
    """With `first`, each side as text, or None where it is absent. For values, those of the cell at `index`."""
    count: int | None = None
    """The cells that differ."""
    largest: float | None = None
    """The largest difference; None if the cells differ only in being missing, or are not numbers."""
    index: tuple[int, ...] | None = None
    """The cell with the largest difference, or else the first that differs."""
