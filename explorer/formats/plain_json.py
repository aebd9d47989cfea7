"""Values as plain nested lists in strict JSON."""

import json
import math
from typing import IO, Any

import cftime
import numpy as np
import orjson

from explorer.conventions.tables import is_table
from explorer.decode.times import time_text
from explorer.errors import ExplorerError
from explorer.formats.slabs import Slabs

# JSON has no word for infinity, and null would call it missing. Readers take these numbers for it.
_INFINITIES = {math.inf: orjson.Fragment("1e999"), -math.inf: orjson.Fragment("-1e999")}


def plain(value: Any) -> Any:
    """Anything that a file can hold, in the types that JSON has."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "iubU":
            return value.tolist()
        if is_table(value.dtype) and value.ndim < 2:
            columns = {name: plain(np.ma.getdata(value).reshape(-1)[name]) for name in value.dtype.names or ()}
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            return rows if value.ndim else rows[0]
        if not value.ndim:
            return None if value.dtype.names is None and np.ma.is_masked(value) else plain(np.ma.getdata(value)[()])
        return [plain(each) for each in value]
    if isinstance(value, np.void | np.ma.mvoid):
        return [plain(value[name]) for name in value.dtype.names] if value.dtype.names else value.tobytes().hex()
    if isinstance(value, np.datetime64 | cftime.datetime):
        return None if isinstance(value, np.datetime64) and np.isnat(value) else time_text(value)
    if isinstance(value, np.timedelta64):
        return None if np.isnat(value) else str(value)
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
        cells = numbers.astype(object)
        for infinity, text in _INFINITIES.items():
            cells[numbers == infinity] = text
        return orjson.dumps(cells.tolist())
    try:
        return orjson.dumps(plain(value), option=orjson.OPT_INDENT_2 if indent else 0)
    except orjson.JSONEncodeError as error:
        raise ExplorerError(f"these values have no plain form as text ({error}); typed JSON may hold them") from None


def write(values: Slabs, stream: IO[bytes]) -> None:
    for start, slab in values.parts():
        # A slab's own brackets stay only where it really opens or closes a list.
        continued = max((axis + 1 for axis, first in enumerate(start) if first), default=0)
        ends = [first + length for first, length in zip(start, slab.shape, strict=True)]
        unfinished = max((axis + 1 for axis, end in enumerate(ends) if end < values.shape[axis]), default=0)
        text = memoryview(dumps(slab))
        stream.write(b"," if continued else b"")
        stream.write(text[continued : len(text) - unfinished])
    stream.write(b"\n")


def read(data: bytes) -> np.ndarray:
    """Nested lists of numbers or of text."""
    try:
        found = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ExplorerError(f"this is not valid JSON: {error}") from None
    cells = np.array(found, object)
    items = cells.reshape(-1).tolist()
    kinds = set(map(type, items))
    if kinds in ({str}, {bool}):
        return np.array(items).reshape(cells.shape)
    if list in kinds:
        raise ExplorerError("the lists in this JSON differ in length or depth, so they make no array")
    if not kinds <= {int, float, type(None)}:
        odd = json.dumps(next(each for each in items if type(each) not in (int, float, type(None))))
        raise ExplorerError(f"{odd:.60} is not a number; the JSON must be a list of numbers, or of rows of them")
    return number_array(items).reshape(cells.shape)


def number_array(numbers: list[Any]) -> np.ndarray:
    """Integers stay exact. None is NaN, or is masked where floats would round them."""
    present = [each for each in numbers if each is not None]
    if present and all(type(each) is int for each in present):
        low, high = min(present), max(present)
        dtype = np.dtype(np.int64 if high < 2**63 else np.uint64)
        fits = np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max
        if fits and len(present) == len(numbers):
            return np.array(numbers, dtype)
        if fits and max(-low, high) > 2**53:
            return np.ma.array([each or 0 for each in numbers], dtype, mask=[each is None for each in numbers])
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        raise ExplorerError("a number is too large for a double") from None
