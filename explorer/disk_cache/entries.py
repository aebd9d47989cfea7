"""The format of one entry: a checksum, a line of JSON, and the bytes of the arrays that the JSON refers to."""

import json
import math
from typing import IO, Any

import numpy as np
from imagecodecs import deflate_crc32

_ALIGNMENT = 16


def holds(value: Any) -> bool:
    """Whether a text, a number, an array or a list of those comes back as it was."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufcSU" and value.dtype.itemsize > 0
    return all(map(holds, value)) if type(value) is list else type(value) in (type(None), bool, int, float, str)


def encode(name: str, value: Any) -> list[Any]:
    """The parts to write. `value` is made of what JSON holds, and of NumPy's arrays. Tuples come back as lists."""
    buffers: list[Any] = []
    size = 0

    def reference(array: np.ndarray | np.generic) -> dict[str, Any]:
        nonlocal size
        data, start = np.ascontiguousarray(array).reshape(-1).view(np.uint8), size
        buffers.extend([data, bytes(-len(data) % _ALIGNMENT)])
        size += len(data) + len(buffers[-1])
        return {"$array": [array.dtype.str, array.shape, start, isinstance(array, np.generic)]}

    def plain(part: Any) -> Any:
        """JSON would take NumPy's doubles for Python's."""
        if isinstance(part, np.ndarray | np.generic):
            return reference(part)
        if isinstance(part, dict):
            return {key: plain(each) for key, each in part.items()}
        return list(map(plain, part)) if isinstance(part, list | tuple) else part

    text = json.dumps([name, plain(value)]).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    parts = [len(text).to_bytes(8, "little"), text, *buffers]
    checksum = 0
    for part in filter(len, parts):
        checksum = deflate_crc32(part, checksum)
    return [checksum.to_bytes(8, "little"), *parts]


def decode(name: str, stream: IO[bytes]) -> Any:
    """Raises ValueError unless this is the whole entry of that name."""
    data = np.fromfile(stream, np.uint8)
    checksum, length = data[:16].view("<u8").tolist()
    if deflate_crc32(data[8:]) != checksum:
        raise ValueError("the entry is corrupt")

    def resolve(found: dict[str, Any]) -> Any:
        if "$array" not in found:
            return found
        dtype, shape, start, is_scalar = found["$array"]
        array = np.frombuffer(data, dtype, math.prod(shape), 16 + length + start).reshape(shape)
        return array[()] if is_scalar else array

    written_for, value = json.loads(data[16 : 16 + length].tobytes(), object_hook=resolve)
    if written_for != name:
        raise ValueError("the entry is another's")
    return value
