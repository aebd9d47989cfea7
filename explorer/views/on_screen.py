"""The cells that a frame shows, at full resolution."""

from typing import Any

import numpy as np

from explorer.api.store import Store
from explorer.api.variable import Variable
from explorer.decode.array import Array
from explorer.decode.selection import Selection, as_index
from explorer.store.file import File
from explorer.views.frame import Frame


def key_on_screen(frame: Frame) -> tuple[Any, ...]:
    """The sliders' axes and the reduced ones are dropped."""
    view, scene = frame.request.view, frame.request.scene
    picks = {**frame.drawn.picks, **{axis: range(scene.shape[axis]) for axis in frame.request.whole_axes}}
    return tuple(
        as_index(picks[axis]) if axis in picks else 0 if axis in view.reduce else at
        for axis, at in enumerate(view.index)
    )


def shows_derived(frame: Frame) -> bool:
    """A table shows whole records and complex numbers, not a part of them."""
    view = frame.request.view
    return frame.request.is_derived and bool(frame.request.can.plot or view.reduce or view.difference)


def cells_on_screen(frame: Frame) -> tuple[Array, Selection]:
    array = frame.request.values() if shows_derived(frame) else frame.request.scene.array
    return array, array.select(key_on_screen(frame))


def as_xarray(frame: Frame, file: File) -> Any:
    """With the axes in storage order. It is lazy, unless the view derives its values."""
    view, key = frame.request.view, key_on_screen(frame)
    whole = Variable(Store(file, "mask", frame.request.scene.array.device), view.path or "/", view.raw).to_xarray()
    if len(set(whole.dims)) < whole.ndim:  # xarray cannot index one use of a dimension apart from the other.
        dims = [dim if dim not in whole.dims[:axis] else f"{dim}_{axis}" for axis, dim in enumerate(whole.dims)]
        whole = type(whole)(
            whole.values,
            {dim: whole[dim].variable for dim in dims if dim in whole.coords},
            dims,
            whole.name,
            whole.attrs,
        )
    for dim, axis in zip(whole.dims, frame.request.scene.axes, strict=True):
        if axis.placed and axis.coordinate and axis.coordinate.info.name not in whole.coords and not axis.time:
            values = axis.centres(np.arange(axis.length))
            whole = whole.assign_coords({axis.coordinate.info.name: (dim, values, {"units": axis.units})})
    reduced = {whole.dims[axis] for axis in view.reduce}
    whole = whole.drop_vars([name for name, coordinate in whole.coords.items() if reduced & set(coordinate.dims)])
    selected = whole[key]
    if not shows_derived(frame):
        return selected
    array, selection = cells_on_screen(frame)
    result = selected.copy(deep=False, data=array.read(selection, "mask", frame.request.job))
    result.attrs, result.encoding = {"long_name": frame.request.label, "units": frame.request.units}, {}
    return result
