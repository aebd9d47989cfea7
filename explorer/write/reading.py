"""Reads a variable tile by tile, within a memory budget."""

import itertools
import math
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Piece
from explorer.job import Job
from explorer.store.model import Box

Read = Callable[[Box], np.ndarray]
MOST_REREADS = 4
"""Beyond this, a pass through a scratch file costs less than decoding the input again."""


def read_box(array: Array, box: Box, job: Job | None = None) -> np.ndarray:
    """Stored values, which leave the cache as it was."""
    out = np.empty(tiles.box_shape(box), array.info.dtype)

    def place(piece: Piece) -> tuple[None, tuple[Damage, ...]]:
        tiles.part_of(out, piece.where)[...] = piece.values
        return None, piece.damage

    for _ in array.scan(array.chunks.plan(tuple(range(part.start, part.stop) for part in box)), place, keep=False):
        if job:
            job.check()
    return out


def has_room(folder: Path, size: int) -> bool:
    return shutil.disk_usage(folder).free > 2 * size


def through_scratch(
    read: Read, shape: tiles.Shape, source_tiles: Iterable[Box], tile: tiles.Shape, dtype: np.dtype, folder: Path
) -> Iterator[tuple[Box, np.ndarray]]:
    """Decodes the input once into a file with no name, cut along the output's tiles, then gathers each tile."""
    pieces: dict[tuple[int, ...], list[tuple[int, Box]]] = defaultdict(list)
    with tempfile.TemporaryFile(dir=folder) as scratch:
        for box in source_tiles:
            values = read(box)
            spans = [
                range(part.start // side, (part.stop - 1) // side + 1) for part, side in zip(box, tile, strict=True)
            ]
            for coord in itertools.product(*spans):
                pairs = zip(box, tiles.box_at(coord, tile, shape), strict=True)
                shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
                pieces[coord].append((scratch.tell(), shared))
                scratch.write(values[tiles.within(shared, box)].tobytes())
            del values
        for coord in sorted(pieces):
            box = tiles.box_at(coord, tile, shape)
            values = np.empty(tiles.box_shape(box), dtype)
            for offset, shared in pieces[coord]:
                scratch.seek(offset)
                size = tiles.box_shape(shared)
                piece = np.frombuffer(scratch.read(math.prod(size) * dtype.itemsize), dtype)
                values[tiles.within(shared, box)] = piece.reshape(size)
            yield box, values
            del values
