"""Rewriting between netCDF and Zarr or another format, which differ in their dimensions, types and links."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.conventions.subset import Member
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, Box, NodeInfo, VariableInfo, lineage, parent
from explorer.write import reading
from explorer.write.hdf5.blueprint import NewDimension, NewNetcdf, NewVariable, unreserved
from explorer.write.settings import Settings
from explorer.write.subset import enum_with, storage_fill, without_default_fill
from explorer.write.targets import target_of
from explorer.write.transfer import Transfer


def named_dimensions(infos: Iterable[VariableInfo]) -> dict[str, tuple[str, ...]]:
    """For each variable, names that have one length within its group. xarray and netCDF need that."""
    lengths: dict[tuple[str, str], int] = {}
    found = {}
    for info in sorted(infos, key=lambda each: not (each.dims and each.dims[0].name == each.name)):
        names: list[str] = []
        for dim, length in zip(info.dims, info.shape, strict=True):
            stem = dim.name.replace("/", "_") if dim.named else "phony_dim"
            name, number = stem if dim.named else f"{stem}_0", 0
            while lengths.setdefault((parent(info.path), name), length) != length or (name in names and not dim.named):
                name = f"{stem}_{(number := number + 1)}"
            names.append(name)
        found[info.path] = tuple(names)
    return found


def transfer_to_netcdf(array: Array, settings: Settings, dims: tuple[str, ...], job: Job) -> Transfer:
    info = array.info
    is_compressed = info.storage.filters or (array.snapshot.library and len(info.shape) > 1)
    if is_compressed and settings.codec is None and not settings.contiguous:
        settings = replace(settings, codec="deflate")  # Every netCDF reader has it.
    target = target_of(info, settings, True, anew=True)
    dtype, attrs = info.dtype.newbyteorder("="), netcdf_attributes(info)
    if dtype.kind == "V" and not dtype.names:
        raise ExplorerError(f"{array.label} cannot be carried over: its values are opaque bytes")
    if dtype.kind == "b":
        dtype, attrs["dtype"] = np.dtype("i1"), b"bool"  # As xarray writes them.
    elif dtype.kind == "c":
        dtype = np.dtype([(part, f"f{dtype.itemsize // 2}") for part in "ri"])
    elif dtype.kind == "S" and dtype.itemsize > 1:
        dtype = np.dtype(object)
    elif dtype == np.float16:
        dtype = np.dtype(np.float32)
    elif dtype.kind in "iu":
        member = Member(name=info.name, array=array, selection=array.select(), dims=dims, attrs=info.attrs)
        dtype, marker = without_default_fill(member, dtype, job)
        attrs |= marker
    if dtype.kind not in "iuf":
        attrs.pop("_FillValue", None)
    elif isinstance(attrs.get("_FillValue"), np.floating) and dtype.kind == "f":
        attrs["_FillValue"] = attrs["_FillValue"].astype(dtype)

    def read(box: Box) -> np.ndarray:
        values = reading.read_box(array, box)
        return values.astype(values.dtype.newbyteorder("=")).view(dtype) if info.dtype.kind == "c" else values

    chunks = target.chunks and tuple(max(1, min(pair)) for pair in zip(target.chunks, info.shape, strict=True))
    filters = tuple(
        replace(each, options=(dtype.itemsize,)) if each.name == "shuffle" else each for each in target.filters
    )
    fill = info.storage.fill if dtype.kind in "iuf" else None
    if fill is None and info.storage.layout == "series" and dtype.kind in "iuf":
        fill = storage_fill(info, dtype, attrs.get("_FillValue"))
    filters, enum = () if dtype.hasobject else filters, enum_with(info.enum, attrs.get("_FillValue"))
    variable = NewVariable(info.path, info.shape, dtype, dims, chunks, filters, fill, attrs=attrs, enum=enum)
    return Transfer(array, variable, target.keep_bits, None if dtype.kind in "iuf" else read)


def netcdf_layout(groups: Sequence[NodeInfo], transfers: Sequence[Transfer]) -> NewNetcdf:
    """A group uses a dimension of one above it that has the same name and length."""
    variables, lengths = [each.variable for each in transfers], dict[tuple[str, str], int]()
    fixed = {
        name
        for each in transfers
        for name, dim in zip(each.variable.dims, each.array.info.dims, strict=True)
        if not (dim.unlimited and each.variable.chunks)
    }
    for variable in sorted(variables, key=lambda each: each.path.count("/")):
        group = parent(variable.path)
        for name, length in zip(variable.dims, variable.shape, strict=True):
            visible = next((lengths[each, name] for each in lineage(group) if (each, name) in lengths), None)
            if visible != length or any(each.path == f"{group.rstrip('/')}/{name}" for each in variables):
                lengths[group, name] = length
    dimensions = [
        NewDimension(group, name, length, not length or name not in fixed) for (group, name), length in lengths.items()
    ]
    return NewNetcdf({group.path: netcdf_attributes(group) for group in groups}, dimensions, variables)


def netcdf_attributes(node: NodeInfo) -> Attributes:
    def converted(value: Any) -> Any:
        if isinstance(value, str):
            return value.encode(errors="replace")
        if isinstance(value, list):
            return value or b""
        return value.astype("i1") if value.dtype.kind == "b" else value

    return {unreserved(name): converted(value) for name, value in node.attrs.items()}
