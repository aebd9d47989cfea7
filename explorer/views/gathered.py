"""Values on screen that are no rectangle of their variable, such as the columns along a route."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Coordinate = tuple[tuple[str, ...], np.ndarray, dict[str, str]]
"""Its dimensions, values and attributes."""


@dataclass(frozen=True, eq=False)
class Gathered:
    """Statistics, `selection`, saved values and copied code all take these."""

    dims: tuple[str, ...]
    cells: dict[int, np.ndarray]
    """By axis, indices that broadcast to the shape of `values`. Any other axis is at its slider."""
    values: np.ndarray
    in_view: np.ndarray
    """False for the entries that only fill the values out to a rectangle. They are NaN."""
    coords: dict[str, Coordinate]

    def as_xarray(self, name: str, label: str, units: str) -> Any:
        import xarray as xr

        coords = {f"{key}_coordinate" if key == name else key: each for key, each in self.coords.items()}
        return xr.DataArray(self.values, coords, self.dims, name, {"long_name": label, "units": units})
