"""Undoes a batch's filters on the card. It decodes sound chunks only: the CPU deals with all others."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from explorer.decode import codecs, pipeline
from explorer.decode.gpu.kernels import fold, launch
from explorer.decode.gpu.nvcomp import decompressor
from explorer.store.model import Filter

_ADLER_MODULUS, _FLETCHER_MODULUS = 65521, 65535
_ZSTD_MAGIC, _ZSTD_HAS_CHECKSUM = (0x28, 0xB5, 0x2F, 0xFD), 0x04


class Unusual(Exception):
    """A chunk of the batch is not laid out as the card needs it. The CPU may well decode it."""


class Corrupt(Exception):
    """A stream or a checksum of the batch has proved wrong."""


@dataclass(frozen=True, eq=False)
class Spans:
    """Each chunk's bytes, within one buffer on the card. The columns are on the host."""

    data: Any
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, rows: Any, sizes: int | np.ndarray) -> "Spans":
        count, stride = rows.shape
        return cls(rows.reshape(-1), np.arange(count) * stride, np.full(count, sizes))

    def trimmed(self, head: int, tail: int) -> "Spans":
        _require(self.sizes >= head + tail)
        return Spans(self.data, self.starts + head, self.sizes - head - tail)

    def peek(self, offsets: np.ndarray, length: int) -> np.ndarray:
        _require(self.sizes >= length)
        return self.data[cupy.asarray(offsets[:, None] + np.arange(length))].get()

    def trailers(self, dtype: str) -> np.ndarray:
        return self.peek(self.starts + self.sizes - 4, 4).view(dtype)[:, 0].astype(np.int64)

    def columns(self) -> tuple[Any, Any, Any]:
        return self.data, cupy.asarray(self.starts), cupy.asarray(self.sizes)

    def aligned(self) -> Any:
        """A copy with a row for each span, which starts at a multiple of 16 bytes."""
        rows = _new_rows(len(self.starts), int(self.sizes.max()))
        launch("align_spans", rows.size // 16, *self.columns(), rows.shape[1], rows)
        return rows

    def rows(self, size: int) -> Any:
        """A row for each span, all of which must have this size. It is a view if they are evenly spaced."""
        _require(self.sizes == size)
        count = len(self.starts)
        stride = self.data.size // count
        if stride >= size and (self.starts == np.arange(count) * stride).all():
            return self.data[: count * stride].reshape(count, stride)[:, :size]
        return self.aligned()[:, :size]

    def sums(self) -> tuple[np.ndarray, np.ndarray]:
        """For the even and the odd bytes of each span: their sum, and their sum weighted by half their position."""
        count, lanes = len(self.starts), 2 * min(max(int(self.sizes.max()) // 512, 1), 4096)
        sums = cupy.empty((count, lanes // 2, 2, 2), np.int64)
        launch("lane_sums", count * lanes, *self.columns(), lanes, sums)
        totals = fold(sums, 1, 0, lanes // 2, np.add, in_integers=True).get()[:, 0]
        return totals[:, :, 0], totals[:, :, 1]


def decode(filters: Sequence[Filter], stored: Spans, chunk_bytes: int) -> Any:
    """A row of bytes for each chunk."""
    for stage in pipeline.stages(filters, chunk_bytes):
        stored = _UNDO[stage.filter.id](stored, stage.filter.options, stage.size or 0)
    return stored.rows(chunk_bytes)


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise Unusual


def _verify(condition: Any) -> None:
    if not np.all(condition):
        raise Corrupt


def _new_rows(count: int, size: int) -> Any:
    return cupy.empty((count, max(1, -(-size // 16)) * 16), np.uint8)


def _decompress(name: str, streams: Spans, size: int) -> Spans:
    _require(streams.sizes > 0)
    count, tool = len(streams.starts), decompressor(name)
    if (streams.starts % tool.alignments.input).any():
        streams = Spans.of(streams.aligned(), streams.sizes)
    out = Spans.of(_new_rows(count, size), size)
    sources, targets = streams.starts + streams.data.data.ptr, out.starts + out.data.data.ptr
    _require((sources % tool.alignments.input == 0) & (targets % tool.alignments.output == 0))
    columns = cupy.asarray(np.stack([sources, streams.sizes, targets, out.sizes]))
    _verify(tool.decompress(columns[0], columns[1], columns[2], columns[3], size))
    return out


def _inflate(stored: Spans, options: codecs.Options, size: int) -> Spans:
    """nvCOMP takes raw deflate, so zlib's header and checksum (RFC 1950) are checked here."""
    method, flags = stored.peek(stored.starts, 2).astype(np.int64).T
    _require((method % 16 == 8) & (method < 0x80) & (flags & 0x20 == 0) & ((256 * method + flags) % 31 == 0))
    out = _decompress("Deflate", stored.trimmed(2, 4), size)
    plain, weighted = (each % _ADLER_MODULUS for each in out.sums())
    first = 1 + plain.sum(axis=1)
    second = size * first - 2 * weighted.sum(axis=1) - plain[:, 1]
    _verify(stored.trailers(">u4") == (second % _ADLER_MODULUS) << 16 | first % _ADLER_MODULUS)
    return out


def _unzstd(stored: Spans, options: codecs.Options, size: int) -> Spans:
    head = stored.peek(stored.starts, 5)
    # nvCOMP does not promise to verify a frame's checksum, which the CPU would.
    _require((head[:, :4] == _ZSTD_MAGIC).all(axis=1) & (head[:, 4] & _ZSTD_HAS_CHECKSUM == 0))
    return _decompress("Zstd", stored, size)


def _check_fletcher32(stored: Spans, options: codecs.Options, size: int) -> Spans:
    body = stored.trimmed(0, 4)
    plain, weighted = body.sums()
    first = plain @ (256, 1)  # The words are big-endian.
    second = (body.sizes + 1) // 2 * (first % _FLETCHER_MODULUS) - weighted % _FLETCHER_MODULUS @ (256, 1)
    # libhdf5 adds each carry back in, so only a chunk of zeros has a sum of zero.
    low, high = (np.where(first > 0, (each - 1) % _FLETCHER_MODULUS + 1, 0) for each in (first, second))
    _verify(stored.trailers("<u4") == high << 16 | low)
    return body


def _unshuffle(stored: Spans, options: codecs.Options, size: int) -> Spans:
    planes, width = stored.rows(size), options[0]
    count, whole = len(planes), size - size % width
    out = planes[:, :whole].reshape(count, width, whole // width).transpose(0, 2, 1).copy().reshape(count, whole)
    return Spans.of(out if whole == size else cupy.concatenate([out, planes[:, whole:]], axis=1), size)


def _unbitshuffle(stored: Spans, options: codecs.Options, size: int) -> Spans:
    """`codecs.bitshuffle_blocks` describes the layout. All blocks of all chunks are decompressed at once."""
    count, width, tool = len(stored.starts), options[2], decompressor("LZ4")
    headers, tail = stored.peek(stored.starts, 12), size % (8 * width)
    stated, block_bytes = struct.unpack(">QI", headers[0].tobytes())
    _require((headers == headers[0]).all() and stated == size and block_bytes and not block_bytes % (8 * width))
    out, body, chained = cupy.empty((count, size), np.uint8), size - tail, stored.trimmed(12, tail)
    if tail:
        out[:, body:] = Spans(stored.data, chained.starts + chained.sizes, np.full(count, tail)).rows(tail)
    if not body:
        _require(chained.sizes == 0)
        return Spans.of(out, size)
    origins = np.arange(0, body, block_bytes)
    sources, lengths = cupy.empty((2, count * len(origins)), np.int64)
    sound = cupy.empty(count, np.uint8)
    launch("walk_blocks", count, *chained.columns(), len(origins), sources, lengths, sound)
    _require(sound.get().all() and tool.alignments.input == 1 and not block_bytes % tool.alignments.output)
    planes = _new_rows(count, body)
    rows = cupy.asarray(planes.data.ptr + np.arange(count)[:, None] * planes.shape[1])
    targets = (rows + cupy.asarray(origins)).reshape(-1)
    sizes = cupy.tile(cupy.asarray(np.minimum(block_bytes, body - origins)), count)
    _verify(tool.decompress(sources + stored.data.data.ptr, lengths, targets, sizes, min(block_bytes, body)))
    launch("unshuffle_bits", count * body // 8, planes, planes.shape[1], body, block_bytes, width, out, size)
    return Spans.of(out, size)


_UNDO: dict[int, Callable[[Spans, codecs.Options, int], Spans]] = {
    codecs.DEFLATE: _inflate,
    codecs.SHUFFLE: _unshuffle,
    codecs.FLETCHER32: _check_fletcher32,
    codecs.ZSTD: _unzstd,
    codecs.BITSHUFFLE: _unbitshuffle,
}
