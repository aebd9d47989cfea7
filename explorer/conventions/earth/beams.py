"""Where a radar's beam is: it runs straight over an Earth of 4/3 the true radius (CfRadial 1.4, section 7.1).

Angles are in degrees, and lengths in metres.
"""

import math

import numpy as np

from explorer.conventions.earth.sphere import EARTH_RADIUS_M, LonLat

_RADIUS_M = 4 / 3 * EARTH_RADIUS_M
_EQUATOR_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # WGS 84's.


def distance_and_height(slant: np.ndarray, elevation: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Along the ground, which is negative beyond the zenith, and above the antenna."""
    across, up = slant * np.cos(np.radians(elevation)), _RADIUS_M + slant * np.sin(np.radians(elevation))
    return _RADIUS_M * np.arctan2(across, up), np.hypot(across, up) - _RADIUS_M


def range_and_elevation(distance: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `distance_and_height`. Elevations run from -90 to 270."""
    angle = distance / _RADIUS_M
    across, up = (_RADIUS_M + height) * np.sin(angle), (_RADIUS_M + height) * np.cos(angle) - _RADIUS_M
    return np.hypot(across, up), 90 - np.degrees(np.arctan2(across, up))


def range_above(distance: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """How far a beam has run when it is above a place. It is negative if it never gets there."""
    angle = distance / _RADIUS_M
    return np.asarray(_RADIUS_M * np.sin(angle) / np.cos(np.radians(elevation) + angle))


def _radii(lat: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The ellipsoid's radii of curvature, eastward and northward. With them a sphere is within 100 m at 300 km."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    return _EQUATOR_M / np.sqrt(squeeze), _EQUATOR_M * (1 - _ECCENTRICITY_SQUARED) / squeeze**1.5


def place_at(lon: np.ndarray | float, lat: np.ndarray | float, azimuth: np.ndarray, distance: np.ndarray) -> LonLat:
    """The place that lies so far from a site, in a direction clockwise from north."""
    radii, turn, start = _radii(lat), np.radians(azimuth), np.radians(lat)
    east, north = distance * (np.sin(turn) / radii[0]), distance * (np.cos(turn) / radii[1])
    arc = np.hypot(east, north)
    shrink, up = np.sinc(arc / np.pi), np.cos(arc)
    east, north = east * shrink, north * shrink
    outward, polar = up * np.cos(start) - north * np.sin(start), up * np.sin(start) + north * np.cos(start)
    moved = lon + np.degrees(np.arctan2(east, outward))
    return (moved + 180) % 360 - 180, np.degrees(np.arctan2(polar, np.hypot(east, outward)))


def azimuth_and_distance(site: tuple[float, float], lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `place_at`, in single precision, with azimuths from -180 to 180. Far places give NaN."""
    turn, rise = (np.radians(each).astype(np.float32) for each in (lon - site[0], lat - site[1]))
    start, parallel = math.radians(site[1]), np.cos(np.radians(lat)).astype(np.float32)
    bend = parallel * (2 * np.sin(turn / 2) ** 2)  # This form loses no digits near the site.
    east, north = parallel * np.sin(turn), np.sin(rise) + math.sin(start) * bend
    up = np.cos(rise) - math.cos(start) * bend
    chord = np.maximum(np.sqrt(east * east + north * north), 1e-12)
    stretch = np.where(up > 0.5, np.arctan2(chord, up) / chord, np.float32(np.nan))
    east, north = (each * float(radius) for each, radius in zip((east, north), _radii(site[1]), strict=True))
    return np.degrees(np.arctan2(east, north)), np.sqrt(east * east + north * north) * stretch
