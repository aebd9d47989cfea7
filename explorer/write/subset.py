"""Writes a selection of a variable as a new netCDF-4 file, with its stored values and its attributes."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.conventions.subset import Member, flat_subset
from explorer.decode import recipe
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Piece
from explorer.decode.selection import Selection
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import (
    PACKING_ATTRIBUTES,
    Attributes,
    Box,
    Storage,
    VariableInfo,
    lineage,
    parent,
    text_attribute,
)
from explorer.store.netcdf3 import default_fill
from explorer.write.hdf5.blueprint import NewDimension, NewNetcdf, NewVariable, unreserved
from explorer.write.output import written_whole
from explorer.write.results import as_results
from explorer.write.settings import Settings
from explorer.write.several import side_by_side
from explorer.write.targets import target_of
from explorer.write.transfer import Transfer
from explorer.write.writer import Writer, memory_bytes

_MARKER_CANDIDATES = 2**16


def write_subset(
    array: Array,
    selection: Selection,
    target: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    more: Sequence[tuple[Array, Selection]] = (),
    force: bool = False,
    errors: Errors = "raise",
    job: Job | None = None,
) -> None:
    """Writes a selection of one variable and of any `more`, with all that they need, into the root group."""
    job = job or Job()
    arrays = [array, *(each for each, _ in more)]
    subsets = [flat_subset(*each) for each in ((array, selection), *more)]
    members = side_by_side(subsets)
    if not any(each.is_stored for each in arrays):
        members = as_results(members, arrays, [each[0].name for each in subsets])
    lengths = {name: n for each in members for name, n in zip(each.dims, each.selection.shape, strict=True)}
    dimensions = [NewDimension("/", name, length, unlimited=not length) for name, length in lengths.items()]
    transfers = [_transfer(each, settings or Settings(level=4), errors, job) for each in members]
    variables = [each.variable for each in transfers]
    groups = reversed(lineage(parent(array.path)))
    attrs = {name: value for group in groups for name, value in array.namespace.node(group).attrs.items()}
    histories = [text_attribute(each.namespace.node("/").attrs, "history") for each in arrays if not each.is_stored]
    if more and histories:
        lines = [each.partition("\n")[0] for each in histories] + text_attribute(attrs, "history").splitlines()
        attrs["history"] = "\n".join(dict.fromkeys(lines))
    layout = NewNetcdf({"/": _netcdf_attributes(attrs)}, dimensions, variables)
    read = list(dict.fromkeys(each for source in arrays for each in source.chunks.snapshots))
    with written_whole(target, force, read=read) as partial:
        writer = Writer(partial, target)
        writer.fill(transfers, writer.create_netcdf(layout), memory_bytes(None), job)


def _transfer(member: Member, settings: Settings, errors: Errors, job: Job) -> Transfer:
    array, selection = member.array, member.selection
    info = array.info
    dtype, element = _netcdf_type(array)
    attrs = dict(member.attrs)
    dtype, marker_attrs = without_default_fill(member, dtype, job)
    attrs |= marker_attrs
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
        replace(info.dims[axis], unlimited=not n) for axis, n in zip(selection.kept_axes, selection.shape, strict=True)
    )
    new = replace(
        info, shape=selection.shape, dims=kept, dtype=dtype, null=False, storage=Storage("memory", selection.shape)
    )
    if dtype.hasobject and element is None and isinstance(fill, str):
        attrs["_FillValue"] = [fill]  # netCDF-C requires a string here, where other text attributes are characters.
    target = target_of(new, settings, netcdf=True)
    variable = NewVariable(
        f"/{member.name}",
        selection.shape,
        dtype,
        member.dims,
        target.chunks,
        target.filters,
        storage_fill(info, dtype, fill),
        attrs=_netcdf_attributes(attrs),
        enum=enum_with(info.enum, fill),
        element=element,
    )
    return Transfer(array, variable, target.keep_bits, read)


def enum_with(members: dict[str, int] | None, fill: Any) -> dict[str, int] | None:
    """netCDF requires the fill value of an enum to be one of its members."""
    if not members or not isinstance(fill, np.integer) or fill in members.values():
        return members
    return members | {"_FillValue": int(fill)}


def storage_fill(info: VariableInfo, dtype: np.dtype, declared: Any) -> Any:
    """The HDF5 fill value. Without one, netCDF readers take no byte for missing, as is right for plain HDF5."""
    if isinstance(declared, np.number) and declared.dtype == dtype:
        return declared
    if isinstance(declared, str) and dtype.hasobject and info.text_encoding:
        return declared.encode(errors="replace")
    return None if info.enum or (dtype.itemsize == 1 and not info.netcdf) else default_fill(dtype)


def without_default_fill(member: Member, dtype: np.dtype, job: Job) -> tuple[np.dtype, dict[str, Any]]:
    """A type, and attributes to add, with which netCDF takes none of its values for the default fill value."""
    if not _may_hold_default_fill(member, job):
        return dtype, {}
    # A wider type keeps integers integers in xarray, but would change what packing attributes mean.
    if dtype.kind != "f" and dtype.itemsize < 8 and member.attrs.keys().isdisjoint(PACKING_ATTRIBUTES):
        return np.dtype(f"{dtype.kind}{2 * dtype.itemsize}"), {}
    return dtype, {"_FillValue": _unused_value(member, dtype, job)}


def _may_hold_default_fill(member: Member, job: Job) -> bool:
    """Whether netCDF would take values of plain HDF5 for missing, such as a saturated pixel's 65535."""
    info = member.array.info
    if info.has_default_fill or info.enum or info.dtype.kind not in "iuf":
        return False
    as_netcdf, as_plain = (recipe.resolve(info.dtype, member.attrs, netcdf).rules for netcdf in (True, False))
    if len(as_netcdf) == len(as_plain):
        return False
    fill = default_fill(info.dtype)
    if info.dtype.kind == "f" and member.dims not in ((), (member.name,)) and not member.name.endswith("_bnds"):
        return True  # NaN as the marker costs less than a search. CF wants none on a coordinate or its bounds.
    return any(_of_each_piece(member, lambda values: (values == fill).any(), job))


def _unused_value(member: Member, dtype: np.dtype, job: Job) -> np.number:
    """A marker for missing values that hides no value."""
    if dtype.kind == "f":
        return dtype.type(np.nan)
    # xarray compares the marker as a double, in which a larger one would equal its neighbours.
    candidates = min(np.iinfo(dtype).max, 2**53 - 1) - np.arange(_MARKER_CANDIDATES).astype(dtype)
    used = np.zeros(len(candidates), bool)
    for found in _of_each_piece(member, lambda values: np.isin(candidates, values), job):
        used |= found
    if used.all():
        raise ExplorerError(f"{member.array.label}: netCDF would take one of its values for missing; NPY can hold them")
    return candidates[used.argmin()]


def _of_each_piece(member: Member, function: Callable[[np.ndarray], Any], job: Job) -> Iterator[Any]:
    """Applies a function to the selected stored values, a piece at a time. Damage is left for the copy to report."""

    def apply(piece: Piece) -> tuple[Any, tuple[()]]:
        job.check()
        return function(piece.values), ()

    return (found for found, _ in member.array.scan(member.array.chunks.plan(member.selection.picks), apply))


def _netcdf_type(array: Array) -> tuple[np.dtype, np.dtype | None]:
    """The nearest netCDF type that holds every value exactly, and the type within ragged rows."""
    info, dtype = array.info, array.info.dtype
    if info.problem:
        raise ExplorerError(f"{array.label}: {info.problem}")
    if info.text_encoding and not (info.netcdf and dtype == "S1"):
        return np.dtype(object), None
    if info.type_name == "variable-length" and all(info.shape):
        row = array.read(array.select((0,) * len(info.shape)))[()]
        if isinstance(row, np.ndarray) and row.dtype.kind in "iuf" and row.dtype.isnative:
            return dtype, row.dtype
    fields = [dtype[name] for name in dtype.names or ()]
    if fields and all(each.base.kind in "iuf" and default_fill(each.base) is not None for each in fields):
        # It has no padding, since h5netcdf leaves that out of the type, and the chunks must match.
        return np.dtype([(name, dtype[name].newbyteorder("=")) for name in dtype.names or ()]), None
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
        found[unreserved(name)] = value
    return found
