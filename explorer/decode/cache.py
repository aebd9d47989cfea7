"""One cache for the process, with a budget in bytes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

from explorer import limits

_ENTRY_OVERHEAD_BYTES = 1024


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class Cache:
    """Keys hold the file's version, so a changed file never hits. Values must never be written to."""

    def __init__(self, budget_bytes: Callable[[], int] = limits.cache_bytes) -> None:
        self._budget_bytes = budget_bytes
        self.clear()

    def clear(self) -> None:
        # Every block of every read comes here, and cachetools, which keeps its order in Python, would be too slow.
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._loading: dict[Hashable, threading.Lock] = {}
        self._budget = self.used = 0

    @property
    def budget(self) -> int:
        self._budget = self._budget or self._budget_bytes()
        return self._budget

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: Sized) -> None:
        """Makes room by dropping the entries that were used longest ago."""
        size, budget = value.nbytes + _ENTRY_OVERHEAD_BYTES, self.budget
        if size <= budget:
            with self._lock:
                self.used += size - self._entries.pop(key, (None, 0))[1]
                self._entries[key] = value, size
                while self.used > budget:
                    self.used -= self._entries.popitem(last=False)[1][1]

    def get_or_load(self, key: Hashable, load: Callable[[], T]) -> T:
        """Threads that want the same thing at the same time load it once."""
        if (value := self.get(key)) is not None:
            return cast(T, value)
        with self._loading.setdefault(key, threading.Lock()):
            try:
                if (value := self.get(key)) is None:
                    value = load()
                    self.put(key, value)
                return cast(T, value)
            finally:
                self._loading.pop(key, None)


cache = Cache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cache.clear)
