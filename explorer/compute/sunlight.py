"""Sunlight at the top of the atmosphere."""

import datetime
import math
from numbers import Real
from typing import Any

import cftime
import numpy as np

from explorer.errors import ExplorerError

_OBLIQUITY = math.radians(23.4441)
_ECCENTRICITY = 0.016715
_PERIHELION = math.radians(282.7)
_YEAR_DAYS = 365
_EQUINOX_DAY = 80.5


def insolation(times: Any, lat: Any, lon: Any, solar_constant: float = 1.0, daily: bool = False) -> np.ndarray:
    """Computes the sunlight at the top of the atmosphere.

    It is the cosine of the solar zenith angle over the squared Sun distance in astronomical units, and never negative.

    Args:
        times: Dates in UTC, of any calendar.
        lat: Latitudes in degrees north.
        lon: Longitudes in degrees east. `lat` and `lon` are both 1-D or both 2-D.
        solar_constant: Multiplies the result, and so gives it its units: 1361 for W m⁻².
        daily: Whether to give each day's noon value.

    Returns:
        float32 of shape (time, lat, lon), with NaN where a coordinate is missing.

    Example:
        >>> training.insolation(store["time"], store["lat"], store["lon"]).shape
        (37, 181, 360)
    """
    if not (isinstance(solar_constant, Real) and 0 <= solar_constant < math.inf):
        raise ExplorerError(f"the solar constant must be a number from 0 up, not {solar_constant!r}")
    phi, lam = _grid(lat, lon)
    day, year_days = _days_into_year(times)
    if daily:
        day, lam = np.round(day) + 0.5, lam * 0

    # The Sun's mean longitude, then its true one, to first order in the eccentricity (Berger, 1978).
    at_equinox = _ECCENTRICITY * (1 + math.sqrt(1 - _ECCENTRICITY**2)) * math.sin(_PERIHELION)
    mean = at_equinox + math.tau * (day / year_days - _EQUINOX_DAY / _YEAR_DAYS)
    true = mean + 2 * _ECCENTRICITY * np.sin(mean - _PERIHELION)
    strength = solar_constant * ((1 + _ECCENTRICITY * np.cos(true - _PERIHELION)) / (1 - _ECCENTRICITY**2)) ** 2

    # The cosine is the product of two unit vectors, to the Sun and straight up, so one matmul gives every cell.
    sun = _direction(np.arcsin(math.sin(_OBLIQUITY) * np.sin(true)), math.pi - math.tau * day) * strength
    light = sun.T.astype(np.float32) @ _direction(phi, lam).reshape(3, -1).astype(np.float32)
    return np.maximum(light, 0, out=light).reshape(len(day), *np.broadcast_shapes(phi.shape, lam.shape))


def _direction(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)))


def _grid(lat: Any, lon: Any) -> tuple[np.ndarray, np.ndarray]:
    """In radians, and shaped so that they broadcast."""
    try:
        phi, lam = (np.atleast_1d(np.ma.filled(np.asanyarray(each, np.float64), np.nan)) for each in (lat, lon))
    except (TypeError, ValueError):
        raise ExplorerError("lat and lon must be numbers, in degrees") from None
    if not (phi.ndim == lam.ndim == 1 or (phi.ndim == 2 and phi.shape == lam.shape)):
        raise ExplorerError(f"lat and lon must both be 1-D, or 2-D of one shape, not {phi.shape} and {lam.shape}")
    if (beyond := phi[np.abs(phi) > 90.001]).size:
        raise ExplorerError(f"{beyond[0]:g} is no latitude; are lat and lon swapped?")
    return np.radians(phi[:, None] if phi.ndim == 1 else phi), np.radians(lam)


def _days_into_year(times: Any) -> tuple[np.ndarray, np.ndarray | int]:
    """The days since 1 January 00:00 UTC, and how many of them one orbit takes."""
    dates = np.atleast_1d(np.asarray(times))
    if dates.ndim > 1:
        raise ExplorerError(f"the times must be 1-D, not of shape {dates.shape}")
    if dates.dtype.kind == "M":
        return (dates - dates.astype("M8[Y]").astype("M8[D]")) / np.timedelta64(1, "D"), _YEAR_DAYS
    pairs = np.array([_day_into_year(each) for each in dates.tolist()], np.float64).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def _day_into_year(date: Any) -> tuple[float, int]:
    if date is None or date != date:
        return math.nan, _YEAR_DAYS
    try:
        date = (
            datetime.datetime.fromisoformat(str(date))
            if isinstance(date, str | datetime.date | np.datetime64)
            else date
        )
    except ValueError:
        raise ExplorerError(f"{date!r} is not a date; write it as YYYY-MM-DDTHH:MM") from None
    if not isinstance(date, datetime.datetime | cftime.datetime):
        raise ExplorerError(f"the times must be dates, not {date!r}")
    at = date.utctimetuple() if isinstance(date, datetime.datetime) else date.timetuple()
    day = at.tm_yday - 1 + (at.tm_hour * 3600 + at.tm_min * 60 + at.tm_sec) / 86400
    return day, 360 if getattr(date, "calendar", "") == "360_day" else _YEAR_DAYS
