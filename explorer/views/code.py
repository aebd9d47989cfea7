"""Python that yields the values on screen, and Python that opens the same view."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.compute.derived import columns_of
from explorer.decode.array import Array
from explorer.decode.selection import Pick, as_array
from explorer.errors import ExplorerError
from explorer.store.model import parent
from explorer.views.frame import Frame
from explorer.views.on_screen import shows_derived
from explorer.views.request import Request, comparison
from explorer.views.view import View

_MOST_WEIGHTS = 10_000
"""No more than these are written out as numbers."""
_PARTS = {"amplitude": "np.abs({})", "phase": "np.angle({})", "real": "{}.real", "imaginary": "{}.imag"}


def view_code(file: str | list[str], view: View) -> str:
    settings = "".join(f"    {name}={value!r},\n" for name, value in view.to_json().items())
    return f"import explorer\n\napp = explorer.explore(\n    {file!r},\n{settings})\napp"


def values_code(frame: Frame) -> str:
    """It needs only h5py or xarray, unless it weighs the cells of an irregular grid.

    The decoding is spelled out, because their own differs from ours.
    """
    request, view = frame.request, frame.request.view
    array = request.scene.array
    if array.snapshot.source.path is None:
        raise ExplorerError("Code can be written only for a local file.")
    picks: dict[int, Pick] = dict(frame.drawn.picks)
    picks |= {axis: range(array.shape[axis]) for axis in (*view.reduce, *request.whole_axes)}
    part = view.part if shows_derived(frame) else None
    imports, lines = {"import numpy as np"}, []
    lines += _reading("values", array, picks, view.index, part, imports)
    if view.difference and request.other:
        lines += [
            *_reading_other(request, picks, part, imports),
            "values = values.astype(float) - other",
        ]
    if view.reduce:
        lines += _reducing(request, picks, imports)
    return "\n".join([*sorted(imports), "", *lines, ""])


def _reading_other(request: Request, picks: Mapping[int, Pick], part: str | None, imports: set[str]) -> list[str]:
    """The cells that match ours, where the other variable has its labels in another order."""
    assert request.other
    orders, kept = comparison(request.scene, request.other).orders, sorted(picks)
    index = tuple(int(orders[axis][at]) if axis in orders else at for axis, at in enumerate(request.view.index))
    wanted = {axis: order[as_array(picks[axis])] for axis, order in orders.items() if axis in picks}
    spans = {axis: range(int(cells.min()), int(cells.max()) + 1) for axis, cells in wanted.items()}
    lines = _reading("other", request.other.array, {**picks, **spans}, index, part, imports)
    for axis, cells in wanted.items():
        order = (cells - cells.min()).tolist()
        lines.append(f"other = other.take({order}, axis={kept.index(axis)})  # in the order of the first")
    return lines


def _reading(
    name: str, array: Array, picks: Mapping[int, Pick], index: tuple[int, ...], part: str | None, imports: set[str]
) -> list[str]:
    info, path = array.info, array.snapshot.source.path
    key = _key(picks, index)
    if info.netcdf and info.dtype.kind in "iufS" and not info.enum:
        imports.add("import xarray as xr")
        group = f", group={parent(info.path)!r}" if parent(info.path) != "/" else ""
        lines = [
            f"with xr.open_dataset({path!r}{group}, decode_cf=False) as file:",
            f"    {name} = file[{info.name!r}][{key}].values",
        ]
    else:
        imports |= {
            "import h5py",
            *(["import hdf5plugin"] if any(each.id > 6 for each in info.storage.filters) else []),
        }
        lines = [f"with h5py.File({path!r}) as file:", f"    {name} = file[{info.path!r}][{key}]"]
    recipe = array.recipe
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
        lines.append(f"{name} = {_PARTS[part].format(whole) if is_complex else column}")
    return lines


def _reducing(request: Request, picks: Mapping[int, Pick], imports: set[str]) -> list[str]:
    view, kept = request.view, sorted(picks)
    axes = tuple(kept.index(axis) for axis in view.reduce)
    lines = ["values = np.ma.masked_invalid(values.astype(float))"]
    if view.reduction == "missing":
        return [f"values = np.isnan(np.ma.filled(values.astype(float), np.nan)).mean(axis={axes})"]
    weights = request.area_weights(view.reduce) if view.reduction in ("mean", "std") else []
    if not weights:
        return [*lines, f"values = values.{view.reduction}(axis={axes}).filled(np.nan)"]
    if all(each.size == max(each.shape) <= _MOST_WEIGHTS and np.argmax(each.shape) in view.reduce for each in weights):
        lines.append("weights = np.ones(values.shape)")
        for along in (each for each in weights if not np.allclose(each, each.flat[0], rtol=1e-12, atol=0)):
            numbers, shape = [float(f"{each:.10g}") for each in along.flat], tuple(along.shape[axis] for axis in kept)
            lines.append(f"weights *= np.reshape({numbers}, {shape})  # the cells' areas")
    else:
        imports.add("import explorer")
        array = request.scene.array
        lines.append(f"with explorer.open({array.snapshot.source.path!r}) as store:")
        lines.append(f"    weights = store[{array.path!r}].area_weights(np.s_[{_key(picks, view.index)}])")
    lines.append(f"mean = np.ma.average(values, {axes}, weights, keepdims=True)")
    result = (
        f"mean.squeeze({axes})"
        if view.reduction == "mean"
        else f"np.sqrt(np.ma.average((values - mean) ** 2, {axes}, weights))"
    )
    return [*lines, f"values = {result}.filled(np.nan)"]


def _key(picks: Mapping[int, Pick], index: tuple[int, ...]) -> str:
    return ", ".join(_key_text(picks[axis]) if axis in picks else str(at) for axis, at in enumerate(index)) or "..."


def _key_text(pick: Pick) -> str:
    if isinstance(pick, range):
        return f"{pick.start}:{pick.stop}"
    runs = np.split(pick, np.flatnonzero(np.diff(pick) > 1) + 1)
    return f"np.r_[{', '.join(f'{run[0]}:{run[-1] + 1}' for run in runs)}]"


def _literal(value: Any) -> str:
    if value.dtype.kind != "f":
        return str(value)
    return f"np.{value.dtype.name}({value!s})" if np.isfinite(value) else f"float('{value}')"
