"""What can be laid over an image or a map: contours, arrows, the chunks, and sunlight."""

import numpy as np

from explorer.compute.sunlight import insolation
from explorer.conventions.alignment import spread
from explorer.conventions.vectors import along_grid
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.chunk_layer import add_chunks
from explorer.views.contours import contours, trace
from explorer.views.picture import Picture, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.views.scales import finite_sample
from explorer.wording import short_number

_ARROW_PX = 30
_SUN_COLOUR = "#ff8c1a"


def add_layers(request: Request, placement: Placement, picture: Picture) -> None:
    view = request.view
    layer = add_chunks if view.layer == "chunks" else _sunlight
    for wanted, add in ((view.contours, _contours), (view.arrows, _arrows), (view.layer, layer)):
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


def _raster_of(request: Request, placement: Placement, path: str) -> tuple[np.ndarray, Request]:
    bins, theirs = _bins_of(request, placement, path)
    return _laid(request, placement, bins), theirs


def _laid(request: Request, placement: Placement, bins: np.ndarray) -> np.ndarray:
    return placement.lay(spread(bins, list(placement.picks), len(request.scene.shape)), np.nan)


def _contours(request: Request, placement: Placement, picture: Picture) -> None:
    if placement.projection and request.geometry and request.geometry.scattered:
        raise ExplorerError("Points have no contours, since nothing is known between them.")
    bins, theirs = _bins_of(request, placement, request.view.contours or "")
    sample = finite_sample(_laid(request, placement, bins))
    low, high = np.percentile(sample, [1, 99]) if sample.size else (0, 0)
    if min(bins.shape) < 2 or not low < high:
        raise ExplorerError(f"{theirs.scene.array.path} has no contours here")
    step = ticks.round_step((high - low) / 12)
    picture.strokes.append(
        Stroke(*contours(request, placement, bins, ticks.multiples(low, high, step)), "#111111", 0.8, 0.8)
    )
    picture.legend.append(
        ("#111111", f"contours of {theirs.scene.array.info.name} every {short_number(step)} {theirs.scene.units}")
    )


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
        picture.strokes.append(Stroke(*trace(x, y, values, levels), _SUN_COLOUR, width, 0.8))
    picture.legend.append((_SUN_COLOUR, "sunlight: dusk, then each quarter of the solar constant"))


def _directions(
    request: Request, placement: Placement, x: np.ndarray, y: np.ndarray, vectors: np.ndarray, on_grid: bool
) -> np.ndarray:
    """Which way each vector points in the plot, as across + 1j * up. `on_grid` tells that it is given as x + 1j * y."""
    geometry, projection = request.geometry, placement.projection
    if not geometry or set(geometry.axes) != set(request.shown):
        return vectors
    if projection:
        lon, lat = np.broadcast_arrays(*projection.inverse(x, y))
    else:
        cells = placement.locate(x[0], y[:, 0])
        found = geometry.centres(tuple(cells[axis].clip(0) for axis in geometry.axes))
        lon, lat = found if geometry.axes == request.shown else (found[0].T, found[1].T)
    along_x, along_y = geometry.headings(lon, lat)
    if projection:
        vectors = vectors.real * along_x + vectors.imag * along_y if on_grid else vectors
        if projection.flat:
            return vectors
        step = 1e-3 * np.exp(1j * np.angle(vectors))
        ahead = projection.forward(lon + step.real / np.cos(np.radians(lat)), lat + step.imag)
        return np.asarray((ahead[0] - x) + 1j * (ahead[1] - y))
    if not on_grid:
        parts = (vectors.conjugate() * along_y).imag, (along_x.conjugate() * vectors).imag
        vectors = (parts[0] + 1j * parts[1]) * np.sign((along_x.conjugate() * along_y).imag)
    # The plot's positions are the coordinates', and degrees west grow westwards.
    signs = [-1 if request.scene.axes[axis].degrees_per_position < 0 else 1 for axis in geometry.axes]
    along = dict(zip(geometry.axes, (signs[0] * vectors.imag, signs[1] * vectors.real), strict=True))
    return np.asarray(along[request.shown[1]] + 1j * along[request.shown[0]])


def _arrows(request: Request, placement: Placement, picture: Picture) -> None:
    (across, theirs), (up, _) = (_raster_of(request, placement, path) for path in request.view.arrows or ())
    width, height = request.size
    if placement.aspect:
        width, height = min(width, height * placement.aspect), min(height, width / placement.aspect)
    rows, columns = (
        np.unique(((np.arange(int(px / _ARROW_PX)) + 0.5) * n / int(px / _ARROW_PX)).astype(int))
        for px, n in zip((max(height, _ARROW_PX), max(width, _ARROW_PX)), across.shape, strict=True)
    )
    centres = placement.pixel_centres(across.shape)
    x, y = np.meshgrid(centres[0][columns], centres[1][rows])
    u, v = across[np.ix_(rows, columns)], up[np.ix_(rows, columns)]
    speed = np.hypot(u, v)
    typical = float(np.nanpercentile(speed, 95)) if np.isfinite(speed).any() else 0
    if not typical:
        raise ExplorerError("the two components are zero or missing everywhere here")
    per_pixel = abs(placement.x.end - placement.x.start) / width, abs(placement.y.end - placement.y.start) / height
    with np.errstate(invalid="ignore", divide="ignore"):
        direction = _directions(request, placement, x, y, u + 1j * v, along_grid(theirs.scene))
    shaft = np.exp(1j * np.angle(direction)) * np.minimum(speed / typical, 1.5) * _ARROW_PX * 0.9
    barbs = [shaft / 2 - 0.3 * shaft * np.exp(turn) for turn in (0.45j, -0.45j)]
    offsets = np.stack([-shaft / 2, shaft / 2, barbs[0], shaft / 2, barbs[1], shaft * np.nan], axis=-1)
    xs, ys = x[..., None] + offsets.real * per_pixel[0], y[..., None] + offsets.imag * per_pixel[1]
    picture.strokes.append(Stroke(xs.ravel(), ys.ravel(), "#111111", 1.0, 0.85))
    picture.legend.append(
        (
            "#111111",
            f"arrows: their spacing is {short_number(float(f'{typical / 0.9:.2g}'))} {theirs.scene.units}",
        )
    )
