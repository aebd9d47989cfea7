"""A mesh that is not placed on Earth, by its own x and y."""

from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.painting import paint
from explorer.views.picture import Picture
from explorer.views.placement import in_plane
from explorer.views.request import Request
from explorer.views.scene import Scene


def rank(scene: Scene) -> int:
    return 80 if scene.plottable and scene.flat_mesh else 0


def axes(scene: Scene) -> tuple[None, int]:
    assert scene.flat_mesh
    return None, scene.flat_mesh.axis


def draw(request: Request) -> Picture:
    picture, mesh = paint(request, in_plane(request)), request.scene.flat_mesh
    if mesh and mesh.geometry.has_strays and not request.view.zoom:
        picture.notes.append("A few positions lie far from all the others, outside this picture.")
    return picture


_CAN = Capabilities(derive=True, plot=True, lay_flat=True, scale_values=True, map_colours=True, probe=True)
KIND = Kind("mesh", rank, axes, draw, _CAN, order=1)
