"""A map's values as a GeoTIFF, with north up. A further dimension becomes its bands."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any
from xml.sax.saxutils import escape

import numpy as np

from explorer.conventions.axis import Axis
from explorer.conventions.earth.geometry import PlaneAxes
from explorer.conventions.meaning import Meaning
from explorer.decode.selection import Pick, as_array, as_index
from explorer.errors import ExplorerError
from explorer.formats.slabs import Origin, Slabs
from explorer.store.model import text_attribute

_STRIP_BYTES = 2**18
_MOST_BANDS = 65_535
_EVEN = 0.01
"""A cell may lie this share of a step from where an even spacing puts it, since coordinates are rounded."""
_USER_DEFINED = 32767
_OTHER_WAY = "netCDF can hold it as it is, or regrid it first"


def write(values: Slabs, stream: IO[bytes]) -> None:
    """A TIFF's index is written last, so a stream gets a copy of a temporary file."""
    import tifffile

    origin = values.origin()
    if values.dtype.kind not in "iufb":
        raise values.refusal("GeoTIFF", "anything but real numbers", "netCDF or JSON")
    meaning = Meaning.of(origin.array)
    grid = _Grid.of(values.label, meaning, origin)
    bands = _bands(values.label, meaning, origin, grid)
    # Integers that may be missing become floats that hold them exactly, with NaN.
    dtype = values.dtype.newbyteorder("=")
    dtype = np.promote_types(dtype, "f4" if values.may_be_masked or dtype.kind == "f" else "u1")
    height, width = map(len, grid.cells)
    rows = max(1, min(height, _STRIP_BYTES // (width * dtype.itemsize)))
    tags = [*grid.tags, (42112, "s", 0, _metadata(meaning, [name for name, _ in bands]), True)]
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


@dataclass(frozen=True, eq=False)
class _Grid:
    axes: tuple[int, ...]
    """Those of y and x."""
    cells: tuple[np.ndarray, np.ndarray]
    """The rows from north to south, and the columns from west to east."""
    tags: list[tuple[Any, ...]]

    @classmethod
    def of(cls, label: str, meaning: Meaning, origin: Origin) -> "_Grid":
        picks = [origin.selection.indices(axis) for axis in range(len(meaning.shape))]
        if not origin.selection.size:
            raise ExplorerError(f"{label}: nothing is selected, and a GeoTIFF cannot be empty")
        geometry = meaning.geometry_at([int(pick[0]) for pick in picks])
        if not geometry:
            raise ExplorerError(
                f"{label}: a GeoTIFF holds a map, and this has no longitudes and latitudes that make one"
            )
        if not (plane := geometry.plane_axes):
            raise ExplorerError(
                f"{label}: a GeoTIFF needs rows and columns that are evenly spaced in some projection, and these cells"
                f" each have a place of their own; {_OTHER_WAY}"
            )
        crs, (rows, top, up), (columns, left, across) = _placed(label, plane, *(picks[axis] for axis in geometry.axes))
        tags = [
            (33550, "d", 3, (across, -up, 0), True),
            (33922, "d", 6, (0, 0, 0, left - across / 2, top - up / 2, 0), True),
            *_crs_tags(crs),
        ]
        return cls(geometry.axes, (rows, columns), tags)


_Side = tuple[np.ndarray, float, float]
"""Cells in the file's order, the centre of the first, and the step."""


def _placed(label: str, plane: PlaneAxes, rows: Pick, columns: Pick) -> tuple[Any, _Side, _Side]:
    import pyproj

    # One cell alone has the width that its edges give it.
    (y, y_edges), (x, x_edges) = (
        (axis.centres(as_array(cells)), axis.edges(np.array([cells[0], cells[0] + 1])))
        for axis, cells in ((plane.y, rows), (plane.x, columns))
    )
    if period := plane.mapping.period if plane.mapping else 360:
        x = _in_one_piece(x, period)
    crs = pyproj.CRS("EPSG:4326")
    if plane.mapping:
        crs, x, y = plane.mapping.in_crs(x, y)
        _, x_edges, y_edges = plane.mapping.in_crs(x_edges, y_edges)
    elif x.min() >= 180:
        x = x - 360
    return crs, _side(label, plane.y, rows, y, y_edges, -1), _side(label, plane.x, columns, x, x_edges, 1)


def _in_one_piece(x: np.ndarray, period: float) -> np.ndarray:
    """A region across the grid's seam begins after its widest gap."""
    ordered = np.sort(x)
    gaps = np.diff(ordered)
    if not gaps.size or gaps.max() < 1.5 * (period - np.ptp(x)) or np.ptp(gaps) < gaps.max() / 3:
        return x
    return np.where(x > ordered[gaps.argmax()], x - period, x)


def _side(label: str, axis: Axis, cells: Pick, centres: np.ndarray, edges: np.ndarray, sign: int) -> _Side:
    order = np.argsort(sign * centres, kind="stable")
    centres = centres[order]
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else sign * np.ptp(edges)
    off = np.abs(centres - centres[0] - step * np.arange(len(centres))).max()
    is_single = axis.coordinate and axis.coordinate.dtype == np.float32
    if not step or off > _EVEN * abs(step) + (1.2e-7 * np.abs(centres).max() if is_single else 0):
        raise ExplorerError(
            f"{label}: a GeoTIFF needs evenly spaced cells, and those along {axis.name} are not; {_OTHER_WAY}"
        )
    return as_array(cells)[order], float(centres[0]), float(step)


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


def _bands(label: str, meaning: Meaning, origin: Origin, grid: _Grid) -> list[tuple[str, list[Any]]]:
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


def _metadata(meaning: Meaning, bands: list[str]) -> str:
    """GDAL's list of the variable's name, and of each band's position and units."""
    array = meaning.array
    items = [('name="long_name"', text_attribute(array.attrs, "long_name") or array.info.name)]
    for number, name in enumerate(bands):
        items.append((f'name="DESCRIPTION" sample="{number}" role="description"', name or array.info.name))
        items.append((f'name="UNITTYPE" sample="{number}" role="unittype"', "" if array.raw else meaning.units))
    # GDAL unescapes each text twice.
    listed = "".join(
        f"<Item {about}>{escape(escape(text))}</Item>" for about, text in items if text and text.isprintable()
    )
    return f"<GDALMetadata>{listed}</GDALMetadata>".encode("ascii", "xmlcharrefreplace").decode()


def _strips(origin: Origin, grid: _Grid, keys: list[list[Any]], rows: int, dtype: np.dtype) -> Iterator[bytes]:
    """The compressed strips of each band. They are read some rows of chunks at a time."""
    import imagecodecs

    array, (height, width) = origin.array, map(len, grid.cells)
    wanted = max(
        2**23 // (width * dtype.itemsize), min(array.chunks.shape[grid.axes[0]], 2**27 // (width * dtype.itemsize))
    )
    step = max(1, math.ceil(wanted / rows)) * rows
    for band, index in enumerate(keys):
        for top in range(0, height, step):
            if origin.job:
                origin.job.report(band * height + top, len(keys) * height)
            block = _block(replace(origin, job=origin.job and origin.job.silent()), grid, index, slice(top, top + step))
            block = np.ma.filled(block.astype(dtype, copy=False), np.nan if dtype.kind == "f" else 0)
            for first in range(0, len(block), rows):
                yield bytes(imagecodecs.deflate_encode(np.ascontiguousarray(block[first : first + rows]), 4))


def _block(origin: Origin, grid: _Grid, index: list[Any], rows: slice) -> np.ndarray:
    key, orders = list(index), []
    for axis, cells in zip(grid.axes, (grid.cells[0][rows], grid.cells[1]), strict=True):
        rising, order = np.unique(cells, return_inverse=True)
        key[axis] = as_index(range(rising[0], rising[-1] + 1) if rising[-1] - rising[0] < len(rising) else rising)
        orders.append(order)
    block = origin.array.read(origin.array.select(tuple(key)), origin.errors, origin.job)
    return (block if grid.axes[0] < grid.axes[1] else block.T).take(orders[0], 0).take(orders[1], 1)
