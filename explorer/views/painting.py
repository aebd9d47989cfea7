"""Values as colours on a placement: what images and maps share."""

import dataclasses
import weakref

import numpy as np

from explorer.compute.binning import Binned
from explorer.views import colours
from explorer.views.land import without_land
from explorer.views.layers import add_layers
from explorer.views.picture import Picture, Raster, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request, damage_notes

_fitted_limits = weakref.WeakKeyDictionary[Binned, dict[object, tuple[float, float]]]()
"""By scale and colour map, while the bins are in the cache. A frame that was drawn ahead need not be fitted again."""


def shows_single_cells(request: Request) -> bool:
    """Categories and phases have no mean, so each pixel shows one of its cells."""
    return colours.has_categories(request) or request.view.part == "phase"


def paint(request: Request, placement: Placement, backdrop: tuple[Stroke, ...] = ()) -> Picture:
    array, picks, factors, how = without_land(request), placement.picks, placement.factors, request.view.pixels
    if how == "mean" and shows_single_cells(request):
        picks, factors = {axis: pick[:: factors[axis]] for axis, pick in picks.items()}, {}

    def picture_of(binned: Binned) -> Picture:
        values, notes = binned.layers[how], damage_notes(binned)
        colouring = _colouring(request, placement, binned, notes)
        codes = colours.mark_states(colouring.codes, values, binned.cells, binned.pending)
        pixels = placement.lay(codes, colours.OUTSIDE)
        if binned.pending is None and codes.min() >= colours.LEVELS and not notes:
            notes.append("There are no values here.")
        scale = colouring.scale
        return framed(
            placement,
            Raster(pixels, placement.extent),
            binned,
            notes,
            palette=colouring.palette,
            colour_bar=colouring.bar,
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

    picture = picture_of(request.bins(array, array.select(request.key(picks)), factors, (how,), preview))
    add_layers(request, placement, picture)
    return picture


def _colouring(request: Request, placement: Placement, binned: Binned, notes: list[str]) -> colours.Colouring:
    view, values = request.view, binned.layers[request.view.pixels]
    written = values if binned.cells is None else np.where(binned.cells == 0, values, np.nan)
    fitted, key = _fitted_limits.setdefault(binned, {}), (view.scale, view.cmap)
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
