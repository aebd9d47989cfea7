"""The cells that a profile or a section has in view, for the statistics, `selection`, saved values and copied code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.labels import held
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.views.columns import Columns
from explorer.views.heights import Heights
from explorer.views.picture import InView
from explorer.views.reading_code import block_lines, indices_text, span_over


@dataclass(frozen=True, eq=False)
class ColumnsInView:
    """Its values are levels by columns. Those that only fill them out to a rectangle are NaN."""

    columns: Columns
    heights: Heights
    is_in_view: Callable[[Columns], np.ndarray]
    """By level and column."""
    dimension: str
    """What the columns are called."""
    distances_km: np.ndarray | None = None

    def _read(self, job: Job) -> tuple[Columns, np.ndarray, np.ndarray, np.ndarray]:
        """The columns, the levels that have a cell in view, and for those, which cells are in view and their values."""
        columns = replace(self.columns, request=self.columns.request.for_job(job))
        in_view = self.is_in_view(columns) & (columns.table[columns.level_axis] >= 0)
        levels = np.flatnonzero(in_view.any(axis=1))
        return columns, levels, in_view[levels], np.where(in_view, columns.values().numbers, np.nan)[levels]

    def summarised(self, job: Job) -> tuple[Array, Callable[[], InView]]:
        array = self.columns.request.values()

        def values_in_view() -> InView:
            _, _, in_view, values = self._read(job)
            numbers = held(values[in_view].astype(np.result_type(array.recipe.dtype, np.float32)))
            return numbers, numbers.select(), numbers.shape[0]

        return array, values_in_view

    def as_xarray(self, job: Job, most_bytes: int) -> Any:
        columns, levels, _, values = self._read(job)
        return self._labelled(columns, levels, values)

    def saved(self, job: Job, most_bytes: int, as_rows: bool) -> Any:
        columns, levels, in_view, values = self._read(job)
        if not in_view.any():
            raise ExplorerError("No cell is in view, so there is nothing to save.")
        found = self._labelled(columns, levels, values)
        if not as_rows:
            return found
        cells = (type(found)(at, dims="cell") for at in np.nonzero(in_view.T)[::-1])
        return found.isel(dict(zip(found.dims, cells, strict=True)))

    def code(self, name: str, imports: set[str]) -> list[str]:
        request = self.columns.request
        columns, levels, in_view, values = self._read(request.job)
        if not in_view.any():
            raise ExplorerError("No cell is in view, so there is no code for it.")
        cells = {axis: each[levels] if axis == columns.level_axis else each for axis, each in columns.table.items()}
        spans = {axis: span_over(each[each >= 0]) for axis, each in sorted(cells.items())}
        lines = [*block_lines(name, request, spans, imports), f"cells = (  # by level and {self.dimension}"]
        for axis, span in spans.items():
            own = (cells[axis] - span.start).clip(0).T
            lines.append(f"    {indices_text(own.ravel())}.reshape{own.shape}.T,")
        lines += [")", f"{name} = np.ma.filled({name}.astype(float), np.nan)[cells]"]
        if (hidden := np.flatnonzero(np.isnan(values).T)).size:
            lines.append(f"{name}.T.flat[{indices_text(hidden)}] = np.nan  # missing, or out of view")
        return lines

    def _labelled(self, columns: Columns, levels: np.ndarray, values: np.ndarray) -> Any:
        import xarray as xr

        request, heights, dims = columns.request, self.heights, ("level", self.dimension)
        along, axes = self.dimension, request.scene.axes
        coords: dict[str, Any] = {f"{axes[axis].name}_index": (along, each) for axis, each in columns.cells.items()}
        if self.distances_km is not None:
            coords["distance"] = along, self.distances_km, {"units": "km"}
        for label in columns.labels:
            wanted, order = np.unique(columns.cells[label.long_axes[0]], return_inverse=True)
            key = tuple(as_slice(wanted) if axis == label.long_axes[0] else 0 for axis in label.axes)
            units = {} if label.array.time or not units_of(label.array.info) else {"units": units_of(label.array.info)}
            coords[label.array.info.name] = along, label.array.read(label.array.select(key), "mask")[order], units
        if columns.lonlat:
            coords["longitude"] = along, columns.lonlat[0], {"units": "degrees_east"}
            coords["latitude"] = along, columns.lonlat[1], {"units": "degrees_north"}
        if heights.ground:
            coords["ground"] = along, columns.each_column(heights.ground), {"units": heights.units}
        about = {"units": heights.units, "positive": "down" if heights.down else "up"}
        upright = f"{heights.name}_value" if heights.name in dims else heights.name
        coords[upright] = dims, columns.each_cell(heights.at)[levels], about
        name = request.scene.array.info.name
        coords = {f"{key}_coordinate" if key == name else key: each for key, each in coords.items()}
        return xr.DataArray(values, coords, dims, name, {"long_name": request.label, "units": request.units})
