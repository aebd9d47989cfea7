"""The sweeps and composites of weather radars in ODIM_H5 (OPERA's information model 2.4, sections 4 and 5)."""

import datetime
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.conventions.earth.sweeps import add_gates
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.decode.array import Array
from explorer.decode.communities.odim import is_odim, levels, stated_text
from explorer.decode.packing import Metadata
from explorer.decode.recipe import numbers_in
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, VariableInfo, join, text_attribute

_MOST_GROUPS, _LONGEST_AXIS = 200, 2**20
_SECTOR_DEGREES = (5, 345)
_FIRST_CHOICES = ("DBZH", "DBZ", "RATE", "ACRR", "TH", "DBZV", "TV")


def _metadata(snapshot: Snapshot) -> Metadata:
    return Metadata(snapshot, lambda info: np.empty(0))  # ODIM keeps all of it in attributes.


def applies(array: Array) -> bool:
    is_plane = len(array.shape) == 2 and all(0 < length <= _LONGEST_AXIS for length in array.shape)
    return is_plane and array.is_stored and is_odim(array.path, _metadata(array.snapshot))


def refine(array: Array, hints: Hints) -> None:
    metadata = _metadata(array.snapshot)
    what, where, how = (_inherited(metadata, array.path, group) for group in ("what", "where", "how"))
    homes = (join(level, group) for level in (*levels(array.path), "/") for group in ("what", "where", "how"))
    hints.stated_in += tuple(filter(metadata.node, homes))
    if _is_polar(where):
        _add_sweep(array, hints, where, how, _version(metadata))
        hints.sweeps = lambda: _volume(array.snapshot, array.path)
        hints.implied += _time(what, "startdate", "starttime")
    elif "projdef" in where:
        _add_projection(array, hints, where)
        hints.implied += _time(what, "date", "time")


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """The reflectivity or the rain of the lowest sweep that has it."""
    metadata = _metadata(snapshot)
    if group != "/" or not is_odim("/dataset1/data1/data", metadata):
        return None
    paths = {_quantity(metadata, path): path for path in reversed(list(_arrays(snapshot, "/dataset1")))}
    path = next((paths[name] for name in _FIRST_CHOICES if name in paths), None)
    return path and next(iter(_volume(snapshot, path)), path)


def quantity_of(snapshot: Snapshot, path: str) -> str:
    """What tells an array from the others, which are all named `data`. It is empty in any other kind of file."""
    metadata = _metadata(snapshot)
    return _quantity(metadata, path) if is_odim(path, metadata) and "/quality" not in path else ""


def _inherited(metadata: Metadata, path: str, group: str) -> Attributes:
    """The attribute that is nearest to the array counts."""
    homes = [join(level, group) for level in (*levels(path), "/")]
    return {name: value for home in reversed(homes) for name, value in metadata.attrs(home).items()}


def _is_polar(where: Attributes) -> bool:
    return "rscale" in where and "xsize" not in where


def _version(metadata: Metadata) -> tuple[int, ...]:
    text = text_attribute(metadata.attrs("/"), "Conventions") + text_attribute(metadata.attrs("/what"), "version")
    return tuple(map(int, found.groups())) if (found := re.search(r"(\d+)[._](\d+)", text)) else ()


def _numbers(attrs: Attributes, name: str, count: int = 1) -> np.ndarray | None:
    values = numbers_in(name, attrs[name], []).astype(np.float64) if name in attrs else np.empty(0)
    return values if values.shape == (count,) and np.isfinite(values).any() else None


def _number(attrs: Attributes, name: str, default: float | None = None) -> float:
    if (values := _numbers(attrs, name)) is not None:
        return float(values[0])
    if default is None or name in attrs:
        raise MetadataError(f"No map: ODIM's {name} is {'not a number' if name in attrs else 'missing'}")
    return default


def _per_ray(how: Attributes, angle: str, count: int) -> np.ndarray | None:
    """Midway between where each ray starts and stops, by the shorter way round."""
    start, stop = (_numbers(how, f"{end}{angle}A", count) for end in ("start", "stop"))
    if start is None:
        return _numbers(how, f"{angle}angles", count)
    if stop is None:
        stop = start + (np.nanmedian((np.diff(start) + 180) % 360 - 180) if count > 1 else 0)
    return start + ((stop - start + 180) % 360 - 180) / 2


def _fixed_azimuth(where: Attributes) -> str | None:
    return next((name for name in ("az_angle", "azangle") if name in where), None)


def _sector(where: Attributes) -> tuple[float, float] | None:
    """Where it starts and how wide it is. A whole turn may state its first and last ray in the same attributes."""
    start, stop = (_numbers(where, name) for name in ("startaz", "stopaz"))
    if start is None or stop is None:
        return None
    width = float(stop[0] - start[0]) % 360
    return (float(start[0]), width) if _SECTOR_DEGREES[0] < width < _SECTOR_DEGREES[1] else None


def _add_sweep(array: Array, hints: Hints, where: Attributes, how: Attributes, version: tuple[int, ...]) -> None:
    rays, gates = array.shape
    stated = _number(where, "nrays", rays), _number(where, "nbins", gates)
    if stated != array.shape:
        raise MetadataError(f"No map: ODIM's nrays and nbins are {stated[0]:g} and {stated[1]:g}, unlike its shape")
    if (step := _number(where, "rscale")) <= 0:
        raise MetadataError("No map: ODIM's rscale is not positive")
    slant = _number(where, "rstart", 0) * (1 if version >= (2, 4) else 1000) + (np.arange(gates) + 0.5) * step
    azimuth, elevation = _per_ray(how, "az", rays), _per_ray(how, "el", rays)
    if fixed := _fixed_azimuth(where):
        azimuth = np.full(rays, _number(where, fixed))
        if (elevation := _numbers(where, "angles", rays) if elevation is None else elevation) is None:
            raise MetadataError("No section: ODIM gives no elevation for each ray")
    if azimuth is None:
        start, width = _sector(where) or (_number(how, "astart", 0), 360)
        azimuth = start + (np.arange(rays) + 0.5) * width / rays
    if elevation is None:
        elevation = np.full(rays, _number(where, "elangle"))
    azimuth = azimuth % 360
    if rays > 2 and azimuth[0] - azimuth[1] > 180:  # The first ray may be centred just west of north.
        azimuth[0] -= 360
    angles = [
        Implied(name, (0,), values, {"units": "degrees", "axis": f"radial_{name}_coordinate"})
        for name, values in (("azimuth", azimuth), ("elevation", elevation))
    ]
    hints.implied += angles[::-1] if fixed else angles
    hints.implied.append(Implied("range", (1,), slant, {"units": "m", "axis": "radial_range_coordinate"}))
    site = np.array([[_number(where, "lon")], [_number(where, "lat")], [_number(where, "height", np.nan)]])
    if abs(site[1, 0]) > 90 or abs(site[0, 0]) > 360:
        raise MetadataError("No map: ODIM's lon and lat are no place on Earth")
    add_gates(array, hints, slant, azimuth, elevation, site)


def _add_projection(array: Array, hints: Hints, where: Attributes) -> None:
    """The corners are outer edges, and the first row is the top."""
    definition = text_attribute(where, "projdef")
    names = next((pair for pair in (("LL", "UR"), ("UL", "LR")) if all(f"{each}_lon" in where for each in pair)), None)
    if not names:
        raise MetadataError("No map: ODIM gives no two opposite corners")
    lon, lat = (tuple(_number(where, f"{corner}_{side}") for corner in names) for side in ("lon", "lat"))
    wkt, xs, ys = array.snapshot.remember(("ODIM corners", definition, lon, lat), lambda: _plane(definition, lon, lat))
    ends = (ys[::-1] if names[0] == "LL" else ys), xs
    for axis, name, (first, last), length in zip((0, 1), "yx", ends, array.shape, strict=True):
        if not np.isfinite(last - first) or last == first:
            raise MetadataError("No map: ODIM's corners enclose nothing in its projection")
        # Some producers give the centres of the corner cells, which the size of a cell then shows.
        are_centres = abs(abs(last - first) / (_number(where, f"{name}scale", np.inf) or np.inf) - (length - 1)) < 0.2
        shares = np.linspace(0, 1, length) if are_centres and wkt else (np.arange(length) + 0.5) / length
        attrs = {"units": "m", "standard_name": f"projection_{name}_coordinate"}
        if not wkt:
            name, attrs = ("lon", {"units": "degrees_east"}) if axis else ("lat", {"units": "degrees_north"})
        hints.implied.append(Implied(name, (axis,), first + shares * (last - first), attrs, key=(first, last, wkt)))
    if wkt:
        hints.implied.append(Implied("crs", (), np.int32(0), {"crs_wkt": wkt}, is_coordinate=False, key=wkt))
        hints.describe(array.path, grid_mapping="crs")


def _plane(definition: str, lon: tuple[float, ...], lat: tuple[float, ...]) -> tuple[str, Any, Any]:
    """Well-known text and the corners in metres, or no text and the corners in degrees."""
    if re.search(r"proj=(longlat|latlong|lonlat|latlon)\b", definition):
        return "", (lon[0], lon[1] + (360 if lon[1] <= lon[0] else 0)), lat
    import pyproj

    try:
        crs = pyproj.CRS(definition)
        crs = (crs.source_crs if crs.is_bound else None) or crs
        corners = pyproj.Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform(lon, lat)
    except pyproj.exceptions.ProjError:
        raise MetadataError(f"No map: PROJ refuses ODIM's projdef, {definition!r:.80}") from None
    if crs.is_geographic:
        return "", lon, lat
    x, y = np.array(corners) * crs.axis_info[0].unit_conversion_factor
    return crs.to_wkt(), tuple(x), tuple(y)


def _time(what: Attributes, date: str, time: str) -> list[Implied]:
    try:
        moment = datetime.datetime.strptime(
            f"{text_attribute(what, date)}{text_attribute(what, time)}Z", "%Y%m%d%H%M%S%z"
        )
    except ValueError:
        return []
    return [Implied("time", (), np.int64(moment.timestamp()), {"units": "seconds since 1970-01-01"})]


def _numbered(snapshot: Snapshot, group: str, prefix: str) -> list[str]:
    listed = snapshot.remember(("ODIM members", group), lambda: snapshot.reader.names(group, 0, _MOST_GROUPS))
    names = (name for name in listed if re.fullmatch(rf"{prefix}\d+", name))
    return [join(group, name) for name in sorted(names, key=lambda name: (len(name), name))]


def _arrays(snapshot: Snapshot, dataset: str) -> Iterator[str]:
    for group in _numbered(snapshot, dataset, "data"):
        if isinstance(_metadata(snapshot).node(f"{group}/data"), VariableInfo):
            yield f"{group}/data"


def _quantity(metadata: Metadata, path: str) -> str:
    return stated_text(metadata.attribute("quantity", *(join(level, "what") for level in levels(path))))


def _volume(snapshot: Snapshot, path: str) -> dict[str, float]:
    """The sweeps of the same quantity and mode, by rising angle."""
    metadata = _metadata(snapshot)
    quantity, where = _quantity(metadata, path), _inherited(metadata, path, "where")
    if "quality" in path or not _is_polar(where):
        return {}
    fixed, found = _fixed_azimuth(where), {}
    for dataset in _numbered(snapshot, "/", "dataset"):
        where = metadata.attrs(f"{dataset}/where")
        if _fixed_azimuth(where) != fixed or (angle := _numbers(where, fixed or "elangle")) is None:
            continue
        likeliest = join(dataset, path.split("/", 2)[2])
        for paths in ([likeliest] if metadata.node(likeliest) else [], _arrays(snapshot, dataset)):
            if same := next((each for each in paths if _quantity(metadata, each) == quantity), None):
                found[same] = float(angle[0])
                break
    return dict(sorted(found.items(), key=lambda item: item[1]))
