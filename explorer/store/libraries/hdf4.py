"""The datasets and tables of an HDF4 file, as variables."""

import contextlib
import datetime
import functools
import os
import re
from collections import Counter
from collections.abc import Hashable

import numpy as np

from explorer.store.confinement import Confinement
from explorer.store.libraries import hdf4_child
from explorer.store.libraries.catalogue import Catalogue, LibraryReader, from_array
from explorer.store.libraries.hdf4_child import Item
from explorer.store.libraries.isolation import IsolatedFile
from explorer.store.model import Attributes, Box, BoxValues, Dimension, NodeInfo, text_attribute
from explorer.store.source import Source, Version
from explorer.workers.hdf5 import Pool

_pool = Pool("HDF4", hdf4_child.__name__)
_DATED = ("coremetadata", "fileheader")
_ODL_VALUE = r'(?is)OBJECT\s*=\s*{}\b.*?VALUE\s*=\s*"([^"]*)"'
_TRMM_START = re.compile(r"StartGranuleDateTime=([^;]*)")
_START = {"units": "seconds since 1970-01-01", "standard_name": "time", "long_name": "start of the granule"}


def open_hdf4(source: Source, version: Version, confinement: Confinement) -> LibraryReader:
    file, root = IsolatedFile(source, version, _pool, "HDF4"), confinement.root and os.path.abspath(confinement.root)
    contents, needed = file.call(hdf4_child.describe, root)
    problem = f"the file is truncated: it has {version.size:,} bytes, and needs {needed:,}"
    catalogue = Catalogue("HDF4", contents.attrs, problem if needed > version.size + 1 else None)
    # Names are flat, as other programs show them, unless several grids or swaths have the same.
    counts = Counter(name for name, _ in {(item.table or item.name, item.owner) for item in contents.items})
    by_owner = max(counts.values(), default=0) > 1
    scales = {item.dims[0]: catalogue.free_path("/", item.name) for item in contents.items if item.is_scale}
    groups: dict[Hashable, str] = {}

    def group_of(key: Hashable, above: str, name: str) -> str:
        """A dataset or another table may have the same name."""
        if key not in groups:
            groups[key] = catalogue.free_path(above, name)
            catalogue.add(NodeInfo(path=groups[key], kind="group"))
        return groups[key]

    for item in sorted(contents.items, key=lambda item: not item.is_scale):
        group = group_of(item.owner, "/", item.owner) if by_owner and item.owner and not item.is_scale else "/"
        if item.table and not isinstance(item.key, int):
            group = group_of(item.key[0], group, item.table)
        path = catalogue.free_path(group, item.name)
        if item.dtype is None:
            catalogue.add_unreadable(path, "pyhdf cannot read its type")
            continue
        dims = tuple(
            Dimension(name.replace("/", "\N{DIVISION SLASH}"), scales.get(name), named=_is_named(name, scales))
            for name in item.dims
        )
        dtype, read = np.dtype(item.dtype), functools.partial(_read, file, root, item)
        # HDF-EOS2 keeps a swath's fields of one dimension in tables, and their fill values only with the swath.
        fill = contents.attrs.get(f"{item.owner}._FV_{item.name}")
        attrs = item.attrs if fill is None else {"_FillValue": fill} | item.attrs
        catalogue.add_variable(path, dims, item.shape, dtype, attrs, read, item.tile, default_fill=dtype.kind == "f")
        if item.is_compressed:
            catalogue.stored_bytes[path] = 0  # pyhdf does not tell.
    _add_start(catalogue, contents.attrs)
    for name, why in contents.failures:
        catalogue.add_unreadable(catalogue.free_path("/", name), why)
    return LibraryReader(source.name, "HDF4", catalogue)


def _add_start(catalogue: Catalogue, attrs: Attributes) -> None:
    """NASA's granules state their time only in a text. As a scalar, it lets them join into a series."""
    text = "".join(text_attribute(attrs, name) for name in attrs if name.lower().startswith(_DATED))
    day, hour = (re.search(_ODL_VALUE.format(f"RANGEBEGINNING{part}"), text) for part in ("DATE", "TIME"))
    stated = f"{day[1]}T{hour[1] if hour else '00:00'}" if day else "".join(_TRMM_START.findall(text)[:1])
    with contextlib.suppress(ValueError):
        start = datetime.datetime.fromisoformat(stated.removesuffix("Z")).replace(tzinfo=datetime.UTC)
        if "/time" not in catalogue.nodes:
            values = from_array(lambda: np.array(start.timestamp()))
            catalogue.add_variable("/time", (), (), "f8", dict(_START), values, tile=())
            catalogue.stored_bytes["/time"] = 0


def _is_named(name: str, scales: dict[str, str]) -> bool:
    """The library gives every unnamed axis a name of its own, so those names do not tell which axes are the same."""
    return name in scales or not name.startswith("fakeDim")


def _read(file: IsolatedFile, root: str | None, item: Item, boxes: list[Box]) -> list[BoxValues]:
    answers = file.call_for_each(hdf4_child.read, [(root, item._replace(attrs={}), box) for box in boxes])
    return [BoxValues(None, None, each) if isinstance(each, str) else BoxValues(each) for each in answers]
