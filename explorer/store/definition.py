"""Exactly how a node is stored, as text. A comparison needs this, where reading needs only `NodeInfo`."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_LONGEST = 120
_MOST_LISTED = 1000


@dataclass(frozen=True)
class StoredAttribute:
    value: str | None
    """Its `exact_text`; None if it cannot be read."""
    type: str = ""
    """Its HDF5 type and dataspace."""


@dataclass(frozen=True)
class Definition:
    attributes: dict[str, StoredAttribute]
    """Those that the reader hides are included. In netCDF they are in the order of creation."""
    dimensions: dict[str, str] = field(default_factory=dict)
    """The length of each netCDF dimension that a group declares, used or not, in their order."""
    structure: dict[str, str] = field(default_factory=dict)
    """What else HDF5 says about the node itself, by the name of each aspect."""
    encoding: dict[str, str] = field(default_factory=dict)
    """The same for how its values are stored."""
    regions: str | None = None
    """A checksum of the cells that its region references select."""
    stored_bytes: int | None = None


def exact_text(values: np.ndarray) -> str:
    """A short text that is equal for two arrays only if their cells are, whatever their shapes and byte orders."""
    flat = values.reshape(-1)
    if flat.size > _MOST_LISTED and flat.dtype.kind in "iufc":
        return f"{flat.size:,} numbers, {checksum(flat.astype(flat.dtype.newbyteorder('<')).tobytes())}"
    return shortened(", ".join(map(_cell_text, flat)))


def shortened(text: str) -> str:
    """Cuts a long text, and keeps it distinct from others with a checksum."""
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… ({checksum(text.encode())})"


def checksum(data: bytes) -> str:
    return f"checksum {hashlib.sha256(data).hexdigest()[:16]}"


def dimension_text(length: int, unlimited: bool) -> str:
    return "unlimited" if unlimited else str(length)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, np.ndarray):
        return f"[{exact_text(cell)}]"
    if isinstance(cell, np.void):
        names = cell.dtype.names
        return f"({', '.join(_cell_text(cell[name]) for name in names)})" if names else cell.tobytes().hex()
    if isinstance(cell, np.floating) and np.isnan(cell) and np.signbit(cell):
        return "-nan"
    return repr(bytes(cell)).removeprefix("b") if isinstance(cell, bytes) else str(cell)
