"""The height, depth or pressure of cells: from a coordinate, or by the formulas of CF's appendix D."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import Aligned, Indices
from explorer.conventions.references import find_variable, terms
from explorer.conventions.roles import role_of
from explorer.conventions.units import factor_between, measure, units_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute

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


_FORMULAS: dict[str, tuple[Callable[[Terms], np.ndarray], tuple[str, ...]]] = {
    "atmosphere_ln_pressure_coordinate": (lambda t: t["p0"] * np.exp(-t["lev"]), ("p0",)),
    "atmosphere_sigma_coordinate": (lambda t: t["ptop"] + t["sigma"] * (t["ps"] - t["ptop"]), ("ps", "ptop")),
    "atmosphere_hybrid_sigma_pressure_coordinate": (
        lambda t: t["ap"] + t["a"] * t["p0"] + t["b"] * t["ps"],
        ("ps", "ap", "p0"),
    ),
    "atmosphere_hybrid_height_coordinate": (lambda t: t["a"] + t["b"] * t["orog"], ("a", "orog")),
    "atmosphere_sleve_coordinate": (
        lambda t: t["a"] * t["ztop"] + t["b1"] * t["zsurf1"] + t["b2"] * t["zsurf2"],
        ("ztop", "zsurf1", "zsurf2"),
    ),
    "ocean_sigma_coordinate": (lambda t: t["eta"] + t["sigma"] * (t["depth"] + t["eta"]), ("depth", "eta")),
    "ocean_s_coordinate": (_ocean_s, ("depth", "eta", "depth_c")),
    "ocean_s_coordinate_g1": (_ocean_s_g1, ("depth", "eta", "depth_c")),
    "ocean_s_coordinate_g2": (_ocean_s_g2, ("depth", "eta", "depth_c")),
    "ocean_sigma_z_coordinate": (_ocean_sigma_z, ("depth", "eta", "depth_c", "zlev")),
    "ocean_double_sigma_coordinate": (_ocean_double_sigma, ("depth", "z1", "z2", "href")),
}
"""Each formula, and those of its terms that have the result's units. The first that states them decides."""


@dataclass(frozen=True, eq=False)
class Vertical:
    units: str
    at: Callable[[Indices], np.ndarray]
    """The values at some cells, in a shape that broadcasts against them."""


def find_vertical(array: Array, coords: Sequence[Aligned]) -> Vertical | None:
    """Raises if the file gives a formula that cannot be worked out."""
    levels = [each for each in coords if each.array.numeric and role_of(each.array) == "z"]
    for level in levels:
        if "formula_terms" in level.array.attrs:
            return _by_formula(array, level)
    # The number of a model's level is no height, and one with no units may be.
    physical = [each for each in levels if measure(units_of(each.array.info))]
    physical = physical or [each for each in levels if not _is_numbering(each.array)]
    best = max(physical, key=lambda each: len(each.long_axes), default=None)
    return Vertical(units_of(best.array.info), best.floats) if best else None


def _is_numbering(level: Array) -> bool:
    standard = text_attribute(level.attrs, "standard_name")
    unitless = units_of(level.info).lower() in ("1", "level", "layer", "sigma_level")
    return unitless or standard == "model_level_number" or standard in _FORMULAS


def _by_formula(array: Array, level: Aligned) -> Vertical:
    coordinate = level.array
    name = text_attribute(coordinate.attrs, "standard_name")
    if name not in _FORMULAS:
        raise ExplorerError(f"{coordinate.label}: {name!r} is not one of CF's parametric vertical coordinates")
    formula, dimensional = _FORMULAS[name]
    found: dict[str, Aligned] = {}
    for keyword, variable in terms(coordinate, "formula_terms").items():
        if not ((term := find_variable(coordinate, variable)) and term.numeric):
            raise ExplorerError(f"{coordinate.label}: its formula needs {variable}, which is not in the file")
        if not (aligned := Aligned.of(array, term)):
            raise ExplorerError(
                f"{array.label}: the formula for its levels needs {term.path}, which is on another grid"
            )
        found[keyword] = aligned
    stated = {keyword: units_of(found[keyword].array.info) for keyword in dimensional if keyword in found}
    units = next(filter(None, stated.values()), "")
    factors = {keyword: factor_between(own, units) or 1.0 for keyword, own in stated.items()}

    def at(indices: Indices) -> np.ndarray:
        values: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        values |= {keyword: each.floats(indices) * factors.get(keyword, 1.0) for keyword, each in found.items()}
        if level.long_axes:
            values["k"] = np.ix_(*indices)[level.long_axes[0]] + 1
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return np.asarray(formula(values))

    return Vertical(units, at)
