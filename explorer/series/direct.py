"""Reads a small variable of an archive's file straight from its bytes.

A snapshot, an array and a plan for each file would take several times as long as decoding it. Whatever is large,
damaged, unwritten or follows a convention of its own raises one of `PARSING_ERRORS`, and is left to them.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from explorer.decode import pipeline
from explorer.decode.blocks import blank, side_by_side
from explorer.decode.communities import in_cf_terms
from explorer.decode.packing import Metadata
from explorer.store.chunk_index import chunk_grid
from explorer.store.file import Snapshot
from explorer.store.hdf5.chunk_tree import complete_index
from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import UnusualError
from explorer.store.hdf5.parsed_file import Found, ParsedFile
from explorer.store.model import NodeInfo, VariableInfo

FEW_CHUNKS = 512
_MOST_BYTES, _SPARE_BYTES = 2**25, 2**18


@dataclass(frozen=True)
class _ProvenMetadata(Metadata):
    file: ParsedFile = field(kw_only=True)

    def node(self, path: str) -> NodeInfo | None:
        if not (found := self.file.variable(path)):
            raise UnusualError
        return found.info


def _unread(info: VariableInfo) -> np.ndarray:
    raise UnusualError


def require_plain(file: ParsedFile, info: VariableInfo) -> None:
    """Its numbers or characters must mean what its own attributes say, with no community's convention."""
    metadata = _ProvenMetadata(cast(Snapshot, None), _unread, file=file)
    if info.dtype.kind not in "iufS" or info.enum or in_cf_terms(info, metadata) is not info:
        raise UnusualError


def read_box(file: FileBytes, found: Found, box: Sequence[slice]) -> np.ndarray:
    """The raw values within slices that have a start, a stop and no step."""
    info, storage = found.info, found.info.storage
    shape = [each.stop - each.start for each in box]
    size = math.prod(shape) * info.dtype.itemsize
    if not storage.direct or size > _MOST_BYTES:
        raise UnusualError
    if found.data is None or not size:
        return np.full(shape, blank(info.dtype, storage.fill))
    if storage.chunks:
        return _from_chunks(file, found.data, info, box, size)
    strides = [math.prod(info.shape[axis + 1 :]) * info.dtype.itemsize for axis in range(len(box))]
    span = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True)) + info.dtype.itemsize
    if span > size + _SPARE_BYTES:
        raise UnusualError
    start = found.data + sum(each.start * stride for each, stride in zip(box, strides, strict=True))
    return np.ndarray(shape, info.dtype, _stored(file, [start], [span])[0], strides=strides)


def _from_chunks(file: FileBytes, root: int, info: VariableInfo, box: Sequence[slice], size: int) -> np.ndarray:
    sides, filters = info.storage.chunks or (), info.storage.filters
    grid, chunk_bytes = chunk_grid(info.shape, sides), math.prod(sides) * info.dtype.itemsize
    if math.prod(grid) > FEW_CHUNKS or not pipeline.can_decode(filters, chunk_bytes):
        raise UnusualError
    positions, counts, inside = [0], [], []
    for each, side, length in zip(box, sides, grid, strict=True):
        first, last = each.start // side, (each.stop - 1) // side
        positions = [at * length + number for at in positions for number in range(first, last + 1)]
        counts.append(last + 1 - first)
        inside.append(slice(each.start - first * side, each.stop - first * side))
    # A chunk of which the rest will be wanted soon belongs in the cache.
    if len(positions) * chunk_bytes > 1.5 * size + _SPARE_BYTES:
        raise UnusualError
    addresses, sizes = complete_index(file, root, info.storage)
    addresses, sizes = [addresses[at] for at in positions], [sizes[at] for at in positions]
    least, most = (1, 2 * chunk_bytes + 2**16) if filters else (chunk_bytes, chunk_bytes)
    if min(sizes) < least or max(sizes) > most:
        raise UnusualError
    stored = _stored(file, addresses, sizes)
    if filters:
        rows = np.empty((len(stored), chunk_bytes), np.uint8)
        if pipeline.decode_chunks(filters, stored, [0] * len(stored), rows):
            raise UnusualError
    else:
        rows = np.frombuffer(bytearray().join(stored), np.uint8)
    return side_by_side(rows.view(info.dtype).reshape(-1, *sides), tuple(counts))[tuple(inside)]


def _stored(file: FileBytes, addresses: list[int], sizes: list[int]) -> list[memoryview]:
    """Chunks that follow each other come in one read."""
    starts = [0, *itertools.accumulate(sizes)]
    whole = np.empty(starts[-1], np.uint8).data
    parts = [whole[start:stop] for start, stop in itertools.pairwise(starts)]
    in_a_row = addresses == [addresses[0] + start for start in starts[:-1]]
    file.read_into(file.version, *((addresses[:1], [whole]) if in_a_row else (addresses, parts)))
    return parts
