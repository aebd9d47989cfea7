"""Leaves the land out of a picture, where an ocean model has written zeros there in place of missing values."""

import functools

import numpy as np

from explorer.compute import derived
from explorer.conventions.alignment import Aligned
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.selection import Pick, as_array
from explorer.views.request import Request


def without_land(request: Request) -> Array:
    """What the view draws, with the land missing."""
    array, water = request.values(), _water(request)
    if not water:
        return array
    return derived.masked(array, functools.partial(water_at, request), water.array.identity, request.shown)


def water_at(request: Request, picks: tuple[Pick, ...]) -> np.ndarray:
    """Whether these cells are drawn, in a shape that broadcasts against them."""
    water = _water(request)
    return water.floats(tuple(map(as_array, picks))) > 0 if water else np.array(True)


def _water(request: Request) -> Aligned | None:
    array, path, view = request.scene.array, request.scene.hints.water, request.view
    found = variable_at(array, path) if path and not view.raw else None
    water = Aligned.of(array, found) if found else None
    return water if water and not set(water.long_axes) & set(view.reduce) else None
