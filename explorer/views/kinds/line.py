"""One dimension as a curve, with error bars and other curves laid over it."""

from dataclasses import replace

import numpy as np

from explorer.compute.binning import Binned
from explorer.errors import ExplorerError
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.curves import Curve, chart
from explorer.views.kinds import Kind
from explorer.views.kinds.image import plane
from explorer.views.picture import Picture, Raster
from explorer.views.request import Request, damage_notes
from explorer.views.rulers import Span, ruler_of, span_of_curve
from explorer.views.samples import draw_samples, feature_legend, own_coordinate
from explorer.views.scene import Scene
from explorer.views.view import View

_ENVELOPE = ("min", "max")


def rank(scene: Scene) -> int:
    if not (scene.plottable and scene.shape):
        return 0
    if scene.samples and (scene.samples.are_levels or scene.hints.feature_type.startswith("timeseries")):
        # A map would pile up the samples of one place, and an image would draw them by their index.
        is_piled = scene.places and scene.samples.axis in scene.places.axes
        if is_piled or own_coordinate(scene, View(x=scene.samples.axis)):
            return 85 if is_piled else 60
    if len(scene.long_axes) < 2:
        return 60 if scene.long_axes else 2
    narrow, wide = sorted(scene.shape[axis] for axis in plane(scene))
    time = scene.with_role("t")
    few_series = time is not None and np.prod(scene.shape, dtype=float) / scene.shape[time] <= 8 < scene.shape[time]
    return 60 if scene.hints.series_axis is not None or few_series or (narrow <= 4 and wide >= 16 * narrow) else 10


def axes(scene: Scene) -> tuple[None, int]:
    longest = max(reversed(range(len(scene.shape))), key=lambda axis: scene.shape[axis])
    likely = scene.hints.series_axis, scene.samples.axis if scene.samples else None, scene.with_role("t"), longest
    return None, next(axis for axis in likely if axis is not None)


def draw(request: Request) -> Picture:
    scene, view = request.scene, request.view
    assert view.x is not None
    if coordinate := own_coordinate(scene, view):
        return draw_samples(request, coordinate)
    number, axis = view.x, scene.axes[view.x]
    upright = axis.role == "z" and axis.placed
    low, high = axis.extent
    if view.zoom:
        low, high = view.zoom[2:] if upright else view.zoom[:2]
    length_px = request.size[1] if upright else request.size[0]
    span = span_of_curve(axis, low, high, length_px * request.density)
    along = ruler_of(axis, low, high, length_px / (55 if upright else 110), reverse=upright and axis.down)
    notes: list[str] = []
    about = feature_legend(request) if scene.samples else []

    def picture_of(binned: Binned, others: list[Curve], errors: np.ndarray | None = None) -> Picture:
        curve = replace(Curve.of_bins(request.label, axis, span, binned), errors=errors)
        plain = not request.is_derived
        picture = chart(
            [curve, *others],
            along,
            request.label if not others else scene.units if all(scene.units in each.label for each in others) else "",
            request.size,
            scale_name=view.scale or scene.hints.scale or "linear",
            limits=view.limits,
            upright=upright,
            time=scene.array.time if plain else None,
            names=scene.flags.meaning if plain and scene.flags.categories else None,
        )
        picture.picks, picture.factors = {number: span.cells}, {number: span.factor}
        picture.home = (
            (picture.x.start, picture.x.end, *axis.extent)
            if upright
            else (*axis.extent, picture.y.start, picture.y.end)
        )
        picture.locate = lambda across, up: {number: axis.cells_at(up if upright else across)}
        picture.notes += notes + damage_notes(binned)
        picture.served_by = binned.device
        picture.legend += about
        _mark_gaps(picture, binned, span, (low, high), axis.rising, upright)
        return picture

    def preview(binned: Binned) -> None:
        if request.preview:
            request.preview(picture_of(binned, []))

    array = request.values()
    binned = request.bins(
        array, array.select(request.key({number: span.cells})), {number: span.factor}, _ENVELOPE, preview
    )
    others, errors = [], None
    for path in scene.hints.companions if view.overlays is None else view.overlays:
        try:
            theirs, bins = _companion_bins(request, path, span)
            others.append(Curve.of_bins(theirs.label, axis, span, bins))
        except ExplorerError as error:
            request.job.check()
            notes.append(str(error))
    for name, x, y in request.curves:
        near = (x >= low - (high - low)) & (x <= high + (high - low))
        others.append(Curve(name, x[near], y[near]).thinned(3 * length_px))
    if scene.hints.errors and span.factor == 1 and not request.is_derived:
        errors = np.abs(_companion_bins(request, scene.hints.errors, span)[1].layers["max"].ravel())
    return picture_of(binned, others, errors)


def _companion_bins(request: Request, path: str, span: Span) -> tuple[Request, Binned]:
    theirs, _ = request.for_companion(path)
    array, number = theirs.values(), theirs.shown[0]
    return theirs, theirs.bins(array, array.select(theirs.key({number: span.cells})), {number: span.factor}, _ENVELOPE)


def _mark_gaps(
    picture: Picture, binned: Binned, span: Span, ends: tuple[float, float], rising: bool, upright: bool
) -> None:
    """Pale bands behind the curve say why it stops."""
    values = binned.layers["max"]
    codes = colours.mark_states(
        np.full(values.shape, colours.OUTSIDE, np.uint8), values, binned.cells, binned.pending
    ).ravel()
    if (codes == colours.OUTSIDE).all():
        return
    sign = 1 if rising else -1
    bins = np.searchsorted(sign * span.edges, sign * np.linspace(*ends, 4001)[1::2], "right")
    band = np.pad(codes, 1, constant_values=colours.OUTSIDE)[bins]
    picture.raster = Raster(band[:, None], (-1, 2, *ends)) if upright else Raster(band[None, :], (*ends, -1, 2))
    picture.palette = tuple(colour[:7] + "70" if len(colour) == 7 else colour for colour in colours.palette_of(()))
    picture.legend += colours.state_legend(codes)


_CAN = Capabilities(choose_axes=True, derive=True, plot=True, scale_values=True, select_range=True, add_curves=True)
KIND = Kind("line", rank, axes, draw, _CAN, order=3)
