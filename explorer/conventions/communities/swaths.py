"""Satellite products that follow a layout of their own: GPM's swaths, ICESat-2's beams and SMAP's cells."""

import re

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import find_variable, named, variable_at
from explorer.conventions.roles import earth_role
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.errors import NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, join, lineage, text_attribute

_SCAN_TIME = ("Year", "Month", "DayOfMonth", "Hour", "Minute", "Second", "MilliSecond")
_BEAM = re.compile(r"/gt[123][lr]/")
_BEAM_PLACES = (
    ("lon_ph", "lat_ph"),
    ("longitude", "latitude"),
    ("reference_photon_lon", "reference_photon_lat"),
    ("segment_lon", "segment_lat"),
)
_BEAM_HEIGHTS = (
    "heights/h_ph",
    "land_ice_segments/h_li",
    "land_segments/terrain/h_te_best_fit",
    "sea_ice_segments/heights/height_segment_height",
    "freeboard_segment/beam_fb_height",
    "ssh_segments/heights/h",
    "ht_water_surf",
)
_SMAP_GROUPS = ("/Soil_Moisture_Retrieval_Data", "/Geophysical_Data/", "/Analysis_Data/", "/Brightness_Temperature/")
_SMAP_PLACES = (
    ("longitude_pm", "latitude_pm"),
    ("longitude", "latitude"),
    ("tb_lon", "tb_lat"),
    ("cell_lon", "cell_lat"),
)


def applies(array: Array) -> bool:
    return "DimensionNames" in array.attrs or bool(_BEAM.match(array.path)) or array.path.startswith(_SMAP_GROUPS)


def refine(array: Array, hints: Hints) -> None:
    if "DimensionNames" in array.attrs:
        _refine_gpm(array, hints)
    elif _BEAM.match(array.path):
        _refine_beam(array, hints)
    elif not named(array, "coordinates"):
        _add_nearest_places(array, hints, _SMAP_PLACES, lineage(array.path)[1:], min(2, len(array.shape)))


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """ICESat-2's heights, which have many companions of their own size."""
    if group != "/" or not text_attribute(snapshot.node("/").attrs, "short_name").startswith("ATL"):
        return None
    beams = [name for name in snapshot.reader.names("/", 0, 50) if _BEAM.match(f"/{name}/")]
    for path in (f"/{beam}/{height}" for height in _BEAM_HEIGHTS for beam in beams):
        try:
            if isinstance(node := snapshot.node(path), VariableInfo) and all(node.shape):
                return path
        except NodeNotFoundError:
            continue
    return None


def _dimension_names(array: Array) -> list[str]:
    names = [name.strip() for name in text_attribute(array.attrs, "DimensionNames").split(",")]
    return names if len(names) == len(array.shape) and all(names) else []


def _refine_gpm(array: Array, hints: Hints) -> None:
    """Each swath has places and times of its own, in the nearest group above the variable."""
    if not (dims := _dimension_names(array)):
        return
    hints.names = dict(enumerate(dims))
    if not (array.is_stored and (lat := find_variable(array, "Latitude"))):
        return

    def axes_of(other: Array | None) -> tuple[int, ...]:
        along = _dimension_names(other) if other else []
        axes = tuple(map(dims.index, along)) if set(along) <= set(dims) else ()
        return axes if other and other.shape == tuple(array.shape[axis] for axis in axes) else ()

    home = lineage(lat.path)[1]
    for name in ("Longitude", "Latitude", "PRE/height"):
        if axes := axes_of(variable_at(array, path := join(home, name))):
            hints.auxiliary += (path,)
            hints.along[path] = axes
    if (height := join(home, "PRE/height")) in hints.along and height != array.path:
        hints.describe(height, positive="up")
    parts = [each for name in _SCAN_TIME if (each := variable_at(array, join(home, f"ScanTime/{name}")))]
    if len(parts) == len(_SCAN_TIME) and len(scans := {axes_of(each) for each in parts}) == 1 and len(min(scans)) == 1:
        attrs = {"units": "milliseconds since 1970-01-01"}
        hints.implied.append(Implied("time", min(scans), lambda cells: _milliseconds(parts, cells), attrs, key=home))
        hints.stated_in += tuple(each.path for each in parts)


def _milliseconds(parts: list[Array], cells: np.ndarray) -> np.ndarray:
    year, month, day, hour, minute, second, rest = (floats(each, cells) for each in parts)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day - 1
    milliseconds = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000 + rest
    return np.where((year > 0) & (month > 0), milliseconds, np.nan)


def _refine_beam(array: Array, hints: Hints) -> None:
    """Subsetting services drop attributes, so the names must do."""
    groups = lineage(array.path)[1:-1]
    if array.path.split("/")[2] == "geophys_corr":
        groups.append(join(groups[-1], "geolocation"))
    if not _add_nearest_places(array, hints, _BEAM_PLACES, groups, 1):
        return
    time = find_variable(array, "delta_time")
    if time and time.path != array.path and time.shape == array.shape[:1]:
        hints.coordinates.setdefault(0, time.path)
        hints.names.setdefault(0, "delta_time")
        if " since " not in units_of(time.info):
            hints.describe(time.path, units="seconds since 2018-01-01")


def _add_nearest_places(
    array: Array, hints: Hints, names: tuple[tuple[str, str], ...], groups: list[str], rank: int
) -> bool:
    """The first pair that lies along the variable's leading axes."""
    for group in groups:
        for pair in names:
            found = [each for name in pair if (each := variable_at(array, join(group, name)))]
            shapes = {each.shape for each in found}
            if len(found) == 2 and rank and shapes in ({array.shape[:rank]}, {array.shape[:1]}):
                for each, side in zip(found, ("east", "north"), strict=True):
                    hints.auxiliary += (each.path,)
                    hints.along[each.path] = tuple(range(len(each.shape)))
                    if not earth_role(each.info):
                        hints.describe(each.path, units=f"degrees_{side}")
                return True
    return False
