"""Dimension scales, and the netCDF-4 conventions built on them (netCDF User Guide, appendix B)."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from h5py import h5a, h5d, h5g, h5i, h5l, h5o, h5r, h5s

from explorer.store.hdf5.attributes import BARE_DIMENSION, NETCDF_MARKERS
from explorer.store.hdf5.links import Navigator, Place, address_of, link_order, public_name, shown
from explorer.store.hdf5.values import read_attribute, read_text
from explorer.store.model import Dimension, join, parent

_Axis = tuple[Dimension, bool, int]
"""A dimension, whether netCDF wrote it, and if it is unlimited the length of its longest user."""
_ERRORS = (KeyError, OSError, RuntimeError, TypeError, ValueError, IndexError)


def is_bare_dimension(object_id: Any) -> bool:
    return isinstance(object_id, h5d.DatasetID) and read_text(object_id, b"NAME").startswith(BARE_DIMENSION)


def has_netcdf_marker(object_id: Any) -> bool:
    return any(h5a.exists(object_id, marker) for marker in NETCDF_MARKERS) or is_bare_dimension(object_id)


def hard_links(group: Any, most: int | None = None) -> dict[bytes, int]:
    """Names and the addresses that they lead to, without opening anything."""
    found: dict[bytes, int] = {}

    def note(name: bytes, info: Any) -> bool | None:
        if info.type == h5l.TYPE_HARD:
            found[name] = info.u
        return len(found) == most or None

    group.links.iterate(note, info=True, **(link_order(group) if most else {}))
    return found


class DeclaredDimension(NamedTuple):
    number: int
    name: str
    length: int
    unlimited: bool


def declared_dimensions(group: Any, still_working: Callable[[], None]) -> list[DeclaredDimension]:
    """The dimensions of a netCDF group, used or not, in the order of their ids."""
    found = []
    for name in hard_links(group):
        still_working()
        scale = h5o.open(group, name) if h5a.exists(group, b"CLASS", obj_name=name) else None
        if isinstance(scale, h5d.DatasetID) and scale.rank and read_text(scale, b"CLASS") == "DIMENSION_SCALE":
            unlimited = scale.get_space().get_simple_extent_dims(True)[0] == h5s.UNLIMITED
            number: Any = read_attribute(scale, b"_Netcdf4Dimid") if h5a.exists(scale, b"_Netcdf4Dimid") else None
            place = 2**31 if number is None else int(number.flat[0])
            found.append(DeclaredDimension(place, shown(name), scale.shape[0], unlimited))
    return sorted(found, key=lambda each: each.number)


def is_netcdf(root: Any) -> bool:
    """Files from before netCDF 4.4.1 have no _NCProperties, and are known by their dimensions."""
    if h5a.exists(root, b"_NCProperties") or h5a.exists(root, b"_nc3_strict"):
        return True
    try:
        # netCDF tracks the order of creation, which spares most plain HDF5 files the search.
        tracked = root.get_create_plist().get_link_creation_order()
        return bool(tracked) and any(has_netcdf_marker(h5o.open(root, name)) for name in hard_links(root, 200))
    except _ERRORS:
        return False


class Dimensions:
    """Names each axis of a dataset, and finds how long an unlimited one really is."""

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._known: dict[tuple[str, int], _Axis] = {}
        self._by_numbers: dict[tuple[Any, ...], list[_Axis | None]] = {}
        self._names: dict[tuple[str, int | None], dict[int, bytes]] = {}

    def describe(
        self, place: Place, path: str, space: Any, netcdf: bool
    ) -> tuple[tuple[Dimension, ...], tuple[int, ...], bool]:
        """The dimensions, their lengths, and whether the variable follows netCDF's conventions."""
        shape = space.shape or ()
        growing = [most == h5s.UNLIMITED for most in space.get_simple_extent_dims(True) or ()]
        dims = [Dimension(f"phony_dim_{axis}", None, growing[axis], named=False) for axis in range(len(shape))]
        lengths = list(shape)
        netcdf = netcdf or has_netcdf_marker(place.id)
        try:
            for axis, found in enumerate(self._axes(place, path, shape)):
                if found:
                    dims[axis], marked, longest = found
                    netcdf = netcdf or marked
                    if netcdf and dims[axis].unlimited:
                        lengths[axis] = max(shape[axis], longest)
            if not netcdf and h5a.exists(place.id, b"DIMENSION_LABELS"):
                for axis, label in enumerate(read_attribute(place.id, b"DIMENSION_LABELS")):  # type: ignore[arg-type]
                    if label:
                        dims[axis] = Dimension(shown(label), dims[axis].scale, growing[axis])
        except _ERRORS:
            pass  # With a broken scale the axes have no names, but the values can still be read.
        return tuple(dims), tuple(lengths), netcdf

    def _axes(self, place: Place, path: str, shape: tuple[int, ...]) -> list[_Axis | None]:
        # netCDF also lists a variable's dimensions by number, which is far quicker than following references.
        key = None
        if h5a.exists(place.id, b"_Netcdf4Coordinates"):
            numbers: Any = read_attribute(place.id, b"_Netcdf4Coordinates")
            key = place.file, parent(path), shape, numbers is not None and numbers.tobytes()
            if key in self._by_numbers:
                return self._by_numbers[key]
        scales = self._scales(place, path, len(shape))
        axes = [self._dimension(Place(scale, place.file), path) if scale else None for scale in scales]
        if key and len(axes) == len(shape) and all(axes) and h5a.exists(place.id, b"DIMENSION_LIST"):
            # Trust the numbers only where they agree with the references.
            stated = [read_attribute(each, b"_Netcdf4Dimid") for each in scales if h5a.exists(each, b"_Netcdf4Dimid")]
            if numbers is not None and stated == numbers.tolist():
                self._by_numbers[key] = axes
        return axes

    def _scales(self, place: Place, path: str, rank: int) -> list[Any]:
        dataset = place.id
        if h5a.exists(dataset, b"DIMENSION_LIST"):
            attached: Any = read_attribute(dataset, b"DIMENSION_LIST")
            return [h5r.dereference(each[0], dataset) if len(each) else None for each in attached[:rank]]
        if not rank or read_text(dataset, b"CLASS") != "DIMENSION_SCALE":
            return []
        if rank > 1 and h5a.exists(dataset, b"_Netcdf4Coordinates"):
            # A scale cannot have scales, so netCDF lists the dimensions of such a variable by number.
            numbers: Any = read_attribute(dataset, b"_Netcdf4Coordinates")
            return [dataset, *(self._numbered(parent(path), number) for number in numbers[1:rank])]
        return [dataset]

    def _numbered(self, group_path: str, number: int) -> Any:
        for _, group in self._lineage(group_path):
            for name in hard_links(group.id):
                if h5a.exists(group.id, b"_Netcdf4Dimid", obj_name=name):
                    candidate = h5o.open(group.id, name)
                    if read_attribute(candidate, b"_Netcdf4Dimid") == number and h5a.exists(candidate, b"CLASS"):
                        return candidate
        return None

    def _dimension(self, scale: Place, user_path: str) -> _Axis:
        address = scale.address
        if address not in self._known:
            path, stored_path = self._path_of(scale, parent(user_path)), None
            if path is None:
                stored_path = shown(h5i.get_name(scale.id) or b"scale")
                path = None if scale.file else stored_path
            most = scale.id.get_space().get_simple_extent_dims(True)
            dimension = Dimension(
                (path or stored_path or "").rpartition("/")[2],
                None if is_bare_dimension(scale.id) else path,
                bool(most) and most[0] == h5s.UNLIMITED,
            )
            longest = self._longest_user(scale.id) if dimension.unlimited else 0
            self._known[address] = dimension, has_netcdf_marker(scale.id), longest
        return self._known[address]

    def _path_of(self, scale: Place, group_path: str) -> str | None:
        # libhdf5 finds a referenced object's name by opening everything in the file. Try the likely groups first.
        homes = [(path, group) for path, group in self._lineage(group_path) if group.file == scale.file]
        for most, (path, group) in itertools.product((64, None), homes):  # Dimensions tend to be made first.
            if (path, most) not in self._names:
                self._names[path, most] = {address: name for name, address in hard_links(group.id, most).items()}
            if name := self._names[path, most].get(address_of(scale.id)):
                return join(path, public_name(name))
        return None

    def _lineage(self, path: str) -> list[tuple[str, Place]]:
        paths = [path]
        while paths[-1] != "/":
            paths.append(parent(paths[-1]))
        places = [(each, self._navigator.find(each)) for each in paths]
        return [(each, place) for each, place in places if isinstance(place.id, h5g.GroupID)]

    def _longest_user(self, scale: Any) -> int:
        longest = 0 if is_bare_dimension(scale) else scale.shape[0]
        users: Any = read_attribute(scale, b"REFERENCE_LIST") if h5a.exists(scale, b"REFERENCE_LIST") else ()
        for reference, axis in users:
            try:
                longest = max(longest, h5r.dereference(reference, scale).shape[axis])
            except (*_ERRORS, AttributeError):
                continue  # The list still names variables that were deleted.
        return longest
