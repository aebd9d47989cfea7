"""Coastlines and borders. Both are Natural Earth's, which are in the public domain."""

import functools
from importlib import resources

import numpy as np

from explorer.views.picture import Stroke
from explorer.views.projection import Projection
from explorer.views.view import Rectangle

_COAST_COLOUR = "#1a1a1a"


@functools.cache
def _lines(name: str) -> np.ndarray:
    """Longitudes and latitudes, with NaN between lines. tools/make_coastlines.py writes the file."""
    with resources.files(__package__).joinpath("coastlines.npz").open("rb") as stream, np.load(stream) as archive:
        points = np.cumsum(archive[name], axis=1) / 1000
    return np.where(points[1] > 90, np.nan, points)


@functools.lru_cache(maxsize=32)
def outlines(projection: Projection, area: Rectangle, coasts: bool, borders: bool = False) -> tuple[Stroke, ...]:
    width_degrees = (area[1] - area[0]) * (1 if projection.flat else 57)
    detail, strokes = "coarse" if width_degrees > 100 else "fine", []
    for wanted, name, width in ((borders, f"{detail}_borders", 0.5), (coasts, detail, 0.8)):
        if wanted:
            x, y = visible(area, *projection.line(*_lines(name)))
            # A pale edge keeps the dark line in sight on dark colours.
            strokes += [Stroke(x, y, "#ffffff", width * 2.75, 0.35), Stroke(x, y, _COAST_COLOUR, width, 0.9)]
    return tuple(strokes)


def visible(area: Rectangle, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stretches of a line that may pass through the area."""
    (x0, x1), (y0, y1) = ((np.minimum(v[:-1], v[1:]), np.maximum(v[:-1], v[1:])) for v in (x, y))
    crossing = (x1 >= area[0]) & (x0 <= area[1]) & (y1 >= area[2]) & (y0 <= area[3])
    wanted = np.append(crossing, False) | np.append(False, crossing)
    kept = wanted | np.append(False, wanted[:-1])
    return np.where(wanted, x, np.nan)[kept], np.where(wanted, y, np.nan)[kept]
