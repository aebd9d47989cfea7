"""The four steps that array code cannot do in one pass. Each kernel loops over `count` independent items."""

import functools
from typing import Any

import cupy
import numpy as np

SOURCE = r"""
typedef unsigned char byte;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define EACH(i) for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (i64)gridDim.x * blockDim.x)

// Item: 16 bytes of `out`, which has a row of `stride` bytes for each span.
KERNEL align_spans(i64 count, const byte* data, const i64* starts, const i64* sizes, i64 stride, byte* out) {
    EACH(i) {
        i64 row = 16 * i / stride, first = 16 * i % stride;
        for (i64 at = first; at < first + 16; at++)
            out[row * stride + at] = at < sizes[row] ? data[starts[row] + at] : 0;
    }
}

// Item: every `lanes`-th byte of a span. Gives their sum, and their sum weighted by half their position.
KERNEL lane_sums(i64 count, const byte* data, const i64* starts, const i64* sizes, i64 lanes, i64* sums) {
    EACH(i) {
        i64 row = i / lanes, plain = 0, weighted = 0;
        for (i64 at = i % lanes; at < sizes[row]; at += lanes) {
            i64 value = data[starts[row] + at];
            plain += value;
            weighted += value * (at >> 1);
        }
        sums[2 * i] = plain;
        sums[2 * i + 1] = weighted;
    }
}

// Item: a bitshuffle chunk's blocks, each behind a big-endian length. `sound` says that they fill it exactly.
KERNEL walk_blocks(i64 count, const byte* data, const i64* starts, const i64* sizes, i64 blocks,
                   i64* offsets, i64* lengths, byte* sound) {
    EACH(i) {
        i64 at = starts[i], end = at + sizes[i], block = 0;
        for (; block < blocks && at + 4 < end; block++) {
            i64 length = (i64)data[at] << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3];
            if (!length) break;
            offsets[i * blocks + block] = at + 4;
            lengths[i * blocks + block] = length;
            at += 4 + length;
        }
        sound[i] = block == blocks && at == end;
    }
}

// Item: one byte of each of eight neighbouring elements. In a block, each bit of each byte has a plane.
KERNEL unshuffle_bits(i64 count, const byte* planes, i64 planes_stride, i64 body, i64 block_bytes, i64 width,
                      byte* out, i64 out_stride) {
    EACH(i) {
        i64 row = i / (body / 8);
        unsigned item = i - row * (body / 8), items = block_bytes / 8, first = item / items * items;
        unsigned groups = (body / 8 - first < items ? (unsigned)(body / 8) - first : items) / (unsigned)width;
        unsigned group = (item - first) / (unsigned)width, place = (item - first) % (unsigned)width;
        const byte* from = planes + row * planes_stride + 8 * (i64)first + 8 * place * groups + group;
        u64 x = 0, t;
        for (int bit = 0; bit < 8; bit++) x |= (u64)from[bit * groups] << 8 * bit;
        // Transposes 8 x 8 bits, by swapping the off-diagonal squares of side 1, 2 and 4.
        t = (x ^ x >> 7) & 0x00AA00AA00AA00AAull;   x ^= t ^ t << 7;
        t = (x ^ x >> 14) & 0x0000CCCC0000CCCCull;  x ^= t ^ t << 14;
        t = (x ^ x >> 28) & 0x00000000F0F0F0F0ull;  x ^= t ^ t << 28;
        byte* to = out + row * out_stride + 8 * (i64)first + 8 * group * width + place;
        for (int element = 0; element < 8; element++) to[element * width] = (byte)(x >> 8 * element);
    }
}
"""
_THREADS = 128


@functools.cache
def _module() -> Any:
    return cupy.RawModule(code=SOURCE)


def launch(name: str, count: int, *args: Any) -> None:
    """Arrays must be contiguous and on the card. Every number is passed as 64 bits."""
    passed = tuple(each if isinstance(each, cupy.ndarray) else np.int64(each) for each in (count, *args))
    _module().get_function(name)((min(-(-count // _THREADS), 2**20),), (_THREADS,), passed)
