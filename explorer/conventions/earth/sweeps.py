"""The sweeps of a radar or a lidar: the coordinates that describe them, and the ray and gate at a place."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, floats
from explorer.conventions.earth import beams
from explorer.conventions.earth.curvilinear import Curvilinear
from explorer.conventions.earth.geometry import Centres, Geometry, Window, lattice
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.sphere import LonLat, on_sphere
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import words
from explorer.conventions.units import size_of, units_of
from explorer.decode.array import Array

Mode = Literal["ppi", "rhi"]
"""The antenna turns at a fixed elevation, or it tilts at a fixed azimuth."""
GATE_COORDINATES = ("gate_longitude", "gate_latitude", "gate_altitude")
SWEEP_INDEX = "sweep_index"
_SITE = ("radar_longitude", "radar_latitude", "radar_altitude")
_UNITS = ("degrees_east", "degrees_north", "m")
_LEAST_SCAN_DEGREES = 1.0
_MOST_DRIFT = 1000 / 6.371e6
"""A site that moves further in one sweep, in Earth radii, is not the centre of a circle."""
_REACH = 0.75
"""A ray covers this share of the usual step on each side, so jitter leaves no cracks, and a lost ray leaves a gap."""
_STEPS_PER_DEGREE = 200


def add_gates(
    array: Array, hints: Hints, slant: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray, site: np.ndarray
) -> None:
    """Gives a variable whose last axes are rays and gates the place and the altitude of each gate.

    `site` has rows of longitude, latitude and altitude, with one column or one for each ray. `hints` must also have
    the coordinates `range`, `azimuth` and `elevation`.
    """
    axes = len(array.shape) - 2, len(array.shape) - 1
    lon, lat, altitude = np.broadcast_to(site, (3, len(azimuth)))

    def place(rays: np.ndarray, gates: np.ndarray) -> LonLat:
        distance = beams.distance_and_height(slant[gates], elevation[rays])[0]
        return beams.place_at(lon[rays], lat[rays], azimuth[rays], distance)

    formulas = (
        lambda rays, gates: place(rays, gates)[0],
        lambda rays, gates: place(rays, gates)[1],
        lambda rays, gates: altitude[rays] + beams.distance_and_height(slant[gates], elevation[rays])[1],
    )
    key = hash(b"".join(each.tobytes() for each in (slant, azimuth, elevation, site)))
    for name, formula, units in zip(GATE_COORDINATES, formulas, _UNITS, strict=True):
        attrs = {"standard_name": name.removeprefix("gate_"), "units": units}
        hints.implied.append(Implied(name, axes, formula, attrs, key=key))
    along = axes[:1] if site.shape[1] > 1 else ()
    for name, values, units in zip(_SITE, site, _UNITS, strict=True):
        hints.implied.append(Implied(name, along, values if along else values[0], {"units": units}, on_axis=False))
    # The first of several places counts, once a selection has left one cell.
    hints.describe(array.path, coordinates=" ".join([*GATE_COORDINATES, *words(array.attrs, "coordinates")]))


def in_metres(lengths: Array) -> np.ndarray:
    return floats(lengths) * (size_of(units_of(lengths.info), "length") or 1.0)


@dataclass(frozen=True, eq=False)
class Sweep:
    rays: range
    azimuth: np.ndarray
    elevation: np.ndarray
    site: np.ndarray
    """Rows of longitude, latitude and altitude, with a column for each ray."""
    edges: np.ndarray
    """The ranges at which its gates meet."""

    @cached_property
    def mode(self) -> Mode | None:
        """None for an antenna that stands still or looks straight up."""
        known = np.isfinite(self.azimuth + self.elevation + self.site[0] + self.site[1])
        if known.sum() < 2:
            return None
        # Some radars give a ray beyond the zenith the opposite azimuth.
        angles = np.unwrap(self.azimuth[known], period=180), self._tilts[known]
        turn, tilt = (np.ptp(np.percentile(each, (10, 90))) for each in angles)
        if tilt > max(turn, _LEAST_SCAN_DEGREES):
            return "rhi"
        return "ppi" if turn > _LEAST_SCAN_DEGREES and abs(np.median(angles[1])) < 89 else None

    @cached_property
    def angle(self) -> float:
        """The one that stays fixed."""
        if self.mode != "rhi":
            return float(np.nanmedian(self._tilts))
        first = self.azimuth[np.isfinite(self.azimuth)][0]
        return float(first + np.nanmedian((self.azimuth - first + 90) % 180 - 90)) % 360

    @cached_property
    def centre(self) -> tuple[float, float, float]:
        known = self.site[:, np.isfinite(self.site[0] + self.site[1])]
        lon, lat, altitude = known[:, known.shape[1] // 2].tolist()
        return lon, lat, altitude

    @property
    def drifts(self) -> bool:
        away = np.linalg.norm(on_sphere(*self.site[:2]) - on_sphere(*np.array(self.centre[:2])), axis=-1)
        return bool(np.nanmax(away) > _MOST_DRIFT)

    def at_place(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        """The ray and the gate of a PPI above each place, or -1."""
        azimuth, distance = beams.azimuth_and_distance(self.centre[:2], lon, lat)
        rays = self._rays_at(azimuth)
        return self._cells(rays, beams.range_above(distance, self._tilts.astype(np.float32).take(rays)))

    def in_section(self, distance: np.ndarray, altitude: np.ndarray) -> Indices:
        """The ray and the gate of an RHI at each distance along the ground and altitude, or -1."""
        slant, elevation = beams.range_and_elevation(distance, altitude - np.nan_to_num(self.centre[2]))
        return self._cells(self._rays_at(elevation), slant)

    def section(self, slant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance towards the fixed azimuth and the altitude, for each ray of an RHI and each of these ranges."""
        distance, height = beams.distance_and_height(slant, self._scanned[:, None])
        return distance, height + np.nan_to_num(self.centre[2])

    @cached_property
    def _tilts(self) -> np.ndarray:
        """Elevations from -90 to 90."""
        return np.asarray(np.degrees(np.arcsin(np.sin(np.radians(self.elevation)))))

    @cached_property
    def _scanned(self) -> np.ndarray:
        """The angle that changes from ray to ray."""
        if self.mode == "ppi":
            return np.where(np.cos(np.radians(self.elevation)) < 0, self.azimuth + 180, self.azimuth)
        return np.where(np.cos(np.radians(self.azimuth - self.angle)) < 0, 180 - self.elevation, self.elevation)

    @cached_property
    def _table(self) -> np.ndarray:
        """The ray in each direction from -360° to 360°, counted from the sweep's first, or -1."""
        rays = np.flatnonzero(np.isfinite(self._scanned))
        angles, first = np.unique(self._scanned[rays] % 360, return_index=True)
        # A sweep that goes round twice has pairs of close angles, so the steps in time count too.
        steps = np.abs((np.diff(self._scanned[rays]) + 180) % 360 - 180)
        usual = max(np.median(steps[steps > 0]), np.median(np.diff(angles, append=angles[0] + 360)))
        ring, rays = np.concatenate([angles - 360, angles, angles + 360]), np.tile(rays[first], 3)
        # Scans take wider steps at high elevations, so each gap is judged by its neighbours too.
        gaps = np.diff(ring, prepend=ring[0], append=ring[-1])
        widths = np.maximum(usual, np.minimum(gaps[:-1], gaps[1:]))
        wanted = (np.arange(360 * _STEPS_PER_DEGREE) + 0.5) / _STEPS_PER_DEGREE
        nearest = np.searchsorted((ring[:-1] + ring[1:]) / 2, wanted)
        is_near = np.abs(ring[nearest] - wanted) <= _REACH * np.minimum(widths[nearest], 4 * usual)
        return np.tile(np.where(is_near, rays[nearest], -1).astype(np.int32), 2)

    def _rays_at(self, angles: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # A place that is NaN has no gate either.
            steps = ((angles + 360) * _STEPS_PER_DEGREE).astype(np.int32)
        return np.asarray(self._table.take(steps, mode="clip"))

    def _cells(self, rays: np.ndarray, slant: np.ndarray) -> Indices:
        gates = np.searchsorted(self.edges.astype(slant.dtype), slant, "right").astype(np.int32) - 1
        outside = (rays < 0) | (gates < 0) | (gates >= len(self.edges) - 1)
        return np.where(outside, -1, rays + self.rays.start), np.where(outside, -1, gates)


class Polar(Geometry):
    """A PPI, whose axes are those of rays and gates."""

    def __init__(
        self, axes: tuple[int, ...], lengths: tuple[int, ...], key: Hashable, centres: Centres, sweep: Sweep
    ) -> None:
        def own_centres(indices: Indices) -> LonLat:
            own = ((indices[0] >= sweep.rays.start) & (indices[0] < sweep.rays.stop))[:, None]
            lon, lat = centres(indices)
            return np.where(own, lon, np.nan), np.where(own, lat, np.nan)

        super().__init__(axes, lengths, (key, sweep.rays), own_centres)
        self._sweep = sweep

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        return self._sweep.at_place(lon, lat)

    @property
    def has_strays(self) -> bool:
        """Its places are worked out, and to look for strays would double the time of a step."""
        return False

    @cached_property
    def sample(self) -> LonLat:
        return self.centres((lattice(self._sweep.rays, 150), lattice(range(self.lengths[1]), 150)))

    @cached_property
    def outline(self) -> LonLat:
        """It reaches as far as a level beam would, so that the map stays still from sweep to sweep."""
        sweep = self._sweep
        azimuths = sweep.azimuth[np.isfinite(sweep.azimuth)]
        azimuths = np.arange(360.0) if np.ptp(np.unwrap(azimuths, period=360)) > 300 else azimuths
        distances = np.linspace(0, sweep.edges[-1], 5)[:, None]
        lon, lat = beams.place_at(*sweep.centre[:2], azimuths, distances)
        return lon.ravel(), lat.ravel()


class SweepPlaces(ListedPlaces):
    """The gates of one or more sweeps, which follow each other along the axis of rays."""

    def __init__(self, owner: Array, named: dict[str, Aligned]) -> None:
        super().__init__(owner, named["gate_longitude"], named["gate_latitude"])
        self._named = named
        self.ray_axis, self.gate_axis = self.horizontal

    @classmethod
    def of(cls, owner: Array, coords: Sequence[Aligned]) -> "SweepPlaces | None":
        """None unless `add_gates` has described the variable, and it still has several rays and gates."""
        named = {each.array.info.name: each for each in coords if each.array.numeric}
        if not named.keys() >= {*GATE_COORDINATES, *_SITE, "range", "azimuth", "elevation"}:
            return None
        axes = named["gate_longitude"].long_axes
        per_ray = (named[name].long_axes in ((), axes[:1]) for name in ("azimuth", "elevation", *_SITE))
        if not (len(axes) == 2 and named["range"].long_axes == axes[1:] and all(per_ray)):
            return None
        places = cls(owner, named)
        return places if (np.diff(places.ranges) > 0).all() else None

    @cached_property
    def ranges(self) -> np.ndarray:
        """To the centre of each gate."""
        return in_metres(self._named["range"].array).ravel()

    @cached_property
    def sweeps(self) -> list[Sweep]:
        count, slant = self.owner.shape[self.ray_axis], self.ranges

        def per_ray(name: str) -> np.ndarray:
            return np.broadcast_to(floats(self._named[name].array).ravel() if name in self._named else 0.0, count)

        edges = np.r_[1.5 * slant[0] - slant[1] / 2, (slant[:-1] + slant[1:]) / 2, 1.5 * slant[-1] - slant[-2] / 2]
        numbers, site = np.nan_to_num(per_ray(SWEEP_INDEX), nan=-1), np.array([per_ray(name) for name in _SITE])
        azimuth, elevation = per_ray("azimuth"), per_ray("elevation")
        starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), count]
        return [
            Sweep(range(start, stop), azimuth[start:stop], elevation[start:stop], site[:, start:stop], edges.clip(0))
            for start, stop in itertools.pairwise(starts)
            if numbers[start] >= 0
        ]

    def of_mode(self, mode: Mode) -> list[Sweep]:
        return [each for each in self.sweeps if each.mode == mode]

    def sweep_at(self, index: Sequence[int], mode: Mode) -> Sweep | None:
        """The one that holds the ray at this index, or else the next of that mode, or else the last."""
        sweeps = self.of_mode(mode)
        return next((each for each in sweeps if index[self.ray_axis] < each.rays.stop), sweeps[-1] if sweeps else None)

    def step_at(self, index: Sequence[int]) -> tuple[int, ...]:
        return (sweep.rays.start,) if (sweep := self.sweep_at(index, "ppi")) else ()

    def geometry(self, index: Sequence[int], signs: tuple[int, ...] = (1, 1)) -> Geometry | None:
        if not (sweep := self.sweep_at(index, "ppi")):
            return None
        if not sweep.drifts:
            return Polar(self.horizontal, self.lengths, self.key, self._centres_at(index), sweep)
        own = Window(self._listed_geometry(index), {self.ray_axis: sweep.rays})
        return Window(Curvilinear(own.axes, own.lengths, own.key, own.centres, signs), {self.ray_axis: sweep.rays})
