"""The CUDA kernels: steps that array code cannot do in one pass, and all reductions along an axis.

CuPy compiles its own reductions anew for each shape, which takes seconds. These are compiled once. Each kernel loops
over `count` independent items.
"""

import functools
import math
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

// Item: every `lanes`-th cell of one bin along the middle axis of `values`, which is (any, length, inner).
// `out` is (any, bins, lanes, inner). The first bin lacks `skipped` cells, so a lane can be empty.
#define FOLD(name, In, Out, empty, step) \
KERNEL name(i64 count, const In* values, i64 length, i64 inner, i64 skipped, i64 factor, i64 bins, i64 lanes, \
            Out* out) { \
    EACH(i) { \
        i64 rest = i / inner, lane = rest % lanes, bin = rest / lanes % bins; \
        i64 start = bin ? bin * factor - skipped : 0, stop = (bin + 1) * factor - skipped; \
        const In* line = values + rest / lanes / bins * length * inner + i % inner; \
        Out kept = empty; \
        for (i64 at = start + lane; at < stop && at < length; at += lanes) { \
            Out value = line[at * inner]; \
            kept = step; \
        } \
        out[i] = kept; \
    } \
}
#define FOLDS(code, T) \
    FOLD(add_##code, T, double, 0, kept + value) \
    FOLD(minimum_##code, T, T, line[start * inner], value < kept ? value : kept) \
    FOLD(maximum_##code, T, T, line[start * inner], value > kept ? value : kept)
FOLDS(i1, signed char) FOLDS(i2, short) FOLDS(i4, int) FOLDS(i8, i64) FOLDS(f4, float)
FOLDS(u1, byte) FOLDS(u2, unsigned short) FOLDS(u4, unsigned) FOLDS(u8, u64) FOLDS(f8, double)
FOLD(add_in_integers, i64, i64, 0, kept + value)

// Item: every `count`-th value, which it counts in its own row of `counts`. `range` is low, high and bins per unit.
KERNEL count_values(i64 count, const double* values, i64 size, const double* range, i64 bins, unsigned* counts) {
    EACH(i) {
        for (i64 at = i; at < size; at += count) {
            if (!(values[at] >= range[0] && values[at] <= range[1])) continue;
            double position = (values[at] - range[0]) * range[2];
            counts[i * bins + (position < bins ? (i64)position : bins - 1)]++;
        }
    }
}
"""
_THREADS = 128
_CELLS_PER_ITEM = 64
"""A longer bin is shared among several threads, whose results are folded in turn."""
_MOST_COUNTERS = 2**24


@functools.cache
def _module() -> Any:
    return cupy.RawModule(code=SOURCE)


def launch(name: str, count: int, *args: Any) -> None:
    """Arrays must be contiguous and on the card. Every number is passed as 64 bits."""
    passed = tuple(each if isinstance(each, cupy.ndarray) else np.int64(each) for each in (count, *args))
    _module().get_function(name)((min(-(-count // _THREADS), 2**20),), (_THREADS,), passed)


def fold(values: Any, axis: int, skipped: int, factor: int, merge: np.ufunc, in_integers: bool = False) -> Any:
    """Reduces each run of `factor` cells along an axis, of which the first lacks `skipped`. None may be NaN.

    `merge` is `np.minimum`, `np.maximum` or `np.add`, which gives doubles unless int64 is added `in_integers`.
    """
    if values.dtype == np.float16:
        folded = fold(values.astype(np.float32), axis, skipped, factor, merge)
        return folded if merge is np.add else folded.astype(np.float16)
    before, length, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    bins, lanes = -(-(length + skipped) // factor), -(-min(factor, length) // _CELLS_PER_ITEM)
    dtype = np.float64 if merge is np.add and not in_integers else values.dtype
    out = cupy.empty((*before, bins * lanes, *after), dtype)
    name = "add_in_integers" if in_integers else f"{merge.__name__}_{values.dtype.str[1:]}"
    launch(name, out.size, cupy.ascontiguousarray(values), length, math.prod(after), skipped, factor, bins, lanes, out)
    return out if lanes == 1 else fold(out, axis, 0, lanes, merge, in_integers)


def histogram(values: Any, low: float, high: float, bins: int) -> np.ndarray:
    """Counts doubles in equal bins from `low` to `high`, both included. The counts come to the host."""
    rows = max(1, min(values.size // max(bins, _CELLS_PER_ITEM), _MOST_COUNTERS // bins))
    counts, limits = cupy.zeros((rows, bins), np.uint32), cupy.asarray(np.array([low, high, bins / (high - low)]))
    launch("count_values", rows, cupy.ascontiguousarray(values), values.size, limits, bins, counts)
    totals: np.ndarray = fold(counts, 0, 0, rows, np.add).get()
    return totals[0].astype(np.int64)
