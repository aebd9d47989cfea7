"""Shuffled batches, in an order that decodes each chunk about once."""

import math
import sys
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from explorer.decode.selection import Selection
from explorer.errors import ExplorerError, SelectionError
from explorer.formats.streaming import read_ahead
from explorer.training.samples import Samples, common_length, generator, members

_SMALL_WINDOW_BYTES = 2**23
Window = tuple[np.ndarray, list[dict[Any, np.ndarray]]]
"""The sorted indices of the samples that are in memory together, and their values."""


class Batches:
    """One epoch. Iterating reads ahead, and `len` and indexing make it a dataset for PyTorch's `DataLoader`."""

    def __init__(self, inputs: list[dict[Any, Samples]], order: np.ndarray, size: int, window: int, shuffled: bool):
        self.indices = order
        """The samples, in the order that iterating gives them."""
        self._inputs, self._size, self._per_window, self._shuffled = inputs, size, window // size, shuffled
        self._held: tuple[int, Window] | None = None

    def __len__(self) -> int:
        return -(-len(self.indices) // self._size)

    def __iter__(self) -> Iterator[Any]:
        firsts = range(0, len(self), self._per_window)
        for first, window in zip(firsts, read_ahead(self._read, firsts), strict=True):
            for number in range(len(self))[first : first + self._per_window]:
                yield self._take(window, number)

    def __getitem__(self, number: int) -> Any:
        if not -len(self) <= number < len(self):
            raise SelectionError(f"there are {len(self)} batches, so there is none at {number}")
        number %= len(self)
        if self._shuffled:
            # A DataLoader deals the numbers out in turn. A run of batches each spares its workers the same chunks.
            workers = _loader_workers()
            turn, worker = divmod(number, workers)
            number = worker * (len(self) // workers) + min(worker, len(self) % workers) + turn
        first = number - number % self._per_window
        if not (held := self._held) or held[0] != first:
            held = self._held = first, self._read(first)
        return self._take(held[1], number)

    def _read(self, first: int) -> Window:
        wanted = np.unique(self.indices[first * self._size : (first + self._per_window) * self._size])
        return wanted, [{key: _unmasked(each, wanted) for key, each in arrays.items()} for arrays in self._inputs]

    def _take(self, window: Window, number: int) -> Any:
        rows = np.searchsorted(window[0], self.indices[number * self._size : (number + 1) * self._size])
        taken = [{key: values[rows] for key, values in arrays.items()} for arrays in window[1]]
        batch = tuple(arrays.get(None, arrays) for arrays in taken)
        return batch if len(batch) > 1 else batch[0]


def batches(
    *arrays: Any,
    batch_size: int = 32,
    indices: Any = None,
    shuffle: bool = True,
    seed: int | None = None,
    drop_last: bool = False,
    memory_mb: float = 256,
) -> Batches:
    """Makes one epoch of batches, in an order that decodes each chunk about once.

    Samples that share chunks are read together. These groups come in random order, and their samples are shuffled
    within windows of half of `memory_mb`. One window is served while the next is read.

    Args:
        *arrays: Arrays or variables with samples along the first axis, or dicts or `Dataset`s of them.
        batch_size: The samples in a batch.
        indices: The samples to use. By default, all.
        shuffle: Whether the order is random.
        seed: Fixes that order.
        drop_last: Whether to leave out a last batch that is not full.
        memory_mb: The budget for samples in memory, in units of 2²⁰ bytes.

    Returns:
        `Batches`. A batch is a NumPy array or a dict of them, or a tuple with one of those for each argument.

    Example:
        >>> [x.shape[0] for x, y in training.batches(store["u10"], t2m, batch_size=16, seed=0)]
        [16, 16, 5]
    """
    if not (isinstance(batch_size, Integral) and batch_size > 0):
        raise ExplorerError(f"batch_size must be a whole number from 1 up, not {batch_size!r}")
    if not (isinstance(memory_mb, Real) and 0 < memory_mb < math.inf):
        raise ExplorerError(f"memory_mb must be a positive number, not {memory_mb!r}")
    inputs = [members(each, f"array {number}") for number, each in enumerate(arrays, 1)]
    every = [each for arrays in inputs for each in arrays.values()]
    chosen = Selection.of((slice(None) if indices is None else indices,), (common_length(every),))
    order = np.array(chosen.indices(0), np.int64)

    # The array with the largest samples costs the most to decode twice, so its chunks set the runs.
    sizes = {each: max(1, math.prod(each.shape[1:]) * each.dtype.itemsize) for each in every}
    run = max(every, key=lambda each: (each.chunks[0] > 1, sizes[each])).chunks[0]
    room = min(int(memory_mb * 2**19), _SMALL_WINDOW_BYTES if run == 1 else sys.maxsize)
    window = max(1, room // sum(sizes.values()) // batch_size) * batch_size
    if shuffle:
        rng = generator(seed)
        rng.shuffle(order)
        places = rng.permutation(every[0].shape[0] // run + 1)
        order = order[np.argsort(places[order // run], kind="stable")]
        for first in range(0, len(order), window):
            rng.shuffle(order[first : first + window])
    return Batches(inputs, order[: len(order) - drop_last * (len(order) % batch_size)], batch_size, window, shuffle)


def _unmasked(samples: Samples, wanted: np.ndarray) -> np.ndarray:
    """PyTorch takes only the native byte order, and would drop a mask without a word."""
    values = samples.read(wanted)
    if np.ma.is_masked(values) and values.dtype.kind not in "fc":
        raise ExplorerError(
            f"{samples.name}: a batch of {values.dtype} cannot hold missing values; "
            "pass indices=valid_samples(...), or variable.to_xarray() for floats with NaN"
        )
    values = np.ma.filled(values, np.nan) if np.ma.is_masked(values) else np.ma.getdata(values)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _loader_workers() -> int:
    loaders = sys.modules.get("torch.utils.data")
    worker = loaders.get_worker_info() if loaders else None
    return worker.num_workers if worker else 1
