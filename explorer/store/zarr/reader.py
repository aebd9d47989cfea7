"""The groups and arrays of a Zarr store. Each is described when it is first asked for, and fails alone."""

import contextlib
import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from explorer import limits
from explorer.errors import ExplorerError, FileChangedError, NodeNotFoundError
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex
from explorer.store.model import (
    Attributes,
    Box,
    BoxValues,
    Dimension,
    Label,
    NodeInfo,
    Storage,
    VariableInfo,
    join,
    lineage,
    parent,
)
from explorer.store.objects import Objects
from explorer.store.zarr import attributes
from explorer.store.zarr.attributes import nczarr
from explorer.store.zarr.chunks import DAMAGED, ChunkObjects
from explorer.store.zarr.metadata import ArrayMetadata
from explorer.wording import dtype_text, size_text

T = TypeVar("T")
Document = dict[str, Any]
LONE_ARRAY = "/values"
"""The path of the array of a store that has no group."""
_DOCUMENT_BYTES = 2**28
_UNLISTED = "the server lists no folders, and the store has no consolidated metadata; its variables open by name"


class ZarrReader:
    """Consolidated metadata can be out of date, so it is used only where it spares requests to a server."""

    def __init__(self, name: str, objects: Objects, is_remote: bool) -> None:
        self._name, self._objects = name, objects
        self._known: dict[tuple[str, str], Any] = {}
        self._consolidated: dict[str, Any] | None = None
        root = self._json("zarr.json")
        self._version = 2 if root is None else 3
        if root and is_remote and isinstance(listed := (root.get("consolidated_metadata") or {}).get("metadata"), dict):
            self._consolidated = {f"{key}/zarr.json": each for key, each in listed.items()} | {"zarr.json": root}
        elif root is None and (is_remote or not (self._json(".zgroup") or self._json(".zarray"))):
            with contextlib.suppress(ExplorerError):  # A bucket that may not be listed answers 403 for what it lacks.
                listed = (self._json(".zmetadata") or {}).get("metadata")
                self._consolidated = listed if isinstance(listed, dict) else None
        if (top := self._document("")) is None:
            raise ExplorerError(f"{name}: the store has no group or array at its top")
        self._is_lone = _is_array(top)
        self._is_nczarr = any(nczarr(each, "superblock") for each in (top, top["attributes"]))

    def format(self) -> str:
        return "NCZarr" if self._is_nczarr else f"Zarr {self._version}"

    def node(self, path: str) -> NodeInfo:
        return self._once("node", path, self._describe)

    def count(self, path: str) -> int:
        return len(self.names(path, 0, None))

    def names(self, path: str, start: int, stop: int | None) -> list[str]:
        return (self._once("names", path, self._list) or [])[start:stop]

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        return [self.node(join(path, name)) for name in self.names(path, start, stop)]

    def labels(self, path: str, start: int, stop: int) -> list[Label]:
        return [Label(node.name, node.kind, node.address, node.attrs) for node in self.children(path, start, stop)]

    def stored_bytes(self, path: str) -> int:
        return self.keyed_chunks(path).stored_bytes()

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        return self.keyed_chunks(path).index(coords)

    def keyed_chunks(self, path: str) -> ChunkObjects:
        return self._once("chunks", path, self._chunks_of)

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        """Each box is the part of one chunk that lies inside the array."""
        metadata, chunks, rank = self._metadata(path), self.keyed_chunks(path), len(self._metadata(path).shape)
        boxes = [box or (slice(0, 1),) * rank for box in boxes]  # NCZarr stores a scalar as an array of one.
        origins = np.array([[part.start for part in box] for box in boxes], np.int64).reshape(len(boxes), rank)
        where, info = chunks.locate(origins // np.array(metadata.chunks, np.int64)), self.node(path)
        assert isinstance(info, VariableInfo)
        found = []
        for box, offset, size in zip(boxes, where.offsets.tolist(), where.sizes.tolist(), strict=True):
            answer = _decoded(metadata, chunks, offset, size)
            if answer.values is not None:
                inside: Any = (*(slice(part.stop - part.start) for part in box), ...)
                values = answer.values[inside]
                answer = BoxValues(values if info.shape else values.reshape(()))
            found.append(answer)
        return found

    def _once(self, what: str, path: str, make: Callable[[str], T]) -> T:
        if (what, path) not in self._known:
            self._known.setdefault((what, path), make(path))
        return self._known[what, path]

    def _folder(self, path: str) -> str:
        if self._is_lone and path == LONE_ARRAY:
            return ""
        if (self._is_lone and path != "/") or not all(map(_is_name, path.split("/")[1:] if path != "/" else ())):
            raise NodeNotFoundError(f"{self._name}: no group or variable {path}")
        return f"{path}/".lstrip("/")

    def _json(self, key: str) -> Document | None:
        found = self._once("json", key, self._load) if self._consolidated is None else self._consolidated.get(key)
        if not isinstance(found, dict | None):
            raise ExplorerError(f"{self._name}: {key} is damaged: it is not a JSON object")
        return found

    def _load(self, key: str) -> Any:
        self._objects.describes_others([key])
        if (size := self._objects.sizes([key], _DOCUMENT_BYTES)[0]) is None:
            return None
        if size > _DOCUMENT_BYTES:
            raise ExplorerError(f"{self._name}: {key} is over the limit of {size_text(_DOCUMENT_BYTES)}")
        self._objects.read([(key, 0, data := bytearray(size))])
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise ExplorerError(f"{self._name}: {key} is damaged: it is not valid JSON") from None

    def _document(self, folder: str) -> Document | None:
        """A node's metadata, with its attributes under "attributes" in either version."""
        if self._version == 3:
            found = self._json(f"{folder}zarr.json")
            attrs = found and found.get("attributes")
        else:
            found = self._json(f"{folder}.zarray") or self._json(f"{folder}.zgroup")
            attrs = found and self._json(f"{folder}.zattrs")
        return None if found is None else found | {"attributes": attrs if isinstance(attrs, dict) else {}}

    def _document_at(self, path: str) -> Document:
        if (document := self._document(self._folder(path))) is None:
            raise NodeNotFoundError(f"{self._name}: no group or variable {path}")
        return document

    def _list(self, path: str) -> list[str] | None:
        """None if there is no way to know."""
        if self._is_lone:
            return [LONE_ARRAY[1:]] if path == "/" else []
        folder, document = self._folder(path), self._document_at(path)
        if _is_array(document):
            return []
        declared = nczarr(document, "group") or nczarr(document["attributes"], "group")
        if self._consolidated is not None:
            below = (key[len(folder) :] for key in self._consolidated if key.startswith(folder))
            names = sorted({key.partition("/")[0] for key in below if key.count("/") == 1})
        elif declared:
            names = [name for kind in ("arrays", "vars", "groups") for name in _texts(declared.get(kind)) or ()]
        elif (members := self._objects.members(folder)) is not None:
            self._objects.describes_others([folder])
            names = sorted(name for name, is_folder in members.items() if is_folder)
        else:
            return None
        return [name for name in names if _is_name(name) and self._is_node(f"{folder}{name}/")]

    def _is_node(self, folder: str) -> bool:
        try:
            return self._document(folder) is not None
        except FileChangedError:
            raise
        except ExplorerError:
            return True  # It is listed with its problem.

    def _describe(self, path: str) -> NodeInfo:
        if self._is_lone and path == "/":
            return NodeInfo(path="/", kind="group")
        attrs: Attributes = {}
        try:
            document = self._document_at(path)
            attrs = attributes.from_json(document["attributes"])
            if _is_array(document):
                return self._variable(path, document, attrs)
            number = self._objects.address(self._folder(path))
            is_unlisted = self._objects.concurrency and self._once("names", path, self._list) is None
            address, problem = (self._name, number) if number else None, _UNLISTED if is_unlisted else None
            return NodeInfo(path=path, kind="group", attrs=attrs, address=address, problem=problem)
        except (NodeNotFoundError, FileChangedError):
            raise
        except ExplorerError as error:
            problem = str(error).removeprefix(f"{self._name}: ")
        except Exception as error:  # zarr-python raises errors of many kinds.
            problem = f"its metadata cannot be used: {' '.join(str(error).split())[:200] or type(error).__name__}"
        return NodeInfo(path=path, kind="link", attrs=attrs, problem=problem)

    def _metadata(self, path: str) -> ArrayMetadata:
        return self._once("metadata", path, lambda path: ArrayMetadata(self._document_at(path)))

    def _chunks_of(self, path: str) -> ChunkObjects:
        folder = self._folder(path)
        if self._consolidated is not None:
            keys = ["zarr.json" if self._version == 3 else ".zmetadata"]
        else:
            keys = [folder + name for name in (("zarr.json",) if self._version == 3 else (".zarray", ".zattrs"))]
        is_axis = (_dimension_names(self._document_at(path)) or [])[:1] == [path.rpartition("/")[2]]
        return ChunkObjects(f"{self._name}: {path}", self._objects, folder, self._metadata(path), keys, is_axis)

    def _variable(self, path: str, document: Document, attrs: Attributes) -> VariableInfo:
        metadata, names = self._metadata(path), _dimension_names(document)
        self.keyed_chunks(path)  # It refuses an impossible shape.
        shape, dtype = () if names == [] else metadata.shape, metadata.dtype
        is_netcdf = names is not None and all(names)
        attrs = attributes.in_type_of_values(attrs, dtype)
        if "_FillValue" in attrs:
            attrs["_FillValue"] = attributes.fill_from_json(attrs["_FillValue"], dtype)
        # Without dimension names the array is not xarray's or netCDF's, and its fill value is an ordinary number.
        states_names = bool(names) or "_ARRAY_DIMENSIONS" in document["attributes"] or bool(_array_record(document))
        if self._version == 2 and is_netcdf and states_names and metadata.fill is not None and dtype.kind in "iuf":
            attrs["_FillValue"] = metadata.fill
        dims = tuple(
            self._dimension(path, name, length) if name else Dimension(f"phony_dim_{axis}", named=False)
            for axis, (name, length) in enumerate(zip(names or [None] * len(shape), shape, strict=True))
        )
        storage = Storage("chunked", shape, metadata.chunks, metadata.filters, metadata.direct, fill=metadata.fill)
        return VariableInfo(
            path=path,
            attrs=attrs | metadata.time_attrs,
            shape=shape,
            dims=dims,
            dtype=dtype,
            type_name="string" if dtype.kind == "O" else "char" if dtype == "S1" else dtype_text(dtype),
            storage=storage if shape else replace(storage, layout="compact", chunks=None, filters=(), direct=False),
            netcdf=is_netcdf,
            default_fill=False,
            text_encoding="utf-8" if metadata.is_text else None,
        )

    def _dimension(self, path: str, name: str, length: int) -> Dimension:
        """Its coordinate is the nearest array of its name that lies along it."""
        for group in lineage(parent(path)) if _is_name(name) else ():
            with contextlib.suppress(ExplorerError):
                found = self._document_at(join(group, name))
                rank = 2 if str(found.get("dtype"))[1:] == "S1" else 1
                names = _dimension_names(found) if _is_array(found) else None
                if names and names[0] == name and len(names) <= rank and found["shape"][0] == length:
                    return Dimension(name, join(group, name))
        return Dimension(name)


def _decoded(metadata: ArrayMetadata, chunks: ChunkObjects, offset: int, size: int) -> BoxValues:
    if offset == UNWRITTEN:
        blank = np.full((), b"", object) if metadata.dtype.kind == "O" else np.zeros((), metadata.dtype)
        if metadata.fill is not None:
            blank[()] = metadata.fill
        return BoxValues(np.broadcast_to(blank, metadata.chunks))
    if size == DAMAGED or size > limits.CHUNK_BYTES:
        return BoxValues(None, damage="its size is impossible, or its shard's index is damaged")
    data = bytearray(size)
    if chunks.read_into(chunks.version(), [offset], [data]) != [size]:
        return BoxValues(None, damage="its stored bytes are cut short or corrupt")
    try:
        return BoxValues(metadata.decode(bytes(data)))
    except Exception as error:  # Each codec has errors of its own.
        return BoxValues(None, damage=f"it cannot be decoded: {' '.join(str(error).split())[:100]}")


def _is_array(document: Document) -> bool:
    return "shape" in document or document.get("node_type") == "array"


def _is_name(name: str) -> bool:
    """Anything else could lead out of the store."""
    return name not in ("", ".", "..") and not set(name) & set("/\\\0")


def _texts(value: Any) -> list[str] | None:
    return value if isinstance(value, list) and all(isinstance(each, str) for each in value) else None


def _array_record(document: Document) -> dict[str, Any]:
    return nczarr(document, "array") or nczarr(document["attributes"], "array")


def _dimension_names(document: Document) -> list[Any] | None:
    """None if the array has none that fit it. The list is empty for a scalar, even where NCZarr gives it an axis."""
    attrs, shape = document["attributes"], document.get("shape")
    if not isinstance(shape, list):
        return None
    record = _array_record(document)
    if not shape or (math.prod(shape) == 1 and (record.get("scalar") or record.get("storage") == "scalar")):
        return []
    paths = _texts(record.get("dimension_references") or record.get("dimrefs"))
    for names in (
        document.get("dimension_names"),
        paths and [each.rpartition("/")[2] for each in paths],
        _texts(attrs.get("_ARRAY_DIMENSIONS")),
    ):
        if isinstance(names, list) and len(names) == len(shape):
            return names
    return None
