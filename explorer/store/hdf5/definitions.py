"""Writes out all that an HDF5 object's header says, addresses apart. It runs in the child."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5g, h5i, h5l, h5r, h5s, h5t

from explorer.store.definition import Definition, StoredAttribute, checksum, dimension_text, exact_text, shortened
from explorer.store.hdf5.datasets import filters_of, user_fill
from explorer.store.hdf5.dimensions import declared_dimensions
from explorer.store.hdf5.links import Navigator, Place, address_of, public_name, shown
from explorer.store.hdf5.values import attribute_names, read_opened, stored_type, type_name
from explorer.wording import shape_text

_ERRORS = (KeyError, OSError, RuntimeError, TypeError, ValueError)
_REGIONS_AT_ONCE = 4096
_IEEE = {(2, 5, 15), (4, 8, 127), (8, 11, 1023)}
"""The bytes, bits of exponent and bias of the usual floats."""
_PADDINGS = {h5t.STR_NULLTERM: "null-terminated", h5t.STR_NULLPAD: "null-padded", h5t.STR_SPACEPAD: "space-padded"}
_FILL_TIMES = {h5d.FILL_TIME_ALLOC: "on allocation", h5d.FILL_TIME_NEVER: "never", h5d.FILL_TIME_IFSET: "if set"}
_ALLOCATION_TIMES = {h5d.ALLOC_TIME_EARLY: "early", h5d.ALLOC_TIME_LATE: "late", h5d.ALLOC_TIME_INCR: "incremental"}


class Definer:
    def __init__(self, navigator: Navigator, still_working: Callable[[], None]) -> None:
        self._navigator, self._still_working = navigator, still_working
        self._paths: dict[str | None, dict[int, str]] = {}
        self._type_texts: dict[bytes, str] = {}

    def define(self, place: Place, netcdf: bool) -> Definition:
        self._still_working()
        names = attribute_names(place.id, netcdf, self._still_working)
        attributes = {shown(name): self._attribute(place, name, netcdf) for name in names}
        structure = {"comment": repr(shown(comment))} if (comment := self._comment(place)) else {}
        if isinstance(place.id, h5d.DatasetID):
            return self._dataset(place, attributes, structure)
        if isinstance(place.id, h5t.TypeID):
            return Definition(attributes, structure=structure | {"type": type_text(place.id)})
        declared = declared_dimensions(place.id, self._still_working) if netcdf else []
        dimensions = {each.name: dimension_text(each.length, each.unlimited) for each in declared}
        if place.address == self._navigator.root().address and netcdf:
            version = self._navigator.file(None).id.get_create_plist().get_version()[0]
            return Definition(attributes, dimensions, structure, {"superblock version": str(version)})
        return Definition(attributes, dimensions, structure)

    def _comment(self, place: Place) -> bytes:
        # h5py has this only as a method of groups, but libhdf5 takes any object as the location.
        group = h5g.GroupID(place.id.id)
        h5i.inc_ref(group)
        return bytes(group.get_comment(b"."))

    def _dataset(self, place: Place, attributes: dict[str, StoredAttribute], structure: dict[str, str]) -> Definition:
        dataset = place.id
        kind, creation = dataset.get_type(), dataset.get_create_plist()
        encoding = {
            "stored type": self._type(place, kind),
            "filter options": "; ".join(f"{each.name} {list(each.options)}" for each in filters_of(creation)) or "none",
            "fill value": _fill_text(creation, stored_type(kind).dtype),
            "fill time": _FILL_TIMES.get(creation.get_fill_time(), "unknown"),
            "allocation time": _ALLOCATION_TIMES.get(creation.get_alloc_time(), "default"),
            "sources": shortened("; ".join(self._sources(creation))) or "none",
        }
        if creation.get_layout() == h5d.VIRTUAL:
            # Asked for its size or its values, libhdf5 would open sources that may be out of bounds.
            return Definition(attributes, structure=structure, encoding=encoding)
        space = dataset.get_space()
        encoding["dataspace"] = _space_text(space)
        has_regions = "region reference" in encoding["stored type"] and not creation.get_external_count()
        regions = self._regions(place, space) if has_regions else None
        # Values of variable length and references are stored as addresses, which compress now better and now worse.
        dtype = stored_type(kind).dtype
        size = None if dtype is None or dtype.hasobject else dataset.get_storage_size()
        return Definition(attributes, {}, structure, encoding, regions, size)

    def _sources(self, creation: Any) -> list[str]:
        found = []
        for number in range(creation.get_external_count()):
            name, offset, size = creation.get_external(number)
            found.append(f"{size} bytes at {offset} in {shown(name)}")
        for number in range(creation.get_virtual_count() if creation.get_layout() == h5d.VIRTUAL else 0):
            self._still_working()
            source = f"{creation.get_virtual_filename(number)}:{creation.get_virtual_dsetname(number)}"
            cells, source_cells = creation.get_virtual_vspace(number), creation.get_virtual_srcspace(number)
            found.append(f"{_selection_text(cells)} from {_selection_text(source_cells)} of {source}")
        return found

    def _attribute(self, place: Place, name: bytes, netcdf: bool) -> StoredAttribute:
        self._still_working()
        try:
            attribute = h5a.open(place.id, name)
            kind, space = attribute.get_type(), attribute.get_space()
            described = self._type(place, kind)
            values = self._resolved(place, _attribute_values(attribute, kind, netcdf))
        except _ERRORS:
            return StoredAttribute(None)
        if name == b"REFERENCE_LIST":  # Its order and its type only tell which library attached the scale.
            return StoredAttribute(shortened(", ".join(sorted(map(str, values.reshape(-1).tolist())))))
        # The names of an enum are part of what its values mean.
        value = f"{exact_text(values)} of {type_text(kind)}" if "enum" in described else exact_text(values)
        return StoredAttribute(value, f"{described}, {_space_text(space)}")

    def _type(self, place: Place, kind: Any) -> str:
        if (key := kind.encode()) not in self._type_texts:
            self._type_texts[key] = type_text(kind)
        text = self._type_texts[key]
        return f"{text}, named {self._path(place, kind)}" if kind.committed() else text

    def _regions(self, place: Place, space: Any) -> str | None:
        dataset, shape, found = place.id, space.shape, ""
        if shape is None:
            return None
        *outer, length = shape or (1,)
        with contextlib.suppress(*_ERRORS):  # The comparison of values reports what cannot be read.
            for index in np.ndindex(*outer):
                for start in range(0, length, _REGIONS_AT_ONCE):
                    count = min(_REGIONS_AT_ONCE, length - start)
                    if shape:
                        space.select_hyperslab((*index, start), (*[1] * len(index), count))
                    values = np.zeros(count, dataset.dtype)
                    dataset.read(h5s.create_simple((count,)), space, values, h5t.py_create(dataset.dtype))
                    found = checksum(f"{found} {exact_text(self._resolved(place, values))}".encode())
        return found

    def _resolved(self, place: Place, values: np.ndarray) -> np.ndarray:
        """A copy in which each reference is the text of what it points to."""
        if not values.dtype.hasobject:
            return values
        values = values.copy()
        for name in values.dtype.names or ():
            values[name] = self._resolved(place, values[name])
        for index, item in () if values.dtype.names else np.ndenumerate(values):
            if isinstance(item, np.ndarray):
                values[index] = self._resolved(place, item)
            elif isinstance(item, h5r.Reference):
                values[index] = self._target(place, item)
        return values

    def _target(self, place: Place, reference: Any) -> str:
        self._still_working()
        if not reference:
            return "null"
        try:
            path = self._path(place, h5r.dereference(reference, place.id))
            if isinstance(reference, h5r.RegionReference):
                return f"{_selection_text(h5r.get_region(reference, place.id))} of {path}"
        except _ERRORS:
            return "dangling"
        return path

    def _path(self, place: Place, target: Any) -> str:
        """libhdf5 would search the whole file for each name, so all are listed once."""
        if place.file not in self._paths:
            root = self._navigator.root(place.file).id
            paths = {address_of(root): "/"}

            def note(name: bytes, link: Any) -> None:
                self._still_working()
                if link.type == h5l.TYPE_HARD:
                    paths.setdefault(link.u, "/" + "/".join(map(public_name, name.split(b"/"))))

            root.links.visit(note, info=True)
            self._paths[place.file] = paths
        return self._paths[place.file].get(address_of(target), "nothing")


def type_text(kind: Any) -> str:
    """Everything about a type but the padding between fields."""
    if isinstance(kind, h5t.TypeCompoundID):
        numbers = range(kind.get_nmembers())
        fields = (f"{shown(kind.get_member_name(n))}: {type_text(kind.get_member_type(n))}" for n in numbers)
        return f"{{{', '.join(fields)}}}"
    if isinstance(kind, h5t.TypeEnumID):
        members = sorted((kind.get_member_value(n), shown(kind.get_member_name(n))) for n in range(kind.get_nmembers()))
        return f"{type_text(kind.get_super())} enum ({', '.join(f'{name} = {code}' for code, name in members)})"
    if isinstance(kind, h5t.TypeArrayID):
        return f"{shape_text(kind.get_array_dims())} of {type_text(kind.get_super())}"
    if isinstance(kind, h5t.TypeVlenID):
        return f"rows of {type_text(kind.get_super())}"
    if isinstance(kind, h5t.TypeStringID):
        length = "any length" if kind.is_variable_str() else f"{kind.get_size()} bytes"
        return f"{_PADDINGS.get(kind.get_strpad())} {'UTF-8' if kind.get_cset() else 'ASCII'} of {length}"
    if isinstance(kind, h5t.TypeReferenceID):
        return "region reference" if kind.equal(h5t.STD_REF_DSETREG) else f"{kind.get_size()}-byte reference"
    if isinstance(kind, h5t.TypeOpaqueID):
        return f"{kind.get_size()} opaque bytes tagged {shown(kind.get_tag())!r}"
    return _number_text(kind)


def _number_text(kind: Any) -> str:
    words = [type_name(kind, None)]
    if isinstance(kind, h5t.TypeIntegerID) and not kind.get_sign():
        words.insert(0, "unsigned")
    if hasattr(kind, "get_order") and kind.get_order() != h5t.ORDER_LE:
        words.insert(0, "big-endian" if kind.get_order() == h5t.ORDER_BE else "mixed-endian")
    if isinstance(kind, h5t.TypeAtomicID) and kind.get_precision() != 8 * kind.get_size():
        words.append(f"with {kind.get_precision()} bits from bit {kind.get_offset()}")
    if isinstance(kind, h5t.TypeFloatID) and (kind.get_size(), kind.get_fields()[2], kind.get_ebias()) not in _IEEE:
        words.append(f"with {kind.get_fields()[2]} bits of exponent biased by {kind.get_ebias()}")
    return " ".join(words)


def _attribute_values(attribute: Any, kind: Any, netcdf: bool) -> np.ndarray:
    known = stored_type(kind)
    if known.dtype is None and not (kind.detect_class(h5t.VLEN) or kind.detect_class(h5t.REFERENCE)):
        known = replace(known, dtype=np.dtype(f"V{kind.get_size()}"), in_memory=kind)
    elif netcdf and known.is_text and known.dtype.kind == "S":
        known = replace(known, in_memory=kind)  # A conversion would end the text at a NUL, which netCDF does not.
    values = read_opened(attribute, known)
    if values is None:
        return np.array([b""] if known.is_text else [])
    return values


def _fill_text(creation: Any, dtype: np.dtype | None) -> str:
    if creation.fill_value_defined() == h5d.FILL_VALUE_UNDEFINED:
        return "undefined"
    if creation.fill_value_defined() == h5d.FILL_VALUE_DEFAULT:
        return "default"
    value = None if dtype is None else user_fill(creation, dtype)
    return "set" if value is None else exact_text(value)


def _space_text(space: Any) -> str:
    shape, most = space.shape, space.get_simple_extent_dims(True)
    if shape is None or shape == most:
        return shape_text(shape)
    return f"{shape_text(shape)}, up to {' × '.join('any' if n == h5s.UNLIMITED else str(n) for n in most)}"


def _selection_text(space: Any) -> str:
    kind = space.get_select_type()
    if kind == h5s.SEL_POINTS:
        return shortened(f"the cells {space.get_select_elem_pointlist().tolist()}")
    if kind != h5s.SEL_HYPERSLABS:
        return "all" if kind == h5s.SEL_ALL else "none"
    if space.is_regular_hyperslab():
        start, stride, count, block = space.get_regular_hyperslab()
        return f"{count} blocks of {block} from {start} in steps of {stride}"
    return shortened(f"the blocks {space.get_select_hyper_blocklist().tolist()}")
