"""Chunk shapes that suit a way of reading."""

import math

from explorer.store.model import VariableInfo, text_attribute

Shape = tuple[int, ...]
_FRAME_BYTES = 2**22
_SERIES_BYTES = 2**18
_GENERAL_BYTES = 2**20
_SMALL_BYTES = 2**14
_MANY_CHUNKS = 10_000
_TIME_NAMES = ("time", "times", "t", "valid_time", "time_counter", "ocean_time", "xtime")


def time_axis(info: VariableInfo) -> int:
    """The axis that a series runs along: the one that is named as time, or else the first."""
    names = [dim.name.lower() for dim in info.dims]
    return next((axis for axis, name in enumerate(names) if name in _TIME_NAMES), 0)


def is_coordinate(info: VariableInfo) -> bool:
    return any(dim.scale == info.path for dim in info.dims) or text_attribute(info.attrs, "CLASS") == "DIMENSION_SCALE"


def for_purpose(purpose: str, shape: Shape, itemsize: int, series_axis: int) -> Shape:
    shape = tuple(max(1, length) for length in shape)
    if purpose == "series":
        return _for_series(shape, itemsize, series_axis)
    if purpose == "samples":
        sides = [1, *general(shape[1:], itemsize, 16 * _FRAME_BYTES)]
    else:
        sides = [1] * len(shape)
        plane = _plane(shape, series_axis if len(shape) > 2 else None)
        _tile(sides, shape, plane, _FRAME_BYTES // itemsize)
    size = math.prod(sides) * itemsize
    if size < _SMALL_BYTES // 4 and math.prod(shape) * itemsize > _MANY_CHUNKS * size:
        # For so small a chunk, its index entry and the call to read it would cost more than its values.
        axis = series_axis if purpose == "maps" else 0
        sides[axis] = min(shape[axis], _SMALL_BYTES // size)
    return tuple(sides)


def general(shape: Shape, itemsize: int, most_bytes: int = _GENERAL_BYTES) -> Shape:
    """Whole rows, in storage order, up to a size."""
    room, sides = max(1, most_bytes // itemsize), []
    for length in reversed(shape):
        sides.append(_even(max(1, length), room))
        room = room // sides[-1] if sides[-1] >= length else 1
    return tuple(reversed(sides))


def _for_series(shape: Shape, itemsize: int, axis: int) -> Shape:
    sides = [1] * len(shape)
    sides[axis] = _even(shape[axis], max(1, _FRAME_BYTES // itemsize))
    plane, series_bytes = _plane(shape, axis), sides[axis] * itemsize
    # One series should not cost much of a small variable, nor come in chunks too small to compress.
    share = math.prod(shape[each] for each in plane) // 16
    _tile(sides, shape, plane, min(_SERIES_BYTES // series_bytes, max(share, _SMALL_BYTES // 4 // series_bytes)))
    return tuple(sides)


def _plane(shape: Shape, without: int | None) -> list[int]:
    return [axis for axis in range(len(shape)) if axis != without][-2:]


def _tile(sides: list[int], shape: Shape, axes: list[int], cells: int) -> None:
    """Gives `axes` sides that are about equal, and hold at most `cells`."""
    for done, axis in enumerate(sorted(axes, key=shape.__getitem__)):
        sides[axis] = _even(shape[axis], max(1, math.isqrt(cells) if done + 1 < len(axes) else cells))
        cells //= sides[axis]


def _even(length: int, most: int) -> int:
    """The side that divides a length into the fewest parts of at most `most`, with the least left over."""
    return -(-length // -(-length // most))
