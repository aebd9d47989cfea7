"""The ocean models ROMS and CROCO, which are known by their dimensions' names."""

import re

import numpy as np

from explorer.conventions.alignment import Aligned, floats
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import find_variable, terms, words
from explorer.conventions.roles import earth_role
from explorer.conventions.staggering import implied_places, reader_by_names
from explorer.decode.array import Array
from explorer.store.model import Attributes, join, parent, text_attribute

_HORIZONTAL = re.compile(r"(eta|xi)_(rho|u|v|psi)")
_LEVELS = {"s_rho": (("s_rho", "sc_r"), ("Cs_r", "Cs_rho")), "s_w": (("s_w", "sc_w"), ("Cs_w",))}
"""For each vertical dimension, the names of its s and of its stretching."""
_BETWEEN = {"eta_v", "eta_psi", "xi_u", "xi_psi"}
"""The dimensions whose points lie between the rho points."""


def applies(array: Array) -> bool:
    return sum(bool(_HORIZONTAL.fullmatch(dim.name)) for dim in array.dims) == 2 or any(
        dim.name in _LEVELS for dim in array.dims
    )


def refine(array: Array, hints: Hints) -> None:
    names = [dim.name for dim in array.dims]
    hints.upward = {axis for axis, name in enumerate(names) if name.startswith("eta_") or name in _LEVELS}
    hints.along_grid = True
    horizontal = [axis for axis, name in enumerate(names) if _HORIZONTAL.fullmatch(name)]
    if len(horizontal) == 2:
        points = _points_of(names)
        _places(array, points, hints)
        _areas(array, points, hints)
        _land(array, points, hints)
        hints.surface_last = next((axis for axis, name in enumerate(names) if name in _LEVELS), None)
        hints.angle = angle.path if (angle := find_variable(array, "angle")) else None
    for axis, name in enumerate(names):
        if name in _LEVELS and array.is_stored and len(names) > 1:
            _levels(array, axis, hints)
    used = ["lon_rho", "lat_rho", "pm", "pn"] if hints.implied else []
    used += ["Vtransform"] if set(names) & _LEVELS.keys() else []
    hints.stated_in += tuple(each.path for name in used if (each := find_variable(array, name)))


def _points_of(names: list[str]) -> str:
    """The kind of point that a variable with these dimensions lies on."""
    between = _BETWEEN.intersection(names)
    up, across = (any(name.startswith(side) for name in between) for side in ("eta", "xi"))
    return (("rho", "u"), ("v", "psi"))[up][across]


def _land(array: Array, points: str, hints: Hints) -> None:
    """A model that writes no fill values leaves zeros on land. The file does not call them missing, so they stay."""
    is_unmasked_field = array.is_stored and len(array.shape) > 2 and "_FillValue" not in array.attrs
    if is_unmasked_field and (mask := find_variable(array, f"mask_{points}")) and mask.path != array.path:
        hints.notes.append(f"Cells on land count as values. To leave them out, keep where {mask.info.name} is not 0")


def _places(array: Array, points: str, hints: Hints) -> None:
    stated = (find_variable(array, name) for name in words(array.attrs, "coordinates"))
    if earth_role(array.info) or any(each and earth_role(each.info) and Aligned.of(array, each) for each in stated):
        return
    names = [f"lon_{points}", f"lat_{points}"]
    own = [each for name in names if (each := find_variable(array, name)) and Aligned.of(array, each)]
    lon, lat = find_variable(array, "lon_rho"), find_variable(array, "lat_rho")
    if len(own) == 2:
        hints.auxiliary += tuple(each.path for each in own)
        for each, units in zip(own, ("degrees_east", "degrees_north"), strict=True):
            if not earth_role(each.info):
                hints.describe(each.path, units=units)
    elif lon and lat:
        hints.implied += implied_places(array, lon, lat, names)


def _areas(array: Array, points: str, hints: Hints) -> None:
    across, up = (reader_by_names(array, find_variable(array, name)) for name in ("pm", "pn"))
    if "area" in terms(array, "cell_measures") or not (across and up and across[0] == up[0]):
        return

    def area(*cells: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(1 / (across[1](*cells) * up[1](*cells)))

    name, attrs = f"cell_area_{points}", {"standard_name": "cell_area", "units": "m2"}
    hints.implied.append(Implied(name, up[0], area, attrs, is_coordinate=False, key="ROMS"))
    hints.describe(array.path, cell_measures=f"area: {name}")


def _levels(array: Array, axis: int, hints: Hints) -> None:
    """Gives the levels CF's formula, from the model's own variables or global attributes, unless theirs is whole."""
    dimension, attrs = array.dims[axis].name, array.namespace.node("/").attrs
    level = find_variable(array, dimension)
    stated = terms(level, "formula_terms").values() if level and "standard_name" in level.attrs else ()
    if stated and all(find_variable(array, name) for name in stated):
        return
    implied: list[Implied] = []

    def term(names: tuple[str, ...], axes: tuple[int, ...]) -> str | None:
        shape = tuple(array.shape[each] for each in axes)
        for name in names:
            if (found := find_variable(array, name)) and found.numeric and (found.shape == shape or not axes):
                return name
        for name in names:
            if (values := np.ravel(attrs.get(name, ""))).dtype.kind in "iuf" and values.size == np.prod(shape):
                implied.append(Implied(name, axes, values.reshape(shape), is_coordinate=False, key="ROMS"))
                return name
        return None

    found = {keyword: term(names, (axis,)) for keyword, names in zip(("s", "C"), _LEVELS[dimension], strict=True)}
    found |= {"depth_c": term(("hc",), ()), "depth": "h" if find_variable(array, "h") else None}
    if not (form := _transform(array, level, attrs)) or not all(found.values()):
        return
    if (zeta := find_variable(array, "zeta")) and set(zeta.dims[:-2]) <= set(array.dims):
        found["eta"] = "zeta"
    else:
        hints.notes.append("There is no zeta for this variable, so its heights are those of a sea at rest")
    described = {
        "standard_name": f"ocean_s_coordinate_g{form}",
        "positive": "up",
        "formula_terms": " ".join(f"{keyword}: {name}" for keyword, name in found.items()),
    }
    hints.implied += [each for each in implied if each.name != found["s"]]
    if own := next((each for each in implied if each.name == found["s"]), None):
        hints.implied.append(Implied(own.name, own.axes, own.values, described, key="ROMS"))
    else:
        path = join(parent(array.path), str(found["s"]))
        hints.describe(path, **described)
        hints.auxiliary += (path,)


def _transform(array: Array, level: Array | None, attrs: Attributes) -> int | None:
    """Which of the two generic forms the levels follow. Files from before the second one say nothing of it."""
    stored = find_variable(array, "Vtransform")
    if generic := re.match(r"ocean_s_coordinate_g(\d)", text_attribute(level.attrs, "standard_name") if level else ""):
        stated = generic[1]
    elif stored and stored.numeric and np.prod(stored.shape) > 0:
        stated = str(floats(stored, (0,) * len(stored.shape)))
    elif "Vtransform" in attrs:
        stated = str(np.ravel(attrs["Vtransform"])[0])
    elif kind := text_attribute(attrs, "VertCoordType"):
        stated = {"NEW": "2", "OLD": "1"}.get(kind.upper(), "")
    elif re.search(r"ROMS|CROCO", text_attribute(attrs, "type")):
        options = text_attribute(attrs, "CPP-options") + text_attribute(attrs, "CPPS")
        stated = "2" if "NEW_S_COORD" in options else "1"
    else:
        return None
    return {"1": 1, "2": 2}.get(stated.strip().removesuffix(".0"))
