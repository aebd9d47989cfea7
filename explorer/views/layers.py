"""What can be laid over an image or a map: contours, arrows, the chunks, and sunlight."""

import functools
from collections.abc import Callable

import numpy as np

from explorer.compute.sunlight import insolation
from explorer.conventions.alignment import spread
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.arrows import add_arrows
from explorer.views.chunk_layer import add_chunks
from explorer.views.contours import Line, contours, joined, labelled, trace
from explorer.views.levels import level_texts, round_up
from explorer.views.picture import Label, Picture, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.views.scales import finite_sample
from explorer.views.unit_text import typeset
from explorer.wording import short_number

_SUN_COLOUR = "#ff8c1a"


def add_layers(request: Request, placement: Placement, picture: Picture) -> None:
    view = request.view
    layer = add_chunks if view.layer == "chunks" else _sunlight
    for wanted, add in ((view.contours, _contours), (view.arrows, add_arrows), (view.layer, layer)):
        try:
            if wanted:
                add(request, placement, picture)
        except ExplorerError as error:
            request.job.check()
            picture.notes.append(str(error))


def _bins_of(request: Request, placement: Placement, path: str) -> tuple[np.ndarray, Request]:
    """Another variable's mean in each bin, with the axes of the placement's picks."""
    same = path == request.view.path
    theirs, axes = (request, {axis: axis for axis in placement.picks}) if same else request.for_companion(path)
    array = theirs.values()
    picks = {axes[axis]: pick for axis, pick in placement.picks.items()}
    factors = {axes[axis]: factor for axis, factor in placement.factors.items()}
    bins = theirs.bins(array, array.select(theirs.key(picks)), factors, ("mean",)).layers["mean"]
    plane = np.moveaxis(bins, list(picks), range(len(picks))).reshape([bins.shape[axis] for axis in picks])
    return plane.astype(np.float64), theirs


def _laid(request: Request, placement: Placement, bins: np.ndarray) -> np.ndarray:
    return placement.lay(spread(bins, list(placement.picks), len(request.scene.shape)), np.nan)


def _contours(request: Request, placement: Placement, picture: Picture) -> None:
    if placement.projection and request.geometry and request.geometry.scattered:
        raise ExplorerError("Points have no contours, since nothing is known between them.")
    bins, theirs = _bins_of(request, placement, request.view.contours or "")
    shown = _laid(request, placement, bins) if min(bins.shape[-2:]) > 1 else np.empty(0)
    lines_at = functools.partial(contours, request, placement, bins)
    add_contours(request, picture, placement.size(request), theirs, shown, lines_at)


def add_contours(
    request: Request,
    picture: Picture,
    size: tuple[float, float],
    theirs: Request,
    shown: np.ndarray,
    lines_at: Callable[[list[float]], list[Line]],
) -> None:
    """`theirs` is the view of the contoured variable, and `shown` has its values on screen, which set the levels."""
    sample = finite_sample(shown)
    low, high = np.percentile(sample, [1, 99]) if sample.size else (0, 0)
    if not low < high and sample.size:
        low, high = sample.min(), sample.max()
    if not low < high:
        raise ExplorerError(f"{theirs.scene.array.path} has no contours here")
    view, bar = request.view, picture.colour_bar
    if isinstance(view.contour_levels, tuple):
        levels = np.array(view.contour_levels)
    elif not view.contour_levels and theirs is request and bar and bar.edges:
        levels = np.array(bar.edges)
    else:
        count = view.contour_levels
        step = round_up(1.002 * (high - low) / count) if count else ticks.round_step((high - low) / 12)
        levels = np.array(ticks.multiples(low, high, step))
    lines, texts = lines_at(levels.tolist()), level_texts(levels)
    line, labels = joined(lines), list[Label]()
    if view.contour_labels:
        line, labels = labelled(lines, texts, picture.x, picture.y, size)
    picture.strokes.append(Stroke(*line, "#111111", 0.8, 0.8))
    picture.labels += labels
    steps = np.diff(levels)
    is_even = len(steps) > 1 and np.allclose(steps, steps[0], atol=0)
    where = f"every {short_number(steps[0])}" if is_even else f"at {', '.join(texts)}"
    about = f"contours of {theirs.scene.array.info.name} {where} {typeset(theirs.scene.units)}"
    picture.legend.append(("#111111", about.strip()))


def _sunlight(request: Request, placement: Placement, picture: Picture) -> None:
    scene = request.scene
    number = next((n for n, axis in enumerate(scene.axes) if axis.time and n not in request.view.reduce), None)
    times = None if number is None else scene.axes[number].coordinate
    if not (placement.projection and times and number is not None):
        raise ExplorerError("Sunlight needs a map with a time axis.")
    x, y = placement.pixel_centres((120, 180))
    lon, lat = np.broadcast_arrays(*placement.projection.inverse(x[None, :], y[:, None]))
    values = insolation(times.read(times.select([request.view.index[number]])), lat, lon)[0]
    for levels, width in (([0.25, 0.5, 0.75, 1], 1), ([0.02], 2.5)):
        picture.strokes.append(Stroke(*joined(trace(x, y, values, levels)), _SUN_COLOUR, width, 0.8))
    picture.legend.append((_SUN_COLOUR, "sunlight: dusk, then each quarter of the solar constant"))
