"""A map's meridians and parallels, and their labels."""

import functools
from dataclasses import dataclass

import numpy as np

from explorer.views import ticks
from explorer.views.outlines import visible
from explorer.views.picture import INK, Label, Ruler, Stroke
from explorer.views.projection import WHOLE_EARTH, Projection
from explorer.views.ticks import Ticks
from explorer.views.view import Rectangle

_SPACING_PX = (48, 28)
"""The least between meridians, and between parallels."""
_LABEL_PX = (40, 15)
"""The room that one label needs, across and up."""
_GREY = "#555555"
Lines = list[tuple[str, np.ndarray, np.ndarray]]
"""The name of each line, and its positions across and up."""


@dataclass(frozen=True, eq=False)
class Graticule:
    strokes: tuple[Stroke, ...]
    x_ticks: Ticks
    """Where meridians leave by the bottom of the plot."""
    y_ticks: Ticks
    """Where parallels leave by its left side."""
    labels: list[Label]
    """For lines that do not reach those sides."""


def at_ticks(x: Ruler, y: Ruler) -> Graticule:
    """A plate carrée's lines stand at its axes' ticks."""
    return _at_ticks(x.start, x.end, y.start, y.end, tuple(x.ticks), tuple(y.ticks))


@functools.lru_cache(maxsize=32)
def _at_ticks(
    x0: float, x1: float, y0: float, y1: float, across: tuple[tuple[float, str], ...], up: tuple[tuple[float, str], ...]
) -> Graticule:
    lines = [[(at, y0), (at, y1), (np.nan, np.nan)] for at, _ in across]
    lines += [[(x0, at), (x1, at), (np.nan, np.nan)] for at, _ in up]
    x, y = np.reshape(lines, (-1, 2)).T
    return Graticule((Stroke(x, y, _GREY, 0.5, 0.5),), list(across), list(up), [])


@functools.lru_cache(maxsize=32)
def graticule(projection: Projection, area: Rectangle, size: tuple[float, float]) -> Graticule:
    """`size` is the plot's, in pixels."""
    west, east, south, north = _degrees_in(projection, area)
    lons, lats = np.linspace(west, east, 361), np.linspace(south, north, 181)
    is_round = east - west > 359
    per_degree = _pixels_per_degree(projection, area, size)
    most = (east - west) * per_degree[0] / _SPACING_PX[0], (north - south) * per_degree[1] / _SPACING_PX[1]
    # The date line is both ends of a world map, and is named at the first.
    meridians = {text: at for at, text in reversed(ticks.degrees(west, east, min(most[0], 200), "WE"))}
    parallels = {text: at for at, text in ticks.degrees(south, north, min(most[1], 200), "SN")}
    along = [(text, *projection.line(np.full_like(lats, at), lats)) for text, at in reversed(meridians.items())]
    around = [(text, *projection.line(lons, np.full_like(lons, at))) for text, at in parallels.items() if abs(at) < 90]
    x, y = (np.concatenate([[], *(np.append(each[side], np.nan) for each in along + around)]) for side in (1, 2))
    strokes = [Stroke(*visible(area, *line), colour, 0.5, 0.5) for line, colour in [((x, y), _GREY)] if len(x)]
    if (horizon := projection.horizon(720))[0].size:
        strokes.append(Stroke(*visible(area, *horizon), INK, 0.7, 0.7))
    per_pixel = (area[1] - area[0]) / size[0], (area[3] - area[2]) / size[1]
    x_ticks = _crossings(along, 1, area, _LABEL_PX[0] * per_pixel[0])
    y_ticks = _crossings(around, 0, area, _LABEL_PX[1] * per_pixel[1])
    labels = []
    if projection.name in WHOLE_EARTH:
        labels += [] if y_ticks else [Label(x[0] - 4 * per_pixel[0], y[0], text, "left") for text, x, y in around]
        if projection.name == "robinson" and south < -89 and not x_ticks:
            labels += [Label(x[0], y[0] - 4 * per_pixel[1], text, "below") for text, x, y in along]
    if not (x_ticks or any(each.side == "below" for each in labels)):
        lat = _roomiest_parallel(projection, area, lons, south, north)
        labels += [_label_at(projection, at, lat, text) for text, at in reversed(meridians.items())]
    if not (y_ticks or any(each.side == "left" for each in labels)):
        # Between two meridians, they keep clear of those labels.
        step = 360 / len(meridians) if is_round and meridians else 0
        lon = (projection.lon // step + 0.5) * step if step else (west + east) / 2
        # The rim of a polar map is the equator, whose label would pass for a meridian's.
        inner = {text: at for text, at in parallels.items() if abs(at) < 90 and at not in projection.latitudes}
        labels += [_label_at(projection, lon, at, text) for text, at in inner.items()]
    return Graticule(tuple(strokes), x_ticks, y_ticks, labels)


def _lattice(projection: Projection, area: Rectangle) -> tuple[np.ndarray, np.ndarray]:
    return projection.inverse(*np.meshgrid(np.linspace(*area[:2], 41), np.linspace(*area[2:], 41)))


def _degrees_in(projection: Projection, area: Rectangle) -> Rectangle:
    """West, east, south and north of all that the area shows, and a little more."""
    lon, lat = _lattice(projection, area)
    whole, (lowest, highest) = (projection.lon - 179.999, projection.lon + 179.999), projection.latitudes
    if np.isnan(lon).any():
        return *whole, lowest, highest
    poles = _inside(area, *projection.forward(np.full(2, projection.lon), np.array([-90.0, 90])))
    lon = lon[20, 20] + (lon - lon[20, 20] + 180) % 360 - 180
    across, up = 0.02 * np.ptp(lon), 0.02 * np.ptp(lat)
    west, east = whole if poles.any() or np.ptp(lon) > 330 else (lon.min() - across, lon.max() + across)
    south, north = max(lowest, -90 if poles[0] else lat.min() - up), min(highest, 90 if poles[1] else lat.max() + up)
    return west, east, south, north


def _pixels_per_degree(projection: Projection, area: Rectangle, size: tuple[float, float]) -> list[float]:
    """Of longitude and of latitude, as is typical of the area."""
    lon, lat = _lattice(projection, area)
    x, y = projection.forward(lon, lat)
    nearby = projection.forward(lon + 1e-4, lat), projection.forward(lon, lat + 1e-4)
    steps = (np.hypot(across - x, up - y) * 1e4 * size[0] / (area[1] - area[0]) for across, up in nearby)
    return [float(np.nanmedian(each)) if np.isfinite(each).any() else 0 for each in steps]


def _inside(area: Rectangle, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.asarray((x >= area[0]) & (x <= area[1]) & (y >= area[2]) & (y <= area[3]))


def _crossings(lines: Lines, side: int, area: Rectangle, least_apart: float) -> Ticks:
    """Where the lines cross the left edge (side 0) or the bottom one (side 1). One alone would give no scale."""
    found, (low, high) = [], area[:2] if side else area[2:]
    edge = area[2 * side] + 1e-4 * (area[2 * side + 1] - area[2 * side])
    for text, *points in lines:
        beyond, along = points[side] - edge, points[1 - side]
        for n in np.flatnonzero(beyond[:-1] * beyond[1:] < 0):
            at = along[n] + (along[n + 1] - along[n]) * beyond[n] / (beyond[n] - beyond[n + 1])
            found += [(float(at), text)] if low <= at <= high else []
    kept: Ticks = []
    for at, text in sorted(found):
        if not kept or at - kept[-1][0] >= least_apart:
            kept.append((at, text))
    return kept if len({text for _, text in kept}) > 1 else []


def _roomiest_parallel(projection: Projection, area: Rectangle, lons: np.ndarray, south: float, north: float) -> float:
    """The latitude along which the meridians that are in sight lie furthest apart."""
    lats = np.linspace(south, north, 41)[1:-1]
    x, y = projection.forward(lons[None, :], lats[:, None])
    # A label must fit between its place and the edge.
    inset = 0.05 * (area[1] - area[0]), 0.03 * (area[3] - area[2])
    inside = _inside((area[0] + inset[0], area[1] - inset[0], area[2] + inset[1], area[3] - inset[1]), x, y)
    lengths = np.where(inside[:, 1:] & inside[:, :-1], np.hypot(np.diff(x), np.diff(y)), 0).sum(axis=1)
    return float(lats[lengths.argmax()])


def _label_at(projection: Projection, lon: float, lat: float, text: str) -> Label:
    x, y = projection.forward(np.array([lon]), np.array([lat]))
    return Label(float(x[0]), float(y[0]), text)


def apart(labels: list[Label], area: Rectangle, size: tuple[float, float], others: list[Label]) -> list[Label]:
    """Those that are in sight, without any that would run into an earlier one or one of the others."""
    kept: list[Label] = []
    across, up = _LABEL_PX[0] * (area[1] - area[0]) / size[0], _LABEL_PX[1] * (area[3] - area[2]) / size[1]
    for label in labels:
        inset = (across / 2, up / 2) if label.side == "on" else (-across / 4, -up / 2)
        within = area[0] + inset[0], area[1] - inset[0], area[2] + inset[1], area[3] - inset[1]
        near = kept + others if label.side == "on" else kept
        is_clear = all(abs(label.x - each.x) > across or abs(label.y - each.y) > up for each in near)
        if is_clear and within[0] <= label.x <= within[1] and within[2] <= label.y <= within[3]:
            kept.append(label)
    return kept
