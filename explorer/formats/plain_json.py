"""Values as plain nested lists in strict JSON."""

import math
from collections.abc import Iterator
from typing import IO, Any

import cftime
import numpy as np
import orjson

from explorer.decode.times import time_text
from explorer.formats.slabs import Slab, Slabs

# JSON has no word for infinity, and null would call it missing. Readers take these numbers for it.
_INFINITIES = {math.inf: orjson.Fragment("1e999"), -math.inf: orjson.Fragment("-1e999")}
_PART_CELLS = 2**18


def plain(value: Any) -> Any:
    """Anything that a file can hold, in the types that JSON has."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "iubU":
            return value.tolist()
        if not value.ndim:
            return None if value.dtype.names is None and np.ma.is_masked(value) else plain(np.ma.getdata(value)[()])
        return [plain(each) for each in value]
    if isinstance(value, np.void | np.ma.mvoid):
        return [plain(value[name]) for name in value.dtype.names] if value.dtype.names else value.tobytes().hex()
    if isinstance(value, np.datetime64 | cftime.datetime):
        return None if isinstance(value, np.datetime64) and np.isnat(value) else time_text(value)
    if isinstance(value, float | np.floating):
        return None if value != value else _INFINITIES.get(float(value), float(value))
    if isinstance(value, complex | np.complexfloating):
        return [plain(value.real), plain(value.imag)]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict):
        return {plain(str(key)): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, str | np.dtype):
        return str(value).encode(errors="backslashreplace").decode()
    return value.item() if isinstance(value, np.generic) else value


def dumps(value: Any, indent: bool = False) -> bytes:
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "iuf" and not np.ma.is_masked(value):
        # Doubles, because the shortest text of a float32 reads back as another double.
        native = np.float64 if value.dtype.kind == "f" else value.dtype.newbyteorder("=")
        numbers = np.ascontiguousarray(np.ma.getdata(value), native)
        if not np.isinf(numbers).any():
            return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    return orjson.dumps(plain(value), option=orjson.OPT_INDENT_2 if indent else 0)


def write(values: Slabs, stream: IO[bytes]) -> None:
    for start, slab in (part for whole in values.read() for part in smaller(whole)):
        # A slab's own brackets stay only where it really opens or closes a list.
        continued = max((axis + 1 for axis, first in enumerate(start) if first), default=0)
        ends = [first + length for first, length in zip(start, slab.shape, strict=True)]
        unfinished = max((axis + 1 for axis, end in enumerate(ends) if end < values.shape[axis]), default=0)
        text = memoryview(dumps(slab))
        stream.write(b"," if continued else b"")
        stream.write(text[continued : len(text) - unfinished])
    stream.write(b"\n")


def smaller(slab: Slab) -> Iterator[Slab]:
    """Text takes many times the room of the numbers, so it is made a part at a time."""
    start, values = slab
    if values.size <= _PART_CELLS:
        yield slab
        return
    axis = next(axis for axis, length in enumerate(values.shape) if length > 1)
    step = max(1, _PART_CELLS // math.prod(values.shape[axis + 1 :]))
    for first in range(0, values.shape[axis], step):
        part = values[(slice(None),) * axis + (slice(first, first + step),)]
        yield from smaller(((*start[:axis], start[axis] + first, *start[axis + 1 :]), part))
