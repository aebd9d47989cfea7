"""The variables of an OPeNDAP dataset. pydap parses the answers, and our own HTTP client asks for them."""

import functools
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np
from pydap.handlers.dap import UNPACKDAP4DATA, unpack_dap2_data
from pydap.lib import walk
from pydap.model import BaseType, GridType, SequenceType
from pydap.parsers import dmr
from pydap.parsers.das import DASParser
from pydap.parsers.dds import dds_to_dataset

from explorer.errors import ExplorerError
from explorer.store.libraries.catalogue import Catalogue, LibraryReader
from explorer.store.libraries.isolation import reason_of
from explorer.store.model import Attributes, Box, BoxValues, Dimension, NodeInfo, join, parent, text_attribute
from explorer.store.remote.dap import DapServer

_NUMBERS = {"byte": "u1", "char": "u1", "float32": "f4", "float64": "f8"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_GLOBAL_CONTAINER = re.compile(r"(?i)(\w+_)?global")
_SEQUENCE = "it is a DAP sequence, whose length the server does not tell; download it as netCDF"


@dataclass(frozen=True)
class _Variable:
    path: str
    request: str
    """What a constraint calls it."""
    dtype: np.dtype
    dims: tuple[str | None, ...]
    """The path of each named dimension."""
    cells: tuple[range, ...]
    """The server's indices that the URL leaves of each axis."""
    attrs: Attributes


@dataclass
class _Dataset:
    groups: dict[str, Attributes] = field(default_factory=dict)
    variables: list[_Variable] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def open_dap(name: str, server: DapServer) -> LibraryReader:
    found = server.description()
    try:
        dataset = _from_dds(found.structure, found.attributes) if found.protocol == 2 else _from_dmr(found.structure)
    except Exception as error:  # pydap's parsers raise plain exceptions.
        raise ExplorerError(f"{name}: pydap cannot parse its description ({reason_of(error)[:200]})") from None
    variables = _constrained(name, dataset.variables, server.constraint) if server.constraint else dataset.variables
    catalogue = Catalogue("OPeNDAP", dataset.groups.pop("/"))
    for path, attrs in dataset.groups.items():
        catalogue.add(NodeInfo(path=path, kind="group", attrs=attrs))
    scales = {each.path for each in variables if each.dims == (each.path,)}
    for each in variables:
        dims = tuple(
            Dimension(dim.rpartition("/")[2], dim if dim in scales else None)
            if dim
            else Dimension(f"dim_{axis}", named=False)
            for axis, dim in enumerate(each.dims)
        )
        read = functools.partial(_read, name, server, found.protocol, each)
        shape = tuple(map(len, each.cells))
        catalogue.add_variable(each.path, dims, shape, each.dtype, each.attrs, read, default_fill=True)
    for path, why in {} if server.constraint else dataset.unreadable.items():
        catalogue.add_unreadable(path, why)
    return LibraryReader(name, f"OPeNDAP (DAP{found.protocol})", catalogue)


class _TypedDasParser(DASParser):
    """pydap drops the types of attributes, but a fill value or a scale in single precision must stay so."""

    def attribute(self) -> tuple[str, Any]:
        kind = self.peek(r"\S+")
        name, value = super().attribute()
        if isinstance(value, str):
            value = re.sub(r'\\(["\\])', r"\1", value)
        return unquote(name), _typed(value, kind)


def _typed(value: Any, kind: str) -> Any:
    if value is None or value == []:
        return ""
    dtype = _NUMBERS.get(kind.lower())
    return np.array(value).astype(dtype)[()] if dtype and np.array(value).dtype.kind in "iuf" else value


def _flattened(attrs: dict[str, Any], prefix: str = "") -> Attributes:
    found: Attributes = {}
    for name, value in attrs.items():
        if not isinstance(value, dict):
            found[prefix + name] = value
        elif name not in ("DODS_EXTRA", "DODS"):
            found |= _flattened(value, prefix if _GLOBAL_CONTAINER.fullmatch(name) else f"{prefix}{name}.")
    return found


def _from_dds(dds: str, das: str) -> _Dataset:
    dataset, stated = _Dataset(), {unquote(name): each for name, each in _TypedDasParser(das).parse().items()}
    maps: list[_Variable] = []

    def variable(array: BaseType, path: str, attrs: dict[str, Any], names: tuple[str, ...] = ()) -> _Variable:
        flat, names = _flattened(attrs), names or tuple(array.dims)
        dtype = np.dtype(object) if array.dtype.kind in "SU" else array.dtype.newbyteorder("=")
        if dtype == np.uint8 and text_attribute(flat, "_Unsigned") == "false":  # DAP2 has no signed bytes.
            dtype = np.dtype(np.int8)
            flat = {k: v.astype(dtype) if getattr(v, "dtype", 0) == np.uint8 else v for k, v in flat.items()}
        dims = tuple(join(parent(path), unquote(name)) for name in names)
        dims = dims if len(dims) == len(array.shape) else (None,) * len(array.shape)  # type: ignore[assignment]
        return _Variable(path, array.id, dtype, dims, tuple(map(range, array.shape)), flat)

    def visit(holder: Any, group: str, attrs: dict[str, Any]) -> None:
        for child in holder.children():
            name = unquote(child.name)
            path, own = join(group, name), dict[str, Any]()
            for table, key in ((attrs, name), (stated, unquote(child.id))):
                own |= table.pop(key) if isinstance(table.get(key), dict) else {}
            if isinstance(child, BaseType):
                dataset.variables.append(variable(child, path, own))
            elif isinstance(child, GridType):
                array, *axes = child.children()
                names = tuple(axis.name for axis in axes)
                nested = {key: own.pop(key) for key in (*names, array.name) if isinstance(own.get(key), dict)}
                names = names if len(names) == len(array.shape) else ()
                dataset.variables.append(variable(array, path, nested.get(array.name, {}) | own, names))
                for axis in axes:
                    at = join(group, unquote(axis.name))
                    maps.append(variable(axis, at, nested.get(axis.name, {}), (axis.name,)))
            elif isinstance(child, SequenceType):
                dataset.unreadable[path] = _SEQUENCE
            else:
                visit(child, path, own)
                dataset.groups[path] = _flattened(own)

    visit(dds_to_dataset(dds), "/", stated)
    known = {each.path for each in dataset.variables}
    for path, each in {each.path: each for each in maps if each.path not in known}.items():
        dataset.variables.append(replace(each, attrs=_flattened(stated.pop(path[1:], {})) | each.attrs))
    dataset.groups["/"] = _flattened(stated)
    return dataset


def _from_dmr(text: str) -> _Dataset:
    """pydap's own walk passes over the types that it cannot read, and puts unnamed axes first."""
    dataset, lengths = _Dataset(), dict[str, int]()

    def attributes(element: ElementTree.Element) -> dict[str, Any]:
        return {
            each.get("name", ""): attributes(each)
            if each.get("type") == "Container"
            else _typed(dmr.get_atomic_attr(each)[1], each.get("type", ""))
            for each in element.findall("Attribute")
        }

    def visit(holder: ElementTree.Element, group: str) -> None:
        dataset.groups[group] = _flattened(attributes(holder))
        for element in holder:
            path = join(group, element.get("name", ""))
            if element.tag == "Dimension":
                lengths[path] = int(element.attrib["size"])
            elif element.tag == "Group":
                visit(element, path)
            elif element.tag in (*dmr.dmr_atomic_types, "String"):
                axes = element.findall("Dim")
                dims = tuple(join(group, each.attrib["name"]) if each.get("name") else None for each in axes)
                shape = (
                    lengths[dim] if dim else int(each.attrib["size"]) for dim, each in zip(dims, axes, strict=True)
                )
                dtype = np.dtype("S1" if element.tag == "Char" else _NUMBERS.get(element.tag.lower(), object))
                request = quote(re.sub(r"([.\\\[\];{}|,])", r"\\\1", path), safe="/")
                attrs = _flattened(attributes(element))
                dataset.variables.append(_Variable(path, request, dtype, dims, tuple(map(range, shape)), attrs))
            elif element.tag not in ("Attribute", "Enumeration"):
                other = f"pydap cannot read DAP4's type {element.tag}"
                dataset.unreadable[path] = _SEQUENCE if element.tag == "Sequence" else other

    visit(dmr.DMRParser(text).node, "/")
    return dataset


def _constrained(name: str, variables: list[_Variable], constraint: str) -> list[_Variable]:
    """The variables that the URL names and their coordinates, cut to its ranges."""
    by_name = {each.path: each for each in variables} | {join("/", unquote(each.request)): each for each in variables}
    chosen, along = dict[str, _Variable](), dict[str, range]()
    for term in filter(None, re.split("[,;]", constraint)):
        found = re.fullmatch(r"([^\[]+)((?:\[(?:\d+(?::\d+){0,2})?\])*)", term.strip())
        if not (found and (variable := by_name.get(join("/", found[1])))):
            raise ExplorerError(f"{name}: its query must name variables of the dataset, as in ?sst[0:9][0:2:100]")
        cells = tuple(_ranges(name, variable, re.findall(r"\[(.*?)\]", found[2])))
        chosen[variable.path] = replace(variable, cells=cells)
        for dim, part in zip(variable.dims, cells, strict=True):
            if dim and along.setdefault(dim, part) != part:
                raise ExplorerError(f"{name}: its query gives different ranges for the dimension {dim[1:]}")
    scales = [each for each in variables if each.dims == (each.path,) and each.path in along.keys() - chosen.keys()]
    return [*chosen.values(), *(replace(each, cells=(along[each.path],)) for each in scales)]


def _ranges(name: str, variable: _Variable, brackets: list[str]) -> Iterator[range]:
    misfit = ExplorerError(f"{name}: the ranges in its query do not fit {variable.path}")
    if len(brackets) > len(variable.cells):
        raise misfit
    for axis, whole in enumerate(variable.cells):
        if axis >= len(brackets) or not brackets[axis]:
            yield whole
            continue
        first, *_, last = numbers = [int(each) for each in brackets[axis].split(":")] * (
            1 if ":" in brackets[axis] else 2
        )
        step = numbers[1] if len(numbers) == 3 else 1
        if not (first <= last < len(whole) and step):
            raise misfit
        yield range(first, last + 1, step)


def _read(name: str, server: DapServer, protocol: int, variable: _Variable, boxes: list[Box]) -> list[BoxValues]:
    """The boxes may have steps. A failure is an error and not damage, since the next request may succeed."""
    found = []
    for box in boxes:
        cells = [whole[part] for whole, part in zip(variable.cells, box, strict=True)]
        query = variable.request + "".join(f"[{each[0]}:{each.step}:{each[-1]}]" for each in cells)
        body = server.get(".dods", query) if protocol == 2 else server.get(".dap", f"dap4.ce={query}")
        try:
            values = np.asarray(_UNPACKERS[protocol](body)).reshape([len(each) for each in cells])
        except Exception as error:
            why = f"the server's answer is cut short, or is not what was asked for ({reason_of(error)[:200]})"
            raise ExplorerError(f"{name}: {variable.path}: {why}") from None
        if variable.dtype.hasobject:
            values = (np.char.encode(values) if values.dtype.kind == "U" else values).astype(object)
        found.append(BoxValues(values.view("S1") if variable.dtype == "S1" else values.astype(variable.dtype)))
    return found


def _unpack_dap2(body: bytes) -> Any:
    stream = io.BytesIO(body)
    dds = stream.read(body.index(b"\nData:\n") + 7)[:-7]
    values = unpack_dap2_data(stream, dds_to_dataset(dds.decode(errors="replace")))
    while isinstance(values, list | tuple):  # A grid's array comes inside a structure.
        values = values[0]
    return values


def _unpack_dap4(body: bytes) -> Any:
    stream = io.BufferedReader(io.BytesIO(body))
    return next(walk(UNPACKDAP4DATA(stream, checksums=False, user_charset="utf-8").dataset, BaseType)).data


_UNPACKERS: dict[int, Callable[[bytes], Any]] = {2: _unpack_dap2, 4: _unpack_dap4}
