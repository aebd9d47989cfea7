"""MATLAB 7.3, which has no public specification. It stores its column-major arrays with the axes in reverse."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.communities.matlab_strings import Strings
from explorer.conventions.hints import Hints
from explorer.conventions.tables import OBJECTS, CellChunks, Column, ReadCells, Rows, objects, table
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import BlockwiseChunks, offsets_of, raw_task
from explorer.decode.computed import computed_info
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, Selection, as_array
from explorer.decode.sparse import SparseChunks
from explorer.decode.tasks import Step, Task
from explorer.decode.value_text import value_text
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, VariableInfo, join, parent, text_attribute
from explorer.store.tree import walk

_TYPES = {"double": "f8", "single": "f4", "logical": "?", "cell": "O", "struct": "O"}
_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}
_DEEPEST, _MOST_NESTED = 32, 2**20
"""Cells can hold themselves, or one another many times over."""
_STRINGS_AT_ONCE = 2**16
_SHOWN_ITEMS, _SHOWN_DEPTH, _SHOWN_CHARACTERS = 6, 2, 2000


def applies(array: Array) -> bool:
    return "MATLAB_class" in array.attrs and len(array.shape) >= 2


def refine(array: Array, hints: Hints) -> None:
    rank = len(array.shape)
    hints.plane = rank - 1, rank - 2
    hints.names = {axis: f"page_{rank - axis}" for axis in range(rank)} | {rank - 1: "row", rank - 2: "column"}
    if array.dtype == "u1" and rank == 3 and array.shape[0] == 3 and min(array.shape[1:]) >= 8:
        hints.colour_axis = 0


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    kind = _class_of(snapshot, node)
    if not kind:
        return None
    if not isinstance(node, VariableInfo):
        if "MATLAB_sparse" in node.attrs:
            return Assembly(_sparse(snapshot, node, kind))
        return _struct(snapshot, node) if kind == "struct" else None
    array = Array.at(snapshot, node.path, raw=True)
    if _is_set(node, "MATLAB_empty"):
        return _empty(array, kind)
    if "MATLAB_object_decode" in node.attrs:
        if kind == "string" and (strings := _strings(array)):
            return Assembly(strings)
        note = f"{node.name} is a MATLAB {kind:.60} object. Its stored numbers are a handle, which is not decoded."
        return Assembly(_one_text(array, _object_text(kind), f"{kind:.60} object"), notes=(note,))
    if kind == "char" and node.dtype.kind == "u" and node.dtype.itemsize in _ENCODINGS and len(node.shape) >= 2:
        return Assembly(_text(array))
    if node.type_name == "reference":
        return Assembly(_cell_array(array))
    decoded = _numbers(array, kind)
    return None if decoded is array else Assembly(decoded.chunks)


def _class_of(snapshot: Snapshot, node: NodeInfo) -> str:
    """A field of a struct array has no class of its own, and holds references as a cell array does."""
    if (kind := text_attribute(node.attrs, "MATLAB_class")) or getattr(node, "type_name", "") != "reference":
        return kind
    return "cell" if snapshot.node(parent(node.path)).attrs.get("MATLAB_class") == "struct" else ""


def _is_set(node: NodeInfo, attribute: str) -> bool:
    return bool(np.any(node.attrs.get(attribute, 0)))


def _object_text(kind: str) -> str:
    return f"<MATLAB {kind:.60} object, not decoded>"


def _like(array: Array, shape: tuple[int, ...], dtype: Any, tile: tuple[int, ...], **fields: Any) -> VariableInfo:
    dims = array.dims if shape == array.shape else tuple(Dimension(f"dim_{n}", named=False) for n in range(len(shape)))
    return replace(computed_info(array.path, shape, dims, dtype, tile, array.attrs), **fields)


def _one_text(array: Array, text: str, type_name: str) -> Provider:
    info = _like(array, (), object, (), text_encoding="utf-8", type_name=type_name)
    return CellChunks(info, lambda picks, job: np.array(text.encode(), object), array.chunks)


def _empty(array: Array, kind: str) -> Assembly:
    """The stored numbers are its dimensions."""
    if kind == "char":
        return Assembly(_one_text(array, "", "text"))
    stated = array.read(array.select()).reshape(-1).tolist() if math.prod(array.shape) <= 32 else []
    shape = tuple(stated[::-1]) if 0 in stated and all(type(n) is int and 0 <= n < 2**31 for n in stated) else (0, 0)
    dtype = np.dtype(kind if kind.removeprefix("u") in ("int8", "int16", "int32", "int64") else _TYPES.get(kind, "f8"))
    info = _like(array, shape, dtype, (1,) * len(shape), type_name=kind if dtype.hasobject else dtype.name)
    return Assembly(CellChunks(info, lambda picks, job: np.empty(tuple(map(len, picks)), dtype), array.chunks))


def _text(array: Array) -> Provider:
    """Each row of characters is one string, and a single row is a scalar."""
    *pages, length, rows = array.shape
    shape = (*pages, rows) if pages or rows != 1 else ()
    little_endian = array.dtype.newbyteorder("<")

    def read(picks: tuple[Pick, ...], job: Job | None) -> np.ndarray:
        *outer, across = picks or (range(1),)
        codes = array.read(Selection.in_storage_order((*outer, range(length), across)), job=job)
        lines = np.moveaxis(codes, -2, -1).astype(little_endian).reshape(math.prod(map(len, picks)), length)
        texts = (line.tobytes().decode(_ENCODINGS[codes.itemsize], "replace").encode() for line in lines)
        return objects(texts).reshape(tuple(map(len, picks)))

    tile = (*[1] * len(pages), max(1, min(rows, 2**20 // max(1, length)))) if shape else ()
    info = _like(array, shape, object, tile, text_encoding="utf-8", type_name="text")
    return CellChunks(info, read, array.chunks)


def _strings(handle: Array) -> Provider | None:
    """None if they cannot be found, so that the variable is named as any other object is."""
    try:
        found = Strings.of(handle)
    except (CancelledError, FileChangedError):
        raise
    except (ExplorerError, ValueError, TypeError, LookupError):
        return None
    shape = () if math.prod(found.shape) == 1 else found.shape

    def read(picks: tuple[Pick, ...], job: Job | None) -> np.ndarray:
        numbers = np.ravel_multi_index(np.ix_(*map(as_array, picks)), shape) if picks else np.array(0)
        return found.read(np.ravel(numbers), job).reshape(np.shape(numbers))

    tile = tiles.grown_tile(shape, (1,) * len(shape), _STRINGS_AT_ONCE)
    return CellChunks(_like(handle, shape, object, tile, text_encoding="utf-8", type_name="text"), read, handle.chunks)


def _numbers(array: Array, kind: str) -> Array:
    """Logicals are stored as bytes, and complex numbers as pairs. Other numbers are given back as they are."""
    stored = array.info.dtype
    if stored.names == ("real", "imag") and all(stored[name].kind in "iuf" for name in stored.names):
        dtype = np.result_type(stored["real"], np.complex64)
    elif kind == "logical" and stored.kind in "iu":
        dtype = np.dtype(bool)
    else:
        return array

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Task:
        stored = raw_task(array, Selection.in_storage_order(picks), keep, job)
        return Step(functools.partial(_converted, dtype), (stored,))

    info = _like(array, array.shape, dtype, array.chunks.shape)
    return Array(BlockwiseChunks(info, task_for, "MATLAB", [array.chunks], offsets_of(array.chunks)))


def _converted(dtype: np.dtype, stored: Decoded) -> Decoded:
    values = np.empty(stored.values.shape, dtype)
    if dtype.kind == "b":
        values[...] = stored.values
    else:
        values.real, values.imag = stored.values["real"], stored.values["imag"]
    return replace(stored, values=values)


def _sparse(snapshot: Snapshot, node: NodeInfo, kind: str) -> SparseChunks:
    """Its axes are reversed too, so that it equals the dense array of the same matrix."""
    starts = Array.at(snapshot, join(node.path, "jc"), raw=True)
    try:
        indices, values = (Array.at(snapshot, join(node.path, name), raw=True) for name in ("ir", "data"))
        stored: Any = starts, indices, _numbers(values, kind)
    except NodeNotFoundError:  # A matrix of zeros has neither.
        stored = starts, None, None
    shape = math.prod(starts.shape) - 1, int(np.asarray(node.attrs["MATLAB_sparse"]).item())
    dims = Dimension("column"), Dimension("row")
    return SparseChunks(node.path, shape, dims, 0, stored, {"MATLAB_class": kind}, bool if kind == "logical" else float)


# Cells and structs


def _cell_array(array: Array) -> Provider:
    def each(give: Callable[[Snapshot, str], Any]) -> ReadCells:
        def read(picks: tuple[Pick, ...], job: Job | None) -> np.ndarray:
            paths = array.read(Selection.in_storage_order(picks), job=job)
            return _given(array.snapshot, give, paths.flat, job).reshape(paths.shape)

        return read

    info = _like(array, array.shape, object, (1,) * len(array.shape), type_name="cell")
    return CellChunks(info, each(_contents), array.chunks, each(_preview))


def _given(snapshot: Snapshot, give: Callable[[Snapshot, str], Any], paths: Any, job: Job | None) -> np.ndarray:
    found = []
    for path in paths:
        if job:
            job.check()
        found.append(give(snapshot, path))
    return objects(found)


def _field_names(snapshot: Snapshot, node: NodeInfo) -> list[str]:
    """In MATLAB's order. A struct of very many fields has a reference to that list."""
    return snapshot.remember(("MATLAB fields", node.path), lambda: _ordered_fields(snapshot, node))


def _ordered_fields(snapshot: Snapshot, node: NodeInfo) -> list[str]:
    names, stated = snapshot.reader.names(node.path, 0, None), node.attrs.get("MATLAB_fields")
    if isinstance(stated, str) and stated.startswith("/#refs#/"):
        listed = Array.at(snapshot, stated, raw=True)
        stated = listed.read(listed.select())
    spelled = stated.reshape(-1) if isinstance(stated, np.ndarray) else ()
    order = {np.asarray(each).tobytes().decode(errors="replace"): place for place, each in enumerate(spelled)}
    return sorted(names, key=lambda name: order.get(name, len(order)))


def _shape_of_struct(snapshot: Snapshot, first_field: str) -> tuple[int, ...] | None:
    """None for a single struct, whose fields hold their values and not references to them."""
    node = snapshot.node(first_field)
    is_array = isinstance(node, VariableInfo) and node.type_name == "reference" and "MATLAB_class" not in node.attrs
    return node.shape if isinstance(node, VariableInfo) and is_array else None


def _paths_in_field(snapshot: Snapshot, field: str, shape: tuple[int, ...] | None, pick: Pick) -> list[str]:
    """Elements are counted as MATLAB counts them, which is the stored order."""
    if shape is None or not len(pick):
        return [field] * len(pick)
    array = Array.at(snapshot, field, raw=True)
    if array.shape != shape or array.info.type_name != "reference":
        raise ExplorerError(f"{array.label}: it does not have a reference for each element of its struct")
    boxes = [np.unique(each, return_inverse=True) for each in np.unravel_index(as_array(pick), shape)]
    return list(array.read(array.select(tuple(cells for cells, _ in boxes)))[tuple(places for _, places in boxes)])


def _struct(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    """A table with a column for each field, and a row for each element."""
    if not (names := _field_names(snapshot, node)):
        return None
    shape = _shape_of_struct(snapshot, join(node.path, names[0]))
    length = math.prod(shape or ())

    def column(name: str) -> Column:
        def each(give: Callable[[Snapshot, str], Any], rows: Rows) -> np.ndarray:
            return _given(snapshot, give, _paths_in_field(snapshot, join(node.path, name), shape, rows.pick), rows.job)

        return Column(
            name, length, OBJECTS, lambda rows: each(_contents, rows), preview=lambda rows: list(each(_preview, rows))
        )

    first = snapshot.node(join(node.path, names[0]))
    nodes = itertools.chain([first], walk(snapshot, node.path))  # The walk describes a whole page of fields.
    source = next((each for each in nodes if isinstance(each, VariableInfo)), None)
    return table(node.path, list(map(column, names)), Array.of(snapshot, source).chunks, "struct") if source else None


def _array(snapshot: Snapshot, node: NodeInfo) -> Array | None:
    if found := assemble(snapshot, node):
        return Array(found.chunks)
    return Array.of(snapshot, node) if isinstance(node, VariableInfo) else None


def _contents(snapshot: Snapshot, path: str) -> Any:
    """Text, a number, an array, a dict for a struct, or an array of those for a cell or a struct array."""
    visits = itertools.count()

    def of(path: str, depth: int) -> Any:
        if depth > _DEEPEST or next(visits) > _MOST_NESTED:
            raise ExplorerError(f"{snapshot.name}: {path:.80}: its cells are nested too deeply, or hold themselves")
        if not path.startswith("/"):
            return path or None  # The reference leads nowhere.
        node = snapshot.node(path)
        kind = _class_of(snapshot, node)
        if node.kind == "group" and "MATLAB_sparse" not in node.attrs:
            return of_struct(node, depth) if kind == "struct" else _object_text(kind)
        if isinstance(node, VariableInfo) and node.type_name == "reference":
            stored = Array.of(snapshot, node, raw=True)
            paths = stored.read(stored.select())
            return _as_vector(objects(of(each, depth + 1) for each in paths.flat).reshape(paths.shape))
        if not (array := _array(snapshot, node)):
            raise ExplorerError(f"{snapshot.name}: {path} cannot be opened: {node.problem}")
        values = array.read(array.select())
        return values.item() if values.size == 1 else _as_vector(values)

    def of_struct(node: NodeInfo, depth: int) -> Any:
        names = _field_names(snapshot, node)
        shape = _shape_of_struct(snapshot, join(node.path, names[0])) if names else None
        every = range(math.prod(shape or ()))
        fields = {name: _paths_in_field(snapshot, join(node.path, name), shape, every) for name in names}
        elements = objects({name: of(paths[at], depth + 1) for name, paths in fields.items()} for at in every)
        return elements[0] if len(elements) == 1 else _as_vector(elements.reshape(shape or ()))

    return of(path, 0)


def _as_vector(values: np.ndarray) -> np.ndarray:
    """MATLAB has no arrays of one dimension, so a row or a column stands for one."""
    return values.reshape(-1) if values.ndim == 2 and min(values.shape) <= 1 else values


def _preview(snapshot: Snapshot, path: str, depth: int = 0) -> str:
    """Much as MATLAB prints it. It reads little: a large array is given by its size and its path."""
    try:
        return _short_text(snapshot, snapshot.node(path), depth) if path.startswith("/") else path or "missing"
    except (CancelledError, FileChangedError):
        raise
    except (ExplorerError, ValueError, TypeError) as error:
        return f"<{str(error).removeprefix(f'{snapshot.name}: ')}>"


def _short_text(snapshot: Snapshot, node: NodeInfo, depth: int) -> str:
    kind = _class_of(snapshot, node)

    def listed(texts: list[str], count: int) -> str:
        return ", ".join([*texts, *(["…"] if count > len(texts) else [])])

    if node.kind == "group" and "MATLAB_sparse" not in node.attrs:
        if kind != "struct":
            return _object_text(kind)
        names = _field_names(snapshot, node)
        if shape := _shape_of_struct(snapshot, join(node.path, names[0])) if names else None:
            return f"{_size_text(shape)} struct at {node.path}"
        shown = names[:_SHOWN_ITEMS] if depth < _SHOWN_DEPTH else []
        fields = [f"{name}: {_preview(snapshot, join(node.path, name), depth + 1):.100}" for name in shown]
        return f"({listed(fields, len(names))})"
    if isinstance(node, VariableInfo) and node.type_name == "reference":
        count = math.prod(node.shape)
        first = _paths_in_field(
            snapshot, node.path, node.shape, range(min(count, _SHOWN_ITEMS if depth < _SHOWN_DEPTH else 0))
        )
        return f"{{{listed([f'{_preview(snapshot, each, depth + 1):.100}' for each in first], count)}}}"
    if not (array := _array(snapshot, node)):
        return f"<{node.problem}>"
    is_long = isinstance(node, VariableInfo) and math.prod(node.shape) > _SHOWN_CHARACTERS
    if is_long or math.prod(array.shape) > 2 * _SHOWN_ITEMS or len(array.shape) > 2:
        shape = array.shape if kind == "string" else getattr(node, "shape", array.shape)
        return f"{_size_text(shape)} {kind} at {node.path}"
    values = array.read(array.select())
    if values.size == 1:
        return f"'{values.item()}'" if array.info.type_name == "text" else value_text(values.reshape(-1)[0])
    rows = values.T if values.ndim == 2 else values[:, None]
    return f"[{'; '.join(' '.join(map(value_text, row)) for row in rows) if values.size else ''}]"


def _size_text(stored_shape: tuple[int, ...]) -> str:
    return " × ".join(f"{length:,}" for length in reversed(stored_shape))
