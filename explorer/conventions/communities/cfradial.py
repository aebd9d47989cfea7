"""Radars and lidars in CfRadial 1 (version 1.4, sections 2 and 4), and in the groups of CfRadial 2 and WMO FM 301."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.assembly import Assembly
from explorer.conventions.earth.sphere import possible_lat, possible_lon
from explorer.conventions.earth.sweeps import GATE_COORDINATES, SWEEP_INDEX, add_gates, in_metres
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import find_variable, variable_at, words
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks
from explorer.decode.selection import Pick, as_array
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, NodeInfo, Storage, VariableInfo, join, parent, text_attribute
from explorer.store.netcdf3 import default_fill

_CLAIM = re.compile(r"cf.?radial|fm.?301", re.IGNORECASE)
_SWEEP = re.compile(r"sweep_?\d+")
_REFLECTIVITY = ("DBZH", "DBZ", "reflectivity")
_SITE = ("longitude", "latitude", "altitude")
_SWEEP_ENDS = ("sweep_start_ray_index", "sweep_end_ray_index")
_COMPANIONS = ("time", "range", "azimuth", "elevation", "sweep_mode", *_SITE, *_SWEEP_ENDS)
_RAGGED = ("ray_start_index", "ray_n_gates")
_MOST_SWEEPS = 1000
_CHUNK_CELLS = 2**18


def applies(array: Array) -> bool:
    if not (_is_field(array.info) and array.numeric and all(array.shape)):
        return False
    return GATE_COORDINATES[0] not in words(array.attrs, "coordinates") and _is_claimed(array)


def _is_claimed(array: Array) -> bool:
    return _names_cfradial(array.namespace.node("/").attrs) or bool(_beside(array, "sweep_mode"))


def _names_cfradial(attrs: Attributes) -> bool:
    names = ("Conventions", "Sub_conventions", "version", "wmo__cf_profile")
    return any(_CLAIM.search(text_attribute(attrs, name)) for name in names)


def _beside(array: Array, name: str) -> Array | None:
    return variable_at(array, join(parent(array.path), name))


def refine(array: Array, hints: Hints) -> None:
    if len(array.shape) == 1:  # These are the stored points of ragged rays.
        hints.stated_in += tuple(each.path for name in (*_RAGGED, *_COMPANIONS) if (each := _beside(array, name)))
        return
    rays, gates = array.shape
    slant, azimuth, elevation = (
        _required(_beside(array, name), name, shapes)
        for name, shapes in (("range", [(gates,)]), ("azimuth", [(rays,), ()]), ("elevation", [(rays,), ()]))
    )
    hints.auxiliary += (slant.path, azimuth.path, elevation.path)
    angles = (np.broadcast_to(floats(each), rays) for each in (azimuth, elevation))
    add_gates(array, hints, in_metres(slant), next(angles), next(angles), _site(array))
    starts, ends = (_beside(array, name) for name in _SWEEP_ENDS)
    needed = (*(_of_site(array, name) for name in _SITE), starts, ends, _beside(array, "sweep_mode"))
    hints.stated_in += tuple(each.path for each in needed if each)
    if starts and ends:
        numbers = _sweep_of_each_ray(floats(starts).ravel(), floats(ends).ravel(), rays)
        attrs = {"long_name": "index of the ray's sweep, or -1 between sweeps"}
        hints.implied.append(Implied(SWEEP_INDEX, (0,), numbers, attrs, on_axis=False))
    elif parent(array.path) != "/":
        hints.sweeps = lambda: _volume(array)


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """The reflectivity, or else the first field. The values for each ray and the calibration are not the subject."""
    if group != "/" or not _names_cfradial(snapshot.node("/").attrs):
        return None
    nodes = snapshot.children("/", 0, _MOST_SWEEPS)
    sweeps = sorted((each.path for each in nodes if each.kind == "group" and _SWEEP.fullmatch(each.name)), key=len)
    nodes += snapshot.children(sweeps[0], 0, _MOST_SWEEPS) if sweeps else []
    fields = [each for each in nodes if isinstance(each, VariableInfo) and _is_field(each)]
    best = max(fields, key=lambda each: (each.name in _REFLECTIVITY, units_of(each).lower() == "dbz"), default=None)
    # Where there is no reflectivity, the general rules know a measurement from a flag.
    return best.path if best and (units_of(best).lower() == "dbz" or len(best.shape) == 1) else None


def _is_field(node: VariableInfo) -> bool:
    names = [dim.name for dim in node.dims]
    return names == ["n_points"] or names[1:] == ["range"]


def _required(found: Array | None, name: str, shapes: Sequence[tuple[int, ...]]) -> Array:
    if not (found and found.numeric and found.shape in shapes):
        raise MetadataError(f"No map: CfRadial's {name} {'does not fit the variable' if found else 'is missing'}")
    return found


def _of_site(array: Array, name: str) -> Array | None:
    return _beside(array, f"georeference/{name}") or find_variable(array, name)


def _site(array: Array) -> np.ndarray:
    """A moving platform has a position for each ray."""
    rows, shapes = [], [(), (1,), array.shape[:1]]
    for name in _SITE:
        found = _of_site(array, name)
        rows.append(np.nan if name == "altitude" and not found else in_metres(_required(found, name, shapes)))
    site = np.array(np.broadcast_arrays(*map(np.atleast_1d, rows)))
    site[:2, ~(possible_lon(site[0]) & possible_lat(site[1]))] = np.nan
    if np.isnan(site[0]).all():
        raise MetadataError("No map: CfRadial's longitude and latitude are no place on Earth")
    return site


def _sweep_of_each_ray(starts: np.ndarray, ends: np.ndarray, rays: int) -> np.ndarray:
    """The ends are inclusive. A file that was cut short keeps those of the whole volume."""
    if len(starts) != len(ends) or not ((starts >= 0) & (ends >= starts)).all() or not (starts < rays).any():
        raise MetadataError(f"No map: CfRadial's {' and '.join(_SWEEP_ENDS)} do not mark out its rays")
    numbers = np.full(rays, -1, np.int32)
    for number, (start, end) in enumerate(zip(starts.clip(0, rays), ends.clip(0, rays), strict=True)):
        numbers[int(start) : int(end) + 1] = number
    return numbers


def _volume(array: Array) -> dict[str, float]:
    """The same field in each sweep's group that has it, by rising angle."""
    top, found = parent(parent(array.path)), {}
    mode = _mode(array)
    for name in sorted(array.snapshot.reader.names(top, 0, _MOST_SWEEPS), key=lambda name: (len(name), name)):
        field = variable_at(array, join(top, f"{name}/{array.info.name}"))
        if field and applies(field) and _mode(field) == mode:
            names = ("sweep_fixed_angle", "fixed_angle", "azimuth" if "rhi" in mode else "elevation")
            if angle := next((each for name in names if (each := _beside(field, name)) and each.numeric), None):
                found[field.path] = float(np.median(floats(angle)))
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _mode(field: Array) -> str:
    """Only "rhi", "vertical" and "" are told apart, since a sector and a whole turn are both drawn on the map."""
    mode = _beside(field, "sweep_mode")
    text = str(mode.read(mode.select())).lower() if mode and mode.encoding else ""
    return "rhi" if "rhi" in text or "elevation" in text else "vertical" if "vertical" in text else ""


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    """A field whose rays have different numbers of gates, as rays and gates. The short rays end in missing values."""
    if not (isinstance(node, VariableInfo) and [dim.name for dim in node.dims] == ["n_points"]):
        return None
    stored = Array.at(snapshot, node.path, raw=True)
    if not (stored.numeric and _is_claimed(stored)):
        return None
    starts, counts, slant = (_beside(stored, name) for name in (*_RAGGED, "range"))
    if not (
        starts and counts and slant and starts.shape == counts.shape and len(starts.shape) == len(slant.shape) == 1
    ):
        raise ExplorerError("CfRadial's ray_start_index, ray_n_gates or range is missing")
    first, lengths = (np.nan_to_num(floats(each), nan=-1).astype(np.int64) for each in (starts, counts))
    if (((first < 0) | (first + lengths > node.shape[0]) | (lengths > slant.shape[0])) & (lengths > 0)).any():
        raise ExplorerError("CfRadial's ray_start_index and ray_n_gates reach beyond its values")
    _check_spacing(stored, lengths)
    fill = np.ravel(node.attrs.get("_FillValue", default_fill(node.dtype))).astype(node.dtype)[0]

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        rays, gates = np.ix_(*map(as_array, picks))
        held = gates < lengths[rays]
        values, points = np.full(held.shape, fill, node.dtype), (first[rays] + gates)[held]
        if not points.size:
            return Decoded(values)
        found = stored.with_damage(stored.select(slice(points.min(), points.max() + 1)), job)
        values[held] = np.ma.getdata(found.values)[points - points.min()]
        if found.cells is None:
            return Decoded(values)
        cells = np.zeros(held.shape, np.uint8)
        cells[held] = found.cells[points - points.min()]
        return Decoded(values, cells, found.damage if cells.any() else ())

    shape = (len(first), slant.shape[0])
    tile = (max(1, min(shape[0], _CHUNK_CELLS // max(1, shape[1]))), max(1, shape[1]))
    info = replace(
        stored.info,
        shape=shape,
        dims=(starts.dims[0], slant.dims[0]),
        attrs=stored.attrs | {"_FillValue": fill},
        storage=Storage("computed", shape, tile=tile),
    )
    companions = tuple(each.chunks for name in _COMPANIONS if (each := _beside(stored, name)))
    return Assembly(ComputedChunks(info, compute, "ragged rays", [stored.chunks]), companions, takes_hints=True)


def _check_spacing(stored: Array, lengths: np.ndarray) -> None:
    """One `range` cannot serve rays whose gates lie differently."""
    for name in ("ray_start_range", "ray_gate_spacing"):
        if (each := _beside(stored, name)) and each.shape == lengths.shape:
            values = floats(each)[lengths > 0]
            if np.isfinite(values).any() and not np.allclose(np.nanmin(values), np.nanmax(values), rtol=1e-3):
                raise ExplorerError(f"its rays differ in {name}, so they share no axis of range")
