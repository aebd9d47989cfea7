"""A selection reduced to bins for a picture, with previews while a long pass runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explorer.compute.accumulator import Accumulator
from explorer.compute.bins import Bins
from explorer.compute.statistics import require_numbers, summary
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Piece
from explorer.decode.computed import Watching
from explorer.decode.selection import Selection
from explorer.job import Job

_PREVIEW_S = 0.12


@dataclass(frozen=True, eq=False)
class Binned:
    """Physical numbers with the selection's picked axes, NaN where a bin holds none."""

    layers: dict[str, np.ndarray]
    """Those asked for among "mean", "min" and "max"."""
    cells: np.ndarray | None
    """A `Cell` for each bin that is wholly unwritten or partly damaged; None if no bin is either."""
    damage: tuple[Damage, ...] = ()
    pending: np.ndarray | None = None
    """In a preview, the bins that nothing has been read for yet."""
    device: str = "CPU"
    """What served it: "CPU", "GPU" or "CPU + GPU"."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.layers.values()) + (0 if self.cells is None else self.cells.nbytes)


class Previews(Watching):
    """Passes a job on, and has previews shown so seldom that they take at most a tenth of the time."""

    def __init__(self, job: Job, show: Callable[[Piece | None], None], at_once: bool = False) -> None:
        super().__init__()
        self._job, self._show, self._due = job, show, time.monotonic() + (0 if at_once else _PREVIEW_S)

    def check(self) -> None:
        self._job.check()

    def report(self, done: int, total: int) -> None:
        self._job.report(done, total)

    def draft(self, so_far: Callable[[], Piece | None]) -> None:
        if (started := time.monotonic()) > self._due:
            self._show(so_far())
            self._due = time.monotonic() + max(3 * _PREVIEW_S, 10 * (time.monotonic() - started))


def bin_selection(
    array: Array,
    selection: Selection,
    factors: tuple[int, ...],
    wanted: tuple[str, ...] = ("mean",),
    errors: Errors = "raise",
    job: Job | None = None,
    preview: Callable[[Binned], None] | None = None,
    leads: tuple[int, ...] | None = None,
) -> Binned:
    """Bins of `factors` cells along each picked axis. `preview` gets the bins so far while a long pass runs."""
    require_numbers(array, "an overview")
    bins = Bins.of_size(selection.picked_shape, factors, leads or (0,) * len(factors))
    dtype = np.float32 if np.can_cast(array.recipe.dtype, np.float32) else np.float64

    def binned(found: Accumulator, pending: np.ndarray | None = None) -> Binned:
        layers = found.results(wanted, dtype)
        for layer in layers.values():
            if pending is not None:
                layer[pending] = np.nan
            layer.flags.writeable = False
        return Binned(layers, found.cells(), found.damage, pending, found.device)

    def compute() -> Binned:
        found = Accumulator(array, selection, bins, (*wanted, "unwritten"))
        if not preview:
            return binned(found.run(errors, job))
        pending = np.ones(bins.shape, bool)

        def show(draft: Piece | None) -> None:
            shown, unread = found, pending.copy()
            if draft:
                shown, box = found.with_draft(draft)
                unread[box] = False
            preview(binned(shown, unread))

        previews = Previews(job or Job(), show)
        for box in found.steps(errors, previews, keep=True):
            pending[box] = False
            previews.draft(lambda: None)
        return binned(found)

    return summary(array, ("bins", selection.key, bins, wanted, errors), compute)
