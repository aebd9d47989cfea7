"""The sliders and the zoom that bring a selection by coordinates on screen."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.views import typed
from explorer.views.frame import Frame
from explorer.views.measures import Measure, Plane, zoom_in
from explorer.views.picture import Picture

_DEGREES = {"lon": "lon", "longitude": "lon", "lat": "lat", "latitude": "lat"}


def view_of_selection(frame: Frame, selection: Any) -> dict[str, Any]:
    """Takes a `DataArray`, or a mapping of names to a value or to a slice. Gives the fields of a view.

    A value sets a slider, and a slice a side of the picture. The other sliders stay, and the other sides are whole.
    """
    request, picture = frame.request, frame.drawn
    sliders = [request.scene.axes[axis].name for axis in request.slider_axes]
    shown = [request.scene.axes[axis].name for axis in request.shown]
    sides = [*shown, *_DEGREES] if request.can.project else shown
    if hasattr(selection, "coords"):
        selection = _extent(selection, sliders, sides)
    if not isinstance(selection := {} if selection is None else selection, Mapping):
        raise ExplorerError(f"selection must be a DataArray, or a dict of values and slices, not {selection!r:.60}")
    at, ranges = {}, []
    for name, value in selection.items():
        if name in sliders and not isinstance(value, slice | tuple | list):
            at[name] = str(value)
        elif name in sides and isinstance(picture, Picture):
            ranges.append(_range(frame, name, value))
        else:
            raise ExplorerError(f"selection cannot set {name!r:.40} so: a slider takes a value, and a side a slice")
    fields: dict[str, Any] = {"at": at} if at else {}
    if not (ranges and isinstance(picture, Picture)):
        return fields | {"zoom": None}
    if picture.projection:
        ranges = list(({Measure("lon"): (-180.0, 180.0), Measure("lat"): (-90.0, 90.0)} | dict(ranges)).items())
    (across, (x0, x1)), (up, (y0, y1)) = [*ranges, (None, (0.0, 1.0))][:2]
    source = Plane((across, up))
    if len(Plane.of(picture).sources(source)) < len(ranges):
        raise ExplorerError(f"a {request.view.kind} cannot be zoomed to that selection; set zoom instead")
    return fields | {"zoom": zoom_in(picture, None, source, (x0, x1, y0, y1))}


def _extent(cells: Any, sliders: list[str], sides: list[str]) -> dict[str, Any]:
    """The array's single coordinates, and the ends of its others, where the view has a use for them."""
    found: dict[str, Any] = {}
    for name, coordinate in cells.coords.items():
        values = np.ravel(coordinate.values)
        if name in sliders and values.size == 1:
            found[name] = values[0]
        elif name in sides and coordinate.ndim and values.size:
            if _DEGREES.get(name) == "lon" and coordinate.ndim == 1 and name in cells.dims:
                values = np.unwrap(values, period=360)
            found[name] = slice(np.nanmin(values), np.nanmax(values))
    return found


def _range(frame: Frame, name: str, value: Any) -> tuple[Measure, tuple[float, float]]:
    """What the side measures, and its two ends. Longitudes and latitudes are in degrees."""
    ends = (value.start, value.stop) if isinstance(value, slice) and value.step is None else value
    if not (isinstance(ends, tuple | list) and len(ends) == 2) or any(each is None for each in ends):
        raise ExplorerError(f"{name} is on screen, so selection needs a slice of it with both ends, not {value!r:.60}")
    request, texts = frame.request, [str(each) for each in ends]
    axis = next((each for n in request.shown if (each := request.scene.axes[n]).name == name), None)
    role = axis.role if axis else _DEGREES[name]
    if request.can.project and role in ("lon", "lat"):
        measure, (low, high) = Measure(role), (typed.number(text, "°", role) for text in texts)
        high += 360 if role == "lon" and high < low else 0
    elif axis and axis.time:
        measure, low, high = Measure.of(axis), typed.date(texts[0], axis.time), typed.period(texts[1], axis.time)[1]
    else:
        assert axis
        measure = Measure.of(axis)
        low, high = (typed.number(text, axis.units, role) / axis.shown_per_position for text in texts)
    low, high = sorted((low, high))
    # One cell is named by its centre alone, and a zoom needs some width.
    return measure, (low, max(high, low + 1e-6 * max(abs(low), 1e-3)))
