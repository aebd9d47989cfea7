"""Coastlines and the graticule. The coastlines are Natural Earth's, which are in the public domain."""

import functools
from importlib import resources

import numpy as np

from explorer.views import ticks
from explorer.views.picture import INK, Stroke
from explorer.views.projection import Projection
from explorer.views.view import Rectangle

_COAST_COLOUR = "#1a1a1a"


@functools.cache
def _coastlines(detail: str) -> np.ndarray:
    """Longitudes and latitudes, with NaN between lines. tools/make_coastlines.py writes the file."""
    with resources.files(__package__).joinpath("coastlines.npz").open("rb") as stream, np.load(stream) as archive:
        points = np.cumsum(archive[detail], axis=1) / 1000
    return np.where(points[1] > 90, np.nan, points)


@functools.lru_cache(maxsize=32)
def outlines(projection: Projection, area: Rectangle, coasts: bool) -> tuple[Stroke, ...]:
    width_degrees = (area[1] - area[0]) * (1 if projection.flat else 57)
    strokes = []
    if not projection.flat:
        step = 30 if width_degrees > 90 else ticks.round_step(max(1, width_degrees / 8))
        lon, lat = (
            np.append(np.linspace(-179.999, 179.999, 361), np.nan) + projection.lon,
            np.append(np.linspace(-90, 90, 181), np.nan),
        )
        edges = [projection.lon - 179.999, projection.lon + 179.999] if projection.name == "robinson" else []
        meridians = [(np.full_like(lat, each), lat) for each in [*np.arange(0, 360, step), *edges]]
        parallels = [(lon, np.full_like(lon, each)) for each in ticks.multiples(-90, 90, step)]
        strokes.append(
            Stroke(*_visible(projection, area, *np.concatenate(meridians + parallels, axis=1)), INK, 0.5, 0.3)
        )
    if coasts:
        x, y = _visible(projection, area, *_coastlines("coarse" if width_degrees > 100 else "fine"))
        # A pale edge keeps the dark line in sight on dark colours.
        strokes += [Stroke(x, y, "#ffffff", 2.2, 0.35), Stroke(x, y, _COAST_COLOUR, 0.8, 0.9)]
    return tuple(strokes)


def _visible(
    projection: Projection, area: Rectangle, lon: np.ndarray, lat: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    x, y = projection.line(lon, lat)
    (x0, x1), (y0, y1) = ((np.minimum(v[:-1], v[1:]), np.maximum(v[:-1], v[1:])) for v in (x, y))
    crossing = (x1 >= area[0]) & (x0 <= area[1]) & (y1 >= area[2]) & (y0 <= area[3])
    wanted = np.append(crossing, False) | np.append(False, crossing)
    kept = wanted | np.append(False, wanted[:-1])
    return np.where(wanted, x, np.nan)[kept], np.where(wanted, y, np.nan)[kept]
