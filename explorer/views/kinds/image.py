"""Any two dimensions as an image."""

from explorer.conventions.earth.curvilinear import Curvilinear
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.painting import paint
from explorer.views.picture import Picture
from explorer.views.placement import on_axes
from explorer.views.request import Request
from explorer.views.scene import Scene


def rank(scene: Scene) -> int:
    if not scene.plottable or len(scene.shape) < 2:
        return 0
    return 50 if len(scene.long_axes) > 1 else 1


def plane(scene: Scene) -> tuple[int, int]:
    if scene.hints.plane:
        return scene.hints.plane
    across, up, level, time = (scene.with_role(*roles) for roles in (("lon", "x"), ("lat", "y"), ("z",), ("t",)))
    if across is not None and up is not None:
        return up, across
    short = [axis for axis in range(len(scene.shape)) if axis not in scene.long_axes]
    first, last = sorted((short + scene.long_axes)[-2:])
    return (last, first) if last == level or (first in (time, across) and first != level) else (first, last)


def axes(scene: Scene) -> tuple[int, int]:
    """A curvilinear grid has north up."""
    usual, geometry = plane(scene), scene.geometry
    if not (isinstance(geometry, Curvilinear) and set(geometry.axes) == set(usual)):
        return usual
    first, second = geometry.mean_headings
    rows, columns = geometry.axes
    return (rows, columns) if abs(first.imag) >= abs(second.imag) else (columns, rows)


def draw(request: Request) -> Picture:
    return paint(request, on_axes(request))


_CAN = Capabilities(
    choose_axes=True,
    derive=True,
    plot=True,
    scale_values=True,
    map_colours=True,
    probe=True,
    add_contours=True,
    add_layers=True,
)
KIND = Kind("image", rank, axes, draw, _CAN, order=2)
