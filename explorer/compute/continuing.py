"""Carries the saved sums of a series over to the same series with more files, so that only those are read."""

from typing import Any

import numpy as np

from explorer.compute.bins import Bins, LabelledBins
from explorer.decode.array import Array
from explorer.decode.blockwise import undescribed
from explorer.decode.selection import Pick, as_index
from explorer.decode.stored import StoredChunks
from explorer.disk_cache import folder, keys
from explorer.store.model import StepOrigins


class Continuation:
    """The steps of one pass over a variable of a series, and the bin that each falls into.

    A small entry, whose name leaves out how many steps there are, points to the latest sums of such a pass.
    """

    def __init__(self, origins: StepOrigins, picks: tuple[Pick, ...], bins: Bins, key: Any) -> None:
        self.axis = axis = origins.axis
        self._steps, self._bins = origins.tokens[as_index(picks[axis])], bins.numbers_along(axis)
        across = [(pick, bins.factors[at], bins.leads[at]) for at, pick in enumerate(picks) if at != axis]
        self._name = keys.name_of(("latest", origins.context, self._steps[:1], across, bins.is_single, key))

    @classmethod
    def of(cls, array: Array, picks: tuple[Pick, ...], bins: Bins, key: Any) -> "Continuation | None":
        """`key` has all else that decides the sums."""
        chunks = undescribed(array.chunks)
        origins = chunks.snapshot.step_origins(chunks.info) if isinstance(chunks, StoredChunks) else None
        if not origins or (isinstance(bins, LabelledBins) and bins.axis != origins.axis):
            return None
        return cls(origins, picks, bins, (array.raw, array.recipe, key))

    @property
    def state(self) -> dict[str, np.ndarray]:
        """What must be saved with the sums."""
        return {"steps": self._steps, "bins": self._bins}

    def point_to(self, name: str) -> None:
        if self._name:
            folder.save(self._name, name)

    def earlier(self) -> tuple[dict[str, Any], np.ndarray, np.ndarray] | None:
        """Saved sums of some of these steps, the positions that those have now, and each bin's old and new number."""
        name = self._name and folder.load(self._name)
        if not (state := name and folder.load(name)):
            return None
        positions = np.flatnonzero(np.isin(self._steps, state["steps"]))
        if not np.array_equal(self._steps[positions], state["steps"]):
            return None
        pairs = np.unique(np.stack([state["bins"], self._bins[positions]]), axis=1)
        is_one_to_one = all(len(np.unique(each)) == len(each) for each in pairs)
        return (state, positions, pairs) if is_one_to_one else None

    def runs_beside(self, positions: np.ndarray) -> list[range]:
        """The positions of all other steps."""
        edges = np.concatenate([[-1], positions, [len(self._steps)]])
        return [range(int(edges[at]) + 1, int(edges[at + 1])) for at in np.flatnonzero(np.diff(edges) > 1)]
