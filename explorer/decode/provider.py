"""The contract of what an `Array` reads from. `stored.py` and `computed.py` implement it."""

from collections.abc import Generator, Hashable
from typing import Protocol, runtime_checkable

import numpy as np

from explorer.decode.device import Device, Served, Work
from explorer.decode.plan import Plan
from explorer.decode.selection import Pick, Selection
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo


class Provider(Protocol):
    """The raw values of one variable, as a grid of chunks."""

    info: VariableInfo
    label: str
    """What messages call the variable."""
    shape: tuple[int, ...]
    """The shape of one chunk."""
    nbytes: int
    """The size of one chunk's raw values."""
    identity: Hashable
    """A cache key, which two providers share only if their chunks are equal."""
    mutable: bool
    """Whether the values can change unnoticed, as the caller's own array can. Nothing made of them may be cached."""
    snapshots: tuple[Snapshot, ...]
    """The files that the values come from."""

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        """The blocks that hold these cells. With `skip_unwritten`, it may leave out chunks that were never written."""

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        """Yields what `work` makes of each piece of the plan. `keep` asks for the blocks to stay cached."""

    def verify(self, since: float) -> None:
        """Raises FileChangedError if a read that began at `since` (monotonic) may be stale."""

    def read_small(self, picks: tuple[Pick, ...]) -> np.ndarray | None:
        """A new array of raw values with no damage, if it can be had without a device."""

    def read_ahead(self, picks: tuple[Pick, ...]) -> bool:
        """Hears of each read that may be part of a loop, and tells whether it has begun on the next ones."""


@runtime_checkable
class Selectable(Protocol):
    """A provider that would lose its nature, such as being sparse, if a selection of it were read cell by cell."""

    def selected(self, selection: Selection) -> Provider | None:
        """A provider of its own kind for these cells, if there can be one."""
