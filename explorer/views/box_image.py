"""The image that a box or a range gives over the other axes: an energy window's map, or a virtual detector's."""

from dataclasses import replace

from explorer.views.kinds import image, kinds
from explorer.views.picture import Picture
from explorer.views.region import in_box
from explorer.views.request import Request
from explorer.views.view import View


def image_view(request: Request) -> View | None:
    """The view that reduces over the axes on screen, or None if the others make no picture."""
    view, scene, free = request.view, request.scene, request.free_axes
    if view.reduce or request.can.project or request.can.cut_columns:
        return None
    # Over time or levels, a box is wanted as a series.
    plane = [axis for axis in free if not scene.is_time(axis) and scene.axes[axis].role != "z"]
    if scene.geometry and set(scene.geometry.axes) <= set(free):
        kind, (y, x) = "map", kinds()["map"].axes(scene)
    elif len(plane) > 1:
        kind, (y, x) = "image", image.plane(scene) if set(image.plane(scene)) <= set(plane) else plane[-2:]
    else:
        return None
    kept = {name: getattr(view, name) for name in ("path", "index", "raw", "part", "weighted", "other", "difference")}
    return View(kind=kind, x=x, y=y, reduce=tuple(sorted(request.shown)), reduction=view.statistic, **kept)


def box_image(request: Request, picture: Picture) -> Request | None:
    if not (view := image_view(request)):
        return None
    region = in_box(request, picture)
    window = {axis: cells for axis, cells in region.picks.items() if isinstance(cells, range)}
    if region.runs is not None or len(window) < len(region.picks):
        return None
    return replace(request, view=view, can=kinds()[view.kind or ""].can, window=window, curves=())
