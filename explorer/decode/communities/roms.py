"""The land of the ocean models ROMS and CROCO, which hold zeros there unless they were built to write fill values."""

import re

import numpy as np

from explorer.decode.cache import cache
from explorer.decode.packing import Metadata, Packing
from explorer.decode.recipe import numbers_in
from explorer.store.model import PixelMask, VariableInfo, join, parent

_GRID = re.compile(r"(wetdry_)?mask_\w+|(lon|lat|x|y)_(rho|u|v|psi)|h|hraw|bath|f|pm|pn|angle|dndx|dmde")
_BETWEEN = {"eta_rho": 0, "eta_u": 0, "eta_v": 1, "eta_psi": 1, "xi_rho": 0, "xi_v": 0, "xi_u": 1, "xi_psi": 1}
"""It is 1 for the dimensions whose points lie between the rho points."""


def points_of(names: list[str]) -> str:
    """The kind of point that a variable with these dimensions lies on."""
    up, across = (any(_BETWEEN.get(name) for name in names if name.startswith(side)) for side in ("eta", "xi"))
    return (("rho", "u"), ("v", "psi"))[up][across]


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    names = [dim.name for dim in info.dims[-2:]]
    if not (len(names) == 2 and names[0] in _BETWEEN and names[1] in _BETWEEN and names[0].startswith("eta")):
        return None
    is_filled = np.isfinite(numbers_in("_FillValue", info.attrs.get("_FillValue", np.nan), [])).any()
    if is_filled or info.dtype.kind != "f" or "add_offset" in info.attrs or _GRID.fullmatch(info.name):
        return None
    rows, columns = shape = info.shape[-2:]
    shapes = {f"mask_{points_of(names)}": shape, "mask_rho": (rows + _BETWEEN[names[0]], columns + _BETWEEN[names[1]])}
    masks = ((metadata.variable(join(parent(info.path), name)), wanted) for name, wanted in shapes.items())
    mask = next((each for each, wanted in masks if each and each.shape == wanted and not each.problem), None)
    if not mask or mask.dtype.kind not in "iufb":
        return None

    def land() -> np.ndarray:
        """A point between cells is on land unless all of them are water."""
        found = metadata.read(mask) == 0
        found = found[:rows] | found[len(found) - rows :]
        return np.asarray(found[:, :columns] | found[:, found.shape[1] - columns :])

    def excluded() -> np.ndarray:
        return cache.get_or_load(("land", metadata.snapshot.identity(mask), shape), land)

    return Packing("ROMS", correction=PixelMask(mask.path, excluded, info.dtype.type(np.nan), only_zeros=True))
