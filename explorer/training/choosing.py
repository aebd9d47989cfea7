"""Which samples to keep, and which of them to test on."""

import math
from collections.abc import Collection
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np

from explorer.decode import tiles
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.chunk_index import chunk_grid
from explorer.training.samples import Samples, common_length, generator, members

_TILE_CELLS = 2**23
_LARGE_FILL = np.float64(1e20)


def valid_samples(
    predictors: Any,
    targets: Any = None,
    threshold: float | None = None,
    large_fill: bool = False,
    *,
    job: Job | None = None,
) -> np.ndarray:
    """Finds the samples that have no missing values, or few enough. It reads everything once, a tile at a time.

    Args:
        predictors: An array or a variable with samples along the first axis, or a dict or `Dataset` of them.
        targets: More of the same, whose missing values are counted apart.
        threshold: Drops a sample only if at least this share, from 0 to 1, of its predictors or targets is missing.
        large_fill: Whether magnitudes of 1e20 and more count as missing.
        job: A `Job`, for progress and cancelling.

    Returns:
        The indices of the samples to keep.

    Example:
        >>> training.valid_samples(np.array([[1, 2], [3, np.nan], [5, 6]])).tolist()
        [0, 2]
    """
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise ExplorerError(f"the threshold is a share from 0 to 1, not {threshold!r}")
    sides = [members(predictors, "predictors"), *([] if targets is None else [members(targets, "targets")])]
    keep = np.ones(common_length(each for side in sides for each in side.values()), bool)
    for side in sides:
        share = _missing_share(side.values(), 0, large_fill, job)
        keep &= share == 0 if threshold is None else share < threshold
    return np.flatnonzero(keep)


def missing_share(values: Any, axis: int = 0, *, large_fill: bool = False, job: Job | None = None) -> np.ndarray:
    """For each index along an axis, the share of its cells that are missing, from 0 to 1.

    Args:
        values: An array or a variable, or a dict or `Dataset` of them, whose cells are counted together.
        axis: The axis, by position.
        large_fill: Whether magnitudes of 1e20 and more count as missing.
        job: A `Job`, for progress and cancelling.

    Example:
        >>> training.missing_share(np.array([[1, 2], [3, np.nan]])).tolist()
        [0.0, 0.5]
    """
    arrays = members(values, "values").values()
    for each in arrays:
        if not (isinstance(axis, Integral) and -len(each.shape) <= axis < len(each.shape)):
            raise ExplorerError(f"{each.name}: there is no axis {axis!r} in the shape {each.shape}")
    common_length(arrays, axis)
    return _missing_share(arrays, axis, large_fill, job)


def _missing_share(arrays: Collection[Samples], axis: int, large_fill: bool, job: Job | None) -> np.ndarray:
    missing = np.sum([_count_missing(each, axis % len(each.shape), large_fill, job) for each in arrays], axis=0)
    cells = sum(math.prod(each.shape) // max(1, each.shape[axis]) for each in arrays)
    return missing / max(1, cells)


def _count_missing(samples: Samples, axis: int, large_fill: bool, job: Job | None) -> np.ndarray:
    shape = samples.shape
    tile = tiles.grown_tile(shape, samples.chunks, _TILE_CELLS)
    counts, others = np.zeros(shape[axis], np.int64), tuple(set(range(len(shape))) - {axis})
    for done, box in enumerate(tiles.boxes(shape, tile)):
        if job:
            job.report(done, math.prod(chunk_grid(shape, tile)))
        if (missing := _is_missing(samples.read(box), large_fill)).any():
            counts[box[axis]] += missing.sum(others, np.uint32)
    return counts


def _is_missing(values: np.ndarray, large_fill: bool) -> np.ndarray:
    data = np.ma.getdata(values)
    if data.dtype.names:
        fields = (_is_missing(values[name], large_fill).reshape(*data.shape, -1).any(-1) for name in data.dtype.names)
        return np.logical_or.reduce(list(fields))
    missing = data != data  # NaN and NaT.
    if data.dtype.kind == "O":
        missing |= np.equal(data, None)  # type: ignore[call-overload]
    if large_fill and data.dtype.kind in "fc":
        missing |= np.abs(data) >= _LARGE_FILL
    return missing | values.mask if np.ma.isMA(values) else missing


def split(n: Any, test_size: float, method: str = "last", seed: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Splits samples into a training set and a test set.

    Args:
        n: The number of samples, or an array of that length.
        test_size: A count, or a share below 1 that is rounded up.
        method: Whether the test samples are the "first", the "last" or "random" ones.
        seed: Fixes the random choice.

    Returns:
        The sorted indices of each set, (train, test).

    Example:
        >>> [each.tolist() for each in training.split(5, 0.3)]
        [[0, 1, 2], [3, 4]]
    """
    count = int(n) if isinstance(n, Integral) else common_length(members(n, "n").values())
    if isinstance(test_size, Real) and 0 < test_size < 1:
        test_size = math.ceil(Fraction(str(test_size)) * count)  # In binary, 0.07 * 100 is over 7.
    if not (isinstance(test_size, Integral) and 0 <= test_size <= count):
        raise ExplorerError(f"test_size is a count of the {count} samples or a share below 1, not {test_size!r}")
    if method not in ("first", "last", "random"):
        raise ExplorerError(f"the method is 'first', 'last' or 'random', not {method!r}")
    is_test = np.arange(count) >= count - test_size if method == "last" else np.arange(count) < test_size
    if method == "random":
        generator(seed).shuffle(is_test)
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)
