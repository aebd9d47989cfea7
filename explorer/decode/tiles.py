"""Tiles: boxes of whole chunks that fit in memory, and cut through few chunks of another shape."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.store.chunk_index import chunk_grid
from explorer.store.model import Box

Shape = tuple[int, ...]
_LEAST_TILE_BYTES = 2**24


def tile_shape(shape: Shape, unit: Shape, source: Shape, itemsize: int, most_bytes: int) -> Shape:
    """Starts from `unit`, and keeps doubling the side that saves the most decoding of `source` chunks."""
    tile = tuple(min(side, length) for side, length in zip(unit, shape, strict=True))
    while rereads(shape, tile, source) > 1.1 or math.prod(tile) * itemsize < _LEAST_TILE_BYTES:
        larger = [
            (*tile[:axis], min(2 * tile[axis], shape[axis]), *tile[axis + 1 :])
            for axis in reversed(range(len(shape)))
            if tile[axis] < shape[axis]
        ]
        larger = [each for each in larger if math.prod(each) * itemsize <= most_bytes]
        if not larger:
            break
        tile = min(larger, key=lambda each: rereads(shape, each, source))
    return tile


def grown_tile(shape: Shape, chunks: Shape, cells: int, first: tuple[int, ...] = ()) -> Shape:
    """Whole chunks, of about that many cells. It grows along the `first` axes first, and otherwise from the last."""
    tile = [max(1, min(side, length)) for side, length in zip(chunks, shape, strict=False)]
    for axis in sorted(range(len(tile)), key=lambda axis: (axis not in first, -axis)):
        tile[axis] = max(1, min(shape[axis], tile[axis] * max(1, cells // math.prod(tile))))
    return tuple(tile)


def rereads(shape: Shape, tile: Shape, source: Shape) -> float:
    """How many times the average input chunk is decoded: once more for each cut through it."""
    return math.prod(
        1 + ((length - 1) // side - (length - 1) // math.lcm(side, chunk)) / -(-length // chunk)
        for length, side, chunk in zip(shape, tile, source, strict=True)
    )


def box_at(coord: Shape | list[int], sides: Shape, shape: Shape) -> Box:
    """The cells of the chunk or tile at these grid coordinates, cut to `shape`."""
    return tuple(
        slice(number * side, min((number + 1) * side, length))
        for number, side, length in zip(coord, sides, shape, strict=True)
    )


def boxes(shape: Shape, sides: Shape) -> Iterator[Box]:
    return (box_at(coord, sides, shape) for coord in np.ndindex(chunk_grid(shape, sides)))


def part_of(values: np.ndarray, box: Box) -> np.ndarray:
    """Returns a view, even of a 0-d array."""
    key: Any = (*box, ...)
    return values[key]


def box_shape(box: Box) -> Shape:
    return tuple(part.stop - part.start for part in box)


def within(box: Box, outer: Box) -> Box:
    """The same cells, counted from the corner of `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def overlapping(coords: np.ndarray, source: Shape, target: Shape, shape: Shape) -> np.ndarray:
    """The coordinates, sorted, of the `target` chunks that share a cell with these `source` chunks."""
    # Axes along which chunks merge go first, which keeps the list short.
    for axis in sorted(range(len(shape)), key=lambda each: source[each] / target[each]):
        start = coords[:, axis] * source[axis]
        first = start // target[axis]
        counts = (np.minimum(start + source[axis], shape[axis]) - 1) // target[axis] - first + 1
        coords = np.repeat(coords, counts, axis=0)
        coords[:, axis] = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(len(coords))
        coords = np.unique(coords, axis=0)
    return coords


def by_tile(coords: np.ndarray, unit: Shape, tile: Shape) -> dict[tuple[int, ...], list[list[int]]]:
    """Groups the coordinates of chunks of shape `unit` by the tile that holds them."""
    groups: dict[tuple[int, ...], list[list[int]]] = {}
    for coord, owner in zip(coords.tolist(), (coords * unit // tile).tolist(), strict=True):
        groups.setdefault(tuple(owner), []).append(coord)
    return groups


def around(coords: list[list[int]], unit: Shape, shape: Shape) -> Box:
    """The smallest box that holds these chunks."""
    axes = zip(zip(*coords, strict=True), unit, shape, strict=True)
    return tuple(slice(min(along) * side, min((max(along) + 1) * side, length)) for along, side, length in axes)
