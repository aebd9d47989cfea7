"""The methods of a variable that select lazily."""

from collections.abc import Mapping
from typing import Any, Self

from explorer.api.lazy import Lazy
from explorer.compute import selecting


class Selecting(Lazy):
    def isel(self, indexers: Mapping[str, Any] | None = None, **by_name: Any) -> Self:
        """Selects by position along named dimensions. It reads no values.

        Args:
            indexers: For dimensions whose names are not Python's.
            **by_name: For each dimension, an integer, a slice, a list or a boolean mask.

        Example:
            >>> t2m.isel(time=0, lat=slice(10)).shape
            (10, 360)
        """
        given = {**(indexers or {}), **by_name}
        return self._derive(self._call("isel", **given), selecting.by_position, given)
