"""RGB and RGBA images."""

import numpy as np

from explorer.store.model import Cell
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.painting import framed
from explorer.views.picture import Picture, Raster
from explorer.views.placement import on_axes
from explorer.views.request import Request, damage_notes
from explorer.views.scene import Scene


def rank(scene: Scene) -> int:
    return 90 if scene.plottable and scene.hints.colour_axis is not None else 0


def axes(scene: Scene) -> tuple[int, int]:
    up, across = [axis for axis in range(len(scene.shape)) if axis != scene.hints.colour_axis][-2:]
    return scene.hints.plane or (up, across)


def draw(request: Request) -> Picture:
    placement, array, channel = on_axes(request), request.values(), request.scene.hints.colour_axis
    assert channel is not None
    selection = array.select(request.key({**placement.picks, channel: range(array.shape[channel])}))
    binned = request.bins(array, selection, placement.factors, ("mean",))
    values = np.nan_to_num(binned.layers["mean"])
    # Bytes run to 255, and floats usually to 1. Anything else is stretched to its brightest value.
    brightest = float(values.max())
    full = 255 if array.dtype == np.uint8 else 1 if brightest <= 1 else max(255, brightest)
    low, high = request.view.limits or (0, full)
    rgba = np.full((*np.moveaxis(values, channel, -1).shape[:-1], 4), 255, np.uint8)
    rgba[..., : array.shape[channel]] = (
        np.moveaxis((values - low) * (255 / (high - low)), channel, -1).round().clip(0, 255)
    )
    legend = []
    for state, code in ((Cell.UNWRITTEN, colours.UNWRITTEN), (Cell.DAMAGED, colours.DAMAGED)):
        if binned.cells is not None and (marked := (binned.cells == state).any(axis=channel)).any():
            rgba[marked] = list(bytes.fromhex(colours.STATES[code][0][1:] + "ff"))
            legend.append(colours.STATES[code])
    pixels = placement.lay(np.moveaxis(rgba.view(np.uint32), -1, channel), 0)
    step = int(np.ceil(np.sqrt(pixels.size / 2e6)))  # Four bytes a pixel must still fit in one message.
    return framed(
        placement,
        Raster(np.ascontiguousarray(pixels[::step, ::step]), placement.extent),
        binned,
        damage_notes(binned),
        legend=legend,
    )


KIND = Kind("colour", rank, axes, draw, Capabilities(plot=True, mix_channels=True))
