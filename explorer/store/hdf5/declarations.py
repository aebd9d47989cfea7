"""Reads what is declared of one object and only shown to people. It runs in the child."""

import contextlib
from typing import Any

from h5py import h5a, h5d, h5i, h5s, h5t

from explorer.store.hdf5.contract import Declaration
from explorer.store.hdf5.datasets import enum_members
from explorer.store.hdf5.links import Place, shown
from explorer.store.hdf5.values import plain_dtype, stored_type


def read_declaration(place: Place) -> Declaration:
    declared = Declaration(_attribute_types(place.id))
    if isinstance(place.id, h5t.TypeID):
        kind = stored_type(place.id)
        if kind.dtype is None:
            return declared
        return declared._replace(type_name=kind.name, dtype=plain_dtype(kind.dtype), enum=enum_members(kind.dtype))
    if not isinstance(place.id, h5d.DatasetID):
        return declared
    type_id = place.id.get_type()
    # To size a virtual dataset, libhdf5 would open its sources.
    is_chunked = place.id.get_create_plist().get_layout() == h5d.CHUNKED
    maxima = place.id.get_space().get_simple_extent_dims(True) if is_chunked else ()
    return declared._replace(
        named_type=shown(h5i.get_name(type_id) or b"unnamed") if type_id.committed() else "",
        precision=_precision(type_id),
        maximum_shape=tuple(None if most == h5s.UNLIMITED else most for most in maxima),
    )


def _attribute_types(object_id: Any) -> dict[str, tuple[str, tuple[int, ...] | None]]:
    names: list[bytes] = []
    h5a.iterate(object_id, names.append)
    found = {}
    for name in names:
        with contextlib.suppress(KeyError, OSError, RuntimeError):  # Its value says why it cannot be read.
            attribute = h5a.open(object_id, name)
            found[shown(name)] = stored_type(attribute.get_type()).name, attribute.shape
    return found


def _precision(type_id: Any) -> tuple[int, int] | None:
    if type_id.get_class() not in (h5t.INTEGER, h5t.FLOAT) or type_id.get_precision() == 8 * type_id.get_size():
        return None
    return type_id.get_precision(), type_id.get_offset()
