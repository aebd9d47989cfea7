"""What the sides of a plot measure, which takes a point or a zoom from one plot to another."""

import contextlib
import datetime
import math
from dataclasses import dataclass

import numpy as np

from explorer.conventions.axis import Axis
from explorer.conventions.units import measure
from explorer.decode.times import TimeCoding
from explorer.views.picture import Picture, Ruler
from explorer.views.projection import Projection
from explorer.views.view import Rectangle

_SAMPLES = 25
"""An area goes from one projection to another as a lattice of this many points a side."""


@dataclass(frozen=True)
class Measure:
    name: str
    """Equal for the axes whose positions convert into each other."""
    factor: float = 1.0
    """What turns a position into degrees, metres, pascals or seconds."""
    time: TimeCoding | None = None
    is_log: bool = False
    """Whether positions are powers of ten."""

    @classmethod
    def of(cls, axis: Axis) -> "Measure":
        if not axis.placed:
            return cls(f"index of {axis.length}")
        if axis.time:
            return cls("time", time=axis.time)
        if axis.degrees_per_position:
            return cls(str(axis.role), axis.degrees_per_position)
        quantity, size = measure(axis.units) or (axis.units, 1.0)
        name = _vertical_name(quantity, axis.down) if axis.role == "z" else None
        name = name or f"{axis.role if axis.role in ('x', 'y') else axis.name} in {quantity}"
        return cls(name, size * axis.shown_per_position)

    def converted(self, position: float, to: "Measure") -> float:
        """NaN for a time that no calendar has, and minus infinity for what lies below a log axis."""
        if self == to:
            return position
        if not (self.time and to.time):
            value = (10 ** min(position, 300) if self.is_log else position) * self.factor / to.factor
            return value if not to.is_log else -math.inf if value <= 0 else math.log10(value)
        try:
            moment = self.time.reference + datetime.timedelta(microseconds=position * self.time.unit_ns / 1e3)
            return (_same_date(moment, to.time) - to.time.reference).total_seconds() * 1e9 / to.time.unit_ns
        except (OverflowError, ValueError):
            return np.nan


def _vertical_name(quantity: str, is_down: bool) -> str | None:
    return {"pressure": "pressure", "length": "depth" if is_down else "height"}.get(quantity)


_DEGREES = Measure("lon"), Measure("lat")


@dataclass(frozen=True)
class Plane:
    """What a picture's two sides measure. A side that shows values, and so cannot be zoomed, is None."""

    sides: tuple[Measure | None, Measure | None]
    projection: Projection | None = None
    """Set where positions are not those measures themselves, but a projection of longitudes and latitudes."""

    @classmethod
    def of(cls, picture: Picture) -> "Plane":
        if projection := picture.projection:
            return cls(_DEGREES, None if projection.flat else projection)
        x = None if picture.free == "height" else _along(picture.x)
        return cls((x, None if picture.free == "width" else _along(picture.y)))

    def sources(self, other: "Plane") -> dict[int, int]:
        """For each of our sides that the other plane has too, which of its sides that is."""
        found: dict[int, int] = {}
        for swapped in (0, 1):
            for side, ours in enumerate(self.sides):
                theirs = other.sides[at := side ^ swapped]
                if ours and theirs and ours.name == theirs.name and side not in found and at not in found.values():
                    found[side] = at
        return {} if self.projection and len(found) < 2 else found


def _along(ruler: Ruler) -> Measure | None:
    """A side that is no dimension, such as a radar's range over the ground, goes with those that have its label."""
    if ruler.axis:
        return Measure.of(ruler.axis)
    if ruler.time:
        return Measure("time", time=ruler.time)
    quantity, size = measure(ruler.height_units) or ("", 1.0)
    if name := _vertical_name(quantity, ruler.start > ruler.end):
        return Measure(name, size, is_log=ruler.is_log)
    return Measure(f"label {ruler.label}", is_log=ruler.is_log) if ruler.label else None


def point_in(picture: Picture, source: Plane, x: float, y: float) -> tuple[float | None, float | None]:
    """Where a point of another plane lies in the picture. A side that the two do not share gives None."""
    plane, given = Plane.of(picture), np.array([[x], [y]], float)
    if source.projection:
        given = np.array(source.projection.inverse(*given))
    found = _on_sides(plane, source, given)
    if picture.projection and len(found) == 2:
        found = dict(enumerate(picture.projection.forward(found[0], found[1])))
    else:
        found = {side: _near_home(picture, plane, side, values) for side, values in found.items()}
    across, up = (float(found[side][0]) if side in found and np.isfinite(found[side][0]) else None for side in (0, 1))
    return across, up


def zoom_in(picture: Picture, own: Rectangle | None, source: Plane, area: Rectangle | None) -> Rectangle | None:
    """The zoom that shows an area of another plane. Along a side that the two do not share, `own` stays."""
    plane, home = Plane.of(picture), picture.home
    if home is None or not (sides := plane.sources(source)):
        return own
    if area == own and plane == source:
        return own
    zoom = list(own or home)
    if area is None:
        spans = {side: np.array(home[2 * side : 2 * side + 2]) for side in sides}
    elif plane.projection and plane == source:
        return area
    else:
        spans = _spans(picture, plane, source, area)
    for side, values in spans.items():
        values = np.where(np.isneginf(values) & (not plane.projection), home[2 * side], values)
        known = values[np.isfinite(values)]
        if not (known.size and np.ptp(known)):
            return None  # The area is out of this plot's sight.
        zoom[2 * side : 2 * side + 2] = float(known.min()), float(known.max())
    x0, x1, y0, y1 = map(float, zoom)
    is_whole = all(zoom[2 * n : 2 * n + 2] == list(home[2 * n : 2 * n + 2]) for n in (0, 1) if plane.sides[n])
    return None if is_whole else (x0, x1, y0, y1)


def _spans(picture: Picture, plane: Plane, source: Plane, area: Rectangle) -> dict[int, np.ndarray]:
    """Points of the area, along each side of the picture that has them."""
    points = np.reshape(area, (2, 2)).astype(float)
    if source.projection or plane.projection:
        points = np.reshape(np.meshgrid(*(np.linspace(low, high, _SAMPLES) for low, high in points)), (2, -1))
    if source.projection:
        lon, lat = source.projection.inverse(*points)
        middle = np.degrees(np.angle(np.nansum(np.exp(1j * np.radians(lon)))))
        points = np.array([middle + (lon - middle + 180) % 360 - 180, lat])
    found = _on_sides(plane, source, points)
    if plane.projection:
        return dict(enumerate(plane.projection.forward(found[0], found[1].clip(-90, 90))))
    return {side: _near_home(picture, plane, side, values) for side, values in found.items()}


def _on_sides(plane: Plane, source: Plane, points: np.ndarray) -> dict[int, np.ndarray]:
    found = {}
    for side, at in plane.sources(source).items():
        theirs, ours = source.sides[at], plane.sides[side]
        assert ours and theirs
        found[side] = np.array([theirs.converted(each, ours) for each in points[at].tolist()])
    return found


def _near_home(picture: Picture, plane: Plane, side: int, values: np.ndarray) -> np.ndarray:
    """Moves longitudes by whole turns to where the picture counts them."""
    ours, known = plane.sides[side], values[np.isfinite(values)]
    if not (ours and ours.name == "lon" and picture.home and known.size):
        return values
    turn = abs(360 / ours.factor)
    away = (sum(picture.home[2 * side : 2 * side + 2]) - known.min() - known.max()) / 2
    return values + turn * round(away / turn)


def _same_date(moment: datetime.datetime, coding: TimeCoding) -> datetime.datetime:
    """In another calendar. Where that has a shorter month, this is the month's last day."""
    fields = {name: getattr(moment, name) for name in ("year", "month", "hour", "minute", "second", "microsecond")}
    for day in range(moment.day, 28, -1):
        with contextlib.suppress(ValueError):
            return coding.reference.replace(day=day, **fields)
    return coding.reference.replace(day=min(moment.day, 28), **fields)
