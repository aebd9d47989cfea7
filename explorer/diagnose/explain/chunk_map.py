"""The chunk grid as a picture, reduced where there are more chunks than room."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.decode.array import Array
from explorer.decode.plan import touched_along
from explorer.decode.selection import Selection
from explorer.diagnose.explain.read_cost import stored_selection, touched
from explorer.errors import ExplorerError
from explorer.job import Job


@dataclass(frozen=True, eq=False)
class ChunkMap:
    """A variable's chunks in rows and columns of bins. A bin includes all selected chunks along the other axes."""

    axes: tuple[int | None, int]
    """The variable's axes that run down and across. With one axis there is one row."""
    edges: tuple[np.ndarray, np.ndarray]
    """The cell index at which each row and each column starts, and at which the last ends."""
    steps: tuple[int, int]
    """The chunks in one bin, down and across."""
    written: np.ndarray
    """For each bin, the number of written chunks."""
    unwritten: np.ndarray
    """For each bin, the number of chunks that were never written."""
    damaged: np.ndarray
    """For each bin, the number of damaged chunks."""
    stored_bytes: np.ndarray
    """The mean over the written chunks; NaN where there is none."""
    ratio: np.ndarray
    """Decoded over stored bytes."""
    verified: bool
    """Whether the chunks were decoded. Otherwise `damaged` counts only what shows in the chunk index."""


def chunk_map(
    array: Array,
    selection: Selection | None = None,
    shape: tuple[int, int] = (128, 256),
    verify: bool = False,
    job: Job | None = None,
) -> ChunkMap:
    """With a selection, along the last two axes that it keeps; without, along the two that have the most chunks."""
    if not array.info.storage.chunks:
        raise ExplorerError(f"{array.label} has no chunks: its layout is {array.info.storage.layout}")
    kept = selection.kept_axes[-2:] if selection else []
    selection, sides = stored_selection(array, selection or array.select()), array.chunks.shape
    numbers = [touched_along(pick, side) for pick, side in zip(selection.picks, sides, strict=True)]
    axes = kept or sorted(sorted(range(len(sides)), key=lambda axis: len(numbers[axis]))[-2:])
    steps = [max(1, -(-len(numbers[axis]) // most)) for axis, most in zip(axes, shape[-len(axes) :], strict=True)]
    counts, edges = [], []
    for axis, step in zip(axes, steps, strict=True):
        along = numbers[axis]
        starts = np.array(along[::step], np.int64)
        counts.append(np.minimum(step, len(along) - step * np.arange(len(starts))))
        end = min((along[-1] + 1) * sides[axis], array.info.shape[axis]) if len(along) else 0
        edges.append(np.append(starts * sides[axis], end))
    if len(axes) == 1:
        counts, edges, steps = [np.ones(1, np.int64), *counts], [np.array([0, 1]), *edges], [1, *steps]
    grid = (len(counts[0]), len(counts[1]))

    def gathered(coords: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        at = np.zeros(len(coords), np.int64)
        for axis, lines in zip(axes, edges[-len(axes) :], strict=True):
            at = at * (len(lines) - 1) + np.searchsorted(lines[:-1], coords[:, axis] * sides[axis], "right") - 1
        return np.bincount(at, weights, math.prod(grid)).reshape(grid)

    index = array.stored.index()
    inside = touched(array, selection, coords := index.coords())
    coords, sizes, offsets = coords[inside], index.locations.sizes[inside], index.locations.offsets[inside]
    lost = coords[~array.stored.sound(offsets, sizes)]
    if verify:
        plan = array.chunks.plan(selection.picks, skip_unwritten=True)
        scan = array.scan(plan, lambda piece: (None, piece.damage), "mask", job)
        lost = (
            np.array([each.chunk for _, damage in scan for each in damage], np.int64).reshape(-1, len(sides)) // sides
        )
    written = gathered(coords)
    depth = math.prod(len(each) for axis, each in enumerate(numbers) if axis not in axes)
    with np.errstate(invalid="ignore", divide="ignore"):
        stored = gathered(coords, sizes) / written
        ratio = array.chunks.nbytes / stored
    return ChunkMap(
        (axes[0] if len(axes) > 1 else None, axes[-1]),
        (edges[0], edges[1]),
        (steps[0], steps[1]),
        written,
        np.outer(*counts) * depth - written,
        gathered(lost),
        stored,
        ratio,
        verify,
    )
