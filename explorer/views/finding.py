"""Finds a cell of the variable on screen by its value, and the change of view that shows it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute import search
from explorer.compute.statistics import measured
from explorer.decode.selection import as_index
from explorer.errors import ExplorerError
from explorer.views.frame import Frame
from explorer.views.picture import Picture, Table
from explorer.views.readout import readout
from explorer.views.region import in_view
from explorer.views.request import Request
from explorer.views.row_order import Filter, numeric_key
from explorer.views.samples import own_coordinate

Cell = tuple[int, ...]
_NEAR_CELLS = 100


@dataclass(frozen=True)
class Found:
    cell: Cell
    change: dict[str, Any]
    """The fields of the view that bring it on screen."""
    text: str
    """Its value and its place, in words."""


def can_search(request: Request) -> bool:
    """Whether each cell of what is drawn has one number, and a place on screen."""
    can = request.can
    shows_cells = not (can.pair_values or can.mix_channels or request.gathered_axes or request.view.filters)
    return shows_cells and not request.view.sort and bool(request.scene.shape) and request.values().numeric


def has_frames(request: Request) -> bool:
    """Whether each frame's cells follow each other in storage order, and there are several frames."""
    return bool(request.free_axes) and max(request.free_axes) < min(request.shown, default=0)


def extreme(frame: Frame, request: Request, which: str) -> Found:
    values = request.values()
    return _found(frame, request, search.locate(values, which, values.select(), "mask", request.job))


def next_match(frame: Frame, request: Request, condition: str, after: Cell | None, skip_frame: bool) -> Found:
    """The first cell beyond `after` that meets a condition, which is written as a table's filter is."""
    values, job = request.values(), request.job
    key = numeric_key(request, values, lambda rows, job: values.numbers(values.select(as_index(rows)), "mask", job))
    wanted, selection = Filter.of("", key, condition), values.select()
    boxes = [tuple(slice(0, length) for length in values.shape)]
    if not wanted.takes_missing:
        ranges = measured(values, selection, "mask", job).ranges
        boxes = search.boxes_of(ranges, wanted.may_pass(ranges.lows, ranges.highs))
    start = -1
    for axis, (at, length) in enumerate(zip(after, values.shape, strict=True) if after else ()):
        start = max(start, 0) * length + (length - 1 if skip_frame and axis in request.shown else at)

    def test(numbers: np.ndarray, missing: np.ndarray) -> np.ndarray:
        return wanted.passes((numbers, missing))

    cells = search.first_cells(values, selection, boxes, test, 1, "mask", job, start)
    if not len(cells):
        raise ExplorerError(f"No {'later ' if after else ''}cell meets the condition {condition}.")
    return _found(frame, request, tuple(cells[0].tolist()))


def _around(frame: Frame, request: Request, cell: Cell) -> tuple[float, ...] | None:
    """A long curve has no pins, so the zoom that has the cell in its middle shows where it is."""
    picture, scene, view = frame.drawn, request.scene, request.view
    if not isinstance(picture, Picture) or picture.free == "both" or view.x is None or view.y is not None:
        return None
    axis, at = scene.axes[view.x], cell[view.x]
    if axis.length <= 2 * _NEAR_CELLS or own_coordinate(scene, view):
        return None
    low, high = sorted(axis.edges(np.clip([at - _NEAR_CELLS, at + _NEAR_CELLS + 1], 0, axis.length)).tolist())
    return (low, high, 0, 1) if picture.free == "width" else (0, 1, low, high)


def _found(frame: Frame, request: Request, cell: Cell) -> Found:
    view = request.view
    index = [view.index[axis] if axis in view.reduce else at for axis, at in enumerate(cell)]
    change: dict[str, Any] = {"index": index}
    if isinstance(frame.drawn, Table):
        change["page"] = [0 if axis is None else cell[axis] for axis in (view.y, view.x)]
    elif zoom := _around(frame, request, cell):
        change["zoom"] = zoom
    elif view.zoom:
        region = in_view(request, frame.drawn)
        is_near = all(cell[axis] in pick for axis, pick in region.picks.items())
        alone = [range(cell[axis], cell[axis] + 1) for axis in region.picks]
        if not (is_near and (region.runs is None or region.mask(alone).all())):
            change["zoom"] = None
    texts = readout(request, cell)
    return Found(cell, change, " ".join(filter(None, (texts["value"], "at", texts["place"], texts["index"]))))
