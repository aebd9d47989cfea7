"""The exact value under the cursor. It is read from the file, never from the picture."""

import numpy as np

from explorer.compute.reduction import cell_states
from explorer.conventions.alignment import floats
from explorer.conventions.axis import cell_texts
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import Cell
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.samples import flag_texts, sample_texts
from explorer.wording import place_words

_MOST_BIN_CELLS = 2**21


def cell_at(request: Request, picture: Picture, x: float, y: float) -> tuple[int, ...] | None:
    """Where a pixel shows an extreme of several cells, this is the cell that holds it."""
    found = (
        {axis: int(each[0]) for axis, each in picture.locate(np.array([x]), np.array([y])).items()}
        if picture.locate
        else {}
    )
    if not found or min(found.values()) < 0:
        return None
    scale, factors = picture.value_scale, picture.factors
    if (scale or request.view.pixels == "max") and 1 < np.prod(list(factors.values())) <= _MOST_BIN_CELLS:
        starts = {axis: at // factors[axis] * factors[axis] for axis, at in found.items()}
        key = request.key({axis: range(at, at + factors[axis]) for axis, at in starts.items()})
        values = floats(request.values(), key, request.job)
        if not np.isnan(values).all():
            wanted = scale.values(np.array(y if picture.free == "width" else x)) if scale else np.inf
            lower = wanted < (np.nanmin(values) + np.nanmax(values)) / 2
            offsets = np.unravel_index(np.nanargmin(values) if lower else np.nanargmax(values), values.shape)
            found = {axis: at + int(offsets[axis]) for axis, at in starts.items()}
    return tuple(found.get(axis, at) for axis, at in enumerate(request.view.index))


def place_text(request: Request, cell: tuple[int, ...], leave_out: int | None = None) -> str:
    scene, places = request.scene, request.scene.places
    spread = scene.volume_axes if request.can.cross_hair else (*request.shown, *request.gathered_axes)
    axes = [axis for axis in dict.fromkeys(spread) if axis != leave_out]
    parts = [f"{scene.axes[axis].name} {scene.axes[axis].text_with_units(cell[axis])}" for axis in axes]
    if request.can.lay_flat and (mesh := scene.flat_mesh) and mesh.axis in axes:
        x, y = mesh.centres(np.array([cell[mesh.axis]]))
        return ", ".join([f"x {x[0]:.7g}", f"y {y[0]:.7g}", *parts])
    horizontal = set(places.horizontal if places else ())
    unsaid = {
        axis for axis in axes if not (abs(scene.axes[axis].degrees_per_position) == 1 and scene.axes[axis].placed)
    }
    # The cell has no one place if it is reduced or followed along the grid, or along the steps of a grid that moves.
    spanned = {leave_out, *request.view.reduce}
    travels = places and spanned & set(places.other_axes) and scene.moves
    if horizontal & unsaid and not (spanned & horizontal or travels):
        lon, lat = (float(each) for each in scene.lonlat(scene.array.select(cell)))
        parts = parts if np.isnan(lon) else [place_words(lon, lat), *parts]
    return ", ".join(parts)


def _height_text(request: Request, cell: tuple[int, ...]) -> str:
    """The height, depth or pressure of a cell, unless an axis tells it already or the cell has several."""
    scene = request.scene
    try:
        heights = scene.heights
        axes = set(heights.values.long_axes if heights else ())
        if not (heights and axes) or axes & {*request.view.reduce, *request.whole_axes}:
            return ""
        told = [each.identity for each in scene.coords.on_axes.values()]
        if scene.hints.feature_type and scene.samples and scene.samples.coordinate:
            told.append(scene.samples.coordinate.array.identity)
        if heights.values.array.identity in told:
            return ""
        height = float(scene.vertical(scene.array.select(cell)))
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError as error:
        return f"no height ({str(error).rpartition(': ')[2]})"
    return "" if np.isnan(height) else f"{heights.name.replace('_', ' ')} {height:.6g} {heights.units}".strip()


def readout(request: Request, cell: tuple[int, ...]) -> dict[str, str]:
    scene, view, array = request.scene, request.view, request.values()
    key = request.key({axis: range(scene.shape[axis]) for axis in request.whole_axes}, cell)
    cells, damage = cell_states(array, array.select(key), request.job)
    value, remark = ", ".join(cell_texts(array, key, request.job)), ""
    number = float(floats(array, key, request.job).flat[0])
    stored = None if request.is_derived or view.raw else ", ".join(cell_texts(array.sibling(array.path, raw=True), key))
    if damage:
        value, remark = "damaged", str(damage[0])
    elif cells.max() == Cell.UNWRITTEN:
        value, remark = "never written", f"reads as {stored or value}"
    elif number != number and not view.raw:
        value, remark = "missing", f"stored {stored}" if stored else ""
    else:
        remark = f"stored {stored}" if stored and stored != value else ""
        units = "" if array.time or request.units in ("1", "-", "stored units") else request.units
        value = f"{value} {units if request.is_derived else scene.flags.meaning(number) or units}".strip()
    whole = (*view.reduce, *request.whole_axes)
    remark = ", ".join(filter(None, (remark, *([] if whole or view.difference else flag_texts(scene, cell)))))
    index = ", ".join(":" if axis in whole else str(at) for axis, at in enumerate(cell))
    place = ", ".join(
        filter(None, (place_text(request, cell), _height_text(request, cell), *sample_texts(request, cell)))
    )
    return {"value": value, "place": place, "index": f"[{index}]", "remark": remark}
