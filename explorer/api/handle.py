"""A variable as xarray and Dask hold it: it pickles, and refuses to read a file that has since changed."""

from typing import Any

import numpy as np

from explorer.decode import devices
from explorer.decode.array import Array, Errors
from explorer.errors import ExplorerError
from explorer.store.file import File, Snapshot


class Handle:
    def __init__(self, file: File, array: Array, errors: Errors) -> None:
        self.file, self.errors = file, errors
        self.path, self.raw, self.shape = array.path, array.raw, array.shape
        self._device = devices.portable_name(array.device)
        self._mark, self._recipe = array.snapshot.version.mark, array.recipe
        self._array: Array | None = array

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}

    def __deepcopy__(self, memo: Any) -> "Handle":
        return self

    def __dask_tokenize__(self) -> Any:
        return self.file.source.path or self.file.name, self._mark, self.path, self.raw, self.errors

    def read(self, key: tuple[Any, ...], as_numbers: bool = False) -> np.ndarray:
        """`key` has a part for each axis. With `as_numbers`, times stay numbers."""
        # A slice must not reach into what has been appended since.
        key = tuple(_closed(part, length) for part, length in zip(key, self.shape, strict=True))

        def read(snapshot: Snapshot) -> np.ndarray | None:
            array = self._array
            if not array or array.snapshot is not snapshot:
                array = Array.at(snapshot, self.path, self.raw, devices.resolve(self._device))
            if snapshot.version.mark != self._mark and not self._was_appended_to(array):
                return None
            return (array.numbers if as_numbers else array.read)(array.select(key), self.errors, ahead=True)

        if (values := self.file.consistently(read)) is None:
            raise ExplorerError(f"{self.file.name}: the file has changed since {self.path} was opened; open it again")
        return values

    def _was_appended_to(self, array: Array) -> bool:
        """After any other change, new values would be given under the old coordinates."""
        if len(array.shape) != len(self.shape) or array.recipe != self._recipe:
            return False
        axes = list(zip(array.dims, array.shape, self.shape, strict=True))
        fits = all(now == then or (dim.unlimited and now > then) for dim, now, then in axes)
        return fits and (array.snapshot.growing or array.shape != self.shape)


def _closed(part: Any, length: int) -> Any:
    if not isinstance(part, slice):
        return part
    cells = range(length)[part]
    return slice(cells.start, None if cells.stop < 0 else cells.stop, cells.step) if cells else slice(0, 0)
