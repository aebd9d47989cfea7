"""The lines that join the positions of each trajectory on a map."""

from dataclasses import dataclass

import numpy as np

from explorer.conventions.features import FEATURE_DIMENSION
from explorer.decode.cache import cache
from explorer.store.model import text_attribute
from explorer.views.picture import INK, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.views.scene import Scene

_MOST_POINTS = 2**20
"""Of more positions, an even share is joined."""


@dataclass(frozen=True, eq=False)
class _Backdrop:
    strokes: tuple[Stroke, ...]

    @property
    def nbytes(self) -> int:
        return 2 * self.strokes[-1].x.nbytes


def track_axis(scene: Scene) -> int | None:
    """The axis along which the platforms move, if the variable holds trajectories."""
    if not (scene.hints.feature_type.startswith("trajectory") and scene.places and scene.places.axes):
        return None
    axes = scene.places.axes
    if len(axes) == 1:
        is_one_step = scene.array.dims[axes[0]].scale and scene.axes[axes[0]].role != "t" and not scene.samples
        return None if is_one_step else axes[0]
    timed = (each.long_axes for each in scene.coords.every if each.array.time)
    along = [scene.samples.axis] if scene.samples else []
    return next((axis for axis in (*along, *(each[-1] for each in timed if each)) if axis in axes), axes[-1])


def with_tracks(request: Request, placement: Placement, backdrop: tuple[Stroke, ...]) -> tuple[Stroke, ...]:
    """The same tuple comes for each frame that has the same lines, so that they are sent once."""
    scene, axis = request.scene, track_axis(request.scene)
    if axis is None or not (scene.places and placement.projection):
        return backdrop
    projection, (x0, x1, y0, y1) = placement.projection, placement.extent
    alone = text_attribute(scene.array.attrs, FEATURE_DIMENSION)
    spanned = [each for each in scene.places.axes if each == axis or scene.array.dims[each].name != alone]
    cells = {each: request.cells_along(each) if each in request.shown else range(scene.shape[each]) for each in spanned}
    index = tuple(
        at if each in scene.places.axes and each not in cells else 0 for each, at in enumerate(request.view.index)
    )

    def build() -> _Backdrop:
        x, y = projection.line(*_positions(scene, axis, cells, index))
        pixels = np.stack([x / (x1 - x0) * request.size[0], y / (y1 - y0) * request.size[1]]).round()
        kept = np.append(True, (pixels[:, 1:] != pixels[:, :-1]).any(axis=0))[: len(x)]
        kept[1:] &= ~(np.isnan(x[1:]) & np.isnan(x[:-1]))
        # A tangle of tracks is drawn fainter, or it would hide the values.
        length_px = np.nansum(np.hypot(*np.diff(pixels)))
        alpha = float(np.clip(0.1 * request.size[0] * request.size[1] / max(1.0, length_px), 0.15, 0.5))
        return _Backdrop((*backdrop, Stroke(x[kept], y[kept], INK, 2 * alpha, alpha)))

    key = "tracks", scene.places.key, tuple(cells.items()), index, projection, placement.extent, request.size
    return cache.get_or_load(
        (key, request.view.coastlines, request.view.borders, request.view.graticule), build
    ).strokes


def _positions(
    scene: Scene, axis: int, cells: dict[int, range], index: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes, one track after the other, with NaN between them."""
    step = -(-int(np.prod([len(each) for each in cells.values()])) // _MOST_POINTS)
    along, breaks = np.array(cells[axis][::step]), np.empty(0, np.int64)
    tracks = [each for each in scene.features if each.axis == axis and each.role != "profile_id"]
    if rows := min((each.rows for each in tracks), key=lambda each: len(each.numbers), default=None):
        positions = np.arange(0, rows.offsets[-1], step)
        along, breaks = rows.in_file(positions), np.searchsorted(positions, rows.offsets[1:-1])
    key = tuple(along if each == axis else list(cells.get(each, [at])) for each, at in enumerate(index))
    if not len(along):
        return np.empty(0), np.empty(0)
    shown = (along >= cells[axis].start) & (along < cells[axis].stop)
    lon, lat = (
        np.insert(np.where(shown, np.moveaxis(each, axis, -1), np.nan), [*breaks, len(along)], np.nan, axis=-1).ravel()
        for each in scene.lonlat(scene.array.select(key))
    )
    return lon, lat
