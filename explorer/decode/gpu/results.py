"""Takes a result apart into a pickle and the GPU arrays that it holds, and puts it together again."""

import io
import pickle
from collections.abc import Callable
from typing import Any


def split(result: Any, array_type: type) -> tuple[bytes, list[Any]]:
    arrays: list[Any] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, array_type):
                return None
            arrays.append(value)
            return len(arrays) - 1

    stream = io.BytesIO()
    Pickler(stream, protocol=5).dump(result)
    return stream.getvalue(), arrays


def join(rest: bytes, array_at: Callable[[int], Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return array_at(number)

    return Unpickler(io.BytesIO(rest)).load()
