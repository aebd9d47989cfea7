"""The WRF model and its preprocessor (wrfout, wrfinput, met_em, geo_em), which are known by their dimensions' names."""

import functools
import math
from collections.abc import Callable

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.geometry import lattice
from explorer.conventions.earth.grid_mapping import projection_of
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import find_variable, words
from explorer.conventions.roles import earth_role
from explorer.conventions.staggering import by_names, implied_places, reader_by_names
from explorer.conventions.time_axis import NO_TIME, is_spelled_time, spelled_microseconds
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.store.model import Attributes, text_attribute

_GRAVITY = 9.81
_EARTH_RADIUS_M = 6370000.0
_UP, _ACROSS = "south_north", "west_east"
_PLACES = ("", "_M", "_U", "_V", "_C")
"""How the names XLONG and XLAT end: on the mass points, on those of the winds, and on the corners."""
_IN_DEGREES = {"XLONG": "degrees_east", "XLAT": "degrees_north"}


def applies(array: Array) -> bool:
    return any(dim.name.startswith((_UP, "bottom_top")) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    rising = (_UP, "bottom_top", "num_metgrid_levels")
    hints.upward = {axis for axis, dim in enumerate(array.dims) if dim.name.startswith(rising)}
    hints.along_grid = True
    if not array.is_stored:
        return
    if (description := text_attribute(array.attrs, "description")) and "long_name" not in array.attrs:
        hints.describe(array.path, long_name=description)
    times, places = _times(array, hints), []
    if _axis(array, _UP) is not None and _axis(array, _ACROSS) is not None:
        places = _places(array, hints)
        _projection(array, hints)
    _levels(array, hints)
    # The attribute often names the mass points' places for a staggered variable, or variables that were left out.
    stated = [name for name in words(array.attrs, "coordinates") if find_variable(array, name)]
    others = [name for name in stated if not (places and name.startswith(tuple(_IN_DEGREES)))]
    if listed := dict.fromkeys([*times, *places, *others]):
        hints.describe(array.path, coordinates=" ".join(listed))


def _axis(array: Array, name: str) -> int | None:
    return next((axis for axis, dim in enumerate(array.dims) if dim.name in (name, f"{name}_stag")), None)


def _points(array: Array) -> str:
    """How the names of what lies on this variable's points end."""
    names = {dim.name for dim in array.dims}
    return (("", "_U"), ("_V", "_C"))[f"{_UP}_stag" in names][f"{_ACROSS}_stag" in names]


def _times(array: Array, hints: Hints) -> list[str]:
    times = find_variable(array, "Times")
    if not (times and is_spelled_time(times) and (axis := _axis(array, times.dims[0].name)) is not None):
        return []
    if axis in hints.coordinates and array.sibling(hints.coordinates[axis]).time:
        return []
    raw = times.sibling(times.path, raw=True)

    def seconds(steps: np.ndarray) -> np.ndarray:
        found = spelled_microseconds(raw.numbers(raw.select(steps)))
        return np.where(found == NO_TIME, np.nan, found / 1e6)

    attrs = {"standard_name": "time", "units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
    hints.coordinates.pop(axis, None)
    hints.stated_in += (times.path,)
    hints.implied.append(Implied("time", (axis,), seconds, attrs, key="WRF"))
    return ["time"]


def _stored_places(array: Array, ending: str) -> tuple[Array, Array] | None:
    lon, lat = (find_variable(array, name + ending) for name in _IN_DEGREES)
    return (lon, lat) if lon and lat and lon.numeric and lat.numeric and lon.dims == lat.dims else None


def _mass_places(array: Array) -> tuple[Array, Array] | None:
    return _stored_places(array, "") or _stored_places(array, "_M")


def _places(array: Array, hints: Hints) -> list[str]:
    """Those that have the variable's dimensions, or else the places between the mass points."""
    for pair in filter(None, (_stored_places(array, ending) for ending in _PLACES)):
        if set(pair[0].dims) <= set(array.dims):
            for each, units in zip(pair, _IN_DEGREES.values(), strict=True):
                if not earth_role(each.info):  # The preprocessor writes "degrees latitude".
                    hints.describe(each.path, units=units)
            return [each.info.name for each in pair if each.path != array.path]
    mass, names = _mass_places(array), [name + _points(array) for name in _IN_DEGREES]
    found = implied_places(array, *mass, names) if mass else []
    hints.implied += found
    hints.stated_in += tuple(each.path for each in mass or ())
    return [each.name for each in found]


def _number(attrs: Attributes, name: str) -> float:
    """A global attribute, or NaN."""
    value = np.ravel(attrs.get(name, np.nan))
    return float(str(value[0])) if value.size == 1 and value.dtype.kind in "iuf" else math.nan


def _grid_mapping(attrs: Attributes) -> Attributes | None:
    """MAP_PROJ in CF's terms. A grid of longitudes and latitudes, turned or not, needs only its listed places."""
    kind, first, second, meridian, centre = (
        _number(attrs, name) for name in ("MAP_PROJ", "TRUELAT1", "TRUELAT2", "STAND_LON", "CEN_LON")
    )
    if not (abs(first) <= 90 and abs(meridian) <= 360):
        return None
    second = second if abs(second) < 90 else first
    if kind == 1 and first * second > 0 and abs(first) < 90:
        origin = _number(attrs, "MOAD_CEN_LAT")
        mapping = {
            "grid_mapping_name": "lambert_conformal_conic",
            "standard_parallel": np.array([first, second]),
            "longitude_of_central_meridian": meridian,
            "latitude_of_projection_origin": origin if abs(origin) < 90 else first,
        }
    elif kind == 2 and first:
        mapping = {
            "grid_mapping_name": "polar_stereographic",
            "standard_parallel": first,
            "straight_vertical_longitude_from_pole": meridian,
            "latitude_of_projection_origin": math.copysign(90, first),
        }
    elif kind == 3 and abs(first) < 90:
        # WRF's Mercator ignores STAND_LON, whose far side could then run through the grid.
        is_far = abs((centre - meridian + 180) % 360 - 180) > 90
        mapping = {
            "grid_mapping_name": "mercator",
            "standard_parallel": first,
            "longitude_of_projection_origin": centre if is_far else meridian,
        }
    else:
        return None
    return mapping | {"earth_radius": _EARTH_RADIUS_M}


def _projection(array: Array, hints: Hints) -> None:
    """The grid mapping, and the axes in its plane unless the grid moves."""
    attrs = array.namespace.node("/").attrs
    if "grid_mapping" in array.attrs or not (mapping := _grid_mapping(attrs)):
        if _number(attrs, "MAP_PROJ") in (1, 2, 3) and "grid_mapping" not in array.attrs:
            hints.notes.append("The projection is not used: TRUELAT1, TRUELAT2 and STAND_LON do not fit MAP_PROJ")
        return
    hints.implied.append(Implied("crs", (), np.int32(0), mapping, is_coordinate=False, key="WRF"))
    hints.describe(array.path, grid_mapping="crs")
    mass = _mass_places(array)
    axes = [axis for name in (_ACROSS, _UP) if (axis := _axis(array, name)) is not None]
    found = _from_corners(array, axes, *mass, mapping) if mass else _from_centre(array, axes, mapping)
    if found and not hints.coordinates.keys() & set(axes):
        hints.stated_in += tuple(each.path for each in mass or ())
        for name, axis, values in zip("xy", axes, found, strict=True):
            own = {"standard_name": f"projection_{name}_coordinate", "units": "m"}
            ending = "_stag" if array.dims[axis].name.endswith("_stag") else ""
            hints.implied.append(Implied(name + ending, (axis,), values, own, on_axis=False, key="WRF"))


def _from_corners(
    array: Array, axes: list[int], lon: Array, lat: Array, mapping: Attributes
) -> list[Callable[[np.ndarray], np.ndarray]] | None:
    """x and y, evenly spaced between the first and the last mass point. These hold for a file that was cut, too."""
    matches, shifts = by_names(array, lon)
    if matches[-2:] != axes[::-1] or min(lon.shape[-2:]) < 2 or not all(lon.shape):
        return None

    def corners() -> np.ndarray | None:
        steps = [lattice(range(length), 3) for length in lon.shape[:-2]]
        ends = [lattice(range(length), 2) for length in lon.shape[-2:]]
        found = np.array([floats(each, (*steps, *ends)).reshape(-1, 2, 2) for each in (lon, lat)])
        stays = (found == found[:, :1]).all() and np.ptp(found[0]) and np.abs(found[1]).max() <= 90
        return found[:, 0] if stays else None

    if (places := array.namespace.remember(("WRF corners", lon.path), corners)) is None:
        return None

    def along(side: int, cells: np.ndarray) -> np.ndarray:
        plane = projection_of(mapping)(*places)[side]
        first, last = plane.mean(axis=side)
        count = lon.shape[-1 - side] - 1
        step, stated = (last - first) / count, _number(array.namespace.node("/").attrs, "DX" if side == 0 else "DY")
        # The places are in single precision, which is good to a metre or so.
        step = stated if abs(step - stated) * count < 10 else step
        return np.asarray(np.round((first + last) / 2, 1) + (cells + shifts.get(axes[side], 0) - count / 2) * step)

    return [functools.partial(along, side) for side in (0, 1)]


def _from_centre(array: Array, axes: list[int], mapping: Attributes) -> list[Callable[[np.ndarray], np.ndarray]] | None:
    """x and y for a file that has lost its places, but none of its cells."""
    attrs = array.namespace.node("/").attrs
    lon, lat, *steps = (_number(attrs, name) for name in ("CEN_LON", "CEN_LAT", "DX", "DY"))
    edges = [array.shape[axis] + (not array.dims[axis].name.endswith("_stag")) for axis in axes]
    is_whole = edges == [_number(attrs, f"{name}_GRID_DIMENSION") for name in ("WEST-EAST", "SOUTH-NORTH")]
    if not (is_whole and abs(lon) <= 360 and abs(lat) <= 90 and steps[0] > 0 and steps[1] > 0):
        return None

    def along(side: int, cells: np.ndarray) -> np.ndarray:
        middle = (array.shape[axes[side]] - 1) / 2
        return np.asarray(projection_of(mapping)(lon, lat)[side] + (cells - middle) * steps[side])

    return [functools.partial(along, side) for side in (0, 1)]


def _levels(array: Array, hints: Hints) -> None:
    """The heights of the levels, or else their pressures, with the ground below; or the depths of the soil's layers."""
    names, points = {dim.name for dim in array.dims}, _points(array).lower()
    up = {"standard_name": "altitude", "units": "m", "positive": "up"}
    pressure = {"standard_name": "air_pressure", "units": "Pa", "positive": "down"}

    def add(name: str, terms: tuple[str, ...], attrs: Attributes, divisor: float = 1) -> bool:
        stored = [each for term in terms if (each := find_variable(array, term))]
        found = [reader for each in stored if (reader := reader_by_names(array, each))]
        if len(found) < len(terms) or len({axes for axes, _ in found}) > 1:
            return False

        def values(*cells: np.ndarray) -> np.ndarray:
            return np.asarray(sum(read(*cells) for _, read in found)) / divisor

        key = "WRF", *(dim.name for dim in array.dims)
        hints.stated_in += tuple(each.path for each in stored)
        hints.implied.append(Implied(name, found[0][0], values, attrs, np.float32, on_axis=False, key=key))
        return True

    terrain = {"standard_name": "surface_altitude", "units": "m"}
    if names & {"bottom_top", "bottom_top_stag"}:
        ending = points + ("_w" if "bottom_top_stag" in names else "")
        if add(f"height{ending}", ("PH", "PHB"), up, _GRAVITY):
            add(f"terrain{points}", ("HGT",), terrain)
        elif "bottom_top" in names and add(f"pressure{points}", ("P", "PB"), pressure):
            add(f"surface_pressure{points}", ("PSFC",), {"standard_name": "surface_air_pressure", "units": "Pa"})
    elif "num_metgrid_levels" in names and add(f"height{points}", ("GHT",), up):
        add(f"terrain{points}", ("HGT_M",), terrain)
    elif "soil_layers_stag" in names and (depths := find_variable(array, "ZS")):
        add("soil_depth", ("ZS",), {"standard_name": "depth", "units": units_of(depths.info), "positive": "down"})
