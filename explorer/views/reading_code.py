"""Python that reads a rectangle of a variable, with the decoding and the arithmetic spelled out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.api.resolving import variable_of
from explorer.compute.derived import columns_of
from explorer.decode.array import Array
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Pick, as_array
from explorer.errors import ExplorerError
from explorer.series.source import SeriesSource
from explorer.store.model import parent
from explorer.store.source import Source
from explorer.views.comparing import comparison
from explorer.views.request import Request

PART_CODE = {"amplitude": "np.abs({})", "phase": "np.angle({})", "real": "{}.real", "imaginary": "{}.imag"}
_MOST_WEIGHTS = 10_000
"""No more than these are written out as numbers."""


def local_target(source: Source) -> str | list[str] | None:
    """What `explorer.open` takes for this file or series, from any folder; None if it is not on this machine."""
    if not isinstance(source, SeriesSource):
        return source.path
    return source.given_paths() or None  # A list, because `explore` would browse a folder and not join its files.


def _source(array: Array) -> str | list[str]:
    if (source := local_target(array.snapshot.source)) is None:
        raise ExplorerError("Code can be written only for local files.")
    return source


def file_of(array: Array) -> str | list[str]:
    """For a formula, it is the one that the formula was typed in."""
    return (not array.is_stored and local_target(variable_of(array).store.file.source)) or _source(array)


def _opening(array: Array) -> tuple[str, str]:
    """The line that opens its file as `store`, and the expression for the variable."""
    variable = f"store[{array.path!r}]" if array.is_stored else f"store.compute({variable_of(array).formula!r})"
    return f'with explorer.open({file_of(array)!r}, errors="mask") as store:', variable


def block_lines(name: str, request: Request, spans: dict[int, range], imports: set[str]) -> list[str]:
    """A rectangle of what the request draws, with these axes in storage order."""
    view = request.view
    picks = spans | {axis: request.cells_along(axis) for axis in view.reduce}
    part = view.part if request.shows_derived else None
    lines = _reading(name, request.scene.array, picks, view.index, part, imports)
    if view.difference and request.other:
        lines += [*_reading_other(request, picks, part, imports), f"{name} = {name}.astype(float) - other"]
    if view.reduce:
        lines += _reducing(name, request, picks, imports)
    return lines


def span_over(cells: Pick) -> range:
    return cells if isinstance(cells, range) else range(int(cells.min()), int(cells.max()) + 1)


def _reading_other(request: Request, picks: Mapping[int, range], part: str | None, imports: set[str]) -> list[str]:
    """The cells that match ours, where the other variable has its labels in another order."""
    assert request.other
    orders, kept = comparison(request.scene, request.other).orders, sorted(picks)
    index = tuple(
        int(orders[axis][at]) if axis in orders and axis not in picks else at
        for axis, at in enumerate(request.view.index)
    )
    if -1 in index:
        return ["other = np.nan  # The other variable has no such step."]
    wanted = {axis: order[as_array(picks[axis])] for axis, order in orders.items() if axis in picks}
    spans = {axis: span_over(cells.clip(0)) for axis, cells in wanted.items() if len(cells)}
    lines = _reading("other", request.other.array, {**picks, **spans}, index, part, imports)
    for axis, span in spans.items():
        order, position = indices_text(wanted[axis].clip(0) - span.start), kept.index(axis)
        lines.append(f"other = other.take({order}, axis={position}).astype(float)  # in the order of the first")
        if (lacking := np.flatnonzero(wanted[axis] < 0)).size:
            lines.append(f"other[{':, ' * position}{indices_text(lacking)}] = np.nan  # It has no such steps.")
    return lines


def _is_hdf5_or_netcdf(array: Array) -> bool:
    snapshot = array.snapshot
    if isinstance(snapshot.source, SeriesSource):
        return False
    return bool(snapshot.hdf5) or snapshot.remember("format", snapshot.reader.format).startswith("netCDF-3")


def _reading(
    name: str, array: Array, picks: Mapping[int, range], index: tuple[int, ...], part: str | None, imports: set[str]
) -> list[str]:
    info, path, key = array.info, _source(array), _key(picks, index)
    # The others cannot join files or characters, read a null dataspace, or find a name whose bytes are escaped.
    is_joined_text = array.shape != info.shape
    if array.is_corrected:
        imports.add("import explorer")
        return [f'with explorer.open({path!r}, errors="mask") as store:', f"    {name} = store[{info.path!r}][{key}]"]
    # The raw values of an assembled array can have another type or shape, so no recipe leads from them to its own.
    is_assembled = not (array.is_stored or variable_of(array).is_computed)
    if not array.is_stored:
        imports.add("import explorer")
        opening, variable = _opening(array)
        as_it_is = is_joined_text or (is_assembled and not array.time)
        lines = [opening, f"    {name} = {variable}{'' if as_it_is else '.raw'}[{key}]"]
    elif not _is_hdf5_or_netcdf(array) or is_joined_text or info.null or "\\x" in info.path:
        imports.add("import explorer")
        lines = [
            f'with explorer.open({path!r}, errors="mask") as store:',
            f"    {name} = store[{info.path!r}]{'' if is_joined_text else '.raw'}[{key}]",
        ]
    elif info.netcdf and info.dtype.kind in "iufS" and not info.enum:
        imports.add("import xarray as xr")
        group = f", group={parent(info.path)!r}" if parent(info.path) != "/" else ""
        lines = [
            f"with xr.open_dataset({path!r}{group}, decode_cf=False) as file:",
            f"    {name} = file[{info.name!r}][{key}].values",
        ]
    else:
        imports.add("import h5py")
        if any(each.id > 6 for each in info.storage.filters):
            imports.add("import hdf5plugin")
        lines = [f"with h5py.File({path!r}) as file:"]
        if info.type_name == "array":
            lines += [
                f"    dataset, key = file[{info.path!r}], np.index_exp[{key}]  # Each of its cells is an array.",
                f"    {name} = dataset[key[: dataset.ndim]][(..., *key[dataset.ndim :])]",
            ]
        else:
            lines.append(f"    {name} = file[{info.path!r}][{key}]")
    recipe = Recipe.unchanged(info.dtype) if is_assembled and not array.time else array.recipe
    if array.numeric and recipe.stored.kind != info.dtype.kind:
        lines.append(f"{name} = {name}.astype(np.{recipe.stored.name})  # stored as signed")
    tests = [
        f"({name} {sign} {_literal(limit)})"
        for rule in recipe.rules
        for sign, limit in (("==", rule.marker), ("<", rule.low), (">", rule.high))
        if limit is not None
    ]
    if tests:
        lines.append(f"{name} = np.ma.masked_where({' | '.join(tests)}, {name})")
    if recipe.packed or (tests and not recipe.needs_mask):
        floating = f"np.ma.filled({name}.astype(np.{recipe.dtype.name}), np.nan)"
        steps = "".join(
            f" {sign} {_literal(value)}"
            for sign, value in (("*", recipe.scale), ("+", recipe.offset))
            if value is not None
        )
        lines.append(f"{name} = {floating}{steps}")
    if array.time:
        lines.append(f"# These are times, in {info.attrs.get('units')!r}.")
    if part:
        whole = f"({name}['real'] + 1j * {name}['imag'])" if info.dtype.names else name
        is_complex = info.dtype.kind == "c" or info.dtype.names == ("real", "imag")
        field, within = ("", ()) if is_complex else columns_of(info.dtype)[part]
        column = f"{name}[{field!r}]" + (f"[..., {str(list(within))[1:]}" if within else "")
        lines.append(f"{name} = {PART_CODE[part].format(whole) if is_complex else column}")
    return lines


def _reducing(name: str, request: Request, picks: Mapping[int, range], imports: set[str]) -> list[str]:
    view, kept = request.view, sorted(picks)
    axes = tuple(kept.index(axis) for axis in view.reduce)
    lines = [f"{name} = np.ma.masked_invalid({name}.astype(float))"]
    if view.reduction == "missing":
        return [f"{name} = np.isnan(np.ma.filled({name}.astype(float), np.nan)).mean(axis={axes})"]
    weights = request.area_weights(view.reduce) if view.reduction in ("mean", "std") else []
    if not weights:
        return [*lines, f"{name} = {name}.{view.reduction}(axis={axes}).filled(np.nan)"]
    if all(each.size == max(each.shape) <= _MOST_WEIGHTS and np.argmax(each.shape) in view.reduce for each in weights):
        lines.append(f"weights = np.ones({name}.shape)")
        for along in (each for each in weights if not np.allclose(each, each.flat[0], rtol=1e-12, atol=0)):
            numbers, shape = [float(f"{each:.10g}") for each in along.flat], tuple(along.shape[axis] for axis in kept)
            lines.append(f"weights *= np.reshape({numbers}, {shape})  # the cells' areas")
    else:
        imports.add("import explorer")
        opening, variable = _opening(request.scene.array)
        lines.append(opening)
        lines.append(f"    weights = {variable}.area_weights(np.s_[{_key(picks, view.index)}])")
    lines.append(f"mean = np.ma.average({name}, {axes}, weights, keepdims=True)")
    result = (
        f"mean.squeeze({axes})"
        if view.reduction == "mean"
        else f"np.sqrt(np.ma.average(({name} - mean) ** 2, {axes}, weights))"
    )
    return [*lines, f"{name} = {result}.filled(np.nan)"]


def _key(picks: Mapping[int, range], index: tuple[int, ...]) -> str:
    parts = (f"{picks[axis].start}:{picks[axis].stop}" if axis in picks else str(at) for axis, at in enumerate(index))
    return ", ".join(parts) or "..."


def indices_text(indices: np.ndarray) -> str:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return f"np.r_[{', '.join(f'{run[0]}:{run[-1] + 1}' if len(run) > 1 else str(run[0]) for run in runs)}]"


def _literal(value: Any) -> str:
    if value.dtype.kind != "f":
        return str(value)
    return f"np.{value.dtype.name}({value!s})" if np.isfinite(value) else f"float('{value}')"


def with_store(array: Array, reading: Sequence[str], imports: set[str]) -> list[str]:
    """These lines, with the array's file open as `store`."""
    imports.add("import explorer")
    return [_opening(array)[0], *(f"    {line}" for line in reading)]
