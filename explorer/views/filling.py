"""Values between the centres of the cells, one for each pixel. Cut into levels, they are filled contours."""

import functools
from dataclasses import dataclass

import numpy as np

from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.sphere import on_sphere
from explorer.decode.cache import cache
from explorer.views.contours import bin_centres, bin_ends, runs_along_axes, smoothed
from explorer.views.placement import Placement
from explorer.views.request import Request

_STRIP_PIXELS = 2**17


@dataclass(frozen=True, eq=False)
class _Offsets:
    """How far each pixel lies from the centre of its bin, as a share of the way to the next row and column."""

    shares: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.shares.nbytes


def interpolated(request: Request, placement: Placement, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`bins` has the axes of the placement's picks. Gives each pixel's value, and its own bin or -1."""
    geometry, lookup = request.geometry, placement.lookup
    if placement.projection and geometry and lookup is not None and bins.ndim == 2:
        key = "offsets", geometry.key, placement.projection, placement.extent, lookup.shape, *placement.factors.values()
        shares = cache.get_or_load(key, functools.partial(_on_map, request, placement, geometry, lookup)).shares
    elif runs_along_axes(request, placement):
        lookup, shares = _on_axes(request, placement, bins.shape)
    else:
        assert lookup is not None
        return smoothed(placement, bins), lookup
    values, step = np.empty(lookup.shape), max(1, _STRIP_PIXELS // lookup.shape[1])
    for top in range(0, len(values), step):
        values[top : top + step] = _bilinear(bins, lookup[top : top + step], shares[:, top : top + step])
    return values, lookup


def _bilinear(bins: np.ndarray, lookup: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A missing neighbour has no weight, so the fill reaches the edge of each cell that has a value."""
    own = np.divmod(lookup.clip(0), bins.shape[1])
    rows, columns = (
        ((at, 1 - np.abs(share)), ((at + np.sign(share).astype(int)) % length, np.abs(share)))
        for at, share, length in zip(own, shares, bins.shape, strict=True)
    )
    # Differences from the pixel's own bin keep a flat field exactly flat.
    first, total, weights = bins[own].astype(float), np.zeros(lookup.shape), np.zeros(lookup.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        for row, up in rows:
            for column, across in columns:
                known = np.isfinite(change := bins[row, column] - first)
                total += np.where(known, change * up * across, 0)
                weights += known * up * across
        return np.where(weights > 0, first + total / weights, first)


def _on_axes(request: Request, placement: Placement, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    lookup = placement.lookup
    pixels = [max(1, round(side * request.density)) for side in placement.size(request)[::-1]]
    positions = placement.pixel_centres(tuple(pixels) if lookup is None else lookup.shape)[::-1]
    found = []
    for at, centres in zip(positions, bin_centres(request, placement), strict=True):
        order = np.argsort(centres)
        found.append(np.interp(at, centres[order], order))
    if lookup is None:
        lookup = np.rint(found[0]).astype(int)[:, None] * shape[1] + np.rint(found[1]).astype(int)
    rows, columns = np.divmod(lookup.clip(0), shape[1])
    return lookup, np.array([found[0][:, None] - rows, found[1] - columns], np.float32).clip(-1, 1)


def _on_map(request: Request, placement: Placement, geometry: Geometry, lookup: np.ndarray) -> _Offsets:
    """Each pixel's offset is resolved along the steps to the two neighbouring bins on its side."""
    projection, axes = placement.projection, geometry.plane_axes
    assert projection
    in_degrees = bool(axes and not axes.mapping)

    def points(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(lon, lat), -1) if in_degrees else on_sphere(*np.broadcast_arrays(lon, lat))

    def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first - second + 180) % 360 - 180 if in_degrees else first - second

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("...k,...k", first, second))

    centres = points(*geometry.centres(tuple((first + last) // 2 for first, last in bin_ends(placement))))
    x, y = placement.pixel_centres(lookup.shape)
    shares, step = np.zeros((2, *lookup.shape), np.float32), max(1, _STRIP_PIXELS // len(x))
    for top in range(0, len(y), step):
        request.job.check()
        rows, columns = np.divmod(lookup[top : top + step].clip(0), centres.shape[1])
        own = centres[rows, columns]
        offset = apart(points(*projection.inverse(x[None, :], y[top : top + step, None])), own)
        steps, signs = [], []
        for down, across in ((1, 0), (0, 1)):
            ahead, behind = (
                apart(centres[(rows + n * down) % len(centres), (columns + n * across) % centres.shape[1]], own)
                for n in (1, -1)
            )
            # At the edge of the grid, the bin that comes round from its other side is no neighbour.
            lengths = dot(ahead, ahead), dot(behind, behind)
            has = lengths[0] <= 16 * np.fmin(*lengths), lengths[1] <= 16 * np.fmin(*lengths)
            opposed = dot(ahead, behind) < 0
            has = has[0] & (opposed | (lengths[0] <= lengths[1])), has[1] & (opposed | (lengths[1] < lengths[0]))
            ahead, behind = np.where(has[0][..., None], ahead, -behind), np.where(has[1][..., None], behind, -ahead)
            is_ahead = dot(offset, ahead - behind) >= 0
            steps.append(np.where(is_ahead[..., None], ahead, behind))
            signs.append(np.where(is_ahead, has[0], -1.0 * has[1]))
        aa, ab, bb = dot(steps[0], steps[0]), dot(*steps), dot(steps[1], steps[1])
        a, b = dot(offset, steps[0]), dot(offset, steps[1])
        with np.errstate(invalid="ignore", divide="ignore"):
            solved = np.array([a * bb - b * ab, b * aa - a * ab]) / (aa * bb - ab * ab)
        shares[:, top : top + step] = np.nan_to_num(solved).clip(0, 1) * signs
    return _Offsets(shares)
