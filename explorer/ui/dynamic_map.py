"""A variable as a HoloViews `DynamicMap`, which reads what is in view at the screen's resolution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # The elements carry options for it.
import numpy as np

from explorer.compute.expression import Expression, with_array
from explorer.conventions.axis import Axis
from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.decode.array import Array
from explorer.decode.times import TimeCoding, time_text
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute
from explorer.views import ticks
from explorer.views.fitting import fit, suitable_kinds
from explorer.views.kinds import kind_of
from explorer.views.on_screen import dimension_names
from explorer.views.request import Request
from explorer.views.samples import own_coordinate
from explorer.views.scene import Scene
from explorer.views.screen_values import colour_values, curve_values, image_values, is_resampled
from explorer.views.view import View

_KINDS = ("map", "image", "line", "colour")
_MOST_KEYS = 50_000
"""A longer dimension is stepped through by index, since a widget would list every value."""
_SIZE_PX = (700, 400)
_DATE_TICK_PX = 110


@dataclass(frozen=True)
class _Side:
    """An axis of the plot. It turns the views' positions into the user's coordinates, and back."""

    dimension: Any
    scale: float = 1.0
    time: TimeCoding | None = None
    anchor: tuple[float, np.datetime64] | None = None
    """A position and its date, if NumPy has the axis's dates. Other calendars stay numbers, with dates as ticks."""

    @classmethod
    def of(cls, name: str, axis: Axis) -> "_Side":
        if not (axis.time and axis.coordinate):
            return cls(_dimension(name, axis, axis.units if axis.placed else ""), axis.shown_per_position)
        ends = axis.time.decode(np.array(axis.extent))
        if ends.dtype.kind == "M":
            return cls(_dimension(name, axis, ""), time=axis.time, anchor=(axis.extent[0], ends[0]))
        return cls(hv.Dimension(name, label=axis.label), time=axis.time)

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        if not (self.time and self.anchor):
            return positions * self.scale
        return self.anchor[1] + ((positions - self.anchor[0]) * (self.time.unit_ns / 1000)).round().astype("m8[us]")

    def positions(self, ends: tuple[Any, Any]) -> list[float]:
        if not (self.time and self.anchor):
            return sorted(float(each) / self.scale for each in ends)
        elapsed_us = (np.array(ends, "M8[us]") - self.anchor[1]) / np.timedelta64(1, "us")
        return sorted((self.anchor[0] + elapsed_us * 1000 / self.time.unit_ns).tolist())

    def tick_options(self, name: str, low: float, high: float, pixels: float) -> dict[str, Any]:
        marks = ticks.dates(low, high, pixels / _DATE_TICK_PX, self.time) if self.time and not self.anchor else []
        return {name: marks} if marks else {}


def dynamic_map(
    expression: Expression, strict: bool, kind: str | None, x: str | None, y: str | None, pixels: str
) -> Any:
    """See `Variable.to_holoviews`. With `strict`, a damaged chunk raises."""
    first = with_array(expression, lambda array: _first_request(array, kind, x, y, pixels))
    names, sides, value = dimension_names(first.scene), _sides(first), _value_dimension(first)
    sliders = {axis: _slider(names[axis], first.scene.axes[axis]) for axis in first.free_axes}
    sliders |= _sweep_slider(first)

    def element(*keys: Any, **screen: Any) -> Any:
        at = {axis: index_of(key) for (axis, (_, index_of)), key in zip(sliders.items(), keys, strict=True)}
        index = tuple(at.get(axis, position) for axis, position in enumerate(first.view.index))
        ranges = [screen["x_range"], screen["y_range"]][: len(sides)]
        zoom = None
        if all(ends and None not in ends for ends in ranges):
            across, *up = (side.positions(ends) for side, ends in zip(sides, ranges, strict=True))
            area = (*across, *(up[0] if up else (0, 1)))
            zoom = area if area[0] < area[1] and area[2] < area[3] else None
        view = first.view.changed(index=index, zoom=zoom)
        size = screen["plot_width"] or _SIZE_PX[0], screen["plot_height"] or _SIZE_PX[1]

        def read(array: Array) -> Any:
            request = replace(first, scene=Scene.of(array), view=view, size=size, density=screen["plot_scale"] or 1)
            return (_image if len(sides) == 2 else _curve)(request, sides, value, strict)

        return with_array(expression, read)

    # A stream's parameter would take the place of a dimension with its name, such as "height".
    renamed = {name: f"plot_{name}" for name in ("width", "height", "scale")}
    streams = [hv.streams.RangeXY(), hv.streams.PlotSize(rename=renamed)]
    return hv.DynamicMap(element, kdims=[dimension for dimension, _ in sliders.values()], streams=streams)


def _first_request(array: Array, kind: str | None, x: str | None, y: str | None, pixels: str) -> Request:
    scene = Scene.of(array)
    names, ranks = dimension_names(scene), suitable_kinds(scene)
    possible = [name for name in _KINDS if name in ranks and (name != "colour" or scene.hints.colour_axis is not None)]
    if not possible:
        raise ExplorerError(f"{array.label}: only numbers with one dimension or more can be plotted")
    if unknown := [name for name in (x, y) if name is not None and name not in names]:
        raise ExplorerError(f"{array.label} has no dimension {unknown[0]!r}; it has {', '.join(names)}")
    kind = kind or ("image" if y else "line" if x else max(possible, key=lambda name: ranks[name]))
    if kind not in possible:
        raise ExplorerError(f"{array.label} cannot be drawn as {kind!r}, only as {' or '.join(map(repr, possible))}")
    if (kind == "map" and (x or y)) or (kind == "line" and y) or (x and x == y):
        raise ExplorerError("an image takes two different dimensions as x and y, a line takes x, and a map neither")
    if kind == "colour" and pixels != "mean":
        raise ExplorerError("a colour image shows each pixel's mean, so it does not take `pixels`")
    if kind == "line" and pixels != "mean":
        raise ExplorerError("a line shows each pixel's minimum and maximum, so it does not take `pixels`")
    axes = {side: names.index(name) for side, name in (("x", x), ("y", y)) if name}
    view, _ = fit(View().changed(path=array.path, kind=kind, pixels=pixels, projection="plate carrée", **axes), scene)
    return Request(scene, view, kind_of(view).can)


def _sides(request: Request) -> list[_Side]:
    """Across, and then up if it is an image."""
    scene, names = request.scene, dimension_names(request.scene)
    if is_resampled(request):
        return [_Side(hv.Dimension("longitude", unit="°E")), _Side(hv.Dimension("latitude", unit="°N"))]
    if coordinate := own_coordinate(scene, request.view):
        array = coordinate.array
        return [_Side(hv.Dimension(array.info.name, unit=text_attribute(array.attrs, "units") or None))]
    return [_Side.of(names[axis], scene.axes[axis]) for axis in reversed(request.shown)]


def _dimension(name: str, axis: Axis, units: str, **more: Any) -> Any:
    title = text_attribute(axis.coordinate.attrs, "long_name") if axis.coordinate else ""
    return hv.Dimension(name, label=title if 0 < len(title) <= 48 else name, unit=units or None, **more)


def _value_dimension(request: Request) -> Any:
    scene = request.scene
    name, title = scene.array.info.name, " ".join(filter(None, (scene.title, request.view.part)))
    if name in (*dimension_names(scene), "longitude", "latitude"):
        name = title = f"{name} value"
    return hv.Dimension(name, label=title, unit=request.units or None)


def _slider(name: str, axis: Axis) -> tuple[Any, Callable[[Any], int]]:
    """The key dimension, and what finds a key's index. Indices serve where the coordinate does not tell cells apart."""
    coordinate, values = axis.coordinate, np.empty(0)
    if coordinate and coordinate.shape[0] == axis.length <= _MOST_KEYS:
        values = coordinate.read(coordinate.select(), "mask")
    if np.ma.is_masked(values) or (values != values).any() or len(set(values.tolist()) - {None}) < axis.length:
        return hv.Dimension(name, range=(0, axis.length - 1), step=1, type=int), int
    values = np.ma.getdata(values)
    is_time = bool(coordinate and coordinate.time)

    def index_of(key: Any) -> int:
        found = np.flatnonzero(values == (np.datetime64(key) if values.dtype.kind == "M" else key))
        if not found.size:
            raise KeyError(f"{name} has no {key}")
        return int(found[0])

    shown = {"value_format": time_text} if is_time else {}
    units = "" if is_time or axis.shown_per_position != 1 else axis.units
    return _dimension(name, axis, units, values=list(values), default=values[0], **shown), index_of


def _sweep_slider(request: Request) -> dict[int, tuple[Any, Callable[[Any], int]]]:
    """For a radar's variable with several sweeps: the axis of its rays, with a key that finds each sweep's first."""
    places = request.scene.places
    if not (request.sweep and isinstance(places, SweepPlaces) and len(sweeps := places.of_mode("ppi")) > 1):
        return {}
    numbers = list(range(len(sweeps)))  # Two sweeps may have one elevation.
    dimension = hv.Dimension("sweep", values=numbers, value_format=lambda n: f"{n}, at {sweeps[n].angle:z.1f}°")
    return {places.ray_axis: (dimension, lambda number: sweeps[numbers.index(number)].rays.start)}


def _image(request: Request, sides: list[_Side], value: Any, strict: bool) -> Any:
    placement, values = (colour_values if request.can.mix_channels else image_values)(request, strict)
    (left, right), (bottom, top) = (
        side.coordinates(np.array(ends))
        for side, ends in zip(sides, (placement.extent[:2], placement.extent[2:]), strict=True)
    )
    centres = placement.pixel_centres(values.shape[:2])
    x, y = (side.coordinates(each) for side, each in zip(sides, centres, strict=True))
    dimensions = [side.dimension for side in sides]
    # Dates are rounded to the microsecond, so their steps are not quite even.
    placed, options = {"bounds": (left, bottom, right, top), "rtol": 1}, dict[str, Any]()
    if request.can.mix_channels:
        channels = [hv.Dimension(name, range=(0, 255)) for name in "RGBA"]
        image = hv.RGB((x, y, *np.moveaxis(values, -1, 0)), dimensions, channels, **placed)
    else:
        image = hv.Image((x, y, values), dimensions, value, **placed)
        options = {"cmap": "viridis", "colorbar": True, "clabel": value.pprint_label, "tools": ["hover"]}
    for name, side, ruler, pixels in zip("xy", sides, (placement.x, placement.y), request.size, strict=True):
        options[f"invert_{name}axis"] = bool(ruler.start > ruler.end)
        options |= side.tick_options(f"{name}ticks", *sorted((ruler.start, ruler.end)), pixels)  # type: ignore[call-arg]
    return image.opts(backend="bokeh", width=_SIZE_PX[0], height=_SIZE_PX[1], **options)


def _curve(request: Request, sides: list[_Side], value: Any, strict: bool) -> Any:
    curve, (side,) = curve_values(request, strict), sides
    low, high = request.view.zoom[:2] if request.view.zoom else request.scene.axes[request.shown[0]].extent
    return hv.Curve((side.coordinates(curve.positions), curve.values), side.dimension, value).opts(
        backend="bokeh",
        width=_SIZE_PX[0],
        height=_SIZE_PX[1],
        tools=["hover"],
        **side.tick_options("xticks", low, high, request.size[0]),
    )
