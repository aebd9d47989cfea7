"""Undoes a variable's filters on a batch of chunks."""

import functools
import itertools
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode.codecs import BYTE_SHUFFLE, CODECS, DEFLATE, MOST_FRAME_BYTES, SHUFFLE, BloscFrame, CodecError
from explorer.decode.kernels import calls
from explorer.store.model import Filter

FAILURES = (CodecError, RuntimeError, ValueError, struct.error)
"""What a codec raises for bytes that are not what its filter wrote."""
_Steps = list[tuple[Any, Filter, int | None]]


@dataclass(frozen=True)
class Stage:
    filter: Filter
    size: int | None
    """The bytes that undoing it gives; None where a compressor ran before it."""


def stages(filters: Sequence[Filter], chunk_bytes: int, skipped: int = 0) -> list[Stage]:
    """The filters in the order of undoing. Bit i of `skipped` says that filter i was not applied to this chunk."""
    found = []
    size: int | None = chunk_bytes
    for number, each in enumerate(filters):
        if not skipped >> number & 1:
            found.append(Stage(each, size))
            growth = CODECS[each.id].growth
            size = None if size is None or growth is None else size + growth
    return found[::-1]


def can_decode(filters: Sequence[Filter], chunk_bytes: int) -> bool:
    return all(each.id in CODECS for each in filters) and all(
        (stage.size is not None or CODECS[stage.filter.id].growth is not None)
        and CODECS[stage.filter.id].accepts(stage.filter.options, stage.size or 0)
        for stage in stages(filters, chunk_bytes)
    )


def decode_chunks(
    filters: Sequence[Filter], stored: Sequence[Any], filter_masks: Iterable[int], out: np.ndarray
) -> dict[int, str]:
    """Fills one row of bytes for each chunk that is not None. Returns the reason for each that is damaged."""
    count, chunk_bytes = out.shape
    first, rows, frame, masks = filters[0], out, None, list(filter_masks)
    if (
        first.id == SHUFFLE
        and 1 < first.options[0] < 256 <= chunk_bytes < MOST_FRAME_BYTES
        and not any(each & 1 for each in set(masks))
    ):
        # The usual case: decompress each, then unshuffle the whole batch in one call.
        masks = [each | 1 for each in masks]
        if calls.can_unshuffle(first.options[0], out):
            rows = np.empty(out.shape, np.uint8)
        else:
            frame = BloscFrame(count, count * (4 + chunk_bytes))
            blocks = frame.body.reshape(count, -1)
            blocks[:, :4] = np.frombuffer(struct.pack("<i", chunk_bytes), np.uint8)
            rows = blocks[:, 4:]

    damage, steps_for = {}, {mask: _steps(tuple(filters), chunk_bytes, mask) for mask in set(masks)}
    if len(steps_for) != 1 or not _undo_all(stored, steps_for[masks[0]], rows):
        for number, (data, row, mask) in enumerate(zip(stored, rows, masks, strict=True)):
            try:
                if data is not None:
                    _undo(data, steps_for[mask], row)
            except CodecError as error:
                damage[number] = str(error)
    if frame:
        frame.decode(np.arange(count) * (4 + chunk_bytes), BYTE_SHUFFLE, first.options[0], chunk_bytes, out.reshape(-1))
    elif rows is not out:
        calls.unshuffle(rows, first.options[0], out)
    return damage


@functools.lru_cache(256)
def _steps(filters: tuple[Filter, ...], chunk_bytes: int, skipped: int) -> _Steps:
    return [(CODECS[each.filter.id].undo, each.filter, each.size) for each in stages(filters, chunk_bytes, skipped)]


def _undo_all(stored: Sequence[Any], steps: _Steps, rows: np.ndarray) -> bool:
    """Undoes one filter on many chunks with little Python between them, since that holds the GIL.

    Returns False if it does not apply or a chunk is damaged, and the caller then takes them one by one.
    """
    if len(steps) != 1 or len(stored) < 2 or None in stored:
        return False
    if steps[0][1].id == DEFLATE and calls.inflate(stored, rows):
        return True
    undo, options = steps[0][0], steps[0][1].options
    try:
        return set(map(len, map(undo, stored, itertools.repeat(options), rows))) == {rows.shape[1]}
    except FAILURES:
        return False


def _undo(data: Any, steps: _Steps, row: np.ndarray) -> None:
    for number, (undo, each, size) in enumerate(steps, start=1):
        buffer = row if number == len(steps) else None if size is None else np.empty(size, np.uint8)
        try:
            data = undo(data, each.options, buffer)
        except (RuntimeError, ValueError, struct.error):
            raise CodecError(f"its {each.name} stream is corrupt") from None
        if size is not None and len(data) != size:
            raise CodecError(f"undoing {each.name} gives {len(data)} bytes, not {size}")
    if not steps:
        if len(data) != row.size:
            raise CodecError(f"it has {len(data)} bytes, not {row.size}")
        row[:] = np.frombuffer(data, np.uint8)
