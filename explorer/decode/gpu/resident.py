"""The parent's record of the decoded chunks that the worker holds, in slabs of one batch each."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.blocks import Grid
from explorer.decode.plan import Block


class Share(NamedTuple):
    """The chunks that one slab gives a block."""

    slab: int
    rows: np.ndarray
    """Their positions in the block, ascending."""
    places: np.ndarray
    """Their positions in the slab."""


class OnCard(NamedTuple):
    """A block whose written chunks the worker holds."""

    grid: Grid
    block: Block
    shares: list[Share]
    orders: tuple[Any, ...] = ()
    """As an input of a task, the `orders` of the selection that it gives."""


@dataclass(eq=False)
class _Slab:
    variable: Hashable
    positions: np.ndarray
    """Of its chunks in the variable's flattened grid, ascending."""
    nbytes: int
    keep: bool
    users: int = 1


class Resident:
    """A slab stays while a block uses it. After that, the least recently used goes first."""

    def __init__(self, budget_bytes: int) -> None:
        self.budget_bytes = budget_bytes
        self._slabs: OrderedDict[int, _Slab] = OrderedDict()
        self._lock = threading.Lock()
        self._numbers = itertools.count()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(slab.nbytes for slab in self._slabs.values())

    def holds(self, variable: Hashable) -> bool:
        with self._lock:
            return any(slab.variable == variable for slab in self._slabs.values())

    def new_number(self) -> int:
        return next(self._numbers)

    def find(self, variable: Hashable, positions: np.ndarray, use: bool) -> tuple[list[Share], np.ndarray]:
        """What is resident, and the rows that are not. With `use`, each share stays until it is released."""
        shares, lacking = [], np.arange(len(positions))
        with self._lock:
            for number, slab in list(self._slabs.items()):
                if slab.variable != variable or slab.positions[0] > positions[-1] or slab.positions[-1] < positions[0]:
                    continue
                places = np.searchsorted(slab.positions[:-1], positions[lacking])
                found = slab.positions[places] == positions[lacking]
                if found.any():
                    shares.append(Share(number, lacking[found], places[found]))
                    lacking = lacking[~found]
                    if use:
                        slab.users += 1
                        self._slabs.move_to_end(number)
        return shares, lacking

    def add(self, number: int, variable: Hashable, positions: np.ndarray, nbytes: int, keep: bool) -> None:
        """Notes a new slab, which is in use."""
        with self._lock:
            self._slabs[number] = _Slab(variable, positions, nbytes, keep)

    def discard_all(self) -> None:
        """No slab is found again, and each is dropped once no block uses it."""
        with self._lock:
            for slab in self._slabs.values():
                slab.variable, slab.keep = None, False

    def release(self, shares: list[Share]) -> list[int]:
        """Returns the slabs that the worker must now drop."""
        with self._lock:
            for share in shares:
                self._slabs[share.slab].users -= 1
            excess = sum(slab.nbytes for slab in self._slabs.values() if slab.keep) - self.budget_bytes
            dropped = []
            for number, slab in list(self._slabs.items()):
                if not slab.users and (excess > 0 or not slab.keep):
                    excess -= slab.nbytes if slab.keep else 0
                    del self._slabs[number]
                    dropped.append(number)
            return dropped
