"""Groups, and what all nodes share."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, overload

from explorer.decode.array import Errors
from explorer.decode.device import Device
from explorer.errors import NodeNotFoundError, SelectionError
from explorer.store.file import File
from explorer.store.model import Attributes, NodeInfo, join


class Root(Protocol):
    """What a node needs from the `Store` that it belongs to."""

    file: File
    errors: Errors
    device: Device

    @property
    def name(self) -> str: ...

    def node(self, path: str) -> "Node": ...


class Node:
    """A named object in a store. Committed types and broken links are plain nodes.

    Attributes:
        store: The store that it belongs to.
        path: Its absolute path, such as "/entry/data".
    """

    def __init__(self, store: Root, path: str) -> None:
        self.store, self.path = store, path

    @property
    def info(self) -> NodeInfo:
        return self.store.file.consistently(lambda snapshot: snapshot.find(self.path))

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def kind(self) -> str:
        """One of "group", "variable", "type" and "link"."""
        return self.info.kind

    @property
    def attrs(self) -> Attributes:
        """A copy of its attributes, as a dict."""
        return copy.deepcopy(self.info.attrs)

    @property
    def link(self) -> str | None:
        """The target, if this name is a soft or external link."""
        return self.info.link

    @property
    def problem(self) -> str | None:
        """Why the link cannot be followed or the values cannot be read."""
        return self.info.problem

    def __repr__(self) -> str:
        return f"<explorer.{type(self).__name__} {self.path}>"

    def _repr_html_(self) -> str | None:
        from explorer.api.html import node_html

        return node_html(self.store.file, self.path)


class Children(Sequence[str]):
    """The names in a group, fetched as they are asked for."""

    def __init__(self, group: "Group") -> None:
        self._group, self._file = group, group.store.file

    def __len__(self) -> int:
        return self._file.consistently(lambda snapshot: snapshot.count(self._group.path))

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        def names(start: int, stop: int | None) -> list[str]:
            return self._file.consistently(lambda snapshot: snapshot.reader.names(self._group.path, start, stop))

        if isinstance(index, slice):
            if index.step is None and (index.start or 0) >= 0 and (index.stop or 0) >= 0:
                return names(index.start or 0, index.stop)
            return names(0, None)[index]
        position = index + len(self) if index < 0 else index
        if position < 0 or not (found := names(position, position + 1)):
            raise SelectionError(f"{self._group.path} has {len(self)} children, so there is none at {index}")
        return found[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and "/" not in name and name not in ("", ".") and name in self._group

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and not isinstance(other, str) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        first = self[:21]
        return repr(first) if len(first) < 21 else f"{repr(first[:20])[:-1]}, … {len(self) - 20} more]"


class Group(Node):
    """A node that holds other nodes. `name in group` and `for name in group` work as on a dict."""

    @property
    def children(self) -> Children:
        """The names of its members, as a sequence that is fetched as it is used."""
        return Children(self)

    def __getitem__(self, path: str) -> Any:
        """Looks up a group or a variable. It reads no values.

        Args:
            path: An absolute path, or one that starts at this group.

        Raises:
            NodeNotFoundError: There is no such node.

        Example:
            >>> store["/t2m"].attrs["units"]
            'K'
        """
        if not isinstance(path, str):
            raise NodeNotFoundError(f"{self.store.name}: {self.path} is a group, so it takes a name, not {path!r}")
        return self.store.node(join(self.path, path))

    def __contains__(self, path: object) -> bool:
        try:
            return isinstance(path, str) and bool(self.store.file.snapshot().node(join(self.path, path)))
        except NodeNotFoundError:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self.children)

    def keys(self) -> Children:
        """The same as `children`."""
        return self.children

    def to_xarray(self) -> Any:
        """This group's variables as a lazy `xarray.Dataset`, which can still be read after the store is closed.

        Example:
            >>> sorted(store.to_xarray().data_vars)
            ['t2m', 'u10', 'v10']
        """
        from explorer.api.to_xarray import dataset

        def alone(path: str) -> Any:
            return self[path].to_xarray()

        return dataset(self.store.file, self.path, self.store.device, self.store.errors, alone)

    def _ipython_key_completions_(self) -> list[str]:
        return self.children[:5000]
