"""The height, depth or pressure of cells: from a coordinate, or by the formulas of CF's appendix D."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, floats
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.topology import Connectivity
from explorer.conventions.features import FEATURE_DIMENSION
from explorer.conventions.references import find_variable, named, terms, variable_at
from explorer.conventions.roles import points_down, role_of
from explorer.conventions.staggering import Around, averaged, lay_on
from explorer.conventions.units import factor_between, measure, size_of, units_of
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.namespace import Namespace
from explorer.decode.selection import Pick, as_array, as_slice
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, VariableInfo, parent, text_attribute

PlacesOf = Callable[[Array], Places | None]
At = Callable[[Indices], np.ndarray]
"""The values at some cells of a variable, in a shape that broadcasts against them."""
Terms = Mapping[str, np.ndarray]
"""By keyword, where one that the file omits is zero. "k" is the number of the level, from 1."""


def _ocean_s(t: Terms) -> np.ndarray:
    a, b, s = t["a"], t["b"], t["s"]
    c = (1 - b) * np.sinh(a * s) / np.sinh(a) + b * (np.tanh(a * (s + 0.5)) / (2 * np.tanh(a / 2)) - 0.5)
    return t["eta"] * (1 + s) + t["depth_c"] * s + (t["depth"] - t["depth_c"]) * np.where(a == 0, s, c)


def _ocean_s_g1(t: Terms) -> np.ndarray:
    stretched = t["depth_c"] * t["s"] + (t["depth"] - t["depth_c"]) * t["c"]
    return stretched + t["eta"] * (1 + stretched / t["depth"])


def _ocean_s_g2(t: Terms) -> np.ndarray:
    stretched = (t["depth_c"] * t["s"] + t["depth"] * t["c"]) / (t["depth_c"] + t["depth"])
    return t["eta"] + (t["eta"] + t["depth"]) * stretched


def _ocean_sigma_z(t: Terms) -> np.ndarray:
    # Before CF 1.9, both terms could have a value at every level, and the first `nsigma` levels were those of sigma.
    by_sigma = np.isnan(t["zlev"]) | (~np.isnan(t["sigma"]) & (t["k"] <= t["nsigma"]))
    return np.where(by_sigma, t["eta"] + t["sigma"] * (np.minimum(t["depth_c"], t["depth"]) + t["eta"]), t["zlev"])


def _ocean_double_sigma(t: Terms) -> np.ndarray:
    z1, z2 = t["z1"], t["z2"]
    f = (z1 + z2) / 2 + (z1 - z2) / 2 * np.tanh(2 * t["a"] / (z1 - z2) * (t["depth"] - t["href"]))
    return np.where(t["k"] <= t["k_c"], t["sigma"] * f, f + (t["sigma"] - 1) * (t["depth"] - f))


@dataclass(frozen=True)
class _Formula:
    levels: Callable[[Terms], np.ndarray]
    dimensional: tuple[str, ...]
    """The terms that have the result's units. The first that states them decides."""
    result: str
    """The standard name of the result."""
    ground: tuple[str, ...] = ()
    """The terms whose sum is at the ground or the sea floor."""


_FORMULAS = {
    "atmosphere_ln_pressure_coordinate": _Formula(lambda t: t["p0"] * np.exp(-t["lev"]), ("p0",), "air_pressure"),
    "atmosphere_sigma_coordinate": _Formula(
        lambda t: t["ptop"] + t["sigma"] * (t["ps"] - t["ptop"]), ("ps", "ptop"), "air_pressure", ("ps",)
    ),
    "atmosphere_hybrid_sigma_pressure_coordinate": _Formula(
        lambda t: t["ap"] + t["a"] * t["p0"] + t["b"] * t["ps"], ("ps", "ap", "p0"), "air_pressure", ("ps",)
    ),
    "atmosphere_hybrid_height_coordinate": _Formula(
        lambda t: t["a"] + t["b"] * t["orog"], ("a", "orog"), "altitude", ("orog",)
    ),
    "atmosphere_sleve_coordinate": _Formula(
        lambda t: t["a"] * t["ztop"] + t["b1"] * t["zsurf1"] + t["b2"] * t["zsurf2"],
        ("ztop", "zsurf1", "zsurf2"),
        "altitude",
        ("zsurf1", "zsurf2"),
    ),
    "ocean_sigma_coordinate": _Formula(
        lambda t: t["eta"] + t["sigma"] * (t["depth"] + t["eta"]), ("depth", "eta"), "altitude", ("depth",)
    ),
    "ocean_s_coordinate": _Formula(_ocean_s, ("depth", "eta", "depth_c"), "altitude", ("depth",)),
    "ocean_s_coordinate_g1": _Formula(_ocean_s_g1, ("depth", "eta", "depth_c"), "altitude", ("depth",)),
    "ocean_s_coordinate_g2": _Formula(_ocean_s_g2, ("depth", "eta", "depth_c"), "altitude", ("depth",)),
    "ocean_sigma_z_coordinate": _Formula(_ocean_sigma_z, ("depth", "eta", "depth_c", "zlev"), "altitude", ("depth",)),
    # CF calls this one a height, but its last level is at +depth.
    "ocean_double_sigma_coordinate": _Formula(_ocean_double_sigma, ("depth", "z1", "z2", "href"), "depth", ("depth",)),
}
_GROUNDS = {"air_pressure": "surface_air_pressure", "altitude": "surface_altitude", "depth": "sea_floor_depth"}
"""The standard name of the ground, by that of the levels above it."""
_FVCOM_SIGMA = "ocean_sigma/general_coordinate"
_SPELLINGS = {
    _FVCOM_SIGMA: "ocean_sigma_coordinate",
    "hybrid_sigma_pressure": "atmosphere_hybrid_sigma_pressure_coordinate",
}
_ALL_MODEL_LEVELS = ("nhym", "nhyi")
"""CDO keeps the coefficients of every level along these, and the numbers of the file's levels in the coordinate."""
_MOST_SEARCHED = 200
_CHUNK_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Vertical:
    """Where a variable's cells are in height, depth or pressure."""

    name: str
    units: str
    positive: Literal["up", "down"]
    at: At
    values: Aligned
    """The same as a lazy array, along those of the variable's axes that it varies with."""
    ground: Aligned | None = None
    """The terrain, the sea floor or the surface pressure, in the same units and direction."""
    is_own_formula: bool = True
    """False if a subset could not work it out again, since the terms are on another grid or nothing names them."""
    counted_axis: int | None = None
    """Set if the formula uses the numbers of the levels along this axis, which a subset would change."""


def find_vertical(array: Array, coords: Sequence[Aligned], places_of: PlacesOf) -> Vertical | None:
    """Raises if the file gives a formula that cannot be worked out."""
    levels = [each for each in coords if each.array.numeric and role_of(each.array) == "z"]
    # A station's altitude is not that of its profiles' samples, though it is repeated for each.
    of_samples = [each for each in levels if FEATURE_DIMENSION not in each.array.attrs]
    levels = of_samples if any(each.long_axes for each in of_samples) else levels
    for level in levels:
        if "formula_terms" in level.array.attrs:
            return _by_formula(array, level.array, places_of)
    # The number of a model's level is no height, and one with no units may be.
    physical = [each for each in levels if measure(units_of(each.array.info))]
    if not physical and (coordinate := next(_unlisted_formulas(array, coords), None)):
        return replace(_by_formula(array, coordinate, places_of), is_own_formula=False)
    physical = physical or [each for each in levels if not _is_numbering(each.array)]
    best = max(physical, key=lambda each: (_kind(each.array) not in _FORMULAS, len(each.long_axes)), default=None)
    if not best:
        return None
    units, standard = units_of(best.array.info), text_attribute(best.array.attrs, "standard_name")
    grounds = (each for each in coords if text_attribute(each.array.attrs, "standard_name") == _GROUNDS.get(standard))
    ground = next((each for each in grounds if units_of(each.array.info) == units), None)
    return Vertical(best.array.info.name, units, "down" if points_down(best.array) else "up", best.floats, best, ground)


def is_level_or_ground(attrs: Attributes) -> bool:
    """Whether a coordinate holds heights, depths or pressures, or those of the ground."""
    return text_attribute(attrs, "standard_name") in (*_GROUNDS, *_GROUNDS.values())


def _kind(level: Array) -> str:
    """The standard name, with CDO's, CROCO's and FVCOM's spellings turned into CF's."""
    standard = text_attribute(level.attrs, "standard_name")
    return _SPELLINGS.get(standard) or re.sub(r"_at_\w+_location$", "", standard)


def _is_numbering(level: Array) -> bool:
    unitless = units_of(level.info).lower() in ("1", "level", "layer", "sigma_level")
    return unitless or _kind(level) in ("model_level_number", *_FORMULAS)


def _unlisted_formulas(array: Array, coords: Sequence[Aligned]) -> Iterator[Array]:
    """Parametric coordinates that are not among the variable's own: on a mesh's nodes, or named by nothing."""
    placed = {axis for each in coords if role_of(each.array) not in (None, "z") for axis in each.long_axes}
    names = {dim.name for axis, dim in enumerate(array.dims) if dim.named and axis not in placed}

    def is_level(info: VariableInfo) -> bool:
        return "formula_terms" in info.attrs and info.path != array.path and any(d.name in names for d in info.dims)

    namesakes = (find_variable(array, name) for name in sorted(names))
    yield from (each for each in (*named(array, "coordinates"), *namesakes) if each and is_level(each.info))
    if names and placed and array.is_stored and array.info.netcdf:
        nodes = array.snapshot.remember(("formulas", parent(array.path)), lambda: _with_formulas(array))
        found = [each for node in nodes if is_level(node) and (each := variable_at(array, node.path))]
        found = [each for each in found if Aligned.of(array, each)]
        yield from found if len(found) == 1 else ()


def _with_formulas(array: Array) -> list[VariableInfo]:
    nodes = array.snapshot.children(parent(array.path), 0, _MOST_SEARCHED)
    return [node for node in nodes if isinstance(node, VariableInfo) and "formula_terms" in node.attrs]


def _by_formula(array: Array, coordinate: Array, places_of: PlacesOf) -> Vertical:
    if not (formula := _FORMULAS.get(_kind(coordinate))):
        raise ExplorerError(
            f"{coordinate.label}: {_kind(coordinate)!r} is not one of CF's parametric vertical coordinates"
        )
    found, around = _laid_out(array, coordinate, _terms_of(coordinate), places_of)
    stated = {keyword: units_of(found[keyword].array.info) for keyword in formula.dimensional if keyword in found}
    units = next(filter(None, stated.values()), "")
    factors = {keyword: factor_between(own, units) or 1.0 for keyword, own in stated.items()}
    level = Aligned.of(array, coordinate)
    counts_levels = level and level.long_axes and found.keys() & {"k_c", "nsigma"}
    counted_axis = level.long_axes[0] if level and counts_levels else None

    def evaluate(function: Callable[[Terms], np.ndarray], keywords: Sequence[str], indices: Indices) -> np.ndarray:
        values: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        for keyword in keywords:
            numbers = found[keyword].floats(indices)
            # ECMWF's model keeps the logarithm of the surface pressure.
            is_logarithm = keyword == "ps" and found[keyword].array.info.name == "lnsp"
            values[keyword] = np.exp(numbers) if is_logarithm else numbers * factors.get(keyword, 1.0)
        if counted_axis is not None:
            values["k"] = np.ix_(*indices)[counted_axis] + 1
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return np.asarray(function(values))

    def worked_out(name: str, function: Callable[[Terms], np.ndarray], keywords: Sequence[str]) -> tuple[At, Aligned]:
        used = [found[keyword] for keyword in keywords]
        axes = {axis for each in used for axis in each.axes if axis is not None}
        own = {axis: each for axis, each in around.items() if axis in axes}
        at = functools.partial(averaged, functools.partial(evaluate, function, keywords), own)
        attrs = {"standard_name": name, "units": units} | ({"positive": positive} if name == formula.result else {})
        key = _kind(coordinate), *keywords, *(each.axes for each in used)
        # Where the terms are on another grid, the variable's own places have their part in the result.
        inputs = [*(each.array for each in used), *([array] if own or not used else [])]
        return at, _lazy(array, tuple(sorted(axes)), at, attrs, key, inputs)

    positive: Literal["up", "down"] = "up" if formula.result == "altitude" else "down"
    at, values = worked_out(formula.result, formula.levels, list(found))
    ground = None
    if below := [keyword for keyword in formula.ground if keyword in found]:
        sign = -1 if below == ["depth"] and positive == "up" else 1
        ground = worked_out(_GROUNDS[formula.result], lambda t: sign * np.asarray(sum(t[k] for k in below)), below)[1]
    return Vertical(formula.result, units, positive, at, values, ground, not around, counted_axis)


def _terms_of(coordinate: Array) -> dict[str, Array]:
    found = {}
    for keyword, name in terms(coordinate, "formula_terms").items():
        if not ((term := find_variable(coordinate, name)) and term.numeric):
            raise ExplorerError(f"{coordinate.label}: its formula needs {name}, which is not in the file")
        found[keyword] = term
    if not found:
        raise ExplorerError(f"{coordinate.label}: its formula_terms name nothing")
    if text_attribute(coordinate.attrs, "standard_name") == _FVCOM_SIGMA:
        found["sigma"] = coordinate  # FVCOM names the layers for its levels too.
    if "a" in found and not found.keys() & {"ap", "p0"} and size_of(units_of(found["a"].info), "pressure"):
        found["ap"] = found.pop("a")
    return found


def _laid_out(
    array: Array, coordinate: Array, found: Mapping[str, Array], places_of: PlacesOf
) -> tuple[dict[str, Aligned], dict[int, Around]]:
    """The terms along the variable's axes, and for the axes on which they have other cells, those around its own."""
    aligned, around, dimensions = {}, dict[int, Around](), dict[int, str]()
    for keyword, term in found.items():
        if same := Aligned.of(array, term):
            axes = list(same.axes)
        else:
            axes, moved = lay_on(array, places_of(array), term, places_of(term) if len(term.shape) > 1 else None)
            around |= moved
            for own, axis in enumerate(axes):
                if axis is None and (table := _by_table(array, coordinate, term, own)):
                    axes[own], around[table[0]] = table
        for axis, dim, length in zip(axes, term.dims, term.shape, strict=True):
            is_lost = axis is None and length != 1
            if is_lost or (axis is not None and dim.named and dimensions.setdefault(axis, dim.name) != dim.name):
                raise ExplorerError(
                    f"{array.label}: the formula for its levels needs {term.path}, which is on another grid"
                )
        aligned[keyword] = Aligned(term, tuple(axes))
    return aligned, around


def _by_table(array: Array, coordinate: Array, term: Array, own: int) -> tuple[int, Around] | None:
    """The variable's axis for one of a term's, where a table has the term's cells for each of the variable's."""
    dimension, length = term.dims[own].name, term.shape[own]
    if dimension in _ALL_MODEL_LEVELS and (level := Aligned.of(array, coordinate)) and len(level.axes) == 1:

        def numbered(cells: np.ndarray) -> np.ndarray:
            numbers = floats(coordinate, as_slice(cells))[:, None] - 1
            return np.where(np.isin(numbers, np.arange(length)), numbers, -1).astype(np.int64)

        return None if level.axes[0] is None else (level.axes[0], numbered)
    for mesh in named(array, "mesh"):
        elements = Connectivity.of_ugrid(mesh, text_attribute(array.attrs, "location"))
        if elements and (elements.lon.dims[0].name, elements.lon.shape[0]) == (dimension, length):
            along = elements.table.dims[elements.axis].name, elements.length
            axes = (axis for axis, dim in enumerate(array.dims) if (dim.name, array.shape[axis]) == along)
            return next(((axis, elements.nodes) for axis in axes), None)
    return None


def _lazy(
    owner: Array, axes: tuple[int, ...], at: At, attrs: Attributes, key: Hashable, inputs: Sequence[Array]
) -> Aligned:
    """What `at` gives, as an array along these axes of its owner."""

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        cells = dict(zip(axes, picks, strict=True))
        indices = tuple(as_array(cells.get(axis, range(1))) for axis in range(len(owner.shape)))
        values = np.broadcast_to(at(indices), tuple(map(len, indices)))
        return Decoded(np.array(values, np.float64, order="C").reshape(tuple(map(len, picks))))

    shape, dims = tuple(owner.shape[axis] for axis in axes), tuple(owner.dims[axis] for axis in axes)
    tile = tiles.grown_tile(shape, tuple(owner.chunks.shape[axis] for axis in axes), _CHUNK_CELLS)
    info = computed_info(f"/{attrs['standard_name']}", shape, dims, np.float64, tile, attrs)
    chunks = ComputedChunks(info, compute, (info.path, key), [each.chunks for each in inputs])
    return Aligned(Array(chunks, namespace=Namespace([chunks], {})), axes)
