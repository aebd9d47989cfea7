"""The format of one entry: a checksum, a line of JSON, and the bytes of the arrays that the JSON refers to."""

import json
import math
from typing import IO, Any

import numpy as np
from imagecodecs import deflate_crc32

_ALIGNMENT = 16


def encode(name: str, value: Any) -> list[Any]:
    """The parts to write. `value` is made of what JSON holds, and of NumPy's arrays. Tuples come back as lists."""
    buffers: list[Any] = []
    size = 0

    def reference(array: np.ndarray) -> dict[str, Any]:
        nonlocal size
        data, start = np.ascontiguousarray(array).reshape(-1).view(np.uint8), size
        buffers.extend([data, bytes(-len(data) % _ALIGNMENT)])
        size += len(data) + len(buffers[-1])
        return {"$array": [array.dtype.str, array.shape, start]}

    text = json.dumps([name, value], default=reference).encode()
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
        dtype, shape, start = found["$array"]
        return np.frombuffer(data, dtype, math.prod(shape), 16 + length + start).reshape(shape)

    written_for, value = json.loads(data[16 : 16 + length].tobytes(), object_hook=resolve)
    if written_for != name:
        raise ValueError("the entry is another's")
    return value
