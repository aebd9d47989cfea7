"""Rebuilds an HDF5 file object by object: groups, links, types, scales and attributes. It runs in the child."""

import contextlib
from collections.abc import Iterator
from typing import Any

import h5py
from h5py import h5, h5d, h5g, h5l, h5o, h5p, h5s, h5t, h5z

from explorer.errors import ExplorerError
from explorer.store.hdf5.dimensions import is_bare_dimension
from explorer.store.hdf5.indirect import SourceFinder
from explorer.store.hdf5.links import Navigator, Place, address_of, public_name, shown
from explorer.store.hdf5.values import is_direct
from explorer.store.model import join
from explorer.workers.hdf5_child import still_working
from explorer.write.hdf5 import sink
from explorer.write.hdf5.blueprint import NewVariable
from explorer.write.hdf5.copy_values import ValueCopier, write_attributes

_BITSHUFFLE = 32008


def clone(navigator: Navigator, path: str, variables: list[NewVariable], only: set[str] | None) -> dict[str, bytes]:
    """Creates everything, or the paths in `only`. Returns the stored name of each variable."""
    source, root = navigator.file(None), navigator.root().id
    tracked = bool(root.get_create_plist().get_link_creation_order())
    with sink.opened(path, "w", userblock_size=source.userblock_size, track_order=tracked) as file:
        builder = _Builder(navigator, file.id, {each.address: each for each in variables})
        builder.create_objects(only)
        builder.fill_objects()
    return {each.path: builder.names[each.address] for each in variables if each.address in builder.names}


class _Builder:
    def __init__(self, navigator: Navigator, target: Any, variables: dict[int | None, NewVariable]) -> None:
        self._navigator, self._variables = navigator, variables
        self._source, self._target = navigator.root().id, h5g.open(target, b"/")
        self.names = {address_of(self._source): b"/"}
        """The stored path of each address in the input. It is the same in the output."""
        self._types: dict[int, Any] = {}

    def create_objects(self, only: set[str] | None) -> None:
        groups = [(b"", "/")]
        for stored, public in groups:
            old, new = h5g.open(self._source, stored or b"/"), h5g.open(self._target, stored or b"/")
            for name in _link_names(old):
                still_working()
                whole, path = stored + b"/" + name, join(public, public_name(name))
                with _naming_in_errors(path):
                    if self._create(old, new, name, whole, only is None or path in only):
                        groups.append((whole, path))

    def fill_objects(self) -> None:
        copier = ValueCopier(self._source, self._target, self.names)
        for address, name in self.names.items():
            still_working()
            old, new = h5o.open(self._source, name), h5o.open(self._target, name)
            variable = self._variables.get(address)
            with _naming_in_errors(shown(name)):
                copier.attributes(old, new, variable.attrs if variable else (), self._output_type)
                if variable and variable.attrs:
                    write_attributes(h5py.Dataset(new), variable.attrs)
                if variable and variable.boxes:
                    self._require_readable(old, variable)
                    for box in variable.boxes:
                        still_working()
                        copier.values(old, new, box)
                if comment := self._source.get_comment(name):
                    self._target.set_comment(name, comment)

    def _create(self, old: Any, new: Any, name: bytes, whole: bytes, wanted: bool) -> bool:
        """Returns whether it made a group."""
        link = old.links.get_info(name)
        naming = h5p.create(h5p.LINK_CREATE)
        naming.set_char_encoding(link.cset)
        if link.type != h5l.TYPE_HARD:
            if wanted and link.type == h5l.TYPE_SOFT:
                new.links.create_soft(name, old.links.get_val(name), lcpl=naming)
            elif wanted and link.type == h5l.TYPE_EXTERNAL:
                new.links.create_external(name, *old.links.get_val(name), lcpl=naming)
            elif wanted:
                raise ExplorerError("it is a user-defined link")
            return False
        if link.u in self.names:
            if wanted:
                new.links.create_hard(name, self._target, self.names[link.u], lcpl=naming)
            return False
        item = h5o.open(old, name)
        if isinstance(item, h5t.TypeID):
            h5o.link(self._output_type(item), new, name, lcpl=naming)
        elif link.u not in self._variables and is_bare_dimension(item):
            h5o.copy(old, name, new, name, _without_attributes(), naming)
        elif not wanted:
            return False
        elif isinstance(item, h5g.GroupID):
            h5g.create(new, name, naming, _like(item.get_create_plist(), h5p.GROUP_CREATE))
        else:
            self._create_dataset(item, new, name, naming, whole)
        self.names[link.u] = whole
        return isinstance(item, h5g.GroupID)

    def _create_dataset(self, old: Any, group: Any, name: bytes, naming: Any, whole: bytes) -> None:
        variable, kind, space = self._variables[address_of(old)], old.get_type(), old.get_space()
        creation = original = old.get_create_plist()
        indirect = original.get_layout() == h5d.VIRTUAL or original.get_external_count()
        if indirect:
            if variable.boxes is None and not is_direct(kind, kind.dtype):
                raise ExplorerError("its values are in other files, and are of an unusual precision")
            creation = _like(original, h5p.DATASET_CREATE)
            sink.set_fill(creation, variable, isinstance(kind, h5t.TypeStringID) and kind.get_cset() == h5t.CSET_UTF8)
        elif variable.filters or not variable.kept:
            creation = original.copy()
            if original.get_nfilters():
                creation.remove_filter(h5z.FILTER_ALL)
        if variable.chunks:
            creation.set_chunk(variable.chunks[: old.rank])
            creation.set_alloc_time(h5d.ALLOC_TIME_INCR)
            sink.set_filters(creation, variable)
        elif not variable.kept:
            if space.get_simple_extent_type() == h5s.SIMPLE and space.get_simple_extent_dims(True) != space.shape:
                raise ExplorerError("it can grow, so it cannot be contiguous")
            creation.set_layout(h5d.CONTIGUOUS)
            creation.set_alloc_time(h5d.ALLOC_TIME_LATE)
        new = h5d.create(group, name, self._output_type(kind), space, dcpl=creation, lcpl=naming)
        if variable.kept and variable.filters and _pipeline(new.get_create_plist()) != _pipeline(original):
            # The filter rewrote its own options, so the stored chunks would no longer match them.
            new.close()
            group.unlink(name)
            h5o.copy(self._source, whole, group, name, _without_attributes(), naming)

    def _output_type(self, kind: Any) -> Any:
        """A named type stays shared. Its first user may come before its name, so it is committed without one."""
        if not kind.committed():
            return kind
        address = address_of(kind)
        if address not in self._types:
            self._types[address], name = kind.copy(), f"type at {address}".encode()
            self._types[address].commit(self._target, name)
            self._target.unlink(name)
        return self._types[address]

    def _require_readable(self, old: Any, variable: NewVariable) -> None:
        if variable.kept and not variable.filters:
            return
        sources = SourceFinder(self._navigator, still_working).find(Place(old))
        if reason := sources.refusal or next(iter(sources.absent), None):
            raise ExplorerError(reason)
        import hdf5plugin  # noqa: F401

        for code, _ in _pipeline(old.get_create_plist()):
            if not h5z.filter_avail(code):
                raise ExplorerError(f"it needs the filter with id {code}, which is not installed")


@contextlib.contextmanager
def _naming_in_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (ExplorerError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise ExplorerError(f"{path} cannot be carried over: {' '.join(str(error).split())}") from None


def _link_names(group: Any) -> list[bytes]:
    names: list[bytes] = []
    tracked = group.get_create_plist().get_link_creation_order()
    group.links.iterate(names.append, idx_type=h5.INDEX_CRT_ORDER if tracked else h5.INDEX_NAME)
    return names


def _like(original: Any, kind: Any) -> Any:
    """A new creation list that tracks the same orders. A group's own holds addresses in the input."""
    creation = h5p.create(kind)
    creation.set_obj_track_times(False)
    creation.set_attr_creation_order(original.get_attr_creation_order())
    if kind is h5p.GROUP_CREATE:
        creation.set_link_creation_order(original.get_link_creation_order())
    return creation


def _without_attributes() -> Any:
    options = h5p.create(h5p.OBJECT_COPY)
    options.set_copy_object(h5o.COPY_WITHOUT_ATTR_FLAG)
    return options


def _pipeline(creation: Any) -> list[tuple[int, tuple[int, ...]]]:
    found = map(creation.get_filter, range(creation.get_nfilters()))
    # Bitshuffle's first two options are the version of the plugin that wrote it.
    return [(code, options[2:] if code == _BITSHUFFLE else options) for code, _, options, _ in found]
