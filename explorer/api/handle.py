"""A variable as xarray and Dask hold it: it pickles, and refuses to read a file that has since changed."""

import hashlib
import uuid
from typing import Any, cast

import numpy as np

from explorer.compute.expression import Expression, files_of, with_array
from explorer.conventions.references import named, variable_at
from explorer.decode import devices
from explorer.decode.array import Array, Errors
from explorer.errors import ExplorerError, FileChangedError
from explorer.store.file import File, Snapshot
from explorer.store.hdf5.superblock import has_swmr_writer
from explorer.store.model import VariableInfo
from explorer.store.source import LocalSource, Version

_END_CELLS = 2048
_Versions = dict[str | None, Version | None]


class Handle:
    def __init__(self, file: File, array: Array, errors: Errors) -> None:
        self.file, self.errors = file, errors
        self.path, self.raw, self.shape = array.path, array.raw, array.shape
        self._device = devices.portable_name(array.device)
        self._versions, self._coding = array.snapshot.versions(array.info), (array.recipe, repr(array.time))
        self._is_translated = array.info.translation is not None
        self._coordinates = _coordinates_of(array)
        self._array: Array | None = array

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}

    def __deepcopy__(self, memo: Any) -> "Handle":
        return self

    def __dask_tokenize__(self) -> Any:
        stamps = [each and (each.size, each.stamp, each.is_folder and each.doubt) for each in self._versions.values()]
        return self.file.source.path or self.file.name, stamps, self.path, self.raw, self._is_translated, self.errors

    def read(self, key: tuple[Any, ...], as_numbers: bool = False) -> np.ndarray:
        """`key` has a part for each axis. With `as_numbers`, times stay numbers."""
        # A slice must not reach into what has been appended since.
        key = tuple(_closed(part, length) for part, length in zip(key, self.shape, strict=True))

        def read(snapshot: Snapshot) -> np.ndarray | None:
            array = self._array
            if not array or array.snapshot is not snapshot:
                array = Array.at(snapshot, self.path, self.raw, devices.resolve(self._device))
            if array.info.translation and not self._is_translated:
                array = Array.of(snapshot, cast(VariableInfo, snapshot.node(self.path)), self.raw, array.device)
            if not (self._is_unchanged(array) or self._was_appended_to(array)):
                return None
            return (array.numbers if as_numbers else array.read)(array.select(key), self.errors, ahead=True)

        if (values := self.file.consistently(read)) is None:
            raise ExplorerError(f"{self.file.name}: the file has changed since {self.path} was opened; open it again")
        return values

    def _is_unchanged(self, array: Array) -> bool:
        return _are_same_versions(self._versions, array.snapshot.versions(array.info))

    def _was_appended_to(self, array: Array) -> bool:
        """After any other change, new values would be given under the old coordinates."""
        if len(array.shape) != len(self.shape) or (array.recipe, repr(array.time)) != self._coding:
            return False
        axes = zip(array.dims, array.shape, self.shape, strict=True)
        if not all(now == then or (dim.unlimited and now > then) for dim, now, then in axes):
            return False
        versions = array.snapshot.versions(array.info)
        if not all(
            now.may_continue(then) for file, then in self._versions.items() if then and (now := versions.get(file))
        ):
            return False
        growing = array.snapshot.growing or any(
            has_swmr_writer(LocalSource(file)) for file in versions if file and versions[file]
        )
        # A file that is written anew can keep its inode, so the coordinates must confirm it.
        return (growing or array.shape != self.shape) and all(
            _fingerprint(array.snapshot, path, length) == known for (path, length), known in self._coordinates.items()
        )


class ComputedHandle:
    """Like `Handle`, for a computed variable or one of its companions. Any change of a file ends it."""

    def __init__(self, expression: Expression, array: Array, errors: Errors) -> None:
        self._expression, self.errors = expression, errors
        self.file, self.path, self.raw, self.shape = files_of(expression)[0], array.path, array.raw, array.shape
        self._versions = self._versions_now(array)
        self._token = uuid.uuid4().hex

    def __deepcopy__(self, memo: Any) -> "ComputedHandle":
        return self

    def __dask_tokenize__(self) -> Any:
        return self._token

    def read(self, key: tuple[Any, ...], as_numbers: bool = False) -> np.ndarray:
        def read(result: Array) -> np.ndarray | None:
            array = result.sibling(self.path, self.raw)
            if not all(map(_are_same_versions, self._versions, self._versions_now(array))):
                return None
            return (array.numbers if as_numbers else array.read)(array.select(key), self.errors)

        if (values := with_array(self._expression, read)) is None:
            raise ExplorerError(f"{self.file.name}: the file has changed since {self.path} was opened; open it again")
        return values

    def _versions_now(self, array: Array) -> list[_Versions]:
        return [file.snapshot().versions(array.info) for file in files_of(self._expression)]


def _are_same_versions(before: _Versions, now: _Versions) -> bool:
    return now.keys() == before.keys() and all(
        then.matches(now[file]) if then else now[file] is None for file, then in before.items()
    )


def _coordinates_of(array: Array) -> dict[tuple[str, int], bytes | None]:
    """The fingerprints of its 1-D coordinates, by path and length. Only a variable that can grow needs them."""
    if not any(dim.unlimited for dim in array.dims):
        return {}
    found = [*(variable_at(array, dim.scale) for dim in array.dims if dim.scale), *named(array, "coordinates")]
    wanted = [(each.path, each.shape[0]) for each in found if each and len(each.shape) == 1]
    return {key: _fingerprint(array.snapshot, *key) for key in wanted}


def _fingerprint(snapshot: Snapshot, path: str, length: int) -> bytes | None:
    """It covers the units and both ends of the first `length` cells of a coordinate. None if they cannot be read."""

    def compute() -> bytes | None:
        ends = slice(min(length, _END_CELLS)), slice(max(_END_CELLS, length - _END_CELLS), length)
        try:
            array = Array.at(snapshot, path)
            cells = array.sibling(path, raw=True) if array.encoding else array  # Characters have a further axis.
            values = [cells.numbers(cells.select(end)) for end in ends]
        except FileChangedError:
            raise
        except ExplorerError:
            return None
        meaning = array.attrs.get("units"), array.attrs.get("calendar"), [each.tolist() for each in values]
        return hashlib.sha256(repr(meaning).encode()).digest()

    return snapshot.remember(("fingerprint", path, length), compute)


def _closed(part: Any, length: int) -> Any:
    if not isinstance(part, slice):
        return part
    cells = range(length)[part]
    return slice(cells.start, None if cells.stop < 0 else cells.stop, cells.step) if cells else slice(0, 0)
