"""One long pass over a variable."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from explorer.decode.array import Array
from explorer.decode.threads import queued_on

T = TypeVar("T")
R = TypeVar("R")


class Streamed(Array):
    """Puts nothing into the cache. Each read is small, but together they would push out all that is worth keeping."""

    @classmethod
    def like(cls, array: Array) -> "Streamed":
        return cls(array.chunks, array.raw, array.device)

    def scan(self, *arguments: Any, **options: Any) -> Any:
        options["keep"] = False
        return super().scan(*arguments, **options)


def read_ahead(read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Reads the next item on a thread while the caller works on this one."""
    with ThreadPoolExecutor(1, thread_name_prefix="h5nc-read-ahead") as reader:
        yield from queued_on(reader, read, items, ahead=1)
