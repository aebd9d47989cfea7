"""Values as colours on a placement: what images and maps share."""

import dataclasses
import weakref
from collections.abc import Callable

import numpy as np

from explorer.compute.binning import Binned
from explorer.views import colours
from explorer.views.filling import interpolated
from explorer.views.layers import add_layers
from explorer.views.picture import ColourBar, Picture, Raster, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request, damage_notes

_FLAT = 2.2
"""A plot this many times as wide as it is high has its colour bar below it, if there is room."""
_BAR_BELOW_PX = 60
_fitted_limits = weakref.WeakKeyDictionary[Binned, dict[object, tuple[float, float]]]()
"""By scale and colour map, while the bins are in the cache. A frame that was drawn ahead need not be fitted again."""


def shows_single_cells(request: Request) -> bool:
    """Categories and phases have no mean, so each pixel shows one of its cells."""
    return colours.has_categories(request) or request.view.part == "phase"


def bins_on(request: Request, placement: Placement, preview: Callable[[Binned], None] | None = None) -> Binned:
    array, picks, factors, how = request.values(), placement.picks, placement.factors, request.view.pixels
    if how == "mean" and shows_single_cells(request):
        picks, factors = {axis: pick[:: factors[axis]] for axis, pick in picks.items()}, {}
    return request.bins(array, array.select(request.key(picks)), factors, (how,), preview)


def placement_of(request: Request, placement: Placement, binned: Binned) -> Placement:
    """A pixel with several cells of a mesh shows their maximum, or else their largest difference."""
    if not placement.crowd:
        return placement
    values = binned.layers[request.view.pixels]
    return placement.showing_greatest(values if request.view.pixels == "max" else np.abs(values))


def paint(request: Request, whole: Placement, backdrop: tuple[Stroke, ...] = ()) -> Picture:
    how = request.view.pixels

    def picture_of(binned: Binned) -> Picture:
        placement, values, notes = placement_of(request, whole, binned), binned.layers[how], damage_notes(binned)
        colouring = _colouring(request, placement, binned, notes)
        codes = colours.mark_states(colouring.codes, values, binned.cells, binned.pending)
        pixels = placement.lay(codes, colours.OUTSIDE)
        if request.view.filled and request.can.add_contours and binned.pending is None:
            pixels = _filled(request, placement, colouring, values, codes, notes)
        if binned.pending is None and codes.min() >= colours.LEVELS and not notes:
            notes.append("There are no values here.")
        scale = colouring.scale
        return framed(
            placement,
            Raster(pixels, placement.extent),
            binned,
            notes,
            palette=colouring.palette,
            colour_bar=_fitted_bar(request, placement, colouring, binned),
            backdrop=backdrop,
            legend=[*colouring.legend, *colours.state_legend(codes)],
            limits=scale and (scale.low, scale.high),
            scale=scale and scale.name,
            cmap=colouring.cmap,
            settled=colouring.settled and binned.pending is None,
        )

    def preview(binned: Binned) -> None:
        if request.preview:
            request.preview(picture_of(binned))

    picture = picture_of(bins_on(request, whole, preview))
    add_layers(request, whole, picture)
    return picture


def _plane(placement: Placement, bins: np.ndarray) -> np.ndarray:
    """With only the axes of the placement's picks, in their order."""
    picks = list(placement.picks)
    return np.moveaxis(bins, picks, range(len(picks))).reshape([bins.shape[axis] for axis in picks])


def _filled(
    request: Request,
    placement: Placement,
    colouring: colours.Colouring,
    values: np.ndarray,
    codes: np.ndarray,
    notes: list[str],
) -> np.ndarray:
    if placement.projection and request.geometry and request.geometry.scattered:
        notes.append("Points have no filled contours, since nothing is known between them.")
        return placement.lay(codes, colours.OUTSIDE)
    assert colouring.scale and colouring.bar
    between, lookup = interpolated(
        request, placement, _plane(placement, np.where(codes < colours.LEVELS, values, np.nan))
    )
    own = np.append(_plane(placement, codes), np.uint8(colours.OUTSIDE)).take(lookup)
    filled = colours.codes_of(between.astype(values.dtype), colouring.scale, colouring.bar.edges)
    return np.where((own < colours.LEVELS) & ~np.isnan(between), filled, own)


def _fitted_bar(
    request: Request, placement: Placement, colouring: colours.Colouring, binned: Binned
) -> ColourBar | None:
    """Its arrows tell of the values in sight, and its ticks suit its length."""
    bar, scale, projection = colouring.bar, colouring.scale, placement.projection
    if not (bar and scale):
        return None
    if any(bar.ends) and projection and (request.view.zoom or not projection.flat):
        bar = colours.clipped(
            bar, scale, _plane(placement, binned.layers[request.view.pixels]).take(placement.bins_in_sight)
        )
    width, height = placement.size(request)
    below = width > _FLAT * height and request.size[1] - height > _BAR_BELOW_PX
    if height == request.size[1]:
        return bar
    # Labels that stand side by side need more room than those in a column.
    most = width / (130 if bar.edges else 80) if below else height / 55
    return dataclasses.replace(bar, below=below, ticks=colours.bar_ticks(request, scale, bar.edges, most))


def _colouring(request: Request, placement: Placement, binned: Binned, notes: list[str]) -> colours.Colouring:
    view, values = request.view, binned.layers[request.view.pixels]
    written = values if binned.cells is None else np.where(binned.cells == 0, values, np.nan)
    fitted, key = _fitted_limits.setdefault(binned, {}), (view.scale, view.cmap, view.levels, view.filled)
    refits = view.scale and view.cmap and not view.limits
    if refits and key in fitted:
        request = dataclasses.replace(request, view=dataclasses.replace(view, limits=fitted[key]))
    colouring = colours.colour(request, written, notes, _every_value(request, placement, binned))
    if refits and colouring.scale and colouring.settled:
        fitted[key] = colouring.scale.low, colouring.scale.high
    return colouring


def _every_value(request: Request, placement: Placement, binned: Binned) -> str:
    """A claim about the picture holds neither for the cells inside a pixel, nor for those that were never written."""
    written = "" if binned.cells is None else "written "
    if placement.is_sample:
        return f"The {written}value at the centre of every pixel"
    if max(placement.factors.values()) == 1:
        return f"Every {written}value"
    return f"The {'maximum' if request.view.pixels == 'max' else 'mean'} of every {written}pixel"


def framed(placement: Placement, raster: Raster, binned: Binned, notes: list[str], **rest: object) -> Picture:
    return Picture(
        x=placement.x,
        y=placement.y,
        home=placement.home,
        aspect=placement.aspect,
        raster=raster,
        picks=placement.picks,
        factors=placement.factors,
        projection=placement.projection,
        locate=placement.locate,
        notes=notes,
        served_by=binned.device,
        **rest,  # type: ignore[arg-type]
    )
