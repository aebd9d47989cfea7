"""Decodes any chunks on the CPU, whether they are sound, damaged, unwritten or only readable by the file's reader."""

import numpy as np

from explorer.decode import pipeline
from explorer.decode.blocks import Decoded, assemble
from explorer.decode.chunks import Chunks, Index
from explorer.decode.plan import Block
from explorer.decode.tiles import box_at
from explorer.store.chunk_index import UNWRITTEN, Locations


def decode_block(chunks: Chunks, index: Index | None, block: Block, rows: np.ndarray | None = None) -> Decoded:
    where = chunks.locate(coords := block.coords, index)
    stack, damage, cells = decode_stack(chunks, coords, where, rows)
    decoded = assemble(chunks.grid, block, stack, where.offsets == UNWRITTEN, damage, cells)
    decoded.values.flags.writeable = False
    return decoded


def decode_stack(
    chunks: Chunks, coords: np.ndarray, where: Locations, rows: np.ndarray | None = None
) -> tuple[np.ndarray, dict[int, str], np.ndarray | None]:
    """Decodes the written chunks, into `rows` of bytes if they are given.

    Returns the stack of chunks, the reason for each damaged one, and the `Cell`s that the file's reader gave, if any.
    """
    shape = (len(coords), *chunks.shape)
    damage: dict[int, str] = {}
    if rows is None and chunks.decodable:
        rows = np.empty((len(coords), chunks.nbytes), np.uint8)
    stack = np.empty(shape, chunks.dtype) if rows is None else rows.view(chunks.dtype).reshape(shape)
    if rows is None or not chunks.decodable:
        for_reader = np.flatnonzero(where.offsets != UNWRITTEN)
    else:
        for_reader = maybe_unfiltered(chunks, coords, where)
        if filters := chunks.storage.filters:
            stored = chunks.fetch(where)
            damage = stored.damage | pipeline.decode_chunks(filters, stored.data, where.filter_masks.tolist(), rows)
        else:
            damage = chunks.fetch_plain(where, rows)
    return stack, damage, _ask_reader(chunks, coords, for_reader, stack, damage) if len(for_reader) else None


def maybe_unfiltered(chunks: Chunks, coords: np.ndarray, where: Locations) -> np.ndarray:
    """Edge chunks that a layout flag may have left unfiltered. h5py does not show the flag, so libhdf5 reads them."""
    full_size = where.sizes == chunks.nbytes
    if chunks.keyed or not chunks.storage.filters or not full_size.any():
        return np.empty(0, int)
    return np.flatnonzero(full_size & ((coords + 1) * chunks.shape > chunks.storage.shape).any(axis=1))


def _ask_reader(
    chunks: Chunks, coords: np.ndarray, rows: np.ndarray, stack: np.ndarray, damage: dict[int, str]
) -> np.ndarray | None:
    boxes = [box_at(coord, chunks.shape, chunks.storage.shape) for coord in coords[rows].tolist()]
    cells = None
    for row, answer in zip(rows.tolist(), chunks.snapshot.reader.read_boxes(chunks.info.path, boxes), strict=True):
        damage.pop(row, None)
        if answer.damage:
            damage[row] = answer.damage
        if answer.values is not None:
            corner = (row, *map(slice, answer.values.shape), ...)
            stack[corner] = answer.values
            if answer.cells is not None:
                cells = np.zeros(stack.shape, np.uint8) if cells is None else cells
                cells[corner] = answer.cells
    return cells
