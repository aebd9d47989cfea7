"""One cache for the process, with a budget in bytes."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

from cachetools import LRUCache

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
        self._entries: LRUCache[Hashable, Any] | None = None
        self._lock = threading.Lock()
        self._loading: dict[Hashable, threading.Lock] = {}

    @property
    def budget(self) -> int:
        return int(self._store().maxsize)

    @property
    def used(self) -> int:
        return int(self._store().currsize)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._store()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._store().get(key)

    def put(self, key: Hashable, value: Sized) -> None:
        if value.nbytes + _ENTRY_OVERHEAD_BYTES <= self.budget:
            with self._lock:
                self._store()[key] = value

    def get_or_load(self, key: Hashable, load: Callable[[], T]) -> T:
        """Threads that want the same thing at the same time load it once."""
        with self._lock:
            if (value := self._store().get(key)) is not None:
                return cast(T, value)
            turn = self._loading.setdefault(key, threading.Lock())
        with turn:
            try:
                if (value := self.get(key)) is None:
                    value = load()
                    self.put(key, value)
                return cast(T, value)
            finally:
                self._loading.pop(key, None)

    def _store(self) -> LRUCache[Hashable, Any]:
        if self._entries is None:
            self._entries = LRUCache(self._budget_bytes(), lambda value: value.nbytes + _ENTRY_OVERHEAD_BYTES)
        return self._entries


cache = Cache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cache.clear)
