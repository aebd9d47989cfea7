"""Chunks of another shape, sampled from all over a variable."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Piece
from explorer.decode.plan import Plan
from explorer.job import Job
from explorer.store.chunk_index import chunk_grid
from explorer.store.model import Box
from explorer.write.reading import read_box
from explorer.write.transfer import written_chunks

_SAMPLE_BYTES = 2**25
_FEWEST, _MOST = 16, 512
_LARGEST_BYTES = 2**22
_DECODED_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Samples:
    sides: tiles.Shape
    """The shape asked for, or a part of it where whole chunks would cost too much."""
    values: list[np.ndarray]
    """Raw, and cut to the variable's extent."""
    population: int
    """How many written chunks of shape `sides` there would be."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.values)


def sample(array: Array, sides: tiles.Shape, job: Job) -> Samples:
    """Divides the chunks into equal runs, and takes one at random from each. The seed is fixed."""
    shape, itemsize, source = array.info.storage.shape, array.info.dtype.itemsize, array.chunks.shape
    while math.prod(sides) * itemsize > _LARGEST_BYTES:
        sides = _halved(sides, next(axis for axis, side in enumerate(sides) if side > 1))
    while True:
        written, grid = written_chunks(array, sides), chunk_grid(shape, sides)
        population = math.prod(grid) if written is None else len(written)
        count = min(population, max(_FEWEST, min(_MOST, _SAMPLE_BYTES // (math.prod(sides) * itemsize))))
        if not count:
            return Samples(sides, [], 0)
        runs = np.array([number * population // count for number in range(count + 1)])
        chosen = np.random.default_rng(0).integers(runs[:-1], runs[1:])
        coords = np.stack(np.unravel_index(chosen, grid), axis=1) if written is None else written[chosen]
        boxes = [tiles.box_at(coord, sides, shape) for coord in coords.tolist()]
        picks = tuple(
            np.unique(np.concatenate([np.r_[part] for part in parts]))
            for parts in map(_distinct, zip(*boxes, strict=True))
        )
        together = array.chunks.plan(picks)
        apart = sum(array.chunks.plan(tuple(range(p.start, p.stop) for p in box)).decoded_bytes for box in boxes)
        crossed = [side / chunk for side, chunk in zip(sides, source, strict=True)]
        if min(apart, together.decoded_bytes) <= _DECODED_BYTES or max(crossed) < 16:
            break
        sides = _halved(sides, crossed.index(max(crossed)))
    if together.decoded_bytes < apart:
        return Samples(sides, _in_one_pass(array, together, picks, boxes, job), population)
    return Samples(sides, [read_box(array, box, job) for box in boxes], population)


def _distinct(parts: tuple[slice, ...]) -> list[slice]:
    return list({part.start: part for part in parts}.values())


def _halved(sides: tiles.Shape, axis: int) -> tiles.Shape:
    return (*sides[:axis], -(-sides[axis] // 2), *sides[axis + 1 :])


def _in_one_pass(
    array: Array, plan: Plan, picks: tuple[np.ndarray, ...], boxes: list[Box], job: Job
) -> list[np.ndarray]:
    """For samples that cut across the same stored chunks, which are then decoded once."""
    samples = [np.empty(tiles.box_shape(box), array.info.dtype) for box in boxes]
    starts = np.array(
        [[np.searchsorted(pick, part.start) for pick, part in zip(picks, box, strict=True)] for box in boxes]
    )
    stops = starts + [each.shape for each in samples]

    def scatter(piece: Piece) -> tuple[None, tuple[Damage, ...]]:
        corner = np.array([part.start for part in piece.where])
        low, high = np.maximum(starts, corner), np.minimum(stops, [part.stop for part in piece.where])
        edges = np.stack([low - starts, high - starts, low - corner, high - corner], axis=1)
        for row in np.flatnonzero((low < high).all(axis=1)).tolist():
            a, b, c, d = edges[row].tolist()
            samples[row][tuple(map(slice, a, b))] = piece.values[tuple(map(slice, c, d))]
        return None, piece.damage

    for _ in array.scan(plan, scatter, job=job, keep=False):
        pass
    return samples
