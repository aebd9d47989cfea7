"""AnnData ("On-disk format", in every version) and the feature-barcode matrices of 10x's Cell Ranger."""

import re
from dataclasses import replace

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import variable_at
from explorer.conventions.tables import (
    OBJECTS,
    Column,
    Rows,
    attempted,
    categorical,
    column_chunks,
    objects,
    stored_column,
    table,
)
from explorer.decode import text
from explorer.decode.array import Array
from explorer.decode.provider import Provider
from explorer.decode.sparse import SparseChunks
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, VariableInfo, join, listed_texts, parent, text_attribute

_ALIGNED = re.compile(r"(?P<home>.*?)/(?P<raw>raw[/.])?(?:X|(?P<mapping>layers|(?:obs|var)[mp]?)/[^/]+)")
_FRAMES = {None: ("obs", "var"), "layers": ("obs", "var"), "obsp": ("obs", "obs"), "varp": ("var", "var")}
"""The frames that name the axes of an array, by the group that it is in. Other groups have one, as their names say."""
_OLD_FRAMES = ("/obs", "/var", "/raw.var")
_OLD_INDEXES = ("index", "obs_names", "var_names", "smp_names")
_NULLABLE = ("nullable-integer", "nullable-boolean", "nullable-string-array")
_Axes = list[tuple[str, Column] | None]
"""For each axis that has names, its own name and theirs."""


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    encoding = text_attribute(node.attrs, "encoding-type")
    if encoding == "dataframe" or _is_old_frame(node):
        return _frame(snapshot, node)
    if encoding in ("categorical", *_NULLABLE) or _has_categories_by_reference(node):
        column, source = _column(snapshot, node.path), _first_member(snapshot, node)
        dims, names = _named_dims(node.path, _axes_of(snapshot, node.path), (column.length,), source)
        return Assembly(column_chunks(node.path, dims[0], column, source), names)
    if node.kind != "group":
        return None
    if (layout := text_attribute(node.attrs, "h5sparse_format") or encoding.removesuffix("_matrix")) in ("csr", "csc"):
        shape = node.attrs.get("shape", node.attrs.get("h5sparse_shape"))
        return _matrix(snapshot, node, shape, int(layout == "csc"), _axes_of(snapshot, node.path))
    return _feature_matrix(snapshot, node) if _is_from_cell_ranger(snapshot, node) else None


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """The matrix of counts, or the table of the cells where there is none."""
    node = snapshot.node(group)
    may_be = node.attrs.get("encoding-type") == "anndata" or (
        group == "/" and (snapshot.hdf5 or snapshot.keyed_chunks) and not node.attrs
    )
    if not (may_be and _index_of(snapshot, join(group, "obs"))):
        return None
    return join(group, "X" if "X" in snapshot.reader.names(group, 0, 32) else "obs")


def applies(array: Array) -> bool:
    return array.is_stored and bool(array.shape) and bool(_ALIGNED.fullmatch(array.path))


def refine(array: Array, hints: Hints) -> None:
    """A dense matrix or a plain column gets the names of its cells and genes."""
    for axis, named in enumerate(_fitting(_axes_of(array.snapshot, array.path), array.shape)):
        if named and axis not in hints.coordinates:
            hints.implied.append(_implied_names(axis, *named))


def _implied_names(axis: int, name: str, column: Column) -> Implied:
    def names(index: np.ndarray) -> np.ndarray:
        return objects(str(each).encode() for each in column.cells(Rows(index)))

    return Implied(name, (axis,), names, dtype=object, replaces=True)


# Data frames


def _frame(snapshot: Snapshot, node: NodeInfo) -> Assembly:
    index = _index_of(snapshot, node.path)
    if not index:
        raise ExplorerError("it does not name its index")
    if isinstance(node, VariableInfo):
        names = (node.dtype.names or ())[1:]
        columns = [attempted(name, index.length, _old_column, snapshot, node, name) for name in names]
    else:
        names = tuple(listed_texts(node.attrs, "column-order"))
        columns = [attempted(name, index.length, _column, snapshot, join(node.path, name)) for name in names]
    return table(node.path, [index, *columns], _first_member(snapshot, node))


def _first_member(snapshot: Snapshot, node: NodeInfo) -> Provider:
    for _ in range(2):  # The index of a frame may itself be a group.
        if node.kind == "group":
            by_encoding = "codes" if node.attrs.get("encoding-type") == "categorical" else "values"
            node = snapshot.node(join(node.path, text_attribute(node.attrs, "_index") or by_encoding))
    return Array.at(snapshot, node.path).chunks


def _index_of(snapshot: Snapshot, path: str) -> Column | None:
    try:
        node = snapshot.node(path)
    except NodeNotFoundError:
        return None
    if isinstance(node, VariableInfo) and _is_old_frame(node):
        return replace(_old_column(snapshot, node, (node.dtype.names or ("",))[0]), label=None, is_index=True)
    if node.attrs.get("encoding-type") != "dataframe" or not (name := text_attribute(node.attrs, "_index")):
        return None
    return replace(_column(snapshot, join(path, name)), label=None if name == "_index" else name, is_index=True)


def _column(snapshot: Snapshot, path: str) -> Column:
    node = snapshot.node(path)
    encoding = text_attribute(node.attrs, "encoding-type")

    def member(name: str) -> Column:
        return stored_column(name, Array.at(snapshot, join(path, name)))

    if _has_categories_by_reference(node):
        categories = Array.at(snapshot, join(parent(path), node.attrs["categories"]))
        return categorical(member(path), stored_column(None, categories), bool(categories.attrs.get("ordered")))
    if node.kind != "group":
        return member(path)
    if encoding == "categorical":
        listed = snapshot.node(join(path, "categories"))
        is_nullable = listed.attrs.get("encoding-type") in _NULLABLE
        names = _column(snapshot, listed.path) if is_nullable else member("categories")
        return categorical(member("codes"), names, bool(node.attrs.get("ordered")))
    if encoding not in _NULLABLE:
        raise ExplorerError(f"its encoding {encoding!r:.40} is not known")
    values, mask = member("values"), member("mask")
    if (
        mask.length != values.length
        or mask.dtype.kind not in "iub"
        or not (values.is_text or values.dtype.kind in "iub")
    ):
        raise ExplorerError("its mask does not fit its values")

    def read(rows: Rows) -> np.ndarray:
        found, missing = values.read(rows), np.ma.filled(mask.read(rows).astype(bool), True)
        return np.where(missing, np.array(None), found) if values.is_text else np.ma.array(found, mask=missing)

    return replace(values, read=read, nullable=not values.is_text)


def _has_categories_by_reference(node: NodeInfo) -> bool:
    """In Zarr, which has no references, it is a path from the frame."""
    return node.kind == "variable" and "/__categories/" in "/" + text_attribute(node.attrs, "categories")


def _is_old_frame(node: NodeInfo) -> bool:
    """Before version 0.7, a frame was a compound that began with its index."""
    return (
        node.path in _OLD_FRAMES
        and isinstance(node, VariableInfo)
        and len(node.shape) == 1
        and ((node.dtype.names or ("",))[0] in _OLD_INDEXES and node.dtype[0].kind in "SO")
    )


def _old_column(snapshot: Snapshot, node: VariableInfo, name: str) -> Column:
    array, dtype = Array.at(snapshot, node.path), node.dtype[name]
    is_text = dtype.kind in "SO"

    def read(rows: Rows) -> np.ndarray:
        values = rows.of(array)[name]
        if is_text:
            return text.decode(np.ma.getdata(values), "utf-8").astype(object)
        return objects(values) if dtype.shape else values

    column = Column(name, node.shape[0], OBJECTS if is_text or dtype.shape else dtype.newbyteorder("="), read, is_text)
    categories = variable_at(array, f"/uns/{name}_categories") if dtype.kind == "i" else None
    return categorical(column, stored_column(None, categories)) if categories else column


# Matrices


def _axes_of(snapshot: Snapshot, path: str) -> _Axes:
    if not (found := _ALIGNED.fullmatch(path)):
        return []
    frames = _FRAMES.get(found["mapping"]) or (found["mapping"][:3],)
    axes: _Axes = []
    for axis, frame in enumerate(frames):
        # The raw matrix has the same cells, but genes of its own.
        prefix = found["raw"] if found["raw"] and frame == "var" else ""
        try:
            index = _index_of(snapshot, f"{found['home']}/{prefix}{frame}")
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            index = None  # The frame says what is wrong with it.
        axes.append((f"other_{frame}" if frame in frames[:axis] else frame, index) if index else None)
    return axes


def _fitting(axes: _Axes, shape: tuple[int, ...]) -> _Axes:
    padded = (*axes, *[None] * len(shape))
    return [each if each and each[1].length == length else None for each, length in zip(padded, shape, strict=False)]


def _matrix(snapshot: Snapshot, node: NodeInfo, shape: object, line_axis: int, axes: _Axes) -> Assembly:
    if np.shape(shape) != (2,) or np.asarray(shape).dtype.kind not in "iuf":  # type: ignore[call-overload]
        raise ExplorerError("its shape is not two numbers")
    lengths = tuple(map(int, np.asarray(shape)))
    starts, indices, values = (Array.at(snapshot, join(node.path, name)) for name in ("indptr", "indices", "data"))
    dims, names = _named_dims(node.path, axes, lengths, starts.chunks)
    return Assembly(SparseChunks(node.path, lengths, dims, line_axis, (starts, indices, values)), names)


def _named_dims(
    path: str, axes: _Axes, shape: tuple[int, ...], source: Provider
) -> tuple[tuple[Dimension, ...], tuple[Provider, ...]]:
    """The dimensions of an array, and the coordinates of those that have names."""
    dims, coordinates = [Dimension("row"), Dimension("column")][: len(shape)], []
    for axis, named in enumerate(_fitting(axes, shape)):
        if named:
            dims[axis] = Dimension(named[0], scale := join(path, named[0]))
            coordinates.append(column_chunks(scale, dims[axis], named[1], source))
    return tuple(dims), tuple(coordinates)


def _is_from_cell_ranger(snapshot: Snapshot, node: NodeInfo) -> bool:
    """Other tools write the same layout without the root's `filetype`, and before version 3 each genome had a group."""
    if node.kind != "group" or parent(node.path) != "/" or node.path == "/" or not snapshot.hdf5:
        return False
    root = snapshot.node("/").attrs
    if not (node.name == "matrix" or root.get("filetype") == "matrix"):
        return False
    return {"barcodes", "data", "indices", "indptr", "shape"} <= set(snapshot.reader.names(node.path, 0, 16))


def _feature_matrix(snapshot: Snapshot, node: NodeInfo) -> Assembly:
    shape = Array.at(snapshot, join(node.path, "shape"))

    def names(*paths: str) -> Column | None:
        found = (variable_at(shape, join(node.path, path)) for path in paths)
        return next((stored_column(None, each) for each in found if each and each.shape), None)

    features, barcodes = names("features/name", "gene_names"), names("barcodes")
    axes = [(name, each) if each else None for name, each in (("feature", features), ("barcode", barcodes))]
    lengths = shape.read(shape.select()) if shape.shape == (2,) else None
    matrix = _matrix(snapshot, node, lengths, 1, axes)
    info = matrix.chunks.info
    if not ((ids := names("features/id", "genes")) and ids.length == info.shape[0]):
        return matrix
    matrix.chunks.info = replace(info, attrs={"coordinates": "id"})
    # CF finds a bare name beside the variable that gives it.
    listed = column_chunks(join(parent(node.path), "id"), info.dims[0], ids, shape.chunks)
    return replace(matrix, companions=(*matrix.companions, listed))
