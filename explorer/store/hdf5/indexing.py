"""Asks libhdf5 where a dataset's chunks are."""

import math
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from h5py import h5s

from explorer import limits
from explorer.store.chunk_index import ChunkIndex, chunk_grid


def chunk_index(dataset: Any, coords: np.ndarray | None, still_working: Callable[[], None]) -> ChunkIndex:
    chunks = dataset.get_create_plist().get_chunk()
    grid = chunk_grid(dataset.shape, chunks)
    most = dataset.get_space().get_simple_extent_dims(True)
    grows_inside = most.count(h5s.UNLIMITED) == 1 and most[0] != h5s.UNLIMITED
    numbers = array("Q")

    def note(chunk: Any) -> None:
        numbers.extend(chunk[0])
        numbers.extend((chunk[2], chunk[3], chunk[1]))
        if not len(numbers) % 4096:
            still_working()

    if coords is None or grows_inside:
        dataset.chunk_iter(note)
    else:
        for origin in (coords[(coords < grid).all(axis=1)] * chunks).tolist():
            found = dataset.get_chunk_info_by_coord(tuple(origin))
            if found.byte_offset is not None:
                note((origin, *found[1:]))
    rows = np.minimum(np.frombuffer(numbers, np.uint64), limits.CELLS).astype(np.int64).reshape(-1, len(chunks) + 3)
    rows[:, :-3] //= chunks
    if grows_inside and len(rows):
        _repair_extensible_array(dataset, rows[:, :-3], chunks, most)
    return ChunkIndex.from_rows(grid, rows)


def _repair_extensible_array(dataset: Any, coords: np.ndarray, chunks: tuple[int, ...], most: tuple[int, ...]) -> None:
    """Corrects the coordinates that libhdf5 2.0 gives for an extensible array whose growing axis is not first.

    Such an index moves that axis to the front. libhdf5 does not move it back when it lists the chunks, and
    so reports them all at zero along the earlier axes, and too far along the growing one. Then the furthest
    chunk that it reports does not exist, which is how the fault is told from a sound answer.
    """
    axis = most.index(h5s.UNLIMITED)
    furthest = coords[coords[:, axis].argmax()] * chunks
    if coords[:, :axis].any() or _exists(dataset, tuple(furthest.tolist())):
        return
    before = chunk_grid(most[:axis], chunks[:axis])
    coords[:, axis], position = np.divmod(coords[:, axis], math.prod(before))
    coords[:, :axis] = np.stack(np.unravel_index(position, before), axis=1)


def _exists(dataset: Any, origin: tuple[int, ...]) -> bool:
    try:
        return (np.array(origin) < dataset.shape).all() and bool(dataset.read_direct_chunk(origin)[1])
    except (OSError, RuntimeError, ValueError):
        return False
