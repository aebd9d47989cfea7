"""JSON attributes as the values that an HDF5 file would give, and back."""

import base64
import contextlib
import json
import struct
from typing import Any

import numpy as np

from explorer.store.model import Attributes

_LIKE_THE_VALUES = ("missing_value", "valid_range", "valid_min", "valid_max", "flag_values", "flag_masks")


class JsonText(str):
    """An attribute that is no text, number or list of them, such as a dictionary."""


def from_json(stored: dict[str, Any]) -> Attributes:
    """Leaves out what describes dimensions. NCZarr states each attribute's type."""
    types = nczarr(stored, "attr").get("types") or {}
    hidden = ("_nczarr", "_ncproperties", "_array_dimensions")
    return {name: _value(each, types.get(name)) for name, each in stored.items() if not name.lower().startswith(hidden)}


def nczarr(document: dict[str, Any], what: str) -> dict[str, Any]:
    """NCZarr's records of an "array", a "group" or each "attr". Older releases wrote their names in capitals."""
    found = document.get(f"_nczarr_{what}") or document.get(f"_NCZARR_{what.upper()}")
    return found if isinstance(found, dict) else {}


def fill_from_json(value: Any, dtype: np.dtype) -> Any:
    """xarray writes a float's `_FillValue` as the Base64 of a double, since JSON has no NaN."""
    if dtype.kind == "f" and isinstance(value, str):
        with contextlib.suppress(ValueError, struct.error):
            value = np.float64(struct.unpack("<d", base64.b64decode(value, validate=True))[0])
    with np.errstate(all="ignore"):
        fits = isinstance(value, np.number) and (
            dtype.kind == "f" or (dtype.kind in "iu" and value.astype(dtype) == value)
        )
        return value.astype(dtype.type) if fits else value


def in_type_of_values(attrs: Attributes, dtype: np.dtype) -> Attributes:
    """JSON loses a number's type. CF gives these the array's, and `_Unsigned` applies only to limits that have it."""
    found = dict(attrs)
    for name in _LIKE_THE_VALUES:
        value = attrs.get(name)
        if isinstance(value, np.ndarray | np.number) and value.dtype == {"i": "i8", "u": "i8"}.get(dtype.kind, "f8"):
            with np.errstate(all="ignore"):
                if dtype.kind in "iuf" and np.all(value.astype(dtype.type) == value):
                    found[name] = value.astype(dtype.type)
    return found


def fill_to_json(value: Any, dtype: np.dtype) -> Any:
    return base64.b64encode(struct.pack("<d", value)).decode() if dtype.kind == "f" else int(value)


def to_json(value: Any) -> Any:
    if isinstance(value, JsonText):
        return json.loads(value)
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float | None) else str(value)


def _value(value: Any, stated: Any) -> Any:
    if isinstance(stated, str) and stated[1:2] in ("i", "u", "f"):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            numbers = np.array(value, np.dtype(stated).newbyteorder("="))
            return numbers.flat[0] if numbers.size == 1 else numbers
    if isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        return value
    with contextlib.suppress(ValueError, OverflowError):
        if (numbers := np.array(value)).dtype.kind in "biuf":
            return numbers[()]
    return JsonText(json.dumps(value, ensure_ascii=False))
