"""What the parent asks the child to write. Nothing here imports h5py."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.store.model import Attributes, Box, Filter

RESERVED_ATTRIBUTES = frozenset(
    {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"}
    | {"_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_nc3_strict"}
)
"""netCDF-4 uses these attributes to describe its dimensions and itself."""


def unreserved(name: str) -> str:
    """The name under which netCDF-4 can keep an attribute that came from elsewhere."""
    return f"hdf5_{name}" if name in RESERVED_ATTRIBUTES else name


@dataclass(frozen=True)
class NewDimension:
    group: str
    name: str
    length: int
    unlimited: bool


@dataclass(frozen=True, eq=False)
class NewVariable:
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    dims: tuple[str, ...]
    chunks: tuple[int, ...] | None
    filters: tuple[Filter, ...]
    fill: Any = None
    kept: bool = False
    """Whether its layout and filters are those of the input."""
    address: int | None = None
    """The address, in the input, of the dataset that it is a copy of."""
    boxes: list[Box] | None = None
    """The parts that libhdf5 copies by itself; None if the parent sends the values."""
    attrs: Attributes = field(default_factory=dict)
    """Written after, and in place of, those that are copied from the input."""
    enum: dict[str, int] | None = None
    element: np.dtype | None = None
    """The type within each row of ragged data."""


@dataclass(frozen=True, eq=False)
class NewNetcdf:
    groups: dict[str, Attributes]
    """Parents come first."""
    dimensions: list[NewDimension]
    variables: list[NewVariable]


Chunk = tuple[tuple[int, ...], int, Any]
"""The index of its first cell, its filter mask, and its stored bytes."""
Slab = tuple[tuple[int, ...], None, np.ndarray]
"""The index of its first cell, and values that libhdf5 is to store."""
Parts = dict[bytes, list[Chunk | Slab]]
"""Values to write, by the stored name of their variable."""
