"""HDF4's calibration, which is scale × (stored − offset), and the MODIS products that depart from it."""

import math
import re

import numpy as np

from explorer.decode.packing import Metadata, Packing, Stated, one_number
from explorer.store.model import Attributes, VariableInfo, text_attribute

_FACTORS = ("scale_factor", "add_offset")
_SHORT_NAME = re.compile(r'(?is)OBJECT\s*=\s*SHORTNAME\b.*?VALUE\s*=\s*"(\w+)"')
_MODIS = re.compile(r"M[OYC]D\d\d")
_ADDS_ITS_OFFSET = re.compile(r"M[OY]D(11|21)")
"""The products of the land's temperature and emissivity."""
_RATIO = re.compile(r"(?i)refl|ndvi|\bevi")


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    if info.storage.layout != "HDF4" or info.attrs.keys().isdisjoint(_FACTORS):
        return None
    scale, offset = (metadata.attribute(name, info.path) for name in _FACTORS)
    factor, shift = one_number(scale) if scale else np.float64(1), one_number(offset) if offset else np.float64(0)
    if factor is None or shift is None:
        return Packing("HDF4", scale=scale, offset=offset, replaces=_FACTORS)  # This notes which is broken.
    root = metadata.attrs("/")
    product = _product(root)
    follows_cf = "CF" in text_attribute(root, "Conventions") and "calibrated_nt" not in info.attrs
    if follows_cf or _ADDS_ITS_OFFSET.match(product):
        return None
    notes: tuple[str, ...] = ()
    if scale and _is_divisor(float(factor), info, product):
        notes = (f"its scale_factor, {factor:g}, is a divisor, as in MODIS's reflectances and vegetation indices",)
        scale = Stated(factor := 1 / np.float64(factor), scale.source)
    elif not shift:
        return None
    return Packing(
        "HDF4",
        scale=scale and Stated(np.float64(factor), scale.source),
        offset=offset and Stated(-np.float64(factor) * np.float64(shift), offset.source),
        replaces=(*_FACTORS, "calibrated_nt"),
        notes=notes,
    )


def _product(root: Attributes) -> str:
    core = "".join(text_attribute(root, name) for name in root if name.lower().startswith("coremetadata"))
    return found[1] if (found := _SHORT_NAME.search(core)) else text_attribute(root, "ShortName")


def _is_divisor(factor: float, info: VariableInfo, product: str) -> bool:
    """Subsets often lose the product's name, but no reflectance is stored in steps of 10 or more."""
    if factor < 10 or math.log10(factor) % 1 or info.dtype.kind not in "iu":
        return False
    words = " ".join([info.name, text_attribute(info.attrs, "long_name"), text_attribute(info.attrs, "units")])
    return bool(_MODIS.match(product) or _RATIO.search(words))
