"""Any two dimensions as an image."""

from explorer.views.kinds import Kind
from explorer.views.painting import paint
from explorer.views.placement import on_axes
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


KIND = Kind("image", rank, plane, lambda request: paint(request, on_axes(request)), order=2)
