"""Describes one HDF5 dataset."""

import math
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5s

from explorer import limits
from explorer.errors import ExplorerError
from explorer.store.filter_ids import NAMES
from explorer.store.hdf5.dimensions import Dimensions
from explorer.store.hdf5.indirect import SourceFinder
from explorer.store.hdf5.links import Place, shown
from explorer.store.hdf5.values import plain_dtype, read_attributes, stored_type
from explorer.store.model import Dimension, Filter, Layout, Storage, VariableInfo
from explorer.store.netcdf3 import default_fill

_LAYOUTS: dict[int, Layout] = {
    h5d.COMPACT: "compact",
    h5d.CONTIGUOUS: "contiguous",
    h5d.CHUNKED: "chunked",
    h5d.VIRTUAL: "virtual",
}


def describe(
    place: Place,
    path: str,
    netcdf: bool,
    outside_nexus: bool,
    dimensions: Dimensions,
    finder: SourceFinder,
    still_working: Callable[[], None],
) -> VariableInfo:
    dataset = place.id
    kind, creation = stored_type(dataset.get_type()), dataset.get_create_plist()
    layout = "external" if creation.get_external_count() else _LAYOUTS[creation.get_layout()]
    sources = finder.find(place, creation)
    dtype, problem = kind.dtype, sources.refusal
    if dtype is None:
        dtype, problem = np.dtype("V1"), f"its type ({kind.name}) cannot be decoded: NumPy has nothing like it"

    # To size a virtual dataset, libhdf5 opens its sources.
    space = creation.get_virtual_vspace(0) if layout == "virtual" and sources.refusal else dataset.get_space()
    null = space.get_simple_extent_type() == h5s.NULL
    extent = () if null else space.shape
    dims, shape, netcdf = dimensions.describe(place, path, space, netcdf)
    # The axes of an array type become the variable's last axes, as they do when h5py reads it.
    sample = np.empty(0, dtype)
    base, inner = sample.dtype, (0,) if null else sample.shape[1:]
    dims += tuple(Dimension(f"phony_dim_{len(extent) + axis}", named=False) for axis in range(len(inner)))
    if math.prod(max(1, length) for length in shape + inner) > limits.CELLS:
        raise ExplorerError(f"{path} has an impossible shape, {shape}; the file is probably damaged")

    attrs = read_attributes(dataset, netcdf, still_working)
    direct = not problem and layout in ("contiguous", "chunked") and kind.direct
    if h5py.version.hdf5_version_tuple < (2,) and h5py.h5i.get_file_id(dataset).get_create_plist().get_userblock():
        direct = False  # Some releases leave the user block out of the offsets (HDF5 issue 3003).
    stored_bytes = dataset.get_storage_size() if layout == "contiguous" else 0
    storage = Storage(
        layout,
        extent + inner,
        chunks=creation.get_chunk() + inner if layout == "chunked" else None,
        filters=filters_of(creation),
        direct=direct,
        offset=dataset.get_offset() if stored_bytes else None,
        fill=None if problem else _fill(creation, dtype),
        padding=_netcdf_fill(attrs.get("_FillValue"), base) if shape != extent else None,
        file=place.file,
        sources=tuple(sources.files),
    )
    if storage.offset is not None and direct and stored_bytes < math.prod(extent) * dtype.itemsize:
        problem = "its shape needs more bytes than it has; the file is damaged"
    return VariableInfo(
        path=path,
        attrs=attrs,
        link=place.link,
        address=place.address,
        problem=problem,
        files=tuple(dict.fromkeys((*place.files, *sources.files))),
        shape=shape + inner,
        dims=dims,
        dtype=plain_dtype(base),
        type_name=kind.name,
        storage=storage,
        netcdf=netcdf,
        outside_nexus=outside_nexus,
        null=null,
        text_encoding="utf-8" if kind.is_text else None,
        enum=enum_members(base),
    )


def enum_members(dtype: np.dtype) -> dict[str, int] | None:
    members = h5py.check_enum_dtype(dtype)
    return members and {shown(n) if isinstance(n, bytes) else n: int(code) for n, code in members.items()}


def filters_of(creation: Any) -> tuple[Filter, ...]:
    found = (creation.get_filter(number) for number in range(creation.get_nfilters()))
    return tuple(
        Filter(code, NAMES.get(code) or shown(name).split(";")[0] or f"filter {code}", tuple(options))
        for code, _, options, name in found
    )


def user_fill(creation: Any, dtype: np.dtype) -> np.ndarray | None:
    """The fill value that the writer set, in an array of one cell; None if there is none that h5py can read."""
    defined = creation.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
    if not defined or dtype.subdtype or (dtype.hasobject and not h5py.check_string_dtype(dtype)):
        return None
    # h5py asks for every string's fill as a variable-length one.
    value = np.zeros(1, h5py.string_dtype() if dtype.kind == "S" else dtype)
    creation.get_fill_value(value)
    return value.astype(plain_dtype(dtype))


def _fill(creation: Any, dtype: np.dtype) -> Any:
    if (value := user_fill(creation, dtype)) is None:
        return _empty_cell(dtype.base)[()] if dtype.hasobject else None
    is_unused = creation.get_fill_time() == h5d.FILL_TIME_NEVER and creation.get_layout() != h5d.VIRTUAL
    return None if is_unused else value[0]


def _empty_cell(dtype: np.dtype) -> np.ndarray:
    """What an unwritten cell of a variable-length or reference type reads as."""
    cell = np.zeros((), plain_dtype(dtype))
    for name in dtype.names or ():
        cell[name] = _empty_cell(dtype[name].base)
    if dtype.kind == "O":
        element = h5py.check_vlen_dtype(dtype)
        cell[()] = np.empty(0, plain_dtype(element)) if isinstance(element, np.dtype) else b"" if element else ""
    return cell


def _netcdf_fill(declared: Any, dtype: np.dtype) -> Any:
    if dtype.kind in "iuf" and isinstance(declared, np.number):
        return declared.astype(dtype)
    return _empty_cell(dtype)[()] if dtype.hasobject else default_fill(dtype)
