"""A map's values as a GeoTIFF, with north up. A further dimension becomes its bands."""

import functools
import html
import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np

from explorer.conventions.meaning import Meaning
from explorer.decode.selection import as_index
from explorer.errors import ExplorerError
from explorer.formats.raster import Raster, raster_of
from explorer.formats.slabs import Origin, Slabs
from explorer.store.model import text_attribute

_STRIP_BYTES = 2**18
_MOST_BANDS = 65_535
_USER_DEFINED = 32767
_RESAMPLED = "nearest: each pixel has the value of the cell under its centre"


def write(values: Slabs, stream: IO[bytes]) -> None:
    """A TIFF's index is written last, so a stream gets a copy of a temporary file."""
    import tifffile

    origin = values.origin()
    if values.dtype.kind not in "iufb":
        raise values.refusal("GeoTIFF", "anything but real numbers", "netCDF or JSON")
    meaning = Meaning.of(origin.array)
    grid = raster_of(values.label, meaning, origin.selection)
    bands = _bands(values.label, meaning, origin, grid)
    # Integers that may be missing become floats that hold them exactly, with NaN.
    dtype = values.dtype.newbyteorder("=")
    dtype = np.promote_types(dtype, "f4" if values.may_be_masked or grid.has_holes or dtype.kind == "f" else "u1")
    height, width = grid.shape
    rows = max(1, min(height, _STRIP_BYTES // (width * dtype.itemsize)))
    tags = [
        (33550, "d", 3, (*grid.pixel_size, 0), True),
        (33922, "d", 6, (0, 0, 0, *grid.corner, 0), True),
        *_crs_tags(grid.crs),
        (42112, "s", 0, _metadata(meaning, grid, [name for name, _ in bands]), True),
    ]
    if dtype.kind == "f":
        tags.append((42113, "s", 0, "nan", True))
    with tempfile.NamedTemporaryFile(prefix="h5nc-", suffix=".tif") as file:
        tifffile.imwrite(
            file.file,
            _strips(origin, grid, [key for _, key in bands], rows, dtype),
            shape=(len(bands), height, width) if len(bands) > 1 else (height, width),
            dtype=dtype,
            bigtiff=len(bands) * height * width * dtype.itemsize > 2**32 - 2**27,
            photometric="minisblack",
            planarconfig="separate" if len(bands) > 1 else None,
            rowsperstrip=rows,
            compression="adobe_deflate",
            metadata=None,
            extratags=tags,
        )
        file.seek(0)
        shutil.copyfileobj(file, stream, 2**20)


def _crs_tags(crs: Any) -> list[tuple[Any, ...]]:
    """An EPSG code if there is one. Any other system is well-known text, in the key where Esri and GDAL put it."""
    keys, text = {1025: 1}, ""  # A pixel is an area.
    if code := crs.to_epsg(min_confidence=100):
        keys |= {1024: 2, 2048: code} if crs.is_geographic else {1024: 1, 3072: code}
    else:
        # Esri's dialect has no words for a rotated pole, nor for the axis that a satellite sweeps along.
        is_plain = crs.is_projected and "Geostationary" not in crs.coordinate_operation.method_name
        wkt = crs.to_wkt("WKT1_ESRI" if is_plain else "WKT2_2019").encode("ascii", "replace").decode()
        keys, text = keys | {1024: _USER_DEFINED}, f"ESRI PE String = {wkt}|"
    entries = [(key, 0, 1, value) for key, value in sorted(keys.items())]
    entries += [(3073, 34737, len(text), 0)] if text else []
    directory = np.ravel([(1, 1, 0, len(entries)), *entries]).tolist()
    return [(34735, "H", len(directory), directory, True), *([(34737, "s", 0, text, True)] if text else [])]


def _bands(label: str, meaning: Meaning, origin: Origin, grid: Raster) -> list[tuple[str, list[Any]]]:
    """The name of each band, and its index along every axis."""
    picks = {axis: origin.selection.indices(axis) for axis in range(len(meaning.shape)) if axis not in grid.axes}
    first = [int(picks[axis][0]) if axis in picks else 0 for axis in range(len(meaning.shape))]
    long = [axis for axis, pick in picks.items() if len(pick) > 1]
    if len(long) > 1 or math.prod(map(len, picks.values())) > _MOST_BANDS:
        names = " and ".join(meaning.axes[axis].name for axis in long)
        raise ExplorerError(
            f"{label}: a GeoTIFF has up to {_MOST_BANDS:,} bands along one dimension; select from {names}"
        )
    keys = [[*first[:axis], int(at), *first[axis + 1 :]] for axis in long for at in picks[axis]] or [first]
    named = [(axis, meaning.axes[axis]) for axis in picks]
    return [(", ".join(f"{each.name} {each.text_with_units(key[axis])}" for axis, each in named), key) for key in keys]


def _metadata(meaning: Meaning, grid: Raster, bands: list[str]) -> str:
    """GDAL's list of the variable's name, and of each band's position and units."""
    array = meaning.array
    items = [('name="long_name"', text_attribute(array.attrs, "long_name") or array.info.name)]
    if grid.is_resampled:
        items.append(('name="resampling"', _RESAMPLED))
    for number, name in enumerate(bands):
        items.append((f'name="DESCRIPTION" sample="{number}" role="description"', name or array.info.name))
        items.append((f'name="UNITTYPE" sample="{number}" role="unittype"', "" if array.raw else meaning.units))
    escape = functools.partial(html.escape, quote=False)
    # GDAL unescapes each text twice.
    listed = "".join(
        f"<Item {about}>{escape(escape(text))}</Item>" for about, text in items if text and text.isprintable()
    )
    return f"<GDALMetadata>{listed}</GDALMetadata>".encode("ascii", "xmlcharrefreplace").decode()


def _strips(origin: Origin, grid: Raster, keys: list[list[Any]], rows: int, dtype: np.dtype) -> Iterator[bytes]:
    """The compressed strips of each band. They are read some rows of chunks at a time."""
    import imagecodecs

    array, (height, width) = origin.array, grid.shape
    wanted = max(
        2**23 // (width * dtype.itemsize), min(array.chunks.shape[grid.axes[0]], 2**27 // (width * dtype.itemsize))
    )
    step = max(1, math.ceil(wanted / rows)) * rows
    quiet = replace(origin, job=origin.job and origin.job.silent())
    for band, index in enumerate(keys):
        for top in range(0, height, step):
            if origin.job:
                origin.job.report(band * height + top, len(keys) * height)
            block = _block(quiet, grid, index, slice(top, top + step), dtype)
            for first in range(0, len(block), rows):
                yield bytes(imagecodecs.deflate_encode(np.ascontiguousarray(block[first : first + rows]), 4))


def _block(origin: Origin, grid: Raster, index: list[Any], rows: slice, dtype: np.dtype) -> np.ndarray:
    cells, missing = grid.cells_under(rows), np.nan if dtype.kind == "f" else 0
    is_hole = np.logical_or.reduce(np.broadcast_arrays(*(each < 0 for each in cells)))
    if is_hole.all():
        return np.full(is_hole.shape, missing, dtype)
    key, places = list(index), {}
    for axis, each in zip(grid.axes, cells, strict=True):
        rising = np.unique(each[each >= 0])
        key[axis] = as_index(range(rising[0], rising[-1] + 1) if rising[-1] - rising[0] < len(rising) else rising)
        places[axis] = np.searchsorted(rising, each)
    read = origin.array.read(origin.array.select(tuple(key)), origin.errors, origin.job)
    block = np.ma.filled(read.astype(dtype, copy=False), missing)[tuple(places[axis] for axis in sorted(places))]
    block[is_hole] = missing
    return block
