"""The HDF5 reader, which answers from the file's bytes where those are common, and asks libhdf5 about the rest."""

import copy
import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from explorer.errors import ExplorerError
from explorer.store.hdf5.headers import PARSING_ERRORS
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.hdf5.parsed_file import ParsedFile
from explorer.store.model import Label, NodeInfo

T = TypeVar("T")
_MOST_OPENED, _MOST_OPENED_REMOTELY = 256, 2**16
"""In a local file, libhdf5 is quicker at finding the dimensions among more members than this."""


class ParsingReader:
    def __init__(self, file: ParsedFile, library: IsolatedReader) -> None:
        self._file, self._library = file, library
        self._most_opened = _MOST_OPENED_REMOTELY if file.source.concurrency else _MOST_OPENED

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def format(self) -> str:
        return self._answer(ParsedFile.format, self._library.format)

    def node(self, path: str) -> NodeInfo:
        return self._answer(lambda file: file.node(path), lambda: self._library.node(path))

    def count(self, path: str) -> int:
        return self._answer(lambda file: len(self._names(file, path, 0, None)), lambda: self._library.count(path))

    def names(self, path: str, start: int, stop: int | None) -> list[str]:
        return self._answer(
            lambda file: self._names(file, path, start, stop), lambda: self._library.names(path, start, stop)
        )

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        return self._page(path, start, stop, lambda node: node, self._library.children)

    def labels(self, path: str, start: int, stop: int) -> list[Label]:
        return self._page(
            path, start, stop, lambda node: Label(node.name, node.kind, node.address, node.attrs), self._library.labels
        )

    def _names(self, file: ParsedFile, path: str, start: int, stop: int | None) -> list[str]:
        return list(itertools.islice(file.names(path, stop, self._most_opened), start, stop))

    def _page(
        self, path: str, start: int, stop: int, made: Callable[[NodeInfo], T], ask: Callable[[str, int, int], list[T]]
    ) -> list[T]:
        """libhdf5 is asked once, for the members from the first unusual one to the last."""

        def parsed(file: ParsedFile) -> list[Any]:
            members = file.members(path, lambda: self.names(path, start, stop))
            found: list[Any] = [each and made(each) for each in members]
            if unusual := [number for number, each in enumerate(found) if each is None]:
                found[unusual[0] : unusual[-1] + 1] = ask(path, start + unusual[0], start + unusual[-1] + 1)
            return found

        return self._answer(parsed, lambda: ask(path, start, stop))

    def _answer(self, parse: Callable[[ParsedFile], T], ask: Callable[[], T]) -> T:
        try:
            return parse(copy.copy(self._file))  # Each thread needs its own.
        except ExplorerError:  # Some are also a `LookupError`.
            raise
        except PARSING_ERRORS:
            pass
        return ask()
