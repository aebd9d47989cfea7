"""Which results of a pass over an array are saved in the disk cache, and under what key."""

import math
import time
from collections.abc import Callable
from typing import Any

from explorer import limits
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.plan import touched_along
from explorer.decode.selection import Pick
from explorer.disk_cache import folder, keys
from explorer.job import Job
from explorer.store.objects import FROM_CACHE

LEAST_BYTES, LEAST_S = 2**23, 0.02
"""A shorter pass takes little more than looking for its result, or than writing it."""
BYTES_PER_S = 2**26
"""How much may be written for each second of a pass, which then gets a few percent longer at most."""


def is_worth_saving(array: Array, picks: tuple[Pick, ...]) -> bool:
    chunks = array.chunks
    if chunks.mutable or not (chunks.snapshots and limits.disk_cache_bytes()):
        return False
    touched = math.prod(map(len, map(touched_along, picks, chunks.shape)))
    is_scattered = touched > 1 and any(each.is_scattered for each in chunks.snapshots)
    return is_scattered or touched * chunks.nbytes >= LEAST_BYTES


class Saved:
    """One result of a pass that is about to begin. `key` tells it from all others of the same array."""

    def __init__(self, array: Array, key: Any) -> None:
        self._array, self._key, self._started = array, key, time.perf_counter()
        self.name = self._name()

    def load(self, job: Job | None) -> Any:
        """None if it was not saved. Like a read, it raises if the file has just changed."""
        if job:
            job.check()
        if (value := self.name and folder.load(self.name)) is not None:
            self._array.chunks.verify(FROM_CACHE)
            if job:
                job.report(1, 1)
        return value

    def save(self, value: Any, took_s: float) -> bool:
        """Only for a pass that met no damage, which may be a passing fault. It tells whether the value was kept."""
        # The pass may have followed links to further files.
        is_settled = self.name is not None and took_s >= LEAST_S and self.name == self._name()
        return is_settled and folder.save(str(self.name), value, took_s * BYTES_PER_S)

    @property
    def elapsed_s(self) -> float:
        return time.perf_counter() - self._started

    def _name(self) -> str | None:
        array = self._array
        return keys.name_of((array.identity, array.recipe, array.chunks.snapshots, self._key))


def saved_values(
    array: Array, picks: tuple[Pick, ...], key: Any, job: Job | None, compute: Callable[[], Decoded]
) -> Decoded:
    """`compute` makes a pass over the picked cells."""
    saved = Saved(array, (picks, key)) if is_worth_saving(array, picks) else None
    if saved and (values := saved.load(job)) is not None:
        return Decoded(values)
    found = compute()
    if saved and not found.damage:
        saved.save(found.values, saved.elapsed_s)
    return found
