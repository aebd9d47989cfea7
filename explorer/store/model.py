"""Frozen descriptions of what a file holds, and the contract of the readers that give them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Protocol

import numpy as np

from explorer.store.chunk_index import ChunkIndex, Locations
from explorer.store.source import Source

Attributes = dict[str, Any]
Box = tuple[slice, ...]
Layout = Literal[
    "contiguous", "records", "chunked", "compact", "virtual", "external", "memory", "series", "computed",
    "messages", "HDF4", "OPeNDAP", "plug-in",
]  # fmt: skip

PACKING_ATTRIBUTES = (
    *("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"),
    *("scale_factor", "add_offset", "_Unsigned"),
)
CODING_ATTRIBUTES = (*PACKING_ATTRIBUTES, "units", "calendar")
"""All that says what a stored number means."""
FLAG_ATTRIBUTES = ("flag_values", "flag_masks", "flag_meanings")
ScanDepth = Literal["coding", "values", "attributes"]
"""What a `QuickScan` holds: the attributes that give values their meaning, those and the values, or all attributes."""


class Cell(IntEnum):
    """Why a cell holds what it holds."""

    VALID = 0
    MISSING = 1
    UNWRITTEN = 2
    DAMAGED = 3


@dataclass(frozen=True)
class Filter:
    id: int
    name: str
    options: tuple[int, ...] = ()


@dataclass(frozen=True)
class Dimension:
    name: str
    scale: str | None = None
    """The path of the variable that holds its coordinates."""
    unlimited: bool = False
    named: bool = True
    """False where the file gives no name, and this one is made up."""


@dataclass(frozen=True, eq=False)
class Storage:
    """Where a variable's bytes are, and what was done to them."""

    layout: Layout
    shape: tuple[int, ...]
    """The stored extent. In netCDF-4 it can be shorter than an unlimited dimension."""
    chunks: tuple[int, ...] | None = None
    filters: tuple[Filter, ...] = ()
    direct: bool = False
    """Whether the unfiltered bytes are laid out as NumPy lays out the variable's type."""
    offset: int | None = None
    """Where contiguous data or the first record starts; None if it was never written."""
    record_stride: int = 0
    fill: Any = None
    """What cells that were never written read as; None for zero."""
    padding: Any = None
    """What cells beyond the stored extent read as; None for zero."""
    file: str | None = None
    """The file that holds the bytes, where an external link leads to another one."""
    sources: tuple[str, ...] = ()
    """The files behind a virtual dataset or external storage."""
    tile: tuple[int, ...] | None = None
    """The shape that is best read at a time, where there are no chunks to tell it."""


@dataclass(frozen=True, eq=False)
class ChannelFactors:
    """A further scale for each index along one axis."""

    source: str
    axis: int
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class PixelMask:
    """The cells of the last two axes that are missing in every frame."""

    source: str
    excluded: Callable[[], np.ndarray]
    """Reads the mask, which is true for those cells."""
    marker: Any
    """A stored value that means missing."""


@dataclass(frozen=True, eq=False)
class Recoding:
    """Stored numbers that no scale and offset turn into physical ones."""

    source: str
    convert: Callable[[np.ndarray], np.ndarray]
    """Gives doubles, with NaN for the missing ones."""
    attrs: Attributes
    """CF's, for what it gives."""


Correction = ChannelFactors | PixelMask | Recoding


@dataclass(frozen=True)
class Translation:
    """Where the CF attributes are from that stand for a community's convention."""

    convention: str
    sources: dict[str, str]
    """For each attribute, the file's own attribute or dataset."""
    markers: dict[Any, str]
    """The same for each stored value that means missing."""
    notes: tuple[str, ...]
    nodes: tuple[str, ...]
    """The paths of the groups and datasets that state all this."""
    correction: Correction | None
    """What differs from cell to cell, and so has no attribute."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeInfo:
    """A group, a committed type or a link that leads nowhere. Variables add to it."""

    path: str
    kind: Literal["group", "variable", "type", "link"]
    attrs: Attributes = field(default_factory=dict)
    link: str | None = None
    """The target, if the last step of the path is a soft or external link."""
    address: tuple[str, int] | None = None
    """The same for every path that leads to this object."""
    problem: str | None = None
    """Why the link cannot be followed or the values cannot be read."""
    files: tuple[str, ...] = ()
    """The other files that this description depends on."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, eq=False, kw_only=True)
class VariableInfo(NodeInfo):
    kind: Literal["variable"] = "variable"
    shape: tuple[int, ...]
    dims: tuple[Dimension, ...]
    dtype: np.dtype
    type_name: str
    storage: Storage
    netcdf: bool = False
    default_fill: bool = True
    """False where netCDF's conventions hold, but its default fill value is an ordinary number, as in Zarr."""
    null: bool = False
    """A null dataspace, which has a type but no cells. Its shape is given as (0,)."""
    text_encoding: str | None = None
    """Set where each element is a string."""
    enum: dict[str, int] | None = None
    coding: Attributes | None = None
    """The attributes to decode by, where they are not `attrs`."""
    translation: Translation | None = None
    """Set where `attrs` are not the stored ones, but what a community's convention makes of them."""
    outside_nexus: bool = False
    """Set where its group is known to have no `NX_class`, so that a read need not ask for the group."""

    @property
    def has_default_fill(self) -> bool:
        """Whether netCDF's default fill value means missing, should there be no `_FillValue`."""
        return self.netcdf and self.default_fill


@dataclass(frozen=True)
class Label:
    """What a search needs to know of a node: much cheaper than its NodeInfo."""

    name: str
    kind: str
    address: tuple[str, int] | None
    attrs: Attributes


@dataclass(frozen=True, eq=False)
class QuickScan:
    """What it takes to tell whether a variable continues its namesake in another file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: Attributes
    """Those that `is_scanned` accepts."""
    netcdf: bool
    values: np.ndarray | None = None
    """Raw, and only if they were asked for."""


@dataclass(frozen=True, eq=False)
class StepOrigins:
    """Where each step of a series' variable comes from. Under one `context`, equal tokens mean equal values."""

    axis: int
    tokens: np.ndarray
    context: Any


@dataclass(frozen=True, eq=False)
class BoxValues:
    """Raw values that a reader decoded itself."""

    values: np.ndarray | None
    """None if nothing could be recovered."""
    cells: np.ndarray | None = None
    """A `Cell` for each value, unless all are valid."""
    damage: str | None = None


class Reader(Protocol):
    """One version of one file. Paths are absolute and normalised."""

    def format(self) -> str: ...

    def node(self, path: str) -> NodeInfo: ...

    def count(self, path: str) -> int: ...

    def names(self, path: str, start: int, stop: int | None) -> list[str]: ...

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        """A page of a group. A child that cannot be described comes as a link with a problem."""

    def labels(self, path: str, start: int, stop: int) -> list[Label]: ...

    def stored_bytes(self, path: str) -> int: ...

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        """The written chunks among `coords` (in units of chunks), or all of them."""

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]: ...


class KeyedChunks(Source, Protocol):
    """The chunks of a variable that lie in many objects. It is their source, and an index that looks each one up."""

    is_sharded: bool
    """Whether one object holds several chunks."""

    @property
    def is_quick_to_list(self) -> bool:
        """Whether the whole index can be had without many requests to a server."""

    def locate(self, coords: np.ndarray) -> Locations: ...

    def find(self, coord: Sequence[int]) -> tuple[int, int, int] | None: ...

    def place_of(self, offset: int) -> tuple[str, int]:
        """The key of the object that an offset lies in, and the offset there."""

    def confirm(self, coords: np.ndarray) -> None:
        """Raises FileChangedError unless these chunks are as they were when they were cached."""

    def verify(self, since: float) -> None:
        """Raises FileChangedError if a read that began at `since` (monotonic) may be stale."""


def is_scanned(attribute: str, depth: ScanDepth) -> bool:
    """The libraries' own attributes, such as DIMENSION_LIST and _Netcdf4Dimid, are never."""
    if attribute in CODING_ATTRIBUTES or attribute in FLAG_ATTRIBUTES or attribute == "positive":
        return True
    return depth == "attributes" and not (attribute.isupper() or attribute.startswith(("_Netcdf", "_nc")))


def join(group: str, name: str) -> str:
    """The normal form of a path, which is absolute or relative to `group`."""
    whole = name if name.startswith("/") else f"{group}/{name}"
    return "/" + "/".join(part for part in whole.split("/") if part not in ("", "."))


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def lineage(path: str) -> list[str]:
    """A path and each group above it."""
    paths = [path]
    while paths[-1] != "/":
        paths.append(parent(paths[-1]))
    return paths


def listed_texts(attrs: Attributes, name: str) -> list[str]:
    """An attribute that should be a list of texts. Some writers give a list of one as that text alone."""
    value = attrs.get(name)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each]


def text_attribute(attrs: Attributes, name: str) -> str:
    """An attribute that should be text, or "" if it is absent or something else."""
    value = attrs.get(name)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value.strip() if isinstance(value, str) else ""
