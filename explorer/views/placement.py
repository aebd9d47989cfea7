"""Which cell lands on which pixel. It is worked out once for each zoom, and serves every frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.axis import Axis
from explorer.conventions.earth.curvilinear import Curvilinear
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.sphere import Neighbours
from explorer.conventions.units import units_of, with_units
from explorer.decode.cache import cache
from explorer.decode.selection import Pick
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.crowding import Crowd, every_cell_in, pixels_at
from explorer.views.picture import Cells, Ruler
from explorer.views.projection import Projection
from explorer.views.request import Request
from explorer.views.rulers import Span, ruler_of, span_of
from explorer.views.view import Rectangle, View

_MOST_PIXELS = 3_000_000
_MOST_PRINTED_PIXELS = 10_000_000
_MOST_BINS = 6_000_000
_TICK_PX = (90, 55)
_HIGHEST_SECTION_KM = 20


@dataclass(frozen=True, eq=False)
class Placement:
    picks: dict[int, Pick]
    """In the order in which `lookup` counts the bins."""
    factors: dict[int, int]
    extent: Rectangle
    home: Rectangle
    x: Ruler
    y: Ruler
    aspect: float | None
    locate: Callable[[np.ndarray, np.ndarray], Cells]
    lookup: np.ndarray | None = None
    """Each pixel's bin, or -1. None where the bins are evenly spaced, and so are the raster themselves."""
    steps: tuple[int, int] = (1, 1)
    """-1 along an axis whose coordinate falls."""
    projection: Projection | None = None
    is_sample: bool = False
    """Whether only the cells under the pixels' centres are read."""
    crowd: Crowd | None = None
    """The cells of a mesh that `lookup` leaves out, if the picture needs every cell."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.lookup, self.crowd) if each is not None)

    def showing_greatest(self, values: np.ndarray) -> "Placement":
        """Each pixel of a mesh then shows, and locates, that of its cells with the greatest of these values."""
        assert self.crowd and self.lookup is not None
        lookup, ((axis, pick),) = self.crowd.greatest(self.lookup, values.ravel()), self.picks.items()

        def locate(across: np.ndarray, up: np.ndarray) -> Cells:
            pixels = pixels_at(self.extent, lookup.shape, across, up)
            bins, cells = lookup.take(pixels), self.locate(across, up)[axis]
            is_other = (pixels >= 0) & (bins != np.take(self.lookup, pixels))  # type: ignore[arg-type]
            return {axis: np.where(is_other, pick.start + bins if isinstance(pick, range) else pick[bins], cells)}

        return replace(self, lookup=lookup, locate=locate, crowd=None)

    def lay(self, bins: np.ndarray, outside: Any) -> np.ndarray:
        """Bins, with every axis of their variable, as a raster."""
        plane = np.moveaxis(bins, list(self.picks), range(len(self.picks)))
        if self.lookup is None:
            return np.ascontiguousarray(plane.reshape(plane.shape[:2])[:: self.steps[0], :: self.steps[1]])
        return np.append(plane, bins.dtype.type(outside)).take(self.lookup)

    def size(self, request: Request) -> tuple[float, float]:
        """The plot's width and height, in CSS pixels."""
        return room(request, self.aspect)[:2]

    @cached_property
    def bins_in_sight(self) -> np.ndarray:
        """The numbers of the bins that some pixel shows. A map reads whole rows and columns, and so more than these."""
        assert self.lookup is not None
        return np.flatnonzero(np.bincount(self.lookup.ravel() + 1)[1:])

    def pixel_centres(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        return centres(*self.extent[:2], shape[1]), centres(*self.extent[2:], shape[0])


def centres(low: float, high: float, count: int) -> np.ndarray:
    return low + (np.arange(count) + 0.5) * ((high - low) / count)


def _needs_every_cell(view: View) -> bool:
    """One bright pixel, or one changed cell, must not fall between the screen's pixels."""
    return view.pixels == "max" or view.difference


def _needs_neighbours(view: View) -> bool:
    """Contours run between the centres of cells, so they reach the plot's edge only if the cells beyond it are read."""
    return bool(view.filled or view.contours)


def room(request: Request, aspect: float | None) -> tuple[float, float, int, int]:
    """The plot's width and height in CSS pixels, and in the device's."""
    width, height = request.size
    if aspect:
        width, height = min(width, height * aspect), min(height, width / aspect)
    most = _MOST_PIXELS if request.density <= 2 else _MOST_PRINTED_PIXELS  # No screen asks for more than 2.
    density = min(request.density, math.sqrt(most / (width * height)))
    return width, height, max(1, round(width * density)), max(1, round(height * density))


def on_axes(request: Request) -> Placement:
    """Two dimensions along the plot's axes, with each cell at its true place."""
    scene, view = request.scene, request.view
    assert view.x is not None and view.y is not None
    numbers, y, x = (view.y, view.x), scene.axes[view.y], scene.axes[view.x]
    area = view.zoom or (*x.extent, *y.extent)
    aspect = (area[1] - area[0]) / (area[3] - area[2]) if _same_measure(x, y) else None
    aspect = aspect if aspect and 1 / 6 <= aspect <= 6 else None
    width, height, columns, rows = room(request, aspect)
    every_cell = _needs_every_cell(view)
    spans = span_of(y, *area[2:], rows, every_cell), span_of(x, *area[:2], columns, every_cell)
    backwards = reversed_axes(request)
    # A cell beside a gap gets each pixel that it touches, or a narrow one would be lost.
    reach = (area[3] - area[2]) / rows / 2, (area[1] - area[0]) / columns / 2
    common: dict[str, Any] = {
        "picks": {number: span.cells for number, span in zip(numbers, spans, strict=True)},
        "factors": {number: span.factor for number, span in zip(numbers, spans, strict=True)},
        "x": ruler_of(x, *area[:2], width / _TICK_PX[0] / (1.2 if x.time else 1), reverse=backwards[1]),
        "y": ruler_of(y, *area[2:], height / _TICK_PX[1], reverse=backwards[0]),
        "aspect": aspect,
        "home": (*x.extent, *y.extent),
        "locate": lambda across, up: {numbers[0]: y.cells_at(up, reach[0]), numbers[1]: x.cells_at(across, reach[1])},
    }
    evenly = _even_extent(spans[1]), _even_extent(spans[0])
    if evenly[0] and evenly[1] and not (_has_gaps(spans[0], y, reach[0]) or _has_gaps(spans[1], x, reach[1])):
        return Placement(
            **common, extent=(*evenly[0], *evenly[1]), steps=(1 if y.rising else -1, 1 if x.rising else -1)
        )

    def build() -> Placement:
        up, across = (
            bins_at(spans[0], y, centres(*area[2:], rows), reach[0]),
            bins_at(spans[1], x, centres(*area[:2], columns), reach[1]),
        )
        lookup = np.where((up < 0)[:, None] | (across < 0), -1, up[:, None] * (len(spans[1].edges) - 1) + across)
        return Placement(**common, extent=area, lookup=lookup)

    return cache.get_or_load(
        ("placement", y.key, x.key, numbers, area, rows, columns, width, every_cell, backwards), build
    )


def reversed_axes(request: Request) -> tuple[bool, bool]:
    """Whether positions fall upwards, and whether they fall to the right."""
    scene, geometry = request.scene, request.scene.geometry
    y, x = (scene.axes[number] for number in request.shown)
    if not (isinstance(geometry, Curvilinear) and request.shown[0] in geometry.axes):
        # Rows with no coordinate run downwards, as in any picture.
        rows, hints = request.shown[0], scene.hints
        return y.down or rows in hints.downward or not (y.placed or rows in hints.upward), x.degrees_per_position < 0
    headings = {
        number: heading if scene.axes[number].rising else -heading
        for number, heading in zip(geometry.axes, geometry.mean_headings, strict=True)
    }
    up, across = headings[request.shown[0]], headings.get(request.shown[1], 0)
    falls = (up.imag if 2 * abs(up.imag) > abs(up.real) else up.real) < 0
    # The picture may be turned, but never mirrored.
    return falls, ((-up if falls else up) * across.conjugate()).imag < 0


def _same_measure(x: Axis, y: Axis) -> bool:
    if not (x.placed or y.placed):
        return x.role is None and y.role is None and min(x.length, y.length) > 1
    return x.placed and y.placed and not x.time and (x.units == y.units != "" or {x.role, y.role} == {"lon", "lat"})


def _even_extent(span: Span) -> tuple[float, float] | None:
    edges, count = span.edges, len(span.edges) - 1
    # The last bin may be short; it is then drawn a little long.
    step = (edges[-1] - edges[0]) / len(span.cells) * span.factor
    if not step or np.abs(edges[:-1] - edges[0] - step * np.arange(count)).max() > 0.02 * abs(step):
        return None
    low, high = sorted((float(edges[0]), float(edges[0] + step * count)))
    return low, high


def _has_gaps(span: Span, axis: Axis, reach: float) -> bool:
    """For even bins. A gap within one of several cells is narrower than a pixel."""
    if axis.is_searched:
        return span.factor == 1 and bool(_gaps_on_screen(span, axis, reach).size)
    return bool(axis.gaps.size)


def _gaps_on_screen(span: Span, axis: Axis, reach: float) -> np.ndarray:
    """Those of a long axis that are about two pixels wide, or more."""
    cells = np.r_[span.cells.start - 1, span.cells.start : span.cells.stop : span.factor, span.cells.stop]
    return axis.gaps_among(cells.clip(0, axis.length - 1), 4 * reach)


def bins_at(span: Span, axis: Axis, positions: np.ndarray, reach: float) -> np.ndarray:
    sign = 1 if axis.rising else -1
    bins = np.searchsorted(sign * span.edges, sign * positions, "right") - 1
    if axis.is_searched:
        on_a_cell: Any = ~axis.in_gaps(positions, _gaps_on_screen(span, axis, reach), reach)
    else:
        on_a_cell = axis.cells_at(positions, reach) >= 0 if axis.gaps.size else True
    return np.where((bins < len(span.edges) - 1) & on_a_cell, bins, -1)


def on_earth(request: Request) -> Placement:
    geometry, view = request.geometry, request.view
    assert geometry
    key = (
        "map",
        geometry.key,
        geometry.axes,
        view.projection,
        view.centre,
        view.zoom,
        _needs_every_cell(view),
        _needs_neighbours(view),
        request.size,
        request.density,
    )
    return cache.get_or_load(key, lambda: _map_placement(request, geometry))


def _map_placement(request: Request, geometry: Geometry) -> Placement:
    view = request.view
    projection = Projection.for_grid(geometry, view.projection, view.centre)
    home = projection.home(geometry)
    area = view.zoom or home
    projection = projection.showing(view.zoom) if view.zoom else projection
    aspect = (area[1] - area[0]) / (area[3] - area[2])
    south, north = geometry.extent[2:]
    if projection.flat and north - south < 60:  # A region keeps its shape at its middle latitude.
        aspect *= max(0.3, math.cos(math.radians((south + north) / 2)))
    aspect = min(max(aspect, 1 / 8), 8)
    width, height, columns, rows = room(request, aspect)

    def on_grid(across: np.ndarray, up: np.ndarray) -> Indices:
        return geometry.locate(*projection.inverse(across, up))

    find = _dot_finder(geometry, projection, area, width, height) if geometry.scattered else on_grid
    found = find(centres(*area[:2], columns)[None, :], centres(*area[2:], rows)[:, None])
    request.job.check()
    bins: dict[str, Any]
    if len(found) == 1:
        bins = _bins_along(request, area, geometry, found[0], projection.forward)
    else:
        bins = dict(zip(("picks", "factors", "lookup"), _bins_of(request, geometry.axes, found), strict=True))
    marks = [ticks.degrees(*area[:2], width / _TICK_PX[0], "WE"), ticks.degrees(*area[2:], height / _TICK_PX[1], "SN")]
    return Placement(
        extent=area,
        home=home,
        x=Ruler("longitude", *area[:2], marks[0]) if projection.flat else Ruler("", *area[:2], []),
        y=Ruler("latitude", *area[2:], marks[1]) if projection.flat else Ruler("", *area[2:], []),
        aspect=aspect,
        locate=lambda across, up: dict(zip(geometry.axes, find(across, up), strict=True)),
        projection=projection,
        **bins,
    )


def in_plane(request: Request) -> Placement:
    """A mesh that is not placed on Earth, by its own x and y."""
    mesh, view = request.scene.flat_mesh, request.view
    assert mesh

    def build() -> Placement:
        home = mesh.extent
        area = view.zoom or home
        aspect = min(max((area[1] - area[0]) / (area[3] - area[2]), 1 / 8), 8)
        width, height, columns, rows = room(request, aspect)
        under = mesh.locate(centres(*area[:2], columns)[None, :], centres(*area[2:], rows)[:, None])
        x, y = (with_units(name, units_of(each.info)) for name, each in (("x", mesh.x), ("y", mesh.y)))
        return Placement(
            extent=area,
            home=home,
            x=Ruler(x, *area[:2], ticks.linear(*area[:2], width / _TICK_PX[0])),
            y=Ruler(y, *area[2:], ticks.linear(*area[2:], height / _TICK_PX[1])),
            aspect=aspect,
            locate=lambda across, up: {mesh.axis: mesh.locate(across, up)},
            **_bins_along(request, area, mesh.geometry, under, mesh.plane.forward),
        )

    key = "mesh", mesh.geometry.key, mesh.axis, view.zoom, _needs_every_cell(view), request.size, request.density
    return cache.get_or_load(key, build)


def _bins_along(
    request: Request, area: Rectangle, geometry: Geometry, under: np.ndarray, project: Callable[..., Any]
) -> dict[str, Any]:
    """The fields of a placement that tell its bins, for cells along one axis, from the one `under` each pixel."""
    (axis,), (count,) = geometry.axes, geometry.lengths
    if _needs_every_cell(request.view):
        pick, lookup, crowd = every_cell_in(
            area, under, count, lambda cells: project(*geometry.centres((cells,))), request.job
        )
        return {"picks": {axis: pick}, "factors": {axis: 1}, "lookup": lookup, "crowd": crowd}
    picks, factors, lookup = _bins_of(request, (axis,), (under,))
    is_sample = len(picks[axis]) > lookup.size
    if is_sample:  # The other cells of a large mesh would be coloured at every step, and never seen.
        cells, bins = np.unique(under, return_inverse=True)
        if (used := cells[cells >= 0]).size:
            picks, lookup = {axis: used}, bins - (len(cells) - len(used))
    return {"picks": picks, "factors": factors, "lookup": lookup, "is_sample": is_sample}


def in_section(request: Request) -> Placement:
    """A radar's RHI, with the distance along the ground and the altitude in kilometres."""
    sweep, places, view = request.sweep, request.scene.places, request.view
    assert sweep and places

    def find(across: np.ndarray, up: np.ndarray) -> Indices:
        return sweep.in_section(1000 * across, 1000 * up)

    def build() -> Placement:
        x, y = (each / 1000 for each in sweep.section(sweep.edges[[0, -1]]))
        # Beams run on into space, far above any echo.
        top = min(np.nanmax(y), np.nanmin(y) + _HIGHEST_SECTION_KM)
        home = float(np.nanmin(x)), float(np.nanmax(x)), float(np.nanmin(y)), float(top)
        area = view.zoom or home
        aspect = (area[1] - area[0]) / (area[3] - area[2])
        kept = aspect if 1 / 3 <= aspect <= 3 else None
        width, height, columns, rows = room(request, kept)
        found = find(centres(*area[:2], columns)[None, :], centres(*area[2:], rows)[:, None])
        picks, factors, lookup = _bins_of(request, request.shown, found)
        return Placement(
            picks,
            factors,
            area,
            home,
            Ruler("distance from the radar (km)", *area[:2], ticks.linear(*area[:2], width / _TICK_PX[0])),
            Ruler("altitude (km)", *area[2:], ticks.linear(*area[2:], height / _TICK_PX[1])),
            kept,
            lambda across, up: dict(zip(request.shown, find(across, up), strict=True)),
            lookup,
        )

    key = "section", places.key, sweep.rays, view.zoom, _needs_every_cell(view), request.size, request.density
    return cache.get_or_load(key, build)


def _bins_of(
    request: Request, axes: tuple[int, ...], found: Indices
) -> tuple[dict[int, Pick], dict[int, int], np.ndarray]:
    """From the cell under each pixel: the cells to read, how many make a bin, and each pixel's bin."""
    spans = [request.cells_along(axis) for axis in axes]  # No bin may take in the rays of another sweep.
    if not all(spans):
        raise ExplorerError(f"{request.scene.array.label}: the selected rays are in no sweep of this kind")
    found = tuple(cells - span.start if span.start else cells for cells, span in zip(found, spans, strict=True))
    factors = _factors(found, tuple(map(len, spans)), _needs_every_cell(request.view))
    picks, lookup = dict[int, Pick](), np.zeros((1, 1), np.int64)
    for axis, cells, factor, span in zip(axes, found, factors, spans, strict=True):
        pick, bins = covering(cells, factor, len(span), padded=len(axes) == 2 and _needs_neighbours(request.view))
        picks[axis] = span[pick.start : pick.stop] if isinstance(pick, range) else pick + span.start
        lookup = np.where((lookup < 0) | (cells < 0), -1, lookup * -(-len(pick) // factor) + bins)
    return picks, dict(zip(axes, factors, strict=True)), lookup


def _dot_finder(
    geometry: Geometry, projection: Projection, area: Rectangle, width: float, height: float
) -> Callable[[np.ndarray, np.ndarray], Indices]:
    per_pixel = np.array([(area[1] - area[0]) / width, (area[3] - area[2]) / height])
    x, y = projection.forward(*geometry.centres((np.arange(geometry.lengths[0]),)))
    count = int(((x >= area[0]) & (x <= area[1]) & (y >= area[2]) & (y <= area[3])).sum())
    radius_px = min(7.0, max(2.0, 0.3 * math.sqrt(width * height / max(1, count))))
    dots = Neighbours(np.stack([x, y], axis=-1) / per_pixel)
    return lambda across, up: (dots.nearest(np.stack(np.broadcast_arrays(across, up), axis=-1) / per_pixel, radius_px),)


def _factors(found: Indices, lengths: tuple[int, ...], every_cell: bool, most_bins: int = _MOST_BINS) -> list[int]:
    """How many cells along each axis pass under one pixel."""
    if len(found) == 1:
        return [1]
    if len(found) == 3:  # The tiles of a cubed sphere are turned every way, and no bin may join two of them.
        on_screen = max(1, len(np.unique(found[0][::8, ::8][found[0][::8, ::8] >= 0])))
        factors = _factors(found[1:], lengths[1:], every_cell, _MOST_BINS // on_screen)
        return [1, *factors]
    factors = []
    for cells, length in zip(found, lengths, strict=True):
        known = np.where(cells < 0, np.nan, cells)
        rates = [np.abs(np.diff(known[::8, ::8], axis=axis)) / 8 for axis in (0, 1)]
        rates = [rate[rate < length / 16] for rate in rates]  # Not across a seam.
        rate = sum(float(np.percentile(each, 95 if every_cell else 50)) for each in rates if each.size)
        factors.append(max(1, math.ceil(rate) if every_cell else round(rate)))
    while math.prod(len(covering(c, f, n)[0]) / f for c, f, n in zip(found, factors, lengths, strict=True)) > most_bins:
        factors = [factor + max(1, factor // 2) for factor in factors]
    return factors


def covering(cells: np.ndarray, factor: int, length: int, padded: bool = False) -> tuple[Pick, np.ndarray]:
    """Whole bins that hold all these cells, and each cell's number among them. `padded` adds their neighbours.

    A view across a grid's seam needs both its ends, and nothing in between.
    """
    bins = cells // factor
    used = np.flatnonzero(np.bincount(bins[cells >= 0])) if (cells >= 0).any() else np.zeros(1, np.int64)
    if padded:
        used = np.unique(np.add.outer(used, [-1, 0, 1]).clip(0, (length - 1) // factor))
    first, stop = int(used[0]), int(used[-1]) + 1
    gaps = np.diff(used, append=stop) - 1
    widest = int(gaps.argmax())
    whole = range(first * factor, min(length, stop * factor))
    if 2 * gaps[widest] < stop - first or stop - first < 64:
        return whole, bins - first
    before, after = range(whole.start, (used[widest] + 1) * factor), range(used[widest + 1] * factor, whole.stop)
    return np.concatenate([before, after]), bins - first - np.where(bins > used[widest], gaps[widest], 0)
