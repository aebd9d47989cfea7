"""The panes' views, with their regions, pinned cells and the user's own curves, as a file of typed JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer import formats
from explorer.conventions.axis import Axis
from explorer.errors import ExplorerError
from explorer.views import links, typed
from explorer.views.layout import Layout

OwnCurve = tuple[str, np.ndarray, np.ndarray]
"""A name, x and y."""


@dataclass(frozen=True, eq=False)
class Workspace:
    file: str
    """The name of the first pane's file in its folder; empty if it has none."""
    layout: Layout
    curves: tuple[tuple[OwnCurve, ...], ...] = ()
    """Those of each pane."""
    results: tuple[tuple[str, ...], ...] = ()
    """The formulas that are listed for the file of each pane."""

    def dumps(self) -> str:
        first, *others = self.curves or ((),)
        stored = {"file": self.file, "view": links.to_json(self.layout), "curves": first}
        stored |= {"results": list(map(list, self.results))} if any(self.results) else {}
        return formats.dumps(stored | ({"curves_of_panes": others} if any(others) else {}), indent=1)

    @classmethod
    def loads(cls, text: str | bytes) -> tuple["Workspace", list[str]]:
        """Also gives notes on what could not be restored."""
        stored = formats.loads(text)
        try:
            curves = stored_curves([stored["curves"], *stored.get("curves_of_panes", ())])
            layout, notes = links.from_json(stored["view"])
            results = tuple(tuple(map(str.strip, each)) for each in stored.get("results", ()))
            return cls(str(stored["file"]), layout, curves, results), notes
        except (KeyError, IndexError, TypeError, ValueError):
            raise ExplorerError("this is not a saved workspace: it must have a file, a view and curves") from None


def stored_curves(panes: Any) -> tuple[tuple[OwnCurve, ...], ...]:
    """Raises TypeError or ValueError unless each pane has a list of curves."""

    def curve(name: object, x: Any, y: Any) -> OwnCurve:
        across, up = np.array([x, y], np.float64).reshape(2, -1)
        return str(name), across, up

    return tuple(tuple(curve(*each) for each in curves) for curves in panes)


def own_curve(name: str, data: bytes, axis: Axis) -> OwnCurve:
    """Two columns are x and y. One is a value for each cell of the axis."""
    values = formats.decode(data, name.rpartition(".")[2])
    if values.dtype.names and axis.time and values.dtype[0].kind == "M":
        dates, *columns = (values[field] for field in values.dtype.names)
        times = [np.nan if np.isnat(each) else typed.date(str(each), axis.time) for each in np.ma.getdata(dates)]
        values = np.ma.column_stack([times, *columns])
    if values.dtype.kind not in "iufb":
        raise ExplorerError(f"{name} must hold only numbers, after dates if the axis is time")
    values = np.ma.filled(values.astype(np.float64), np.nan)
    # A separator at the end of each line makes an empty column.
    values = np.squeeze(values[:, ~np.isnan(values).all(axis=0)] if values.ndim == 2 else values)
    if values.ndim == 2 and 2 in values.shape:
        x, y = values.T if values.shape[1] == 2 else values
        return name, x, y
    if values.shape != (axis.length,):
        raise ExplorerError(
            f"{name} has the shape {list(values.shape)}; give two columns, x and y, or {axis.length:,} values"
        )
    return name, axis.centres(np.arange(axis.length)), values
