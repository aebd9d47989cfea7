"""Lines of equal value, interpolated between the centres of the cells."""

from collections.abc import Sequence

import numpy as np

from explorer.conventions.earth.sphere import on_sphere, to_lonlat
from explorer.decode.selection import as_array
from explorer.errors import ExplorerError
from explorer.views.picture import Label, Ruler
from explorer.views.placement import Placement
from explorer.views.request import Request

_MOST_POINTS = 150_000
Line = tuple[np.ndarray, np.ndarray]
"""Positions across and up, with NaN between its pieces."""
_LETTER_PX = 6.5
_REPEAT_PX = 260
"""Two labels of one level lie at least this far apart."""
_BREAK = complex(np.nan, np.nan)
_FINEST_GAP = 1 / 1024
"""Lines are drawn across a gap that is less than this share of the picture."""


def trace(x: np.ndarray, y: np.ndarray, values: np.ndarray, levels: Sequence[float]) -> list[Line]:
    import contourpy

    generator = contourpy.contour_generator(x, y, np.ma.masked_invalid(values), line_type="ChunkCombinedNan")
    found = (generator.lines(level)[0][0] for level in levels)
    lines = [
        np.vstack([points, [np.nan, np.nan]]) if isinstance(points, np.ndarray) else np.empty((0, 2))
        for points in found
    ]
    if sum(map(len, lines)) > _MOST_POINTS:
        raise ExplorerError("The field is too rough to contour at this zoom.")
    return [(points[:, 0], points[:, 1]) for points in lines]


def joined(lines: Sequence[Line]) -> Line:
    across, up = (np.concatenate([[], *(line[side] for line in lines)]) for side in (0, 1))
    return across, up


def runs_along_axes(request: Request, placement: Placement) -> bool:
    """Whether the plot's axes are two dimensions of the variable, as an image's are."""
    return [placement.y.axis, placement.x.axis] == [request.scene.axes[axis] for axis in placement.picks]


def bin_ends(placement: Placement) -> list[Line]:
    """Along each axis, the first and the last cell of each bin."""
    return [_first_and_last(as_array(pick), placement.factors[axis]) for axis, pick in placement.picks.items()]


def bin_centres(request: Request, placement: Placement) -> list[np.ndarray]:
    """A bin lies halfway between its first cell and its last."""
    axes = (request.scene.axes[axis] for axis in placement.picks)
    return [
        (axis.centres(first) + axis.centres(last)) / 2
        for axis, (first, last) in zip(axes, bin_ends(placement), strict=True)
    ]


def contours(request: Request, placement: Placement, bins: np.ndarray, levels: Sequence[float]) -> list[Line]:
    """The line of each level. `bins` has the axes of the placement's picks, in their order."""
    ends = bin_ends(placement)
    if placement.projection and bins.ndim == 2:
        return _on_map(request, placement, bins, ends, levels)
    if not runs_along_axes(request, placement):
        values = smoothed(placement, bins)
        x, y = placement.pixel_centres(values.shape)
        return trace(x[::2], y[::2], values[::2, ::2], levels)
    centres, axes = [], (request.scene.axes[axis] for axis in placement.picks)
    for number, (axis, middles, (first, last)) in enumerate(
        zip(axes, bin_centres(request, placement), ends, strict=True)
    ):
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
) -> list[Line]:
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
    lines, parts = [], [np.nan_to_num(points[..., k]) for k in range(3)]
    for columns, rows in trace(np.arange(bins.shape[1]), np.arange(bins.shape[0]), bins, levels):
        at = np.nan_to_num([rows, columns])
        between = np.stack([map_coordinates(part, at, order=1, mode="nearest") for part in parts], -1)
        lines.append(projection.line(*to_lonlat(np.where(np.isnan(rows)[:, None], np.nan, between))))
    return lines


def smoothed(placement: Placement, bins: np.ndarray) -> np.ndarray:
    """A mesh has no rows and columns. Smoothing its pixels over the width of a cell gives lines instead of stairs."""
    from scipy.ndimage import uniform_filter

    lookup = placement.lookup
    assert lookup is not None
    values = np.append(bins, np.nan).take(lookup)
    width = max(3, round(np.sqrt((lookup >= 0).sum() / max(1, len(np.unique(lookup[::2, ::2])))))) | 1
    known = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        smooth = uniform_filter(np.where(known, values, 0), width) / uniform_filter(known * 1.0, width)
    return np.where(known, smooth, np.nan)


def labelled(
    lines: Sequence[Line], texts: Sequence[str], x: Ruler, y: Ruler, size: tuple[float, float]
) -> tuple[Line, list[Label]]:
    """Sets each level's text into straight stretches of its line, and cuts the line there."""
    origin, per_pixel = (x.start, y.start), ((x.end - x.start) / size[0], (y.end - y.start) / size[1])
    labels, pieces, taken = [], [], np.empty(0, complex)
    for line, text in zip(lines, texts, strict=True):
        # On screen, as across + 1j * up.
        points = (line[0] - origin[0]) / per_pixel[0] + 1j * ((line[1] - origin[1]) / per_pixel[1])
        half, own = 3 + _LETTER_PX * len(text) / 2, np.empty(0, complex)
        for piece in sorted(np.split(points, np.flatnonzero(np.isnan(points))), key=len, reverse=True):
            piece = piece[~np.isnan(piece)]
            along = np.append(0, np.cumsum(np.abs(np.diff(piece))))[: len(piece)]
            for at in _straight_stretches(piece, along, half, size):
                start, middle, end = np.interp([at - half, at, at + half], along, piece)
                is_crowded = (np.abs(taken - middle) < 2 * half + 4).any() or (np.abs(own - middle) < _REPEAT_PX).any()
                if is_crowded or np.isnan([start, middle, end]).any():  # Another label has cut it there.
                    continue
                taken, own = np.append(taken, middle), np.append(own, middle)
                angle = (np.angle(end - start) + np.pi / 2) % np.pi - np.pi / 2  # It is never upside down.
                place = origin[0] + middle.real * per_pixel[0], origin[1] + middle.imag * per_pixel[1]
                labels.append(Label(*place, text, angle=float(angle)))
                before, after = along < at - half, along > at + half
                piece = np.concatenate([piece[before], [start, _BREAK, end], piece[after]])
                along = np.concatenate([along[before], [at - half, at, at + half], along[after]])
            pieces += [piece, np.array([_BREAK])]
    points = np.concatenate([np.empty(0, complex), *pieces])
    return (origin[0] + points.real * per_pixel[0], origin[1] + points.imag * per_pixel[1]), labels


def _straight_stretches(piece: np.ndarray, along: np.ndarray, half: float, size: tuple[float, float]) -> np.ndarray:
    """How far along a line a text could stand, inside the plot. The straightest place comes first."""
    if not len(piece) or along[-1] < 5 * half:
        return np.empty(0)
    at = np.linspace(1.5 * half, along[-1] - 1.5 * half, min(200, int(along[-1] / half)))
    start, middle, end = (np.interp(at + shift, along, piece) for shift in (-half, 0, half))
    straightness = np.abs(end - start) / (2 * half)
    from_edge = np.min([middle.real, size[0] - middle.real, middle.imag, size[1] - middle.imag], axis=0)
    order = np.argsort(-straightness.round(3), kind="stable")
    return np.asarray(at[order][((straightness > 0.9) & (from_edge > half + 4))[order]])
