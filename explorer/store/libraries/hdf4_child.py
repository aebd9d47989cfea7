"""Describes and reads HDF4's scientific datasets and tables with pyhdf, in a child process."""

import contextlib
import importlib
import os
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from explorer.errors import ExplorerError
from explorer.store import extras
from explorer.store.confinement import Confinement
from explorer.store.libraries import isolation
from explorer.store.libraries.catalogue import tile_of
from explorer.store.libraries.isolation import ChildFile, reason_of
from explorer.store.model import Attributes, Box
from explorer.workers.hdf5_child import still_working

_TYPES = {3: "u1", 4: "S1", 5: "f4", 6: "f8", 20: "i1", 21: "u1", 22: "i2", 23: "u2", 24: "i4", 25: "u4"}
_ATTRIBUTE_CLASS = "Attr0.0"
_LIBRARY_CLASSES = ("Attr0.0", "DimVal0.", "SDSVar", "CoordVar", "_HDF_CHK_TBL_", "RIATTR0.0", "CDF0.0", "Var0.0")
_LIBRARY_GROUPS = (*_LIBRARY_CLASSES, "Dim0.0", "UDim0.0", "RIG0.0", "RI0.0")
_DATASET_TAG, _TABLE_TAG, _GROUP_TAG, _IMAGE_TAGS = 720, 1962, 1965, (202, 203, 204, 302, 303)
_TILE_BYTES, _TABLE_CELLS, _MOST_SKIPPED = 2**21, 2**14, 16
_SPECIAL_BIT, _EXTERNAL = 0x4000, 2


class Item(NamedTuple):
    """A scientific dataset, or one column of a table."""

    key: int | tuple[int, str]
    """The dataset's index, or the table's reference number and the column's name."""
    name: str
    shape: tuple[int, ...]
    dtype: str | None
    """None for a type that pyhdf cannot read."""
    dims: tuple[str, ...]
    attrs: Attributes
    owner: str
    """The outermost vgroup that holds it, such as a grid or a swath."""
    table: str = ""
    """The table's name, if it has several columns."""
    is_scale: bool = False
    is_compressed: bool = False

    @property
    def tile(self) -> tuple[int, ...]:
        if not isinstance(self.key, int):
            return tile_of(self.shape, _TABLE_CELLS)
        return tile_of(self.shape, _TILE_BYTES // np.dtype(self.dtype).itemsize)


@dataclass
class Contents:
    attrs: Attributes
    items: list[Item] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """The name of each thing that cannot be read, and why."""


class _OpenFile:
    """The library resumes a compressed stream where it stopped, so the file and its datasets stay open."""

    def __init__(self, file: ChildFile, root: str | None) -> None:
        extras.require("pyhdf", "hdf4", "reading HDF4")
        sd, hdf, *_ = (importlib.import_module(f"pyhdf.{name}") for name in ("SD", "HDF", "V", "VS"))
        self.file, self._root, self._datasets = file, root, dict[int, Any]()
        self._following: dict[int, int] = {}
        self._skipped: LRUCache[tuple[int, int], np.ndarray] = LRUCache(2 * _MOST_SKIPPED)
        with contextlib.ExitStack() as stack:
            path = file.path or _private_copy(file, stack)
            with open(path, "rb") as stream:
                descriptors = list(_descriptors(stream))
                if root or not file.path:
                    _refuse_other_files(stream, descriptors, Confinement(root) if file.path else None)
            self.image_count = len({number for tag, number, *_ in descriptors if tag & ~_SPECIAL_BIT in _IMAGE_TAGS})
            self.needed_bytes = max((offset + length for *_, offset, length in descriptors), default=0)
            # The library looks for external data in the working folder, and pyhdf takes only UTF-8 names.
            os.chdir(os.path.dirname(path))
            stack.callback(os.chdir, os.sep)
            self.sd = sd.SD(os.path.basename(path))
            stack.callback(self.sd.end)
            self.hdf = hdf.HDF(os.path.basename(path))
            stack.callback(self.hdf.close)
            self.tables = self.hdf.vstart()
            stack.callback(self.tables.end)
            if not file.path and os.name == "posix":
                os.unlink(path)  # So nothing is left if this process is killed.
            self._stack = stack.pop_all()

    def serves(self, file: ChildFile, root: str | None) -> bool:
        return (self.file, self._root) == (file, root)

    def dataset(self, index: int) -> Any:
        if index not in self._datasets:
            self._datasets[index] = self.sd.select(index)
        return self._datasets[index]

    def values(self, index: int, box: Box) -> np.ndarray:
        return self.dataset(index).get([part.start for part in box], [part.stop - part.start for part in box])

    def compressed_values(self, index: int, shape: tuple[int, ...], tile: tuple[int, ...], box: Box) -> np.ndarray:
        """To go back, the library starts the stream again. Threads ask out of turn, so skipped tiles are kept."""
        counts = [-(-length // side) for length, side in zip(shape, tile, strict=True)]
        number = int(np.ravel_multi_index([part.start // side for part, side in zip(box, tile, strict=True)], counts))
        if (index, number) in self._skipped:
            return self._skipped.pop((index, number))
        following, self._following[index] = self._following.get(index, 0), number + 1
        for skipped in range(following, number) if number - following <= _MOST_SKIPPED else ():
            sides = zip(map(int, np.unravel_index(skipped, counts)), tile, shape, strict=True)
            with contextlib.suppress(Exception):  # The read that needs it reports the damage.
                earlier = tuple(slice(at * side, min(length, (at + 1) * side)) for at, side, length in sides)
                self._skipped[index, skipped] = self.values(index, earlier)
        return self.values(index, box)

    def close(self) -> None:
        self._datasets.clear()
        with contextlib.suppress(Exception):
            self._stack.close()


_current: list[_OpenFile] = []


def _opened(file: ChildFile, root: str | None) -> _OpenFile:
    if not (_current and _current[0].serves(file, root)):
        release()
        _current.append(_OpenFile(file, root))
    return _current[0]


def release() -> None:
    while _current:
        _current.pop().close()


def describe(file: ChildFile, root: str | None) -> tuple[Contents, int]:
    """Also gives the size that the file should have."""
    opened = _opened(file, root)
    from pyhdf.error import HDF4Error

    owners, of_groups = _vgroups(opened.hdf)
    contents = Contents(_attributes(opened.sd) | of_groups)
    for index in range(opened.sd.info()[0]):
        still_working()
        try:
            contents.items += _dataset(opened.sd.select(index), index, owners)
        except HDF4Error as error:
            contents.failures.append((f"dataset_{index}", f"HDF4 cannot describe it ({reason_of(error)})"))
    for name, kind, number, *_ in opened.tables.vdatainfo():
        if not kind.startswith(_LIBRARY_CLASSES):
            try:
                contents.items += _columns(opened.tables, name, number, owners.get((_TABLE_TAG, number), ""))
            except HDF4Error as error:
                contents.failures.append((name, f"HDF4 cannot describe this table ({reason_of(error)})"))
    for (tag, number), owner in owners.items():
        if tag == _TABLE_TAG:
            with contextlib.suppress(HDF4Error):  # A vgroup may still list a table that was deleted.
                contents.attrs |= _table_attribute(opened.tables, number, owner)
    for number in range(opened.image_count):
        contents.failures.append((f"image_{number}", "it is a raster image, which pyhdf cannot read"))
    return contents, opened.needed_bytes


def read(file: ChildFile, requests: list[tuple[str | None, Item, Box]]) -> list[np.ndarray | str]:
    """For each served root, item and tile, the values or why there are none."""
    found = list[np.ndarray | str]()
    for root, item, box in requests:
        still_working()
        opened, shape = _opened(file, root), [part.stop - part.start for part in box]
        try:
            if not isinstance(item.key, int):
                values = _read_column(opened.tables, *item.key, item.dtype, box)
            elif item.is_compressed:
                values = opened.compressed_values(item.key, item.shape, item.tile, box)
            else:
                values = opened.values(item.key, box)
            found.append(np.asarray(values, item.dtype).reshape(shape))
        except Exception as error:  # pyhdf raises ValueError too.
            found.append(f"HDF4 cannot read it ({reason_of(error)})")
    return found


def _dataset(dataset: Any, index: int, owners: dict[tuple[int, int], str]) -> list[Item]:
    from pyhdf.error import HDF4Error

    name, rank, lengths, code, _ = dataset.info()
    if dataset.iscoordvar() and dataset.checkempty():
        return []  # It only holds the attributes of a dimension.
    try:
        is_compressed = bool(dataset.getcompress()[0])
    except HDF4Error:
        is_compressed = False
    dims = tuple(dataset.dim(axis).info()[0] for axis in range(rank))
    shape, owner = tuple(np.ravel(lengths).tolist()), owners.get((_DATASET_TAG, dataset.ref()), "")
    is_scale = bool(dataset.iscoordvar()) or dims == (name,)
    return [Item(index, name, shape, _TYPES.get(code), dims, _attributes(dataset), owner, "", is_scale, is_compressed)]


def _columns(tables: Any, name: str, number: int, owner: str) -> list[Item]:
    table = tables.attach(number)
    try:
        rows, columns, items = table.inquire()[0], table.fieldinfo(), []
        for column, code, width, *_ in columns:
            stated = table.attrinfo() | table.field(column).attrinfo()
            attrs = {key: _value(value, kind) for key, (kind, _, value, _) in stated.items()}
            is_text = _TYPES.get(code) == "S1"
            shape = (rows,) if width == 1 or is_text else (rows, width)
            own, group = (name or column, "") if len(columns) == 1 else (column, name or f"table_{number}")
            dims = (f"{name}_row", f"{column}_element")[: len(shape)]
            items.append(
                Item((number, column), own, shape, "O" if is_text else _TYPES.get(code), dims, attrs, owner, group)
            )
        return items
    finally:
        table.detach()


def _table_attribute(tables: Any, number: int, owner: str) -> Attributes:
    """HDF-EOS keeps each attribute of a grid or a swath in a table of one cell."""
    table = tables.attach(number)
    try:
        if table._class != _ATTRIBUTE_CLASS or not table.inquire()[0]:
            return {}
        return {f"{owner}.{table._name}": _value(table.read(1)[0][0], table.fieldinfo()[0][1])}
    finally:
        table.detach()


def _read_column(tables: Any, number: int, column: str, dtype: str | None, box: Box) -> np.ndarray:
    table = tables.attach(number)
    try:
        table.setfields(column)
        table.seek(box[0].start)
        cells = [row[0] for row in table.read(box[0].stop - box[0].start)]
    finally:
        table.detach()
    if dtype == "O":
        cells = [(each if isinstance(each, str) else chr(each)).rstrip("\0").encode() for each in cells]
    return np.array(cells, dtype)[(slice(None), *box[1:])]


def _attributes(holder: Any) -> Attributes:
    return {name: _value(value, code) for name, (value, _, code, _) in holder.attributes(full=1).items()}


def _value(value: Any, code: int) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(UnicodeError):
            value = value.encode("latin-1").decode()  # pyhdf makes a character of each byte.
        return value.rstrip("\0")
    return chr(value) if _TYPES.get(code) == "S1" else np.array(value, _TYPES.get(code))[()]


def _vgroups(hdf: Any) -> tuple[dict[tuple[int, int], str], Attributes]:
    """For each tag and reference number, the name of the outermost vgroup above it; and the vgroups' attributes."""
    from pyhdf.error import HDF4Error

    groups, names, holders, number = hdf.vgstart(), {}, dict[tuple[int, int], int](), -1
    attrs: Attributes = {}
    with contextlib.suppress(HDF4Error):  # This is how the list ends.
        while True:
            group = groups.attach(number := groups.getid(number))
            if not group._class.startswith(_LIBRARY_GROUPS):
                names[number] = group._name
                holders |= dict.fromkeys(group.tagrefs(), number)
                with contextlib.suppress(HDF4Error):  # An attribute of an unknown type must not end the list.
                    for key, (kind, _, value, _) in group.attrinfo().items():
                        attrs[f"{group._name}.{key}"] = _value(value, kind)
            group.detach()
    groups.end()
    found = {}
    for member, holder in holders.items():
        for _ in names:  # Vgroups may hold each other in a circle.
            if (_GROUP_TAG, holder) not in holders:
                break
            holder = holders[_GROUP_TAG, holder]
        found[member] = names[holder]
    return found, attrs


def _private_copy(file: ChildFile, stack: contextlib.ExitStack) -> str:
    """The library opens files only by name."""
    descriptor, path = tempfile.mkstemp(prefix="h5nc-")

    def remove() -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

    stack.callback(remove)
    with open(descriptor, "wb") as stream:
        file.copy_to(stream, 0, file.version.size)
    return path


def _descriptors(stream: IO[bytes]) -> Iterator[tuple[int, int, int, int]]:
    """The tag, reference number, offset and length of each element. pyhdf shows neither images nor external data."""
    block, seen = 4, set()
    with contextlib.suppress(struct.error):  # The library refuses a list that is cut short.
        while block > 0 and block not in seen:
            seen.add(stream.seek(block))
            count, block = struct.unpack(">Hi", stream.read(6))
            yield from struct.iter_unpack(">HHii", stream.read(12 * count))


def _refuse_other_files(
    stream: IO[bytes], descriptors: list[tuple[int, int, int, int]], confinement: Confinement | None
) -> None:
    """Any element may keep its bytes in another file. Without a `confinement`, none may."""
    for tag, _, offset, _ in descriptors:
        if tag & _SPECIAL_BIT and offset > 0:
            stream.seek(offset)
            kind, size = struct.unpack(">H8xI", stream.read(14).ljust(14, b"\0"))
            if kind == _EXTERNAL:
                name = os.fsdecode(stream.read(min(size, 2**16)).partition(b"\0")[0])
                if not confinement:
                    raise ExplorerError(f"it keeps data in {name}, which is only read for a plain local file")
                confinement.check(os.path.join(os.path.dirname(stream.name), name), f"its external data, {name},")


def main() -> None:
    isolation.serve(release)
