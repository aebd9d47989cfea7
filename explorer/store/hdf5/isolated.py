"""The parent's side of the HDF5 reader."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

from explorer.errors import LibraryError
from explorer.store.model import Box, BoxValues, Reader
from explorer.store.reach import Reach
from explorer.store.source import Source, Version, read_bytes
from explorer.workers.hdf5 import pool
from explorer.workers.wire import OpenRequest

_tokens = itertools.count()
_METHODS = {*(name for name in vars(Reader) if not name.startswith("_")), "run", "release"}


class IsolatedReader:
    """Passes each method of the `Reader` contract to an `Hdf5Reader` in a child process."""

    def __init__(self, source: Source, version: Version, reach: Reach, *, swmr: bool) -> None:
        root = reach.root and os.path.abspath(reach.root)
        self._request = OpenRequest(next(_tokens), source.name, source.path, version.size, root, swmr, _folder(reach))
        self._source, self._version = source, version

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method not in _METHODS:
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        """A chunk that takes libhdf5 down costs that chunk alone."""
        if len(boxes) > 1:
            with contextlib.suppress(LibraryError):
                return self._ask("read_boxes", (path, boxes))
        return [self._read_box(path, box) for box in boxes]

    def _read_box(self, path: str, box: Box) -> BoxValues:
        try:
            return self._call("read_boxes", path, [box])[0]
        except LibraryError as error:
            return BoxValues(None, None, str(error).removeprefix(f"{self._request.name}: "))

    def _call(self, method: str, *args: Any) -> Any:
        try:
            return self._ask(method, args)
        except LibraryError as error:
            if error.hung or method == "run":  # What `run` does may not bear repeating.
                raise
        # The child may have been killed while it was idle, or had its memory corrupted by an earlier file.
        return self._ask(method, args)

    def _ask(self, method: str, args: tuple[Any, ...]) -> Any:
        fetch = functools.partial(read_bytes, self._source, self._version)
        with pool.borrow() as child:
            kind, payload = child.call(self._request, method, args, fetch)
        if kind == "error":
            raise payload
        return payload


def _folder(reach: Reach) -> str:
    try:
        folder = os.getcwd()
    except OSError:  # It has been deleted.
        folder = os.sep
    return os.path.abspath(reach.root) if reach.root and not reach.allows(folder) else folder
