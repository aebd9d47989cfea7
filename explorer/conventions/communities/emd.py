"""Electron microscopy datasets: Berkeley's EMD 0.2 to 1.0, and the unrelated EMD that Velox writes."""

import json
import math
import re
from typing import Any

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied, MetadataError, evenly_spaced
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, join, parent, text_attribute

_DIM = re.compile(r"dim\d+")
_VELOX_IMAGES = "/Data/Image"
_VELOX_MEMBER = re.compile(rf"{_VELOX_IMAGES}/[^/]+/\w+")
_MOST_IMAGES = 16
_MOST_METADATA_BYTES = 2**22


def applies(array: Array) -> bool:
    if not (array.is_stored and array.shape) or array.info.netcdf:
        return False
    if _VELOX_MEMBER.fullmatch(array.path):
        return _is_velox(array.snapshot)
    return _holds_an_array(array.snapshot.node(parent(array.path)))


def refine(array: Array, hints: Hints) -> None:
    is_velox = _VELOX_MEMBER.fullmatch(array.path)
    if array.info.name != "Data" if is_velox else _DIM.fullmatch(array.info.name):
        hints.is_metadata = True
    elif is_velox:
        _refine_velox(array, hints)
    else:
        _refine_berkeley(array, hints)


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """Velox's largest image. Its metadata and its stream of X-ray counts are often larger still."""
    if not (group in ("/", "/Data", _VELOX_IMAGES) and not snapshot.node("/").attrs and _is_velox(snapshot)):
        return None
    images = [Array.at(snapshot, join(each.path, "Data")) for each in snapshot.children(_VELOX_IMAGES, 0, _MOST_IMAGES)]
    return max(images, key=lambda each: (each.numeric, math.prod(each.shape))).path


def _holds_an_array(group: NodeInfo) -> bool:
    return [str(each) for each in np.ravel(group.attrs.get("emd_group_type", ()))] in (["1"], ["array"])


def _refine_berkeley(array: Array, hints: Hints) -> None:
    home = parent(array.path)
    first = 0 if variable_at(array, join(home, "dim0")) else 1  # EMD 1.0 counts from 0.
    dims = [variable_at(array, join(home, f"dim{axis + first}")) for axis in range(len(array.shape))]
    if _is_stacked_first(array, dims[-1]):
        dims = [dims[-1], *dims[:-1]]
    for axis, (length, dim) in enumerate(zip(array.shape, dims, strict=True)):
        if not dim:
            continue
        title = text_attribute(dim.attrs, "name").strip("_")
        attrs = {"long_name": title or dim.info.name, "units": _plain_units(text_attribute(dim.attrs, "units"))}
        name = re.sub(r"\W+", "_", title).strip("_")
        if not name or name in hints.names.values() or variable_at(array, join(home, name)):
            name = f"axis_{axis + first}"
        hints.names[axis] = name
        if found := _coordinate(dim, name, axis, length, attrs):
            hints.implied.append(found)
            hints.stated_in += (dim.path,)
        else:
            hints.notes.append(f"{name} is shown by index: {dim.path} has neither two coordinates nor {length:,}")


def _is_stacked_first(array: Array, last: Array | None) -> bool:
    """The last dim of a stack has its labels. EMD 1.0 stacks along the first axis, and its drafts along the last."""
    if not (last and text_attribute(last.attrs, "name") == "_labels_" and last.shape == array.shape[:1]):
        return False
    is_draft = text_attribute(array.snapshot.node(parent(array.path)).attrs, "emd_group_type") != "array"
    return not (is_draft and last.shape == array.shape[-1:])


def _coordinate(dim: Array, name: str, axis: int, length: int, attrs: dict[str, Any]) -> Implied | None:
    """Some writers store a column. Two values are the first two of an evenly spaced axis."""
    if dim.shape == (length,):
        return Implied(name, (axis,), dim, attrs)
    if not dim.numeric:
        return None
    if dim.shape == (length, 1):
        return Implied(name, (axis,), lambda index: floats(dim, (index, 0)), attrs)
    if math.prod(dim.shape) != 2:
        return None
    start, second = floats(dim).ravel()
    return evenly_spaced(name, axis, start, second - start, attrs) if 0 < abs(second - start) < math.inf else None


def _plain_units(text: str) -> str:
    """Gives "nm" for [n_m], and "nm-1 s" for [n_m^-1][s]."""
    factors = re.findall(r"\[(.*?)\]", text)
    return " ".join(re.sub("[_^]", "", each) for each in factors) if factors else text


def _is_velox(snapshot: Snapshot) -> bool:
    def look() -> bool:
        if "Version" not in snapshot.reader.names("/", 0, 64):
            return False
        version = Array.at(snapshot, "/Version")
        return version.shape in ((), (1,)) and "Velox" in str(version.read(version.select()).tolist())

    return snapshot.remember("is Velox", look)


def _refine_velox(array: Array, hints: Hints) -> None:
    """An image is (y, x, frame)."""
    if len(array.shape) != 3:
        return
    hints.plane, hints.downward, hints.names = (0, 1), {0}, {0: "y", 1: "x", 2: "frame"}
    try:
        metadata = _velox_metadata(array)
        result, found = metadata["BinaryResult"], []
        for axis, name, side in ((0, "y", "height"), (1, "x", "width")) if "PixelSize" in result else ():
            start, step = float(result.get("Offset", {}).get(name, 0)), float(result["PixelSize"][side])
            if not (math.isfinite(start) and 0 < step < math.inf):
                raise ValueError(step)
            units = str(result.get(f"PixelUnit{name.upper()}", ""))
            found.append(evenly_spaced(name, axis, start, step, {"units": units, "axis": name.upper()}))
    except (MetadataError, ValueError, TypeError, LookupError, AttributeError):
        hints.notes.append("The axes are in pixels, because the image's Metadata gives no usable PixelSize")
        return
    hints.implied += found
    hints.stated_in += ("/Version", join(parent(array.path), "Metadata"))
    if detector := result.get("Detector"):
        hints.describe(array.path, long_name=str(detector))


def _velox_metadata(array: Array) -> Any:
    """The first frame's. Each column is JSON, padded with zeros."""
    table = variable_at(array, join(parent(array.path), "Metadata"))
    if not table or len(table.shape) != 2 or table.dtype != np.uint8 or not all(table.shape):
        raise MetadataError("there is no Metadata")
    text = table.read(table.select((slice(_MOST_METADATA_BYTES), 0))).tobytes()
    return json.loads(text.partition(b"\0")[0].decode(errors="replace"))
