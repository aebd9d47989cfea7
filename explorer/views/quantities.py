"""The variables that a view draws together, found by name and laid along the axes of the one on screen."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.api.formulas import is_formula
from explorer.api.resolving import array_at, variable_of
from explorer.compute import derived
from explorer.compute.categories import categories_of, text_fields
from explorer.compute.points import Laid
from explorer.compute.selecting import by_key
from explorer.conventions.alignment import matching_axes
from explorer.conventions.assembled import has_values
from explorer.conventions.axis import cell_texts
from explorer.conventions.flags import Flags
from explorer.conventions.same_grid import axis_order
from explorer.conventions.tables import column_of, table_of
from explorer.conventions.units import with_units
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.selection import as_array, as_index, as_slice
from explorer.errors import ExplorerError, FormulaError, NodeNotFoundError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import join, parent
from explorer.views.reading_code import PART_CODE, indices_text
from explorer.views.request import Request
from explorer.views.scene import Scene


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    label: str
    units: str
    laid: Laid
    code: Callable[[str], str]
    """Given a key, Python that reads those cells from `store`."""
    scene: Scene | None = None
    """None for a part of a cell and for an index, which are plain numbers."""
    as_found: Scene | None = None
    """Before text became categories. Its coordinates match it to the variable on screen."""
    handle: str = ""
    """Python for the whole of it as a lazy variable, if it is one."""

    @property
    def array(self) -> Array:
        return self.laid.array

    @property
    def flags(self) -> Flags:
        return self.scene.flags if self.scene else Flags()

    @property
    def reads_as_names(self) -> bool:
        """Whether `code` gives the names of its categories, as for a table's column, and not their numbers."""
        return self.array.info.type_name == "categorical"

    def text_at(self, cell: Sequence[int], job: Job) -> str:
        """The exact value at a cell of the grid, with its units or its meaning."""
        key = tuple(map(as_index, self.laid.picks([range(at, at + 1) for at in cell])))
        text, number = cell_texts(self.array, key, job)[0], self.array.numbers(self.array.select(key), "mask", job)
        if np.ma.is_masked(number) or number != number:
            return "missing"
        units = "" if self.array.time or self.units in ("1", "-") else self.units
        return self.flags.meaning(number.item()) or f"{text} {units}".strip()

    def reading(self, cells: Sequence[range]) -> str:
        """Python for its values at these cells, in a shape that broadcasts against them."""
        picks, axes = self.laid.picks(cells), [axis for axis in self.laid.axes if axis is not None]
        parts = (
            str(pick[0]) if axis is None else f"{pick[0]}:{pick[-1] + 1}"
            for axis, pick in zip(self.laid.axes, picks, strict=True)
        )
        code = self.code(", ".join(parts) or "...")
        if axes != sorted(axes):
            code += f".transpose{tuple(np.argsort(axes).tolist())}"
        if len(axes) < len(cells):
            code += f"[{', '.join(':' if axis in axes else 'None' for axis in range(len(cells)))}]"
        return code


class Grid:
    """The axes of the variable on screen, and after them any that only a variable drawn with it has."""

    def __init__(self, request: Request, may_grow: bool = False) -> None:
        self._request, self._may_grow = request, may_grow
        self.names, self.shape = [axis.name for axis in request.scene.axes], list(request.scene.shape)

    def quantity(self, name: str | None) -> Quantity:
        """A column or a part, a coordinate, a dimension, a path or a formula. None is the variable on screen."""
        request, scene = self._request, self._request.scene
        ours, every_axis = scene.array, tuple(range(len(scene.shape)))
        table, own = table_of(ours), _handle(ours)
        if name in (None, request.view.path):
            name = request.view.part
            if not name:
                found = _of_variable(scene, every_axis, own, request.job)
                return found if ours.is_stored or ours.time else replace(found, label=request.label)
        assert name is not None
        if table and name in table.columns:
            return _of_column(ours, name, request.job)
        if name in scene.parts:
            return self._part(name, own)
        if name in text_fields(ours):
            found = _of_variable(_numbered(scene, request.job, name), every_axis, "", request.job, name)
            return replace(found, code=lambda key: f"np.strings.decode({own}[{key}][{name!r}], errors='replace')")
        for number, axis in enumerate(scene.axes):
            per_cell = axis.coordinate and axis.coordinate.numeric and axis.coordinate.shape[0] == axis.length
            if name == axis.name and axis.coordinate and not per_cell:
                return self._index(number)
        for each in scene.coords.every:
            if name in (each.array.info.name, each.array.path) and not ours.raw:
                code = f"{own}.coords[{each.array.info.name!r}]"
                code = _handle(each.array) if each.array.is_stored else code
                return _of_variable(Scene.of(each.array), each.axes, code, request.job)
        try:
            found = self._named(name)
        except (FormulaError, NodeNotFoundError):
            if name not in self.names:
                raise
            return self._index(self.names.index(name))
        assert found.as_found
        axes, orders = self._axes_of(found.as_found, name)
        if orders and not found.handle:
            raise ExplorerError(f"{name:.80} has the rows of {ours.info.name} in another order")
        if orders:
            found = _reordered(found, orders)
        return replace(found, laid=Laid(found.array, axes))

    def _named(self, name: str) -> Quantity:
        """It has yet to be laid along our axes."""
        request, ours = self._request, self._request.scene.array
        snapshot, raw = ours.snapshot, request.view.raw
        for path in dict.fromkeys((join(parent(ours.path), name), join("/", name))):
            home, column = parent(path), path.rpartition("/")[2]
            if home != "/" and _has_values(snapshot, home):
                whole = array_at(snapshot, home, raw, ours.device)
                if (table := table_of(whole)) and column in table.columns:
                    return _of_column(whole, column, request.job)
            if _has_values(snapshot, path):
                name = path
                break
        array = array_at(snapshot, name, raw, ours.device, request.open_other)
        scene = Scene.of(array)
        if array.is_stored and array.snapshot is not snapshot:
            return _of_variable(scene, (), f"store.compute({name!r})", request.job)
        return _of_variable(
            scene, (), _handle(array), request.job, _brief(name) if is_formula(snapshot, name) else None
        )

    def _axes_of(self, theirs: Scene, name: str) -> tuple[tuple[int | None, ...], dict[int, np.ndarray]]:
        """Ours for each of its axes and, for those whose labels are in another order, its cell for each of ours."""
        scene = self._request.scene
        axes = matching_axes(scene.array, theirs.array)
        for number, along in enumerate(theirs.axes):  # The same labels make one axis, whatever its names.
            if axes[number] is None and along.coordinate:
                free = (n for n, ours in enumerate(scene.axes) if ours.coordinate and n not in axes)
                found = {n: axis_order(scene.axes[n], along) for n in free if scene.shape[n] == along.length}
                alike = (n for n, order in found.items() if not isinstance(order, str))
                axes[number] = min(alike, key=lambda n: found[n] is not None, default=None)
        refusal = f"{name:.80} is not on the same grid as {scene.array.info.name}"
        covers_ours, orders = set(scene.long_axes) <= set(axes), {}
        for number, axis in enumerate(axes):
            along = theirs.axes[number]
            if axis is not None:
                own = scene.axes[axis]
                order = axis_order(own, along) if own.coordinate and along.coordinate else None
                if isinstance(order, str):
                    raise ExplorerError(f"{refusal}: their coordinates along {along.name} differ")
                if order is not None:
                    orders[number] = order
            elif along.length > 1:
                further = list(zip(self.names, self.shape, strict=True))[len(scene.shape) :]
                if (along.name, along.length) in further:
                    axes[number] = len(scene.shape) + further.index((along.name, along.length))
                elif (
                    self._may_grow and covers_ours and theirs.array.dims[number].named and along.name not in self.names
                ):
                    axes[number] = len(self.shape)
                    self.names.append(along.name)
                    self.shape.append(along.length)
                else:
                    hint = "; choose one of its columns, as in a[:, 0]" if len(axes) == 2 and covers_ours else ""
                    raise ExplorerError(f"{refusal}, which has no axis like its {along.name} of {along.length:,}{hint}")
        return tuple(axes), orders

    def _part(self, name: str, own: str) -> Quantity:
        scene = self._request.scene
        every_axis, dtype = tuple(range(len(scene.shape))), scene.array.info.dtype

        def code(key: str) -> str:
            cells = f"{own}[{key}]"
            if "phase" in scene.parts and (dtype.kind == "c" or dtype.names == ("real", "imag")):
                return PART_CODE[name].format(f"({cells}['real'] + 1j * {cells}['imag'])" if dtype.names else cells)
            field, within = derived.columns_of(dtype)[name]
            return f"{cells}[{field!r}]" + (f"[..., {str(list(within))[1:]}" if within else "")

        return Quantity(name, name, "", Laid(derived.part(scene.array, name, every_axis), every_axis), code)

    def _index(self, axis: int) -> Quantity:
        """The index along an axis or, if its coordinate has the edges of bins, their centres."""
        ours, name, length = self._request.scene.array, self.names[axis], self.shape[axis]
        along, edges = self._request.scene.axes[axis], self._request.scene.coords.edges.get(axis)
        if along.placed and edges and edges.is_stored and not edges.time:
            info = computed_info(f"/{name}", (length,), (ours.dims[axis],), np.float64, (min(length, 2**20),))
            centres = ComputedChunks(
                info, lambda picks, job: Decoded(along.centres(as_array(picks[0]))), "centres", [edges.chunks]
            )
            code = f"np.convolve({_handle(edges)}[...], [0.5, 0.5], 'valid')"
            return Quantity(name, along.label, along.units, Laid(Array(centres), (axis,)), lambda key: f"{code}[{key}]")
        info = computed_info(f"/{name}", (length,), (ours.dims[axis],), np.int64, (min(length, 2**20),))
        chunks = ComputedChunks(info, lambda picks, job: Decoded(np.array(as_array(picks[0]))), ("index", length), [])
        return Quantity(name, name, "", Laid(Array(chunks), (axis,)), f"np.arange({length})[{{}}]".format)


def band_of(whole: Quantity, scene: Scene, axis: int, at: int) -> Quantity:
    """The variable on screen at one position along an axis."""
    name = f"{scene.axes[axis].name} {scene.axes[axis].text_with_units(at)}"
    axes = tuple(None if each == axis else each for each in whole.laid.axes)
    return replace(whole, name=name, label=name, laid=Laid(whole.array, axes, at))


def _reordered(found: Quantity, orders: dict[int, np.ndarray]) -> Quantity:
    array, texts = found.array, []
    for axis, order in orders.items():
        is_flipped = (np.diff(order) == -1).all()
        texts.append(f"{array.dims[axis].name!r}: {'np.s_[::-1]' if is_flipped else indices_text(order)}")
    key = tuple(as_slice(orders[axis]) if axis in orders else slice(None) for axis in range(len(array.shape)))
    handle = f"{found.handle}.isel({{{', '.join(texts)}}})"
    laid = Laid(by_key(array, key), found.laid.axes)
    return replace(found, laid=laid, code=functools.partial("{}[{}]".format, handle), handle=handle)


def _brief(formula: str) -> str:
    """For a label, which has no room for the groups of its variables."""
    return re.sub(r"var\('[^']*/([^'/]+)'\)", r"\1", formula)


def _has_values(snapshot: Snapshot, path: str) -> bool:
    try:
        return has_values(snapshot, snapshot.find(path))
    except NodeNotFoundError:
        return False


def _of_column(table: Array, name: str, job: Job) -> Quantity:
    scene = table.namespace.remember(("column", table.identity, name), lambda: Scene.of(column_of(table, name)))
    dtype = table.dtype[name]
    per_unit = f" / np.timedelta64(1, {np.datetime_data(dtype)[0]!r})" if dtype.kind == "m" else ""
    found = _of_variable(scene, (0,), "", job, name)
    return replace(
        found,
        code=lambda key: (
            f"({_handle(table)}[{key}][{name!r}]{per_unit})" if per_unit else f"{_handle(table)}[{key}][{name!r}]"
        ),
    )


def _numbered(scene: Scene, job: Job, field: str | None = None) -> Scene:
    """Text becomes categories."""
    array = scene.array
    if not ((field or array.encoding) and all(array.shape)):
        return scene
    key = "categories", array.identity, field
    return array.namespace.remember(key, lambda: Scene.of(categories_of(array, job, field)))


def _handle(array: Array) -> str:
    if array.is_stored:
        return f"store[{array.path!r}]{'.raw' if array.raw else ''}"
    return f"store.compute({variable_of(array).formula!r})"


def _of_variable(found: Scene, axes: tuple[int | None, ...], code: str, job: Job, name: str | None = None) -> Quantity:
    scene = _numbered(found, job)
    array = scene.array
    if not all(array.shape):
        raise ExplorerError(f"{name or array.path:.80} has no values")
    if not array.numeric:
        raise ExplorerError(f"{name or array.path:.80} holds {array.info.type_name} values, and no numbers to draw")
    units = "" if array.time else scene.units
    label = with_units(name, units) if name else array.info.name if array.time else scene.label
    reading = functools.partial("{}[{}]".format, code)
    return Quantity(name or array.info.name, label, units, Laid(array, axes), reading, scene, found, code)
