"""Which variable a file opens on: a measurement that varies."""

import math
import re
from collections import deque
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.assembled import array_of, assembly_of
from explorer.conventions.communities import MAIN_VARIABLES, hints_for
from explorer.conventions.references import referring_attributes, words
from explorer.conventions.roles import earth_role
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, parent, text_attribute

_MOST_NODES, _PAGE = 320, 64
_MOST_CANDIDATES = 12
"""The values of so many variables may be looked at."""
_MOST_BYTES = 2**24
"""One look decodes no more than this."""
_WINDOW = 64
_SHORT = 5
"""An axis of so few cells holds components or corners, and makes no picture."""


class _Standing(IntEnum):
    STRUCTURE = 0
    """It says where, when or which: a coordinate, bounds, connectivity, an identifier or metadata."""
    QUALITY = 1
    """It tells about other values or about the grid: a flag, an error, a mask or a cell's size."""
    BACKGROUND = 2
    """It is measured, but is the setting of the others, as the sea floor is."""
    MEASUREMENT = 3


_STRUCTURE_WORDS = re.compile(
    r"\b(bnds|bounds|vertices|conn|connectivity|coords?|d?time|timestamps?|date|palette|metadata|lookup|indptr"
    r"|on (cell|edge|vertex))\b"
    r"|^(([xyz]|lon|lat)( (cell|edge|vert|vertex|rho|psi|[cuv]))?|boundary.*|axis\d|dim\d)$"
)
_NUMBERING_WORDS = re.compile(
    r"\b(index|indices|ids?|count|number|connectivity|surrounding|neighbou?r(s|ing)?|adjacent|elements?)\b"
)
_QUALITY_WORDS = re.compile(
    r"\b(qc|qa|flags?|(land|lake|sea|[tuvf])?mask|errors?|err|uncertainty|precision|quality|status|weights?|histogram\d*"
    r"|flatfield|mapfac|(sin|cos)alpha|areacell[ao]|area (cell|triangle)|(cell|element|grid) area|coriolis"
    r"|d[cv] edge|angle edge|mesh density|kite areas)\b"
    r"|^(area|angle|pm|pn|dndx|dmde|d[xyz][tuv]?|e[123][tuvwf]( 0)?|gw|[tu]area|art[12])$"
)
_BACKGROUND_WORDS = re.compile(r"\b(bathymetry|orog|orography|topography|zenith|azimuth)\b|^(elev|elevation|depth)$")
_COORDINATE_NAMES = ("time", "depth", "height", "altitude", "projection_x_coordinate", "projection_y_coordinate")
_QUALITY_NAMES = re.compile(r"_flag$|_mask$|standard_error$|number_of_observations$|cell_|^coriolis|^angle_of_rotation")
_BACKGROUND_NAMES = re.compile(r"sea_floor_depth|^surface_altitude")
_BY_CONTENT_TYPE = {
    "coordinate": _Standing.STRUCTURE,
    "referenceInformation": _Standing.QUALITY,
    "qualityInformation": _Standing.QUALITY,
    "auxiliaryInformation": _Standing.BACKGROUND,
}
"""The values of ACDD's `coverage_content_type`."""
_STRUCTURE_ATTRIBUTES = ("cf_role", "sample_dimension", "instance_dimension", "start_index", "compress")
_BY_REFERENCE = {
    "formula_terms": _Standing.BACKGROUND,
    "ancillary_variables": _Standing.QUALITY,
    "cell_measures": _Standing.QUALITY,
}
"""A variable that any other attribute names is part of the structure."""
_HIDDEN_GROUP = re.compile(r"/(_i_|#refs#|#subsystem#|optimizer_weights|specifications)")
_SUPPORTING_GROUP = re.compile(
    r"/(meta_?data|geolocation( fields)?|navigation_data|ancillary_data|orbit_info|quality_assessment)(/|$)",
    re.IGNORECASE,
)


def main_variable(snapshot: Snapshot, group: str = "/") -> str | None:
    """What the file's convention names, or else the likeliest of the first few hundred nodes."""
    for named_by in MAIN_VARIABLES:
        try:
            if path := named_by(snapshot, group):
                return path
        except (CancelledError, FileChangedError):
            raise
        except (ExplorerError, ValueError, TypeError, IndexError):
            continue  # Wrong metadata leaves the choice to the general rules.
    variables = [node for node in _survey(snapshot, group) if isinstance(node, VariableInfo)]
    standings = _standings(variables)
    ranked = sorted(variables, key=lambda node: _merit(node, standings[node.path]), reverse=True)
    if len(ranked) < 2:
        return ranked[0].path if ranked else None
    least = min(standings[ranked[0].path], _Standing.BACKGROUND)
    rivals = [node for node in ranked if _is_drawable(node) and standings[node.path] >= least]
    return _first_that_varies(snapshot, rivals) or ranked[0].path


def _survey(snapshot: Snapshot, top: str) -> list[NodeInfo]:
    found: list[NodeInfo] = []
    groups, seen = deque([(top, 0)]), {snapshot.node(top).address}
    while groups and len(found) < _MOST_NODES:
        group, start = groups.popleft()
        try:
            nodes = snapshot.children(group, start, start + _PAGE)
        except ExplorerError:
            continue
        shown = [assembly.chunks.info if (assembly := assembly_of(snapshot, node)) else node for node in nodes]
        found += shown
        for node, array in zip(nodes, shown, strict=True):
            if isinstance(array, VariableInfo) and array.type_name != "struct":
                continue  # The members of a matrix or a table mean nothing alone.
            if node.kind == "group" and (node.address or node.path) not in seen and not _HIDDEN_GROUP.search(node.path):
                seen.add(node.address or node.path)  # type: ignore[arg-type]
                groups.append((node.path, 0))
        if len(nodes) == _PAGE and _is_preamble(nodes):
            groups.appendleft((group, start + _PAGE))
    return found


def _is_preamble(nodes: list[NodeInfo]) -> bool:
    """Models write dozens of settings and grid arrays before their first field."""
    variables = [node for node in nodes if isinstance(node, VariableInfo) and node.netcdf]
    fields = (node for node in variables if _is_drawable(node) and _long_axes(node) and _is_in_time(node))
    return bool(variables) and not any(_own_standing(node) == _Standing.MEASUREMENT for node in fields)


def _standings(variables: list[VariableInfo]) -> dict[str, _Standing]:
    referred: dict[str, _Standing] = {}
    for node in variables:
        for attribute in (*referring_attributes(node.attrs), "PALETTE"):
            for word in words(node.attrs, attribute):
                # Some files list a variable among its own coordinates.
                if (name := word.rpartition("/")[2]) != node.name:
                    standing = _BY_REFERENCE.get(attribute, _Standing.STRUCTURE)
                    referred[name] = min(standing, referred.get(name, standing))
    return {node.path: min(_own_standing(node), referred.get(node.name, _Standing.MEASUREMENT)) for node in variables}


def _own_standing(node: VariableInfo) -> _Standing:
    attrs, standard = node.attrs, text_attribute(node.attrs, "standard_name")
    name, title = _in_words(node.name), text_attribute(attrs, "long_name").lower()
    is_whole = node.dtype.kind in "iu" and "scale_factor" not in attrs
    if (
        any(dim.scale == node.path for dim in node.dims)
        or any(each in attrs for each in _STRUCTURE_ATTRIBUTES)
        or earth_role(node)
        or text_attribute(attrs, "axis").upper() in ("X", "Y", "T")
        or " since " in units_of(node)
        or (_STRUCTURE_WORDS.search(name) and (len(name) > 1 or node.name.islower()))  # X is often the data.
        or (is_whole and _NUMBERING_WORDS.search(f"{name} {title}"))
    ):
        return _Standing.STRUCTURE
    if (
        "flag_meanings" in attrs
        or _QUALITY_WORDS.search(name)
        or _QUALITY_NAMES.search(standard)
        or title.startswith("coriolis")
        or _SUPPORTING_GROUP.search(parent(node.path))
    ):
        return _Standing.QUALITY
    if (
        text_attribute(attrs, "axis").upper() == "Z"
        or standard in _COORDINATE_NAMES
        or _BACKGROUND_NAMES.search(standard)
        or _BACKGROUND_WORDS.search(name)
        or title.startswith("bathymetry")
    ):
        return _Standing.BACKGROUND
    return _BY_CONTENT_TYPE.get(text_attribute(attrs, "coverage_content_type"), _Standing.MEASUREMENT)


def _in_words(name: str) -> str:
    """Gives "flag precip" for flagPrecip, and "iwc precision" for IWCPrecision."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_\W]+", " ", name).lower().strip()


def _is_drawable(node: VariableInfo) -> bool:
    return not node.problem and math.prod(node.shape) > 1 and (node.dtype.kind in "iufbc" or bool(node.dtype.names))


def _long_axes(node: VariableInfo) -> list[int]:
    """A field in time may have been cut down to a few cells."""
    least = 1 if len(node.shape) > 2 and _is_in_time(node) else _SHORT
    return [length for length in node.shape if length > least]


def _is_in_time(node: VariableInfo) -> bool:
    return any(dim.named and (dim.unlimited or "time" in dim.name.lower()) for dim in node.dims)


def _merit(node: VariableInfo, standing: _Standing) -> tuple[float, ...]:
    size, long = math.prod(node.shape), _long_axes(node)
    return (
        not node.problem and size > 0,
        _is_drawable(node),
        node.dtype.kind not in "SO",
        # A map of classes is what its file is about, if all else is a few numbers.
        bool(long) and standing > _Standing.STRUCTURE,
        standing,
        min(2, len(long)),
        _is_in_time(node),
        round(math.log(math.prod(long), 4)),  # Among variables of about one size, the first in the file wins.
        0 if long else size,
        bool(units_of(node)),
        -node.path.count("/"),
    )


def _first_that_varies(snapshot: Snapshot, rivals: list[VariableInfo]) -> str | None:
    """If none does, the first that has values."""
    arrays = (array_of(snapshot, node.path) for node in rivals[:_MOST_CANDIDATES])
    constant = empty = None
    for array in (each for each in arrays if not hints_for(each).is_metadata):
        if (constant or empty) and not _long_axes(array.info) and _long_axes(rivals[0]):
            break  # A few numbers are no better than a blank frame.
        count = 2 if len(rivals) == 1 else _distinct_values(array)
        if count > 1:
            return array.path
        constant, empty = constant or (array.path if count else None), empty or array.path
    return constant or empty


def _distinct_values(array: Array) -> int:
    """0, 1, or 2 for several. A variable that would take long to judge is taken to have several."""
    if not array.numeric or array.chunks.nbytes > _MOST_BYTES:
        return 2
    ends: set[float] = set()
    try:
        for key in _samples(array):
            if array.chunks.plan(array.select(key).picks).decoded_bytes > _MOST_BYTES:
                return 2
            values = floats(array, key)
            if (values := values[~np.isnan(values)]).size:
                ends |= {values.min(), values.max()}
            if len(ends) > 1:
                return 2
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return 2  # Its view will say what is wrong with it.
    return len(ends)


def _samples(array: Array) -> Iterator[tuple[int | slice, ...]]:
    """A window in the first frame, which mostly settles it, and then all of a small variable or three frames."""
    shape, chunk = array.shape, array.chunks.shape
    plane = [axis for axis, length in enumerate(shape) if length > 1][-2:]
    starts = [length // 2 // side * side for length, side in zip(shape, chunk, strict=True)]
    yield tuple(
        slice(starts[axis], starts[axis] + min(chunk[axis], _WINDOW)) if axis in plane else 0
        for axis in range(len(shape))
    )
    if math.prod(shape) * array.info.dtype.itemsize <= _MOST_BYTES // 4:
        yield (slice(None),) * len(shape)
        return
    for half in range(3):
        yield tuple(slice(None) if axis in plane else (length - 1) * half // 2 for axis, length in enumerate(shape))
