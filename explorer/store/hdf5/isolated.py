"""The parent's side of the HDF5 reader."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from explorer.store.hdf5.processes import pool
from explorer.store.hdf5.wire import OpenRequest
from explorer.store.reach import Reach
from explorer.store.source import Source, Version, read_bytes

_tokens = itertools.count()


class IsolatedReader:
    """Passes each method of the `Reader` contract to an `Hdf5Reader` in a child process."""

    def __init__(self, source: Source, version: Version, reach: Reach, *, swmr: bool) -> None:
        self._request = OpenRequest(next(_tokens), source.name, source.path, version.size, reach.root, swmr)
        self._fetch = functools.partial(read_bytes, source, version)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str, *args: Any) -> Any:
        with pool.borrow() as child:
            kind, payload = child.call(self._request, method, args, self._fetch)
        if kind == "error":
            raise payload
        return payload
