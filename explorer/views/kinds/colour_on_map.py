"""A colour image, such as three of a satellite's bands, on a map."""

import functools
from dataclasses import replace

from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import colour
from explorer.views.kinds import map as map_view
from explorer.views.scene import Scene


def rank(scene: Scene) -> int:
    geometry = scene.geometry
    is_grid = geometry and len(geometry.axes) == 2
    return 1 if is_grid and colour.rank(scene) and not isinstance(scene.places, SweepPlaces) else 0


KIND = replace(
    colour.KIND,
    name="colour on map",
    rank=rank,
    axes=map_view.axes,
    draw=functools.partial(map_view.draw, colour_in=colour.mix),
    can=Capabilities(plot=True, project=True, mix_channels=True),
    order=colour.KIND.order + 1,
)
