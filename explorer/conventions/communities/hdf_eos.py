"""The grids, swaths and zonal averages of HDF-EOS, which the text in `StructMetadata.0` describes (ESDS-RFC-008).

HDF-EOS5 has it as a dataset, and a group for each kind of field. HDF-EOS2, in HDF4, has it as an attribute of the root.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.communities import gctp
from explorer.conventions.earth.grid_mapping import projected_corners
from explorer.conventions.earth.sphere import on_sphere, possible_lat, possible_lon, to_lonlat
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import variable_at
from explorer.conventions.roles import earth_role, role_of
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import join, parent

_FIELD = re.compile(r"/HDFEOS/(GRIDS|SWATHS|ZAS)/([^/]+)/(Data|Geolocation|Profile) Fields/[^/]+")
_STRUCTURES = {"GRIDS": "Grid", "SWATHS": "Swath", "ZAS": "Za"}
_LEVELS = ("Pressure", "Altitude")
_WHOLE_EARTH = [-180e6, 90e6], [180e6, -90e6]
_LEAP_DAYS = np.array(
    ["1993-07", "1994-07", "1996-01", "1997-07", "1999-01", "2006-01", "2009-01", "2012-07", "2015-07", "2017-01"],
    "datetime64[s]",
)
_LEAPS = (_LEAP_DAYS - np.datetime64("1993-01-01")).astype(np.int64) + np.arange(len(_LEAP_DAYS))
"""When each leap second began, in the atomic seconds since 1993 that a swath's `Time` counts."""


@dataclass
class _Block:
    """A group or an object of the Object Description Language."""

    values: dict[str, str] = field(default_factory=dict)
    blocks: list["_Block"] = field(default_factory=list)

    def walk(self) -> Iterator["_Block"]:
        waiting = [self]
        for block in waiting:
            waiting += block.blocks
            yield block

    def numbers(self, name: str, default: list[float] | None = None, count: int | None = None) -> list[float]:
        if default is not None and self.values.get(name, "DEFAULT") == "DEFAULT":
            return default
        try:
            found = [float(each) for each in self.values[name].strip("()").split(",")]
        except (KeyError, ValueError):
            found = [np.nan]
        if not np.isfinite(found).all() or count not in (None, len(found)):
            raise MetadataError(f"No map: its StructMetadata has no usable {name}")
        return found

    def fields(self, *kinds: str) -> dict[str, list[str]]:
        """The names of each field's dimensions."""
        return {
            block.values[f"{kind}FieldName"]: re.findall(r'[^",()\s][^",()]*', block.values.get("DimList", ""))
            for block in self.walk()
            for kind in kinds
            if f"{kind}FieldName" in block.values
        }


def applies(array: Array) -> bool:
    return bool(_FIELD.fullmatch(array.path)) or (array.is_stored and bool(structure_text(array.snapshot)))


def refine(array: Array, hints: Hints) -> None:
    parts = array.snapshot.remember("HDF-EOS texts", lambda: _texts(array))
    whole = array.snapshot.remember(
        "HDF-EOS structure", lambda: _parsed("".join(parts.values()) or structure_text(array.snapshot))
    )
    if _FIELD.fullmatch(array.path):
        kind, name = array.path.split("/")[2:4]
        places, data = (f"{parent(parent(array.path))}/{each} Fields" for each in ("Geolocation", "Data"))
    else:
        (kind, name), places, data = _owner(array, whole), parent(array.path), parent(array.path)
    hints.stated_in += tuple(parts)
    block = next((each for each in whole.walk() if each.values.get(f"{_STRUCTURES[kind]}Name") == name), None)
    described_as = (array.info.link or array.path).rpartition("/")[2]  # A field's aliases are soft links.
    dims = block.fields("Data", "Geo", "Profile").get(described_as) if block else None
    if dims:
        # A series puts its own axes first, and so does a copy of one. HDF-EOS2 names an axis as in `XDim:Grid`.
        names = [each.name for each in array.dims]
        if array.info.storage.layout == "series" or names[-len(dims) :] == [f"{each}:{name}" for each in dims]:
            dims = [*names[: -len(dims)], *dims]
    if not (block and dims and len(dims) == len(array.shape)):
        _add_levels_by_length(array, hints)
        if whole.blocks and kind == "GRIDS" and name:
            hints.notes.append("Its StructMetadata does not describe it as it is stored")
        return
    hints.names |= dict(enumerate(dims))
    for group, role in ((places, "Geo"), (data, "Data")):
        for each, along in block.fields(role).items():
            is_wanted = each in (*_LEVELS, "Time", "Longitude", "Latitude") or (role == "Geo" and len(along) == 1)
            if is_wanted and (other := variable_at(array, join(group, each))) and other.numeric:
                _add_field(array, hints, dims, other, along, kind == "SWATHS")
    if kind == "SWATHS":
        _add_mapped_places(array, hints, dims, block, places)
    elif kind == "GRIDS" and {"XDim", "YDim"} <= set(dims) and not _is_placed(array, hints):
        _add_grid(array, hints, dims, block)


def structure_text(snapshot: Snapshot) -> str:
    """HDF-EOS2's description of the file, which is empty for any other kind of file."""
    attrs = snapshot.node("/").attrs
    parts = (attrs.get(f"StructMetadata.{number}") for number in itertools.count())
    return "".join(itertools.takewhile(lambda part: isinstance(part, str), parts))  # type: ignore[arg-type]


def _owner(array: Array, whole: _Block) -> tuple[str, str]:
    """The kind and name of the HDF-EOS2 structure that lists a field. Fields of one name are in groups named so."""
    owners = [
        (kind, block.values[key])
        for block in whole.walk()
        for kind, key in (("GRIDS", "GridName"), ("SWATHS", "SwathName"))
        if key in block.values and array.info.name in block.fields("Data", "Geo")
    ]
    named = [each for each in owners if len(owners) == 1 or f"/{each[1]}" == parent(array.path)]
    return named[0] if named else ("GRIDS", "")


def _texts(array: Array) -> dict[str, str]:
    """By path. Long text goes on in further datasets."""
    parts = (variable_at(array, f"/HDFEOS INFORMATION/StructMetadata.{number}") for number in itertools.count())
    return {
        part.path: "".join(map(str, np.ravel(part.read(part.select())))).partition("\0")[0]
        for part in itertools.takewhile(bool, parts)
        if part and part.encoding
    }


def _parsed(text: str) -> _Block:
    opened = [_Block()]
    for name, value in re.findall(r'(\w+)[ \t]*=[ \t]*(\([^()]*\)|"[^"\n]*"|\S*)', text):
        if name in ("GROUP", "OBJECT"):
            opened[-1].blocks.append(_Block())
            opened.append(opened[-1].blocks[-1])
        elif name in ("END_GROUP", "END_OBJECT"):
            del opened[max(1, len(opened) - 1) :]
        else:
            opened[-1].values[name] = value.strip('"')
    return opened[0]


def _add_levels_by_length(array: Array, hints: Hints) -> None:
    """For a swath whose description a subsetting service has dropped."""
    for name in _LEVELS:
        level = variable_at(array, f"{parent(parent(array.path))}/Geolocation Fields/{name}")
        if level and len(level.shape) == 1 and array.shape.count(level.shape[0]) == 1:
            axis = array.shape.index(level.shape[0])
            hints.coordinates.setdefault(axis, level.path)
            hints.names[axis] = name


def _add_field(array: Array, hints: Hints, dims: list[str], other: Array, along: list[str], is_swath: bool) -> None:
    if other.path == array.path or not set(along) <= set(dims):
        return
    axes, name = tuple(map(dims.index, along)), other.info.name
    if other.shape != tuple(array.shape[axis] for axis in axes):
        return
    if name == "Altitude" and "positive" not in other.attrs:
        hints.describe(other.path, positive="up")
    if name == "Time" and len(axes) == 1 and is_swath and units_of(other.info) in ("s", "seconds"):

        def in_utc(cells: np.ndarray) -> np.ndarray:
            seconds = floats(other, cells)
            return seconds - np.searchsorted(_LEAPS, seconds, "right")

        hints.implied.append(Implied("time", axes, in_utc, {"units": "seconds since 1993-01-01"}, key=other.path))
        hints.stated_in += (other.path,)
    elif earth_role(other.info) or name == "Altitude" or role_of(other) in ("z", "t"):
        hints.auxiliary += (other.path,)
        hints.along[other.path] = axes
        if len(axes) == 1 and (not is_swath or not earth_role(other.info)):
            hints.coordinates.setdefault(axes[0], other.path)


def _add_mapped_places(array: Array, hints: Hints, dims: list[str], block: _Block, home: str) -> None:
    """Places that are given at another resolution than the values are interpolated on the sphere."""
    along = block.fields("Geo").get("Longitude", [])
    lon, lat = (variable_at(array, join(home, name)) for name in ("Longitude", "Latitude"))
    if set(along) <= set(dims) or not (lon and lat and lon.shape == lat.shape and len(lon.shape) == len(along)):
        return
    maps = {name: (dims.index(name), 0.0, 1.0) for name in along if name in dims}
    for each in block.walk():
        ours, theirs = each.values.get("DataDimension"), each.values.get("GeoDimension", "")
        if ours in dims and theirs in along and "Increment" in each.values:
            (offset,), (step,) = (each.numbers(name, count=1) for name in ("Offset", "Increment"))
            if step:  # A negative step means that the places are the finer of the two.
                maps[theirs] = (dims.index(ours), *((-offset / step, 1 / step) if step > 0 else (abs(offset), -step)))
    if maps.keys() != set(along):
        return
    rules = [maps[name] for name in along]

    def places(*cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = [start + step * each.ravel() for (_, start, step), each in zip(rules, cells, strict=True)]
        lows = [np.floor(each).astype(np.int64).clip(0, max(0, n - 2)) for each, n in zip(at, lon.shape, strict=True)]
        box = tuple(slice(low.min(), low.max() + 2) for low in lows)
        east, north = floats(lon, box), floats(lat, box)
        points = on_sphere(np.where(possible_lon(east) & possible_lat(north), east, np.nan), north)
        for axis, (position, low) in enumerate(zip(at, lows, strict=True)):
            share = (position - low).reshape(-1, *[1] * (points.ndim - axis - 1))
            before, after = (points.take(low - low.min() + side, axis, mode="clip") for side in (0, 1))
            points = before + share * (after - before)
        return to_lonlat(points)

    hints.stated_in += (lon.path, lat.path)
    axes, key = tuple(axis for axis, *_ in rules), (home, *rules)
    hints.implied += [
        Implied("lon", axes, lambda *cells: places(*cells)[0], {"units": "degrees_east"}, key=key, on_axis=False),
        Implied("lat", axes, lambda *cells: places(*cells)[1], {"units": "degrees_north"}, key=key, on_axis=False),
    ]


def _is_placed(array: Array, hints: Hints) -> bool:
    """Newer products follow CF as well."""
    found = (variable_at(array, path) for path in (*hints.coordinates.values(), *hints.auxiliary))
    return "grid_mapping" in array.attrs or {"lon", "lat"} <= {earth_role(each.info) for each in found if each}


def _add_grid(array: Array, hints: Hints, dims: list[str], block: _Block) -> None:
    projection = block.values.get("Projection", "").rpartition("GCTP_")[2]
    defaults = _WHOLE_EARTH if projection == "GEO" else (None, None)
    names = "UpperLeftPointMtrs", "LowerRightMtrs"
    corners = np.array([block.numbers(name, default, 2) for name, default in zip(names, defaults, strict=True)])
    if projection == "GEO":
        # Some producers write plain degrees, which as seconds of arc would be no grid at all.
        corners = corners if np.abs(corners).max() <= 360 else np.vectorize(gctp.degrees)(corners)
        corners[1, 0] += 360 if corners[1, 0] < corners[0, 0] else 0
        described = [("lon", {"units": "degrees_east"}), ("lat", {"units": "degrees_north"})]
    else:
        (sphere,), (zone,) = (block.numbers(name, [0], 1) for name in ("SphereCode", "ZoneCode"))
        mapping = gctp.grid_mapping(projection, block.numbers("ProjParams", []), int(sphere), int(zone))
        if projection == "BCEA":  # The EASE grid's corners are in degrees.
            corners = projected_corners(mapping, np.vectorize(gctp.degrees)(corners))
        hints.implied.append(Implied("crs", (), np.int32(0), mapping, is_coordinate=False, key=repr(mapping)))
        hints.describe(array.path, grid_mapping="crs")
        described = [(name, {"units": "m", "standard_name": f"projection_{name}_coordinate"}) for name in "xy"]
    (left, top), (right, bottom) = corners.tolist()
    origin = block.values.get("GridOrigin", "UL")[-2:]
    spans = (
        sorted((left, right), reverse=origin[-1:] == "R"),
        sorted((top, bottom)) if origin[0] == "L" else (top, bottom),
    )
    shift = 0 if block.values.get("PixelRegistration", "").endswith("CORNER") else 0.5
    for dim, (first, last), (name, attrs) in zip(("XDim", "YDim"), spans, described, strict=True):
        axis = dims.index(dim)
        if block.numbers(dim, count=1) != [length := array.shape[axis]] or first == last:
            raise MetadataError(f"No map: the {dim} or the corners in its StructMetadata do not fit it")
        hints.coordinates.pop(axis, None)
        step = (last - first) / length
        centres = functools.partial(np.polyval, [step, first + shift * step])
        hints.implied.append(Implied(name, (axis,), centres, attrs, key=(first, last, shift)))
