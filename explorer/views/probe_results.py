"""Pinned series, a profile, or a box's series or image, as results: read out, labelled, saved and put in a figure."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.axis import Axis
from explorer.decode.selection import Pick, as_array, as_index
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.formats import csv_writer
from explorer.formats.slabs import Slabs
from explorer.formats.table import Format
from explorer.store.file import File
from explorer.views.frame import Frame
from explorer.views.on_screen import as_xarray, dimension_names
from explorer.views.picture import Picture
from explorer.views.probes import Probe, probe, unreduced
from explorer.views.readout import cell_at, place_text, readout
from explorer.views.request import Request
from explorer.views.ticks import angle_text
from explorer.views.unit_text import with_typeset_units


def probe_of(frame: Frame) -> Probe | None:
    """At the frame's own size. None unless it has curves or an image."""
    found = probe(frame.request, frame.drawn, frame.request.size) if isinstance(frame.drawn, Picture) else None
    return found if found and found.picture else None


def with_probes(frames: Sequence[Frame]) -> list[Frame]:
    """For a figure: each frame, followed by the picture that the page shows below it."""
    every = []
    for frame in frames:
        every.append(frame)
        try:
            found = probe_of(frame)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:  # The page too keeps its picture, and says this below it.
            frame.drawn.notes.append(str(error))
            continue
        if found and (picture := found.picture):
            request = found.image or frame.request
            picture.title = found.subject.capitalize() or found.title
            picture.x = replace(picture.x, label=with_typeset_units(picture.x.label))
            picture.y = replace(picture.y, label=with_typeset_units(picture.y.label if found.image else request.label))
            caption = request.caption if found.image else _fixed_positions(request, found)
            caption = ", ".join(filter(None, (_box_text(frame) if found.subject else "", caption)))
            every.append(Frame(replace(request, view=request.view.without(["title"])), picture, own_caption=caption))
    return every


def _box_text(frame: Frame) -> str:
    """Only on a plate carrée are its sides meridians and parallels."""
    box, picture = frame.request.view.box, frame.drawn
    if not (box and isinstance(picture, Picture) and picture.projection and picture.projection.flat):
        return ""
    decimals = max(0, 2 - math.floor(math.log10(min(box[1] - box[0], box[3] - box[2]))))
    sides = (box[:2], "WE"), (np.clip(box[2:], -90, 90).tolist(), "SN")
    return ", ".join(" to ".join(angle_text(round(end, decimals), names) for end in ends) for ends, names in sides)


def _fixed_positions(request: Request, found: Probe) -> str:
    if found.along is None:
        return request.caption
    return unreduced(request, found.along).caption_without(found.along)


def probe_readout(request: Request, found: Probe, x: float, y: float) -> dict[str, str] | None:
    """The exact value at a point of the probe's picture. Of several curves, it takes the nearest."""
    if not (picture := found.picture):
        return None
    if found.image:
        image = found.image.for_job(request.job)
        cell = cell_at(image, picture, x, y)
        return readout(image, cell) if cell else None
    assert picture.value_scale
    nearest = [int(np.abs(curve.positions - x).argmin()) for curve in found.curves]
    if found.pins:
        heights = picture.value_scale.fractions(np.array([each.values[nearest[0]] for each in found.curves]))
        number = int(np.nan_to_num(np.abs(heights - y), nan=np.inf).argmin())
        pin = found.pins[number].for_job(request.job)
        if not (cell := cell_at(pin, picture, x, y)):
            return None
        texts = readout(pin, cell)
        return texts | {"place": ", ".join(filter(None, (place_text(pin, cell), found.curves[number].label)))}
    curve, at = found.curves[0], nearest[0]
    if found.along is not None:
        axis = request.scene.axes[found.along]
        value = "missing" if np.isnan(curve.values[at]) else f"{curve.values[at]:.7g} {request.units}".strip()
        return {"value": value, "place": f"{axis.name} {axis.text_with_units(at)}", "index": "", "remark": curve.label}
    cell = tuple(int(found.cells[axis][at]) if axis in found.cells else n for axis, n in enumerate(request.view.index))
    if min(cell) < 0:
        return None
    texts = readout(request, cell)
    return texts | {"place": f"{curve.positions[at]:.5g} {found.distance_units} along, {texts['place']}"}


def probe_values(frame: Frame, file: File) -> Any:
    """As an `xarray.DataArray`, at full resolution and with its coordinates."""
    import xarray as xr

    if not (found := probe_of(frame)):
        raise ExplorerError("There is no series, profile or box image. Pin a cell, or draw a line or a box.")
    if found.image:
        assert found.picture
        return as_xarray(Frame(found.image, found.picture), file)
    request, view = frame.request, frame.request.view
    scene, names = request.scene, dimension_names(request.scene)
    fixed = {axis: np.array([view.index[axis]]) for axis in request.slider_axes if axis != found.along}
    coords = {name: ((), labels[0], attrs) for name, (_, labels, attrs) in _coordinates(request, fixed, "").items()}
    label = request.label.removesuffix(f" ({request.units})")
    if found.along is None:
        dims, values = [_unused("distance", names)], _profile(frame, found, _unused("distance", names), coords)
    else:
        dims = [names[found.along]]
        cells = range(scene.shape[found.along])
        coords |= _coordinates(request, {found.along: cells}, dims[0])
        if found.pins:
            dims.append(_unused("pin", names))
            values = np.stack([floats(p.values(), p.key({found.along: cells}), p.job).ravel() for p in found.pins], 1)
            label = found.pins[0].label.removesuffix(f" ({request.units})")
            coords |= _pins(request, found.along, dims[1])
        else:
            values, label = found.curves[0].values, f"{label}, {found.subject}"
    attrs = {"long_name": label} | ({"units": request.units} if request.units else {})
    if (coding := scene.array.time) and not request.is_derived and not (view.box and view.statistic == "sum"):
        values, attrs = coding.decode(values), {"long_name": label}
    elif scene.array.dtype == np.float32 and not (view.box or request.is_derived):
        values = values.astype(np.float32)  # They are then written with the digits that the file has.
    return xr.DataArray(values, coords, dims, _unused(scene.array.info.name, [*coords, *dims]), attrs)


def write_probe(values: Any, chosen: Format, stream: IO[bytes]) -> None:
    """A CSV file has a row for each point. It has no attributes, so the units get a column."""
    if chosen.name != "csv":
        chosen.write(Slabs.of_values(values), stream)
        return
    for name, each in ((None, values), *((dim, values[dim]) for dim in values.dims)):
        if units := each.attrs.get("units"):
            values = values.assign_coords({f"{name}_units" if name else "units": units})
    csv_writer.write(Slabs.of_values(values), stream, tidy=True)


def labels_of(axis: Axis, cells: Pick) -> np.ndarray:
    """The coordinate of each cell, or its index."""
    coordinate = axis.coordinate
    if coordinate is None:
        return as_array(cells)
    if coordinate.shape[0] > axis.length or axis.shown_per_position != 1:
        return axis.centres(as_array(cells)) * axis.shown_per_position
    return coordinate.read(coordinate.select(as_index(cells) if isinstance(cells, range) else cells), "mask")


def _coordinates(request: Request, cells: dict[int, Any], dim: str) -> dict[str, Any]:
    names, found = dimension_names(request.scene), {}
    for number, picked in cells.items():
        axis = request.scene.axes[number]
        has_units = axis.units and not (axis.coordinate and axis.coordinate.time)
        found[names[number]] = dim, labels_of(axis, picked), {"units": axis.units} if has_units else {}
    return found


def _in_degrees(request: Request, dim: str, lon: Any, lat: Any) -> dict[str, Any]:
    names = dimension_names(request.scene)
    sides = ("longitude", lon, "degrees_east"), ("latitude", lat, "degrees_north")
    return {_unused(name, names): (dim, np.array(values), {"units": units}) for name, values, units in sides}


def _needs_degrees(request: Request) -> bool:
    """Whether the cells on screen have places that their own coordinates do not give."""
    scene = request.scene
    horizontal = set(scene.places.horizontal if scene.places else ())
    is_told = all(scene.axes[axis].placed and scene.axes[axis].in_degrees for axis in horizontal)
    return horizontal <= set(request.shown) and not is_told


def _pins(request: Request, along: int, dim: str) -> dict[str, Any]:
    scene, pinned = request.scene, np.array(request.view.cells)
    coords = _coordinates(request, {axis: pinned[:, axis] for axis in request.shown if axis != along}, dim)
    if scene.places and _needs_degrees(request) and along not in scene.places.horizontal and not scene.moves:
        places = (scene.lonlat(scene.array.select(cell)) for cell in request.view.cells)
        coords |= _in_degrees(request, dim, *zip(*places, strict=True))
    return coords


def _profile(frame: Frame, found: Probe, dim: str, coords: dict[str, Any]) -> np.ndarray:
    """Adds to `coords`. Points that are on no cell are left out."""
    assert found.points and isinstance(frame.drawn, Picture)
    request, (curve,) = frame.request, found.curves
    inside = np.min(list(found.cells.values()), axis=0) >= 0
    if not inside.any():
        raise ExplorerError("The line crosses no cell.")
    coords[dim] = dim, curve.positions[inside], {"units": found.distance_units} if found.distance_units else {}
    coords |= _coordinates(request, {axis: cells[inside] for axis, cells in found.cells.items()}, dim)
    if (projection := frame.drawn.projection) and _needs_degrees(request):
        coords |= _in_degrees(request, dim, *projection.inverse(*(each[inside] for each in found.points)))
    return curve.values[inside]


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
