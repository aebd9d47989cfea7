"""Lines of equal value, interpolated between the centres of the cells."""

from collections.abc import Sequence

import numpy as np

from explorer.conventions.earth.sphere import on_sphere, to_lonlat
from explorer.decode.selection import as_array
from explorer.errors import ExplorerError
from explorer.views.placement import Placement
from explorer.views.request import Request

_MOST_POINTS = 150_000
Line = tuple[np.ndarray, np.ndarray]
"""Positions across and up, with NaN between its pieces."""
_FINEST_GAP = 1 / 1024
"""Lines are drawn across a gap that is less than this share of the picture."""


def trace(x: np.ndarray, y: np.ndarray, values: np.ndarray, levels: Sequence[float]) -> Line:
    import contourpy

    generator = contourpy.contour_generator(x, y, np.ma.masked_invalid(values), line_type="ChunkCombinedNan")
    found = (generator.lines(level)[0][0] for level in levels)
    lines = [np.vstack([points, [np.nan, np.nan]]) for points in found if isinstance(points, np.ndarray)]
    if sum(map(len, lines)) > _MOST_POINTS:
        raise ExplorerError("The field is too rough to contour at this zoom.")
    across, up = np.concatenate([np.empty((0, 2)), *lines]).T
    return across, up


def contours(request: Request, placement: Placement, bins: np.ndarray, levels: Sequence[float]) -> Line:
    """`bins` has the axes of the placement's picks, in their order."""
    if bins.ndim != 2:
        return _over_pixels(placement, bins, levels)
    # A bin lies halfway between its first cell and its last.
    ends = [_first_and_last(as_array(pick), placement.factors[axis]) for axis, pick in placement.picks.items()]
    if placement.projection:
        return _on_map(request, placement, bins, ends, levels)
    centres = []
    for number, (axis, (first, last)) in enumerate(
        zip((request.scene.axes[a] for a in placement.picks), ends, strict=True)
    ):
        middles = (axis.centres(first) + axis.centres(last)) / 2
        gaps = axis.gaps_among(np.append(first, last[-1]), np.ptp(middles) * _FINEST_GAP)
        # A bin that holds a gap has its middle in that gap, so lines end on both its sides.
        beside = np.union1d(np.searchsorted(first, gaps, "right") - 1, np.searchsorted(first, gaps))
        after_gaps = beside[beside < len(first)]
        bins = np.insert(bins, after_gaps, np.nan, number)
        centres.append(np.insert(middles, after_gaps, middles[after_gaps]))
    return trace(centres[1], centres[0], bins, levels)


def _first_and_last(cells: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, len(cells), factor)
    return cells[starts], cells[np.minimum(starts + factor, len(cells)) - 1]


def _on_map(
    request: Request, placement: Placement, bins: np.ndarray, ends: list[Line], levels: Sequence[float]
) -> Line:
    """The lines are traced in the grid's own rows and columns, and then projected."""
    from scipy.ndimage import map_coordinates

    geometry, projection = request.geometry, placement.projection
    assert geometry and projection
    points = on_sphere(*geometry.centres(tuple((first + last) // 2 for first, last in ends)))
    bins = np.where(np.isnan(points[..., 0]), np.nan, bins)
    for axis in (0, 1):
        # The first row or column comes again, for a grid that goes all the way round. Then each jump is cut.
        points, bins = (np.concatenate([each, each.take([0], axis)], axis) for each in (points, bins))
        steps = np.fmax.reduce(np.linalg.norm(np.diff(points, axis=axis), axis=-1), axis=1 - axis)
        before, after = np.roll(steps, 1), np.roll(steps, -1)
        jumps = steps > 4 * np.fmax(before, after)
        jumps[-1] = len(steps) < 5 or not steps[-1] < 1.5 * max(before[-1], after[-1])
        cuts = np.flatnonzero(jumps) + 1
        points, bins = np.insert(points, cuts, points.take(cuts, axis), axis), np.insert(bins, cuts, np.nan, axis)
    columns, rows = trace(np.arange(bins.shape[1]), np.arange(bins.shape[0]), bins, levels)
    at = np.nan_to_num([rows, columns])
    between = np.stack(
        [map_coordinates(np.nan_to_num(points[..., k]), at, order=1, mode="nearest") for k in range(3)], -1
    )
    return projection.line(*to_lonlat(np.where(np.isnan(rows)[:, None], np.nan, between)))


def _over_pixels(placement: Placement, bins: np.ndarray, levels: Sequence[float]) -> Line:
    """A mesh has no rows and columns. Smoothing its pixels over the width of a cell gives lines instead of stairs."""
    from scipy.ndimage import uniform_filter

    lookup = placement.lookup
    assert lookup is not None
    values = np.append(bins, np.nan).take(lookup)
    width = max(3, round(np.sqrt((lookup >= 0).sum() / max(1, len(np.unique(lookup[::2, ::2])))))) | 1
    known, (x, y) = np.isfinite(values), placement.pixel_centres(values.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        smooth = uniform_filter(np.where(known, values, 0), width) / uniform_filter(known * 1.0, width)
    return trace(x[::2], y[::2], np.where(known, smooth, np.nan)[::2, ::2], levels)
