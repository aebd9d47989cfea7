"""A view's bins as arrays, for plots that another library draws."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.geometry import Rectilinear
from explorer.errors import ExplorerError
from explorer.store.model import Cell
from explorer.views import colours
from explorer.views.curves import Curve
from explorer.views.kinds import colour
from explorer.views.painting import bins_on, placement_of
from explorer.views.placement import Placement, on_axes, on_earth
from explorer.views.request import Request
from explorer.views.rulers import span_of_curve
from explorer.views.samples import own_coordinate, positions_of

_TRIAL_SIZE = (16, 16)


def is_resampled(request: Request) -> bool:
    """Whether it is a map whose dimensions are not themselves the longitude and the latitude."""
    axes = [request.scene.axes[axis] for axis in request.shown]
    is_plain = isinstance(request.geometry, Rectilinear) and all(axis.placed and axis.in_degrees for axis in axes)
    return request.can.project and not is_plain


def image_values(request: Request, strict: bool) -> tuple[Placement, np.ndarray]:
    """Rows and columns both run towards larger coordinates. With `strict`, a damaged chunk raises."""
    place = on_earth if is_resampled(request) else on_axes
    request = _stretched(request, place)
    placement, how = place(request), request.view.pixels
    binned = bins_on(request, placement)
    placement = placement_of(request, placement, binned)
    if strict and binned.damage:
        raise ExplorerError(str(binned.damage[0]))
    values = binned.layers[how].astype(np.result_type(binned.layers[how], np.float32))
    if binned.cells is not None:
        values[binned.cells == Cell.UNWRITTEN] = np.nan
    return placement, placement.lay(values, np.nan)


def colour_values(request: Request, strict: bool) -> tuple[Placement, np.ndarray]:
    """Like `image_values`, with a last axis of red, green, blue and alpha bytes."""
    request = _stretched(request, on_axes)
    picture = colour.draw(request)
    assert picture.raster
    if strict and colours.STATES[colours.DAMAGED] in picture.legend:
        raise ExplorerError(picture.notes[0])
    return on_axes(request), picture.raster.pixels[..., None].view(np.uint8)


def _stretched(request: Request, place: Callable[[Request], Placement]) -> Request:
    """The app would leave margins to keep the picture's shape. Here it may be stretched over the whole plot."""
    aspect, (width, height) = place(replace(request, size=_TRIAL_SIZE)).aspect, request.size
    return replace(request, size=(max(width, height * aspect), max(height, width / aspect))) if aspect else request


def curve_values(request: Request, strict: bool) -> Curve:
    """Each pixel's minimum and maximum. A curve that fits the screen is given whole, whatever the zoom."""
    view, array, pixels = request.view, request.values(), request.size[0] * request.density
    assert view.x is not None
    axis = request.scene.axes[view.x]
    if coordinate := own_coordinate(request.scene, view):
        values = floats(array, request.key({view.x: range(axis.length)}), request.job)
        return Curve(request.label, positions_of(request, coordinate), values.ravel())
    low, high = view.zoom[:2] if view.zoom and axis.length > pixels else axis.extent
    span = span_of_curve(axis, low, high, pixels)
    selection = array.select(request.key({view.x: span.cells}))
    binned = request.bins(array, selection, {view.x: span.factor}, ("min", "max"))
    if strict and binned.damage:
        raise ExplorerError(str(binned.damage[0]))
    return Curve.of_bins(request.label, axis, span, binned)
