"""The parent's side of the HDF5 reader, which passes each question to an `Hdf5Reader` in a child process."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from explorer.errors import LibraryError
from explorer.store.confinement import Confinement
from explorer.store.hdf5 import child
from explorer.store.hdf5.contract import Hdf5Contract, OpenRequest
from explorer.store.model import Box, BoxValues
from explorer.store.source import Source, Version, read_bytes
from explorer.workers.hdf5 import Caller

P = ParamSpec("P")
T = TypeVar("T")
_tokens = itertools.count()


def _in_child(method: Callable[Concatenate[Hdf5Contract, P], T]) -> "Callable[Concatenate[IsolatedReader, P], T]":
    """A method with the signature that the contract gives it, and which the child runs."""

    def call(reader: "IsolatedReader", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return reader._ask_twice(method.__name__, *args, **kwargs)

    return call


class IsolatedReader:
    """An `Hdf5Contract` that survives a hang or a crash of libhdf5."""

    def __init__(self, source: Source, version: Version, confinement: Confinement, *, swmr: bool) -> None:
        root = confinement.root and os.path.abspath(confinement.root)
        self.request = OpenRequest(
            next(_tokens), source.name, source.path, version.size, root, swmr, _folder(confinement)
        )
        """Names this file in a call to the child."""
        self.caller = Caller(source.name, functools.partial(read_bytes, source, version))
        """Makes calls during which the child can read this file."""

    format = _in_child(Hdf5Contract.format)
    node = _in_child(Hdf5Contract.node)
    count = _in_child(Hdf5Contract.count)
    names = _in_child(Hdf5Contract.names)
    children = _in_child(Hdf5Contract.children)
    labels = _in_child(Hdf5Contract.labels)
    stored_bytes = _in_child(Hdf5Contract.stored_bytes)
    chunk_index = _in_child(Hdf5Contract.chunk_index)
    space = _in_child(Hdf5Contract.space)
    declaration = _in_child(Hdf5Contract.declaration)
    attribute_bytes = _in_child(Hdf5Contract.attribute_bytes)
    user_block_bytes = _in_child(Hdf5Contract.user_block_bytes)
    definitions = _in_child(Hdf5Contract.definitions)
    absent_sources = _in_child(Hdf5Contract.absent_sources)

    def release(self) -> None:
        if self.caller.children.children:  # No child is started just for this.
            self._ask_twice("release")

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        """A chunk that takes libhdf5 down costs that chunk alone."""
        if len(boxes) > 1:
            with contextlib.suppress(LibraryError):
                return self._ask("read_boxes", path, boxes)
        return [self._read_box(path, box) for box in boxes]

    def _read_box(self, path: str, box: Box) -> BoxValues:
        try:
            return self._ask_twice("read_boxes", path, [box])[0]
        except LibraryError as error:
            return BoxValues(None, None, str(error).removeprefix(f"{self.request.name}: "))

    def _ask_twice(self, method: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._ask(method, *args, **kwargs)
        except LibraryError as error:
            if error.hung:
                raise
        # The child may have been killed while it was idle, or had its memory corrupted by an earlier file.
        return self._ask(method, *args, **kwargs)

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Any:
        caller = self.caller
        if method == "read_boxes":
            caller = replace(caller, by_value=True)
        elif method == "release":
            caller = replace(caller, waits=os.name == "nt")  # Only Windows cannot delete a file that is still open.
        return caller.call(child.answer, self.request, method, *args, **kwargs)


def _folder(confinement: Confinement) -> str:
    try:
        folder = os.getcwd()
    except OSError:  # It has been deleted.
        folder = os.sep
    return os.path.abspath(confinement.root) if confinement.root and not confinement.allows(folder) else folder
