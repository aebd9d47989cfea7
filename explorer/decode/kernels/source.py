"""The kernels, in numba. Only the compiler's own process imports this.

They take bare pointers and never raise, so that their machine code needs neither numba nor Python to run.
"""

from collections.abc import Container
from typing import Any, cast

import numpy as np
from numba import cfunc, njit, types

U8, U16, U32, U64, I32, I64, F64 = cast(
    Any, (np.uint8, np.uint16, np.uint32, np.uint64, np.int32, np.int64, np.float64)
)
_bytes, _sizes, _int = types.CPointer(types.uint8), types.CPointer(types.int64), types.int64
_inline = njit(inline="always", error_model="numpy")

_new_inflater = types.ExternalFunction("h5nc_libdeflate_alloc_decompressor", _int())
_free_inflater: Any = types.ExternalFunction("h5nc_libdeflate_free_decompressor", types.void(_int))
_inflate: Any = types.ExternalFunction("h5nc_libdeflate_zlib_decompress", types.int32(*[_int] * 6))
_unlz4: Any = types.ExternalFunction("h5nc_LZ4_decompress_safe", types.int32(_int, _int, types.int32, types.int32))
_C_FUNCTION_OF = {"inflate": "libdeflate_zlib_decompress", "unbitshuffle": "LZ4_decompress_safe"}


def inflate(addresses: Any, sizes: Any, count: int, out: int, stride: int, size: int) -> int:
    """Gives how many streams, from the first on, are sound and inflate to exactly `size` bytes."""
    inflater, done = _new_inflater(), 0
    if inflater:
        while done < count and not _inflate(inflater, addresses[done], sizes[done], out + done * stride, size, 0):
            done += 1
        _free_inflater(inflater)
    return done


@_inline
def _interleave(planes: Any, start: int, out: Any, to: int, count: int, width: int) -> None:
    for i in range(count):
        for byte in range(width):
            out[to + i * width + byte] = planes[start + byte * count + i]


@_inline
def _unshuffle(planes: Any, start: int, out: Any, to: int, count: int, width: int) -> None:
    # LLVM vectorises the loop only for a constant width.
    if width == 2:
        _interleave(planes, start, out, to, count, 2)
    elif width == 4:
        _interleave(planes, start, out, to, count, 4)
    else:
        _interleave(planes, start, out, to, count, width)


def unshuffle(planes: Any, out: Any, chunks: int, count: int, width: int) -> int:
    for chunk in range(chunks):
        _unshuffle(planes, chunk * count * width, out, chunk * count * width, count, width)
    return 0


@_inline
def _swapped(square: Any, shift: int, mask: int) -> Any:
    moved = (square ^ (square >> U64(shift))) & U64(mask)
    return square ^ moved ^ (moved << U64(shift))


def walk_blocks(stored: Any, size: int, edges: Any, count: int) -> int:
    """From `edges[0]` on, steps over blocks that each follow a big-endian length. Gives whether all are there."""
    for number in range(count):
        at, length = edges[number], 0
        if at + 4 > size:
            return 0
        for byte in range(4):
            length = length << 8 | I64(stored[at + byte])
        edges[number + 1] = at + 4 + length
    return 1


def unbitshuffle(
    stored: int,
    starts: Any,
    lengths: Any,
    block: int,
    width: int,
    out: Any,
    size: int,
    at: int,
    bits: Any,
    words: Any,
    planes: Any,
) -> int:
    """Gives whether all blocks are sound. `at` is the address of `bits`; `words` and `planes` are one other block."""
    for number in range((size + block - 1) // block):
        wanted = min(block, size - number * block)
        if _unlz4(stored + starts[number], at, I32(lengths[number]), I32(wanted)) != wanted:
            return 0
        groups = wanted // (8 * width)
        for byte in range(width):
            first, seen = 8 * byte * groups, U8(0)
            for i in range(8 * groups):
                seen = U8(seen | bits[first + i])
            if not seen:  # As the high bytes of counts mostly are.
                for i in range(groups):
                    words[byte * groups + i] = 0
                continue
            for i in range(groups):
                square = U64(0)
                for bit in range(8):
                    square |= U64(bits[first + bit * groups + i]) << U64(8 * bit)
                # Transposes the 8 × 8 bits, by swapping the corners of squares of 2, 4 and 8.
                square = _swapped(_swapped(square, 7, 0x00AA00AA00AA00AA), 14, 0x0000CCCC0000CCCC)
                words[byte * groups + i] = _swapped(square, 28, 0x00000000F0F0F0F0)
        _unshuffle(planes, 0, out, number * block, 8 * groups, width)
    return 1


@_inline
def _hidden(value: Any, marked: Any, one: Any, other: Any, low: Any, high: Any) -> Any:
    return (marked & ((value == one) | (value == other))) | (not value >= low) | (value > high)


def unpack(
    values: Any, out: Any, rules: Any, factors: Any, n0: int, n1: int, n2: int, v0: int, v1: int, o0: int, o1: int
) -> int:
    """`n` is the shape, and `v` and `o` are the strides of the two outer axes, in cells."""
    marked, one, other, low, high = rules[0] != 0, rules[1], rules[2], rules[3], rules[4]
    scale, offset, nan = factors[0], factors[1], factors[2]
    for i in range(n0):
        for j in range(n1):
            start, to = i * v0 + j * v1, i * o0 + j * o1
            for k in range(n2):
                value = values[start + k]
                physical = type(scale)(value) * scale + offset
                out[to + k] = nan if _hidden(value, marked, one, other, low, high) else physical
    return 0


def add_up(values: Any, size: int, rules: Any, terms: Any, run: int, found: Any) -> int:
    """The count, extremes, sum and sum of squares of the integers not hidden. `terms` has room for `run` of them."""
    marked, one, other, low, high = rules[0] != 0, rules[1], rules[2], rules[3], rules[4]
    lowest, highest, count, total, squares = high, low, size, 0, 0
    for number in range((size + run - 1) // run):  # A range with a step could raise.
        start = number * run
        # Short runs and two loops keep each sum narrow, so that a vector holds more of them.
        length, absent, some = min(run, size - start), U16(0), I32(0)
        for i in range(length):
            value = values[start + i]
            hidden = _hidden(value, marked, one, other, low, high)
            lowest, highest = min(lowest, high if hidden else value), max(highest, low if hidden else value)
            terms[i], absent = type(low)(0) if hidden else value, U16(absent + hidden)
        for i in range(length):
            term = I32(terms[i])
            some, squares = I32(some + term), squares + I64(U32(term * term))
        count, total = count - absent, total + some
    found[0], found[1], found[2], found[3], found[4] = count, lowest, highest, total, squares
    return 0


def add_in_lanes(values: Any, size: int, rules: Any, ends: Any, sums: Any, lanes: int) -> int:
    """Of the floats not hidden, gives the count. Their origin, which is the first, goes after the lanes of `ends`.

    Cell i goes to lane i % lanes of the lowest and highest in `ends`, and of the distances from the origin and their
    squares in `sums`. That order of adding is NumPy's too, and can be vectorised without reordering.
    """
    marked, one, other, low, high = rules[0] != 0, rules[1], rules[2], rules[3], rules[4]
    first, count = 0, size
    while first < size and _hidden(values[first], marked, one, other, low, high):
        first += 1
    if first == size:
        return 0
    origin = values[first]
    for i in range(2 * lanes + 1):
        ends[i] = origin
    for row in range((size + lanes - 1) // lanes):
        start, absent = row * lanes, I32(0)
        for i in range(min(lanes, size - start)):
            value, lowest, highest = values[start + i], ends[i], ends[lanes + i]
            hidden = _hidden(value, marked, one, other, low, high)
            value, absent = origin if hidden else value, I32(absent + hidden)
            ends[i], ends[lanes + i] = value if value < lowest else lowest, value if value > highest else highest
            distance = F64(value) - F64(origin)
            sums[i] += distance
            sums[lanes + i] += distance * distance
        count -= absent
    return count


def compiled(c_functions: Container[str]) -> dict[str, Any]:
    """The kernels by name, less those that call a C function which is not at hand."""

    def to(code: str) -> Any:
        return types.CPointer(getattr(types, np.dtype(code).name))

    arguments: dict[str, tuple[Any, ...]] = {
        "inflate": (_sizes, _sizes, *[_int] * 4),
        "unshuffle": (_bytes, _bytes, *[_int] * 3),
        "walk_blocks": (_bytes, _int, _sizes, _int),
        "unbitshuffle": (_int, _sizes, _sizes, _int, _int, _bytes, _int, _int, _bytes, to("u8"), _bytes),
    }
    for stored, physical in map(str.split, ["u1 f4", "i2 f4", "u2 f4", "i2 f8", "u2 f8", "i4 f8", "f4 f4", "f8 f8"]):
        arguments[f"unpack.{stored}.{physical}"] = (to(stored), to(physical), to(stored), to(physical), *[_int] * 7)
    for stored in ("u1", "i2", "u2", "i4", "u4"):
        arguments[f"add_up.{stored}"] = (to(stored), _int, to(stored), to(stored), _int, _sizes)
    for stored in ("f4", "f8"):
        arguments[f"add_in_lanes.{stored}"] = (to(stored), _int, to(stored), to(stored), to("f8"), _int)
    return {
        name: cfunc(_int(*each), error_model="numpy")(globals()[name.partition(".")[0]])
        for name, each in arguments.items()
        if name not in _C_FUNCTION_OF or _C_FUNCTION_OF[name] in c_functions
    }
