"""A selection reduced to at most a given shape."""

import operator
from collections.abc import Sequence

import numpy as np

from explorer.compute.binning import bin_selection
from explorer.decode.array import Array, Errors
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError, SelectionError
from explorer.job import Job

_LAYERS = {"mean": ("mean",), "min": ("min",), "max": ("max",), "peak": ("mean", "min", "max")}
_MOST_BINS = 2**28


def overview(
    array: Array,
    shape: int | Sequence[int],
    selection: Selection,
    how: str | None = None,
    errors: Errors = "raise",
    job: Job | None = None,
) -> np.ndarray:
    kept = selection.kept_axes
    how = how or ("peak" if len(kept) == 1 else "mean")
    if how not in _LAYERS:
        raise ExplorerError(f"how must be one of {', '.join(_LAYERS)}, not {how!r}")
    factors, leads = [1] * len(selection.picks), [0] * len(selection.picks)
    for axis, most in zip(kept, _checked(array, shape, len(kept)), strict=True):
        length, order = len(selection.picks[axis]), selection.orders[axis]
        if isinstance(order, np.ndarray) and len(order) > most:
            raise SelectionError(f"{array.label}: a list of indices must be in ascending order to be reduced")
        factors[axis] = max(1, -(-length // most))
        if isinstance(order, slice) and order.step:  # Reversed: the short bin is the first in storage order.
            leads[axis] = -length % factors[axis]
    if selection.size // np.prod(factors, dtype=float) > _MOST_BINS:
        raise ExplorerError(f"{array.label}: an overview can have at most {_MOST_BINS:,} cells")
    layers = bin_selection(array, selection, tuple(factors), _LAYERS[how], errors, job, leads=tuple(leads)).layers
    if how == "peak":
        # Both extremes of a bin of two are equally far from its mean, so the level comes from its neighbours too.
        level = _smoothed(layers["mean"], kept[-1]) if kept else layers["mean"]
        values = np.where(layers["max"] - level < level - layers["min"], layers["min"], layers["max"])
    else:
        values = layers[how].copy()
    return selection.arrange(values)


def _smoothed(means: np.ndarray, axis: int) -> np.ndarray:
    """The median of each bin and its two neighbours."""
    at = np.arange(means.shape[axis])
    before, after = (means.take(at + step, axis, mode="wrap") for step in (-1, 1))
    middle = np.fmax(np.fmin(before, after), np.fmin(np.fmax(before, after), means))
    return np.asarray(middle)


def _checked(array: Array, shape: int | Sequence[int], rank: int) -> list[int]:
    try:
        lengths = [operator.index(each) for each in np.atleast_1d(shape)]
    except (TypeError, ValueError):
        lengths = [0]
    if len(lengths) != rank or any(each < 1 for each in lengths):
        ending = "" if rank == 1 else "s"
        raise SelectionError(
            f"{array.label}: the selection has {rank} dimension{ending}, "
            f"so the overview's shape must be {rank} positive integer{ending}, not {shape!r}"
        )
    return lengths
