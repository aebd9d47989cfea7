"""How a series holds each variable, and how one file's values come into that form."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.conventions.flags import Flags
from explorer.conventions.time_axis import NO_TIME, microseconds
from explorer.decode.array import Array, Errors
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.series.outline import Outline
from explorer.series.survey import Form
from explorer.store.model import PACKING_ATTRIBUTES, Storage, VariableInfo

_TIMES_AT_ONCE = 2**16


def describe(
    model: Array, outline: Outline, lengths: dict[str, int], forms: list[Form | None], files: tuple[str, ...]
) -> VariableInfo:
    """`model` is the variable in the first file, and `forms` are its forms in all, or None where they are not known.

    `lengths` are those of the time coordinates.
    """
    info, along = model.info, outline.along.get(model.path)
    shape, dims, tile = list(info.shape), list(info.dims), list(model.chunks.shape)
    by_dim = {dim: lengths[time] for time, dim in outline.times.items() if dim.scale}
    shape = [by_dim.get(dim, length) for dim, length in zip(dims, shape, strict=True)]
    if along and along.added:
        dims.insert(0, outline.times[along.time])
        shape, tile = [lengths[along.time], *shape], [1, *tile]
    elif along:
        shape[along.axis] = lengths[along.time]
        tile[along.axis] = min(tile[along.axis], max(1, info.shape[along.axis]))
    if model.path in outline.times and along:
        tile[along.axis] = max(1, min(shape[along.axis], _TIMES_AT_ONCE))  # The survey has them all in memory.
    storage = Storage("series", tuple(shape), filters=info.storage.filters, tile=tuple(tile))
    info = replace(info, shape=tuple(shape), dims=tuple(dims), storage=storage, files=files, address=None)
    return in_one_form(model, info, forms) if along else info


def in_one_form(model: Array, info: VariableInfo, forms: Sequence[Form | None]) -> VariableInfo:
    """Gives `info` a type and attributes that hold the values of all these forms.

    Numbers that every file stores alike stay as they are stored. Other numbers are unpacked, and other times are
    counted from one date.
    """
    if info.dtype.kind not in "iuf" or info.enum:
        return info
    own, known = Form.of(model), list({id(each): each for each in forms if each}.values())
    flags = functools.reduce(Flags.joined_with, (each.flags for each in known if each.flags), own.flags)
    recoded = any(each.flags and each.flags != own.flags for each in known)
    alike = all(own.stores_like(each) for each in known) and flags == own.flags and not (recoded and own.recipe.packed)
    sure = all(forms)
    if alike and (sure or not (model.time or model.recipe.packed)) and (not model.time or "units" in info.attrs):
        return info
    attrs = {name: value for name, value in info.attrs.items() if name not in PACKING_ATTRIBUTES}
    if model.time:
        dtype = np.dtype(np.int64)
        attrs |= {"units": "microseconds since 1970-01-01", "calendar": model.time.calendar}
        attrs["_FillValue"] = np.int64(NO_TIME)
    else:
        dtype = np.result_type(np.float32 if sure else np.float64, *(each.recipe.dtype for each in (own, *known)))
    if flags.categories:
        names = list(flags.categories.values())
        attrs["flag_values"] = np.array(list(flags.categories), dtype)
        attrs["flag_meanings"] = names if any(" " in each for each in names) else " ".join(names)
    return replace(info, attrs=attrs, dtype=dtype, type_name=dtype.name, netcdf=False)


def read_as(whole: Array, part: Array, selection: Selection, errors: Errors) -> np.ndarray:
    """Cells of `part`, one file's variable, as `whole` stores them."""
    ours, theirs = Form.of(whole), Form.of(part)
    if (ours.units, ours.calendar) != (theirs.units, theirs.calendar):
        here, there = (repr(each.units or each.calendar or "") for each in (theirs, ours))
        raise ExplorerError(f"{part.label} has mismatched units: {here}, but the series has {there}")
    dtype, stored = whole.info.dtype, part.info.dtype
    if not (whole.numeric and part.numeric):
        if not np.can_cast(stored, dtype) or stored.kind != dtype.kind or part.encoding != whole.encoding:
            raise _unlike(whole, part.label)
    elif ours.flags and theirs.flags and ours.flags != theirs.flags:
        numbers = part.numbers(selection, errors)
        try:
            numbers = theirs.flags.recode(numbers, ours.flags)
        except ExplorerError as error:
            raise ExplorerError(f"{part.label} has mismatched flags beside the series: {error}") from None
        return converted(whole, theirs, part.label, numbers)
    elif not ours.stores_like(theirs) or stored.newbyteorder("=") != dtype.newbyteorder("="):
        return converted(whole, theirs, part.label, part.numbers(selection, errors))
    return part.undecoded().numbers(selection, errors).astype(dtype, copy=False)


def converted(whole: Array, form: Form, label: str, numbers: Any) -> np.ndarray:
    """The physical `numbers` of a file's variable, as `whole` stores them."""
    dtype, recipe = whole.info.dtype, whole.recipe
    if whole.time and form.time:
        return microseconds(form.time, numbers)
    given = np.ma.getdata(numbers)
    if (
        dtype.kind == given.dtype.kind == "f"
        and np.can_cast(given.dtype, dtype)
        and not (recipe.rules or recipe.packed)
    ):
        return given.astype(dtype, copy=False)
    missing = np.ma.getmaskarray(numbers) | (given != given)
    with np.errstate(invalid="ignore", over="ignore"):
        values = given.astype(dtype)
        kept = bool((((values.astype(given.dtype) == given) & (values == given)) | missing).all())
    markers = [np.nan] if dtype.kind == "f" else [rule.marker for rule in recipe.rules if rule.marker is not None]
    hidden = any((rule.hides(recipe.native(values)) & ~missing).any() for rule in recipe.rules)
    if recipe.packed or recipe.stored.kind != dtype.kind or hidden or not kept or (missing.any() and not markers):
        raise _unlike(whole, label)
    if missing.any():
        values[missing] = markers[0]
    return values


def _unlike(whole: Array, label: str) -> ExplorerError:
    return ExplorerError(
        f"{label} has values that the series' {whole.info.type_name} cannot hold; open that file by itself"
    )
