"""The contract of a device, which decodes chunks and works on them: the CPU, a GPU or a Dask cluster.

The simplest such work is here too: turning a piece into physical values on the device that holds it.
"""

import functools
from collections.abc import Callable, Generator, Hashable, Iterable
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from explorer.decode.blocks import Damage, Piece
from explorer.decode.chunks import Chunks
from explorer.decode.masks import filled
from explorer.decode.plan import Plan
from explorer.decode.recipe import Recipe
from explorer.decode.tasks import Tasks
from explorer.store.model import Box, Cell

Work = Callable[[Piece], Any]


class Portable(functools.partial[Any]):
    """Work that a GPU may do too: its first argument is the recipe, it pickles, and it runs on CuPy arrays."""

    on_host: Work | None = None
    """A shortcut that the CPU takes instead."""
    lands_in: Any = None
    """An array of the stored type that `on_host` copies each piece to, so that the CPU may as well decode there."""
    reads = False
    """Whether its result is as large as its piece."""
    stays_on_card = False
    """Whether the arrays in its result are wanted in the card's memory."""
    reduces: tuple[int, ...] = ()
    """The axes along which it combines cells. A block that is long in these has a small result."""
    merge: Callable[[Box, Iterable[Any]], Any] | None = None
    """Joins the results of the pieces that fill a box into one, so that a remote worker sends less back."""
    variant: Hashable = None
    """What, besides its function and recipe, decides which kernels a GPU compiles for it."""

    @property
    def recipe(self) -> Recipe:
        return cast(Recipe, self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Portable, (self.func, *self.args)


class Summarising(functools.partial[Any]):
    """Work that pickles and has a small result, but that a GPU cannot do. It may have `reduces` and `merge` too."""


def summarises(work: Work) -> bool:
    """Whether it is worth sending to a cluster."""
    return isinstance(work, Summarising) or (isinstance(work, Portable) and not work.reads)


class Served(NamedTuple):
    result: Any
    chunks: int
    """How many chunks it covers."""
    device: str
    """What served it, in words for the user."""


class Device(Hashable, Protocol):
    @property
    def name(self) -> str: ...

    @property
    def notice(self) -> str | None:
        """Why the CPU has taken over, if it has."""

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        """Decodes the plan's chunks, in blocks of its own choosing, and yields what `work` makes of each piece.

        `keep` asks for the decoded blocks to stay cached. Closing the generator cancels the rest.
        """

    def compute(self, tasks: Tasks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        """Like `map`, for the blocks of a selection, a formula or a moving window."""


class Physical(NamedTuple):
    where: tuple[slice, ...]
    values: Any
    missing: Any
    """The damaged cells, and the missing ones that NaN does not mark; None if there are none."""


def physical_piece(recipe: Recipe, piece: Piece) -> tuple[Physical, tuple[Damage, ...]]:
    values = np.empty_like(piece.values, recipe.dtype, "C")
    missing = recipe.apply(piece.values, values)
    if recipe.packed and recipe.rules and not isinstance(values, np.ndarray):
        values = filled(values, np.isnan(values), np.nan)  # A GPU's product of NaN is another NaN.
    if piece.damage:
        damaged = piece.cells == Cell.DAMAGED.value
        missing = damaged if missing is None else missing | damaged
    return Physical(piece.where, values, missing), piece.damage


def reading(recipe: Recipe, on_host: Work | None = None, stays_on_card: bool = False) -> Portable:
    """The work of a plain read, which gives a `Physical` for each piece."""
    work = Portable(physical_piece, recipe)
    work.reads, work.on_host, work.stays_on_card = True, on_host, stays_on_card
    return work
