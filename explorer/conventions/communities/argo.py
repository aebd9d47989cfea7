"""Argo profiles, whose time and pressure no attribute names (Argo User's Manual, section 2.2)."""

from explorer.conventions.hints import Hints
from explorer.decode.array import Array
from explorer.store.model import join, parent


def applies(array: Array) -> bool:
    return any(dim.name == "N_PROF" for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    pressure = "PRES_ADJUSTED" if "_ADJUSTED" in array.info.name else "PRES"
    hints.auxiliary = tuple(join(parent(array.path), name) for name in ("JULD", "LONGITUDE", "LATITUDE", pressure))
