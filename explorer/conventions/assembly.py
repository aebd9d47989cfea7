"""What a community's module gives for a node that stands for another array than the one that is stored."""

from dataclasses import dataclass, replace

from explorer.conventions.hints import Hints, Implied
from explorer.conventions.supplement import Supplement
from explorer.decode.array import Array
from explorer.decode.blockwise import Redescribed
from explorer.decode.namespace import Namespace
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
    raw_chunks: Provider | None = None
    """The values as they are stored, where `chunks` has corrected them."""
    takes_hints: bool = False
    """Whether communities add their implied coordinates to it, as they do to a stored variable."""


def with_implied(chunks: Provider, implied: list[Implied]) -> tuple[Provider, tuple[Provider, ...]]:
    """For an assembly: its chunks, with these coordinates on their axes, and the chunks of the coordinates."""
    hints = Hints(implied=implied)
    supplement = Supplement(Array(chunks, namespace=Namespace([chunks], {})), hints)
    dims = tuple(replace(dim, scale=hints.coordinates.get(axis)) for axis, dim in enumerate(chunks.info.dims))
    return Redescribed(chunks, replace(chunks.info, dims=dims)), tuple(supplement.variables.values())
