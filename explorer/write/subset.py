"""Writes selections of variables as a new netCDF-4 file, with their stored values and attributes."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.statistics import statistics
from explorer.decode.array import Array, Errors
from explorer.decode.selection import Selection
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, Box, Storage, parent, text_attribute
from explorer.store.netcdf3 import default_fill
from explorer.write import contents
from explorer.write.hdf5.blueprint import RESERVED_ATTRIBUTES, NewDimension, NewNetcdf, NewVariable
from explorer.write.output import written_whole
from explorer.write.settings import Settings
from explorer.write.targets import target_of
from explorer.write.transfer import Transfer
from explorer.write.writer import Writer, memory_bytes


def with_coordinates(array: Array, selection: Selection) -> dict[str, Selection]:
    """A selection of one variable, and the matching selections of its coordinates, bounds and grid mapping."""
    snapshot = array.snapshot
    keys: dict[tuple[str, int], Any] = {}
    for axis, (dim, length) in enumerate(zip(array.dims, array.shape, strict=True)):
        indices = selection.indices(axis)
        if isinstance(indices, range):
            indices = slice(indices.start, None if indices.stop < 0 else indices.stop, indices.step)  # type: ignore[assignment]
        keys.setdefault((dim.name, length), indices if axis in selection.kept_axes else selection.picks[axis][0])
        if dim.scale and len((scale := snapshot.node(dim.scale)).dims) == 1:  # type: ignore[attr-defined]
            keys.setdefault((scale.dims[0].name, length), keys[dim.name, length])  # type: ignore[attr-defined]
    joins_chars = len(array.shape) < len(array.info.shape)
    found = {array.path: selection.with_whole_axis(array.info.shape[-1]) if joins_chars else selection}
    for path in contents.with_companions(snapshot, [array.path])[1:]:
        other = array.sibling(path, raw=True)
        axes = zip(other.dims, other.shape, strict=True)
        found[path] = other.select(tuple(keys.get((dim.name, length), slice(None)) for dim, length in axes))
    return found


def write_subset(
    array: Array,
    selections: Mapping[str, Selection],
    target: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    force: bool = False,
    errors: Errors = "raise",
    job: Job | None = None,
) -> None:
    """`selections` maps the paths of variables in `array`'s file to selections of their raw values.

    They all go into the root group. An axis that an integer picks is dropped, so its coordinate becomes a scalar.
    """
    snapshot, job = array.snapshot, job or Job()
    dimensions: dict[Any, NewDimension] = {}
    transfers: list[Transfer] = []
    for path, selection in selections.items():
        source = array.sibling(path, raw=True)
        dims = tuple(_dimension(dimensions, source, selection, axis) for axis in selection.kept_axes)
        name = _unused(source.info.name, {each.variable.path[1:] for each in transfers})
        transfers.append(_transfer(source, selection, f"/{name}", dims, settings or Settings(level=4), errors))
    scalars = [each.variable.path[1:] for each in transfers if _became_scalar(each, array)]
    variables = [each.variable for each in transfers]
    for variable in variables:
        if scalars and variable.path == f"/{array.info.name}":
            named = [*text_attribute(array.attrs, "coordinates").split(), *scalars]
            variable.attrs["coordinates"] = " ".join(dict.fromkeys(named)).encode()
    groups = reversed(contents.lineage(parent(array.path)))
    attrs = {name: value for group in groups for name, value in snapshot.node(group).attrs.items()}
    layout = NewNetcdf({"/": _netcdf_attributes(attrs)}, list(dimensions.values()), variables)
    inputs = (snapshot.source.path, *(file for each in transfers for file in each.array.info.files))
    with written_whole(target, force, inputs) as partial:
        writer = Writer(partial, target)
        writer.fill(transfers, writer.create_netcdf(layout), memory_bytes(None), job)


def _became_scalar(transfer: Transfer, main: Array) -> bool:
    return not transfer.variable.shape and any(dim.scale == transfer.array.path for dim in main.dims)


def _dimension(known: dict[Any, NewDimension], array: Array, selection: Selection, axis: int) -> NewDimension:
    """Axes share a dimension if they share its name and pick the same cells of it."""
    indices, dim = selection.indices(axis), array.dims[axis]
    key = (dim.name, indices if isinstance(indices, range) else indices.tobytes())
    if key not in known:
        name = _unused(dim.name.replace("/", "_"), {each.name for each in known.values()})
        known[key] = NewDimension("/", name, len(indices), unlimited=not len(indices))
    return known[key]


def _unused(name: str, taken: set[str]) -> str:
    return next(each for n in range(1, len(taken) + 2) if (each := name if n == 1 else f"{name}_{n}") not in taken)


def _transfer(
    array: Array, selection: Selection, path: str, dims: tuple[NewDimension, ...], settings: Settings, errors: Errors
) -> Transfer:
    info = array.info
    dtype, element = _netcdf_type(array)
    if _holds_default_fill(array, selection):
        dtype = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    attrs = info.attrs | (info.coding or {})
    fill = attrs.get("_FillValue")
    if dtype.kind in "iuf" and isinstance(fill, np.number) and info.dtype.itemsize != dtype.itemsize:
        fill = attrs["_FillValue"] = fill.astype(dtype)
    # A damaged cell needs a marker, or it would pass for a value.
    rule = next((each for each in array.sibling(array.path).recipe.rules if each.marker is not None), None)
    marker = np.nan if dtype.kind == "f" else rule.marker.view(info.dtype.newbyteorder("=")) if rule else None

    def read(box: Box) -> np.ndarray:
        part = selection
        for axis, cells in zip(selection.kept_axes, box, strict=True):
            part = part.narrowed(axis, cells.start, cells.stop)
        values = array.read(part, "raise" if marker is None else errors)
        if element is not None:  # A cell beyond the stored extent comes as b"".
            for index, row in np.ndenumerate(values):
                values[index] = row if isinstance(row, np.ndarray) else np.empty(0, element)
        return values if marker is None else np.ma.filled(values, marker)

    kept = tuple(
        replace(info.dims[axis], unlimited=dim.unlimited) for axis, dim in zip(selection.kept_axes, dims, strict=True)
    )
    new = replace(
        info, shape=selection.shape, dims=kept, dtype=dtype, null=False, storage=Storage("memory", selection.shape)
    )
    target = target_of(new, Settings() if info.enum else settings, netcdf=True)
    variable = NewVariable(
        path,
        selection.shape,
        dtype,
        tuple(dim.name for dim in dims),
        target.chunks,
        target.filters,
        fill if isinstance(fill, np.number) and fill.dtype == dtype else None if info.enum else default_fill(dtype),
        attrs=_netcdf_attributes(attrs),
        enum=info.enum,
        element=element,
    )
    return Transfer(array, variable, target.keep_bits, read)


def _holds_default_fill(array: Array, selection: Selection) -> bool:
    """Whether netCDF would take values of plain HDF5 for missing, such as a saturated pixel's 65535."""
    info = array.info
    declared = info.netcdf or info.enum or {"_FillValue", "_Unsigned"} & {*info.attrs, *(info.coding or ())}
    if declared or info.dtype.kind not in "iu" or info.dtype.itemsize not in (2, 4):
        return False
    found = statistics(array, selection, "mask")
    return bool(found.min <= default_fill(info.dtype) <= found.max)


def _netcdf_type(array: Array) -> tuple[np.dtype, np.dtype | None]:
    """The nearest netCDF type that holds every value exactly, and the type within ragged rows."""
    info, dtype = array.info, array.info.dtype
    if info.problem:
        raise ExplorerError(f"{array.label}: {info.problem}")
    if info.text_encoding and dtype != "S1":
        return np.dtype(object), None
    if info.type_name == "variable-length" and all(info.shape):
        row = array.read(array.select((0,) * len(info.shape)))[()]
        if isinstance(row, np.ndarray) and row.dtype.kind in "iuf" and row.dtype.isnative:
            return dtype, row.dtype
    fields = [dtype[name] for name in dtype.names or ()]
    if fields and all(each.base.kind in "iuf" and default_fill(each.base) is not None for each in fields):
        return np.dtype([(name, dtype[name].newbyteorder("=")) for name in dtype.names or ()], align=True), None
    widened = {"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:])
    if widened in ("S1", "c8", "c16") or (dtype.kind in "iufb" and default_fill(np.dtype(widened)) is not None):
        return np.dtype(widened), None
    raise ExplorerError(f"{array.label}: netCDF has no type for its {info.type_name} values")


def _netcdf_attributes(attrs: Attributes) -> Attributes:
    """What netCDF has no type for becomes text, and a name that it reserves gets a prefix."""
    found = {}
    for name, value in attrs.items():
        values = np.ravel(np.array(value, object) if isinstance(value, list | tuple) and not value else value)
        if values.dtype.kind == "U" and not isinstance(value, str):
            value = values.tolist()
        elif values.dtype.kind in "iufb":
            value = values.astype({"b1": "i1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:]))
        else:
            value = (value if isinstance(value, str) else value_text(value)).encode(errors="replace")
        found[f"hdf5_{name}" if name in RESERVED_ATTRIBUTES else name] = value
    return found
