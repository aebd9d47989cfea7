"""What a community's module gives for a node that stands for another array than the one that is stored."""

from dataclasses import dataclass

from explorer.decode.provider import Provider


@dataclass(frozen=True, eq=False)
class Assembly:
    """One array in CF's terms, such as a sparse matrix, a stack of detector blocks, or a table as an array of records.

    It is complete in itself: the scales of its dimensions and the names in its attributes refer to its `companions`.
    """

    chunks: Provider
    """Its `info.path` is that of the node, unless the node is the root, which has no name."""
    companions: tuple[Provider, ...] = ()
    """Its coordinates and the like, stored or computed, each under its `info.path`."""
    notes: tuple[str, ...] = ()
    """What had to be left undecoded."""
    takes_hints: bool = False
    """Whether communities add their implied coordinates to it, as they do to a stored variable."""
