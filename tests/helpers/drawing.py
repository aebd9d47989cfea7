"""Draws views with no browser."""

import dataclasses

import numpy as np

import explorer
from explorer.conventions.main_variable import main_variable
from explorer.store.memory import is_array, memory_file
from explorer.views.frame import draw
from explorer.views.opening import request_for, scene_for
from explorer.views.readout import cell_at, readout
from explorer.views.view import View


def frame_of(path, variable=None, size=(720, 460), **settings):
    """`path` may also be an array."""
    store = explorer.Store(memory_file(path)) if is_array(path) else explorer.open(path)
    snapshot = store.file.snapshot()
    view = View().changed(path=variable or main_variable(snapshot), **settings)
    request, _ = request_for(
        scene_for(snapshot, view, store.device), view, lambda name: explorer.open(name).file.snapshot()
    )
    return draw(dataclasses.replace(request, size=size))


def cell(frame, x, y):
    return cell_at(frame.request, frame.drawn, x, y)


def under_cursor(frame, x, y):
    return readout(frame.request, cell(frame, x, y))


def code_at(frame, x, y):
    """The palette code of the pixel at these coordinates."""
    pixels, (x0, x1, y0, y1) = frame.drawn.raster.pixels, frame.drawn.raster.extent
    return pixels[int((y - y0) / (y1 - y0) * pixels.shape[0]), int((x - x0) / (x1 - x0) * pixels.shape[1])]


def painted(frame, x, y):
    """The value that a pixel's colour stands for on a linear scale, to one 248th of the range."""
    low, high = frame.drawn.limits
    return low + (code_at(frame, x, y) + 0.5) / 248 * (high - low)


def curve(frame, number=-1):
    """A stroke of a line plot, in the variable's units."""
    stroke = frame.drawn.strokes[number]
    positions, fractions = (stroke.x, stroke.y) if frame.drawn.free == "width" else (stroke.y, stroke.x)
    return positions, frame.drawn.value_scale.values(np.asarray(fractions))
