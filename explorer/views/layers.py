"""What can be laid over an image or a map: contours, arrows, the chunks, and sunlight."""

from collections.abc import Sequence

import numpy as np

from explorer.compute.sunlight import insolation
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.chunk_layer import add_chunks
from explorer.views.picture import Picture, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.views.scales import finite_sample
from explorer.wording import short_number

_ARROW_PX = 30
_SUN_COLOUR = "#ff8c1a"
_MOST_CONTOUR_POINTS = 150_000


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


def _raster_of(request: Request, placement: Placement, path: str) -> tuple[np.ndarray, Request]:
    """Another variable's values at each pixel."""
    same = path == request.view.path
    theirs, axes = (request, {axis: axis for axis in placement.picks}) if same else request.for_companion(path)
    array = theirs.values()
    picks = {axes[axis]: pick for axis, pick in placement.picks.items()}
    factors = {axes[axis]: factor for axis, factor in placement.factors.items()}
    bins = theirs.bins(array, array.select(theirs.key(picks)), factors, ("mean",)).layers["mean"]
    plane = np.moveaxis(bins, list(picks), range(len(picks))).reshape([bins.shape[axis] for axis in picks])
    rank = len(request.scene.shape)
    as_ours = np.moveaxis(
        plane.reshape(plane.shape + (1,) * (rank - plane.ndim)), range(plane.ndim), list(placement.picks)
    )
    return placement.lay(as_ours, np.nan).astype(np.float64), theirs


def _contours(request: Request, placement: Placement, picture: Picture) -> None:
    values, theirs = _raster_of(request, placement, request.view.contours or "")
    x, y = placement.pixel_centres(values.shape)
    if placement.lookup is not None:
        # Each cell covers a flat patch of pixels. Smoothing over that width gives lines instead of stairs.
        cell_px = np.sqrt((placement.lookup >= 0).sum() / max(1, len(np.unique(placement.lookup[::2, ::2]))))
        values, x, y = _smoothed(values, max(3, round(cell_px)) | 1)[::2, ::2], x[::2], y[::2]
    sample = finite_sample(values)
    low, high = np.percentile(sample, [1, 99]) if sample.size else (0, 0)
    if min(values.shape) < 2 or not low < high:
        raise ExplorerError(f"{theirs.scene.array.path} has no contours here")
    step = ticks.round_step((high - low) / 12)
    _trace(picture, x, y, values, ticks.multiples(low, high, step), "#111111", 0.8)
    picture.legend.append(
        ("#111111", f"contours of {theirs.scene.array.info.name} every {short_number(step)} {theirs.scene.units}")
    )


def _trace(
    picture: Picture,
    x: np.ndarray,
    y: np.ndarray,
    values: np.ndarray,
    levels: Sequence[float],
    colour: str,
    width: float,
) -> None:
    import contourpy

    generator = contourpy.contour_generator(x, y, np.ma.masked_invalid(values), line_type="ChunkCombinedNan")
    found = (generator.lines(level)[0][0] for level in levels)
    lines = [np.vstack([points, [np.nan, np.nan]]) for points in found if isinstance(points, np.ndarray)]
    if sum(map(len, lines)) > _MOST_CONTOUR_POINTS:
        raise ExplorerError("The field is too rough to contour at this zoom.")
    if lines:
        across, up = np.concatenate(lines).T
        picture.strokes.append(Stroke(across, up, colour, width, 0.8))


def _sunlight(request: Request, placement: Placement, picture: Picture) -> None:
    scene = request.scene
    number = next((n for n, axis in enumerate(scene.axes) if axis.time and n not in request.view.reduce), None)
    times = None if number is None else scene.axes[number].coordinate
    if not (placement.projection and times and number is not None):
        raise ExplorerError("Sunlight needs a map with a time axis.")
    x, y = placement.pixel_centres((120, 180))
    lon, lat = np.broadcast_arrays(*placement.projection.inverse(x[None, :], y[:, None]))
    values = insolation(times.read(times.select([request.view.index[number]])), lat, lon)[0]
    _trace(picture, x, y, values, [0.25, 0.5, 0.75, 1], _SUN_COLOUR, 1)
    _trace(picture, x, y, values, [0.02], _SUN_COLOUR, 2.5)
    picture.legend.append((_SUN_COLOUR, "sunlight: dusk, then each quarter of the solar constant"))


def _smoothed(values: np.ndarray, width: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter

    known = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(
            known, uniform_filter(np.where(known, values, 0), width) / uniform_filter(known * 1.0, width), np.nan
        )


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
    direction = u + 1j * v
    if (projection := placement.projection) and not projection.flat:
        # East and north are taken to be the components' directions.
        lon, lat = projection.inverse(x, y)
        with np.errstate(invalid="ignore", divide="ignore"):
            ahead = projection.forward(lon + 1e-3 * u / speed / np.cos(np.radians(lat)), lat + 1e-3 * v / speed)
        direction = (ahead[0] - x) + 1j * (ahead[1] - y)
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
