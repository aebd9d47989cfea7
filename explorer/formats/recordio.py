"""Amazon SageMaker's training format: a protobuf `Record` for each row, in RecordIO frames."""

import itertools
import math
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.formats.slabs import Slabs

_MAGIC = 0xCED7230A
_RECORD_BYTES = 2**29
"""The top three bits of a frame's length are flags."""
# The field numbers in the schema's Record, its map entries, Value and the tensors.
_FEATURES, _LABEL = 1, 2
_ENTRY_NAME, _ENTRY_VALUE = 1, 2
_FLOAT32, _FLOAT64, _INT32 = 2, 3, 7
_VALUES, _KEYS, _SHAPE = 1, 2, 3
TENSOR_TYPES = {"float32": _FLOAT32, "float64": _FLOAT64, "int32": _INT32}


def write(values: Slabs, stream: IO[bytes], labels: Any = None, dtype: Any = None) -> None:
    """A 1-D array is one row. With more than two axes, each index of the first is one, and records its shape."""
    count = values.shape[0] if len(values.shape) > 1 else 1
    kind = None if dtype is None else _tensor_type(dtype)
    records = _entries(values, _FEATURES, count, kind)
    if labels is not None:
        labels = labels if isinstance(labels, Slabs) else Slabs.of_values(labels)
        if (labels.shape or (1,))[0] != count:
            raise ExplorerError(f"{values.label}: there are {count} rows, but the labels have shape {labels.shape}")
        records = map(b"".join, zip(records, _entries(labels, _LABEL, count, kind), strict=True))
    for record in records:
        if len(record) >= _RECORD_BYTES:
            raise _too_long(values)
        stream.write(b"".join([struct.pack("<II", _MAGIC, len(record)), record, bytes(-len(record) % 4)]))


def _tensor_type(dtype: Any) -> int:
    try:
        return TENSOR_TYPES[np.dtype(dtype).name]
    except (KeyError, TypeError, ValueError):
        raise ExplorerError(f"the dtype of recordio is one of {', '.join(TENSOR_TYPES)}, not {dtype!r}") from None


def _entries(values: Slabs, field: int, count: int, kind: int | None) -> Iterator[bytes]:
    """Each row as the map entry "values" of a record's features or labels. The default `kind` rounds nothing."""
    if values.dtype.kind not in "iufb" or values.dtype.itemsize > 8:
        raise values.refusal("recordio", "anything but real numbers of up to 64 bits")
    values = values.with_nan(np.dtype(np.float64)) if kind in (_FLOAT32, _FLOAT64) else values.without_masks("recordio")
    if kind is None:
        kind = _INT32 if values.dtype.kind != "f" else _FLOAT64 if values.dtype.itemsize == 8 else _FLOAT32
    has_shape = len(values.shape) > 2 or values.sparse is not None
    shape = _field(_SHAPE, b"".join(map(_varint, values.shape[1:]))) if has_shape else b""
    name = _field(_ENTRY_NAME, b"values")
    for tensor in _dense(values, kind, count) if values.sparse is None else _sparse(values, kind):
        yield _field(field, name + _field(_ENTRY_VALUE, _field(kind, tensor + shape)))


def _dense(values: Slabs, kind: int, count: int) -> Iterator[bytes]:
    width = math.prod(values.shape) // max(1, count)
    if not width:
        yield from [b""] * count
        return
    if width * {_FLOAT32: 4, _FLOAT64: 8, _INT32: 1}[kind] >= _RECORD_BYTES:
        raise _too_long(values)
    pieces, cells = [], 0
    for _, slab in values.parts():
        step = min(width, slab.size)  # A slab is whole rows, or a piece of one.
        for piece in _packed(values, slab.reshape(-1), kind, np.arange(0, slab.size + 1, step)):
            pieces.append(piece)
            cells += step
            if cells == width:
                yield _field(_VALUES, b"".join(pieces))
                pieces, cells = [], 0


def _sparse(values: Slabs, kind: int) -> Iterator[bytes]:
    matrix, step = values.sparse, 1024
    for first in range(0, matrix.shape[0], step):
        rows = matrix[first : first + step]
        both = zip(_packed(values, rows.data, kind, rows.indptr), _varints(rows.indices, rows.indptr), strict=True)
        yield from (_field(_VALUES, data) + _field(_KEYS, keys) for data, keys in both)


def _packed(values: Slabs, numbers: np.ndarray, kind: int, edges: np.ndarray) -> Iterator[bytes]:
    """The bytes of the numbers from each edge to the next."""
    if kind != _INT32:
        try:
            with np.errstate(over="raise"):
                floats = numbers.astype("<f4" if kind == _FLOAT32 else "<f8", copy=False)
        except FloatingPointError:
            raise values.refusal("float32", "numbers beyond 3.4e38", "float64") from None
        return (floats[first:last].tobytes() for first, last in itertools.pairwise(edges.tolist()))
    if numbers.dtype.kind == "f" and not (np.isfinite(numbers) & (numbers == np.trunc(numbers))).all():
        raise values.refusal("int32", "fractions, infinities or missing values", "float64")
    if numbers.size and not -(2**31) <= int(numbers.min()) <= int(numbers.max()) < 2**31:
        raise values.refusal("recordio", "integers beyond 32 bits with a sign", "NPY")
    return _varints(numbers, edges)


def _varints(numbers: np.ndarray, edges: np.ndarray) -> Iterator[bytes]:
    """Seven bits a byte, lowest first, with the top bit set where more follow. A negative number takes all 64."""
    bits = numbers.astype(np.int64).view(np.uint64)
    rest = bits[:, None] >> np.arange(0, max(1, int(bits.max(initial=0)).bit_length()), 7, dtype=np.uint64)
    used = rest > 0
    used[:, 0] = True
    data = (rest.astype(np.uint8) & 127 | (rest > 127) * np.uint8(128))[used].tobytes()
    offsets = np.concatenate([[0], used.sum(1).cumsum()])[edges].tolist()
    return (data[first:last] for first, last in itertools.pairwise(offsets))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, payload: bytes) -> bytes:
    """Every field here has wire type 2: a length, then that many bytes."""
    return bytes([number << 3 | 2]) + _varint(len(payload)) + payload


def _too_long(values: Slabs) -> ExplorerError:
    return values.refusal("recordio", "a row of 512 MiB or more", "NPY")
