"""A radar's RHI, by distance along the ground and altitude."""

import numpy as np

from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.painting import paint
from explorer.views.picture import Picture
from explorer.views.placement import in_section
from explorer.views.request import Request
from explorer.views.scene import Scene


def rank(scene: Scene) -> int:
    return 75 if scene.plottable and isinstance(scene.places, SweepPlaces) and scene.places.of_mode("rhi") else 0


def axes(scene: Scene) -> tuple[int, int]:
    assert isinstance(scene.places, SweepPlaces)
    return scene.places.ray_axis, scene.places.gate_axis


def draw(request: Request) -> Picture:
    picture = paint(request, in_section(request))
    if request.sweep and np.isnan(request.sweep.centre[2]):
        picture.notes.append("The radar's altitude is unknown, so heights are above its antenna.")
    return picture


_CAN = Capabilities(derive=True, plot=True, cut_sweeps=True, scale_values=True, map_colours=True)
KIND = Kind("section", rank, axes, draw, _CAN, order=1)
