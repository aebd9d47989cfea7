"""Moves one variable's values to the output: as stored chunks, as newly encoded ones, or as plain slabs."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, blank
from explorer.decode.chunks import Chunks
from explorer.decode.threads import in_order
from explorer.errors import DamagedDataError
from explorer.job import Job
from explorer.store.chunk_index import Locations, chunk_grid
from explorer.store.model import Box
from explorer.write import reading
from explorer.write.encoders import encode, round_bits
from explorer.write.hdf5.blueprint import Chunk, NewVariable, Slab

_TASK_BYTES = 2**20
_SLAB_BYTES = 2**23
_OBJECT_BYTES = 256
"""A guess at the memory behind one string or ragged row."""
Part = tuple[Chunk | Slab, int]
"""Something to write, and the cells that it accounts for."""


@dataclass(frozen=True, eq=False)
class Transfer:
    array: Array
    """Of raw values."""
    variable: NewVariable
    keep_bits: int | None = None
    read: reading.Read | None = None
    """Gives a box of the output, where that is not the same box of `array`."""
    watch: Callable[[np.ndarray], None] | None = None
    """Is shown all values that are encoded anew."""

    def parts(self, budget_bytes: int, folder: Path, job: Job) -> Iterator[Part]:
        variable = self.variable
        if variable.boxes is not None or not math.prod(variable.shape):
            return
        if variable.kept and variable.chunks and not variable.dtype.hasobject:
            yield from _stored_chunks(self.array)
        elif variable.chunks:
            for box, values, coords in self._tiles(variable.chunks, budget_bytes, folder, job):
                yield from self._encoded(box, values, coords)
                del values
        elif self.read or is_written(self.array):
            for box, values, _ in self._tiles(None, budget_bytes, folder, job):
                yield from self._slabs(box, values)
                del values

    def _tiles(
        self, chunks: tiles.Shape | None, budget_bytes: int, folder: Path, job: Job
    ) -> Iterator[tuple[Box, np.ndarray, Iterable[Any]]]:
        """Each tile, its values, and the coordinates of the output chunks in it that are to be written."""
        shape, dtype = self.variable.shape, self.array.info.dtype
        unit = chunks or (1,) * len(shape)
        source = unit if self.read else self.array.chunks.shape
        itemsize = _OBJECT_BYTES if dtype.hasobject else dtype.itemsize
        tile = tiles.tile_shape(shape, unit, source, itemsize, budget_bytes)
        read = self.read or (lambda box: reading.read_box(self.array, box, job))
        written = None if self.read or not chunks else written_chunks(self.array, chunks)
        groups = None if written is None else tiles.by_tile(written, unit, tile)
        size = math.prod(shape) * itemsize
        dense = written is None or 2 * len(written) > math.prod(chunk_grid(shape, unit))
        found: Iterator[tuple[Box, np.ndarray]]
        wasteful = tiles.rereads(shape, tile, source) > reading.MOST_REREADS and not dtype.hasobject
        if wasteful and dense and reading.has_room(folder, size):
            first = tiles.tile_shape(shape, source, tile, itemsize, budget_bytes // 2)
            found = reading.through_scratch(read, shape, tiles.boxes(shape, first), tile, dtype, folder)
        elif groups is None:
            found = ((box, read(box)) for box in tiles.boxes(shape, tile))
        else:
            found = ((box, read(box)) for box in (tiles.around(coords, unit, shape) for coords in groups.values()))
        for box, values in found:
            if groups is None:
                spans = (range(part.start // side, -(-part.stop // side)) for part, side in zip(box, unit, strict=True))
                yield box, values, itertools.product(*spans) if chunks else ()
            else:
                yield (
                    box,
                    values,
                    groups.get(tuple(part.start // side for part, side in zip(box, tile, strict=True)), ()),
                )
            del values

    def _encoded(self, tile: Box, values: np.ndarray, coords: Iterable[Any]) -> Iterator[Part]:
        variable = self.variable
        sides = variable.chunks or ()

        def one(coord: Any) -> Part:
            box = tiles.box_at(coord, sides, variable.shape)
            origin, cells = tuple(part.start for part in box), self._converted(values[tiles.within(box, tile)])
            if variable.dtype.hasobject:
                return (origin, None, np.ascontiguousarray(cells)), cells.size
            return (origin, 0, encode(whole_chunk(cells, sides, variable.fill), variable.filters)), cells.size

        count, remaining = max(1, min(1024, _TASK_BYTES // (math.prod(sides) * values.itemsize))), iter(coords)
        batches = iter(lambda: list(itertools.islice(remaining, count)), [])
        for parts in in_order(lambda batch: [one(coord) for coord in batch], batches):
            yield from parts

    def _slabs(self, tile: Box, values: np.ndarray) -> Iterator[Part]:
        ones = (1,) * values.ndim
        for box in tiles.boxes(values.shape, tiles.tile_shape(values.shape, ones, ones, values.itemsize, _SLAB_BYTES)):
            origin = tuple(a.start + b.start for a, b in zip(tile, box, strict=True))
            slab = np.array(self._converted(tiles.part_of(values, box)), order="C")
            yield (origin, None, slab), slab.size

    def _converted(self, values: np.ndarray) -> np.ndarray:
        if self.watch:
            self.watch(values)
        if self.keep_bits:
            values = round_bits(values, self.keep_bits, self.array.sibling(self.array.path).recipe)
        return values.astype(self.variable.dtype, copy=False)


def whole_chunk(cells: np.ndarray, sides: tiles.Shape, fill: Any) -> np.ndarray:
    """An edge chunk is stored whole. Its spare cells hold the fill value, which they show if the variable grows."""
    if cells.shape == sides:
        return cells
    chunk = np.zeros(sides, cells.dtype)
    chunk[...] = blank(cells.dtype, fill)
    chunk[tuple(map(slice, cells.shape))] = cells
    return chunk


def is_written(array: Array) -> bool:
    storage = array.info.storage
    if storage.chunks:
        return not array.stored.is_listable or bool(len(array.stored.index()))
    return storage.layout != "contiguous" or storage.offset is not None


def written_chunks(array: Array, sides: tiles.Shape) -> np.ndarray | None:
    """The coordinates of the chunks of shape `sides` that hold a written cell; None if all do, or may."""
    storage = array.info.storage
    if not array.stored.is_listable:
        return None
    if not is_written(array):
        return np.empty((0, len(sides)), np.int64)
    if not storage.chunks or len(index := array.stored.index()) == math.prod(index.grid):
        return None
    return tiles.overlapping(index.coords(), storage.chunks, sides, storage.shape)


def library_boxes(array: Array, chunks: tiles.Shape | None) -> list[Box]:
    """The written parts of a variable, for libhdf5 to copy one by one."""
    shape = array.info.storage.shape
    indexed = not array.info.problem  # There is no chunk index for a type that NumPy lacks.
    if array.info.null or not math.prod(shape) or (indexed and not is_written(array)):
        return []
    if indexed and array.info.dtype.hasobject and written_chunks(array, array.chunks.shape) is not None:
        # libhdf5 cannot read an unwritten string that has a fill value, unless it may write to the file.
        return [tiles.box_at(coord, array.chunks.shape, shape) for coord in array.stored.index().coords().tolist()]
    if indexed and chunks and (written := written_chunks(array, chunks)) is not None:
        return [tiles.box_at(coord, chunks, shape) for coord in written.tolist()]
    itemsize = _OBJECT_BYTES if array.info.dtype.hasobject else array.info.dtype.itemsize
    if math.prod(shape) * itemsize <= _SLAB_BYTES:
        return [tuple(slice(0, length) for length in shape)]
    unit = chunks or (1,) * len(shape)
    return list(tiles.boxes(shape, tiles.tile_shape(shape, unit, array.chunks.shape, itemsize, 4 * _SLAB_BYTES)))


def _stored_chunks(array: Array) -> Iterator[Part]:
    chunks = array.stored
    for coords, where in _batches(chunks, max(1, min(4096, _SLAB_BYTES // chunks.nbytes))):
        stored = chunks.fetch(where)
        origins = [tuple(origin) for origin in chunks.origins(coords).tolist()]
        for row, reason in stored.damage.items():
            raise DamagedDataError(f"{array.label}: {Damage(origins[row], reason)}", origins[row])
        for origin, mask, data in zip(origins, where.filter_masks.tolist(), stored.data, strict=True):
            if data is not None:
                yield (origin, mask, bytes(data)), math.prod(chunks.shape)


def _batches(chunks: Chunks, count: int) -> Iterator[tuple[np.ndarray, Locations]]:
    """The coordinates and locations of all the chunks that may be written, `count` at a time."""
    if not chunks.is_listable:
        total = math.prod(grid := chunk_grid(chunks.storage.shape, chunks.shape))
        for start in range(0, total, count):
            coords = np.stack(np.unravel_index(np.arange(start, min(start + count, total)), grid), axis=1)
            yield coords, chunks.lookup().locate(coords)
        return
    index = chunks.index()
    known, coords = index.locations, index.coords()
    for start in range(0, len(index), count):
        rows = slice(start, start + count)
        yield coords[rows], Locations(known.offsets[rows], known.sizes[rows], known.filter_masks[rows])
