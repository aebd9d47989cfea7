"""The methods of a variable that select lazily, and the one that gives it a grid to select on."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from explorer.api.lazy import Lazy, argument_text
from explorer.api.nodes import Group
from explorer.compute import features, other_grid, selecting
from explorer.decode.array import Array
from explorer.errors import ExplorerError, SelectionError


class Selecting(Lazy):
    def sel(self, indexers: Mapping[str, Any] | None = None, method: str | None = None, **by_name: Any) -> Self:
        """Selects by the values of coordinates. It reads only those.

        Args:
            indexers: For dimensions whose names are not Python's.
            method: With "nearest", a value that no cell holds takes the nearest cell, and does not raise.
            **by_name: For each dimension a value, a list, or a slice that includes both its ends. Dates can be
                partial, longitudes wrap, and `lat` and `lon` work on any grid. In a ragged array, a dimension of
                profiles, stations or tracks takes their identifiers.

        Example:
            >>> t2m.sel(lat=slice(-5, 5), lon=slice(-170, -120)).shape
            (37, 11, 51)
        """
        if method not in (None, "nearest"):
            raise SelectionError(f"method must be None or 'nearest', not {method!r:.60}")
        given = _read({**(indexers or {}), **by_name})
        formula = self._call("sel", **given, **({"method": method} if method else {}))
        return self._derive(formula, selecting.by_value, given, bool(method))

    def isel(self, indexers: Mapping[str, Any] | None = None, **by_name: Any) -> Self:
        """Selects by position along named dimensions. It reads no values.

        Args:
            indexers: For dimensions whose names are not Python's.
            **by_name: For each dimension, an integer, a slice, a list or a boolean mask. In a ragged array, a
                dimension of profiles, stations or tracks counts too.

        Example:
            >>> t2m.isel(time=0, lat=slice(10)).shape
            (10, 360)
        """
        given = _read({**(indexers or {}), **by_name})
        return self._derive(self._call("isel", **given), selecting.by_position, given)

    def by_feature(self, dim: str) -> Self:
        """Lays the features of a [ragged array](communities.md#profiles-stations-and-tracks) side by side.

        Each profile, station or track that has samples becomes a row, which is padded with missing values.

        Args:
            dim: The dimension of those features, or the name of their identifiers.
        """
        return self._derive(self._call("by_feature", dim), features.by_feature, dim)

    def with_grid(self, grid: Group) -> Self:
        """Puts the values on the mesh, or at the longitudes and latitudes, that another file has. It reads no values.

        Args:
            grid: The open [grid file](conventions.md#grids-in-other-files). In a formula, `file('grid.nc')`.

        Example:
            >>> explorer.open("output.nc")["tas"].with_grid(explorer.open("grid.nc")).area_mean().shape
            (2,)
        """
        if not isinstance(grid, Group):
            raise ExplorerError(
                "with_grid takes an open file: explorer.open('grid.nc'), or file('grid.nc') in a formula"
            )
        member = next((each for name in grid.children if isinstance(each := grid[name], Lazy)), None)
        if member is None:
            raise ExplorerError(f"{grid.store.name} has no variables")
        formula = f"{self.formula}.with_grid(file({self._name_of_file(grid)!r}))"
        return self._derive(formula, other_grid.with_grid, member)

    def _indexed(self, key: Any) -> Self:
        """What `variable[key]` means in a formula."""
        parts = map(argument_text, key if isinstance(key, tuple) else (key,))
        return self._derive(
            f"{self.formula}[{', '.join(parts).replace('Ellipsis', '...') or '...'}]", selecting.by_key, key
        )


def _read(indexers: Mapping[str, Any]) -> dict[str, Any]:
    """A variable that serves as an index is read now."""
    return {name: each._with_array(_values) if isinstance(each, Lazy) else each for name, each in indexers.items()}


def _values(array: Array) -> Any:
    values = array.read(array.select())
    if values.dtype != bool and np.ma.is_masked(values):
        raise SelectionError(f"{array.label} has missing values, so it cannot be an index")
    return np.ma.filled(values, False)
