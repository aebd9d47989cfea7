"""Files that the page offers to save: figures, and the values on screen."""

import dataclasses
import io
import re
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from explorer.conventions.earth.geometry import Rectilinear
from explorer.conventions.references import named
from explorer.decode.array import Array
from explorer.decode.selection import as_array
from explorer.errors import ExplorerError
from explorer.formats import csv_writer, table
from explorer.formats.slabs import Slabs
from explorer.job import Job
from explorer.store.file import File
from explorer.ui.messages import DownloadPart
from explorer.views import figure
from explorer.views.frame import Frame
from explorer.views.linking import LinkedRequests
from explorer.views.on_screen import OnScreen
from explorer.views.probe_results import labels_of, probe_values, write_probe
from explorer.views.request import Request
from explorer.wording import size_text

_MOST_BYTES = 2**28
_PART_BYTES = 2**21
"""Jupyter's proxy drops a websocket message over 10 MiB."""


def _check_size(count: int) -> None:
    if count > _MOST_BYTES:
        limit = size_text(_MOST_BYTES)
        raise ExplorerError(f"The page saves up to {limit}; zoom in, or use `h5nc export`, which has no limit.")


class _Capped(io.BytesIO):
    def write(self, data: Any) -> int:
        _check_size(self.tell() + memoryview(data).nbytes)
        return super().write(data)


def figure_file(panes: LinkedRequests, format: str, along: int | None, rate: float, job: Job) -> tuple[str, str, bytes]:
    """The file's name, its content type and its bytes."""
    data = figure.save(panes.for_job(job), format, along, min(max(rate, 0.5), 50))
    return f"{stem(panes.requests[0])}.{format}", figure.FIGURE_FORMATS[format], data


def values_file(file: File, frame: Frame, format: str, job: Job) -> tuple[str, str, bytes]:
    """Like `figure_file`, for the values on screen."""
    request = frame.request.for_job(job)
    chosen, stream = table.find(format), _Capped()
    if gathered := frame.drawn.gathered:
        listed = gathered.saved(job, _MOST_BYTES, as_rows=chosen.name == "csv")
        slabs = Slabs.of_selection(listed, listed.select()) if isinstance(listed, Array) else Slabs.of_values(listed)
        if chosen.name == "csv":
            csv_writer.write(slabs, stream, tidy=True)
        else:
            chosen.write(slabs, stream)
        return stem(request) + chosen.suffixes[0], chosen.content_type, stream.getvalue()
    shown = OnScreen.of(dataclasses.replace(frame, request=request))
    array, selection = shown.selection()
    if not shown.region.count:
        raise ExplorerError("No cell is in view, so there is nothing to save.")
    if not shown.is_plain:
        _check_size(selection.size * array.dtype.itemsize)
    if chosen.name == "csv":
        _write_csv(shown, file, stream)
    elif shown.is_plain:
        chosen.write(Slabs.of_selection(array, selection, "raise", job), stream)
    else:
        chosen.write(Slabs.of_values(_self_contained(shown, file)), stream)
    return stem(request) + chosen.suffixes[0], chosen.content_type, stream.getvalue()


def probe_file(file: File, frame: Frame, format: str, job: Job) -> tuple[str, str, bytes]:
    """Like `figure_file`, for the curves or the image below the picture."""
    request, chosen, stream = frame.request.for_job(job), table.find(format), _Capped()
    if not (request.view.box or request.view.line) and request.along is not None:
        _check_size(8 * len(request.view.cells) * request.scene.shape[request.along])
    write_probe(probe_values(dataclasses.replace(frame, request=request), file), chosen, stream)
    what = "profile" if request.view.line else "box" if request.view.box else "series"
    return f"{stem(request)}_{what}{chosen.suffixes[0]}", chosen.content_type, stream.getvalue()


def stem(request: Request) -> str:
    return re.sub(r"[^\w.-]+", "_", request.scene.array.info.name).strip("._") or "values"


def _write_csv(shown: OnScreen, file: File, stream: IO[bytes]) -> None:
    """A grid like the screen's if two rows of labels tell where each cell is, and otherwise a row for each cell."""
    request, (array, selection) = shown.frame.request, shown.selection()
    is_grid = len(shown.cells) == 2 and (array.numeric or array.encoding)
    if request.can.project and not isinstance(request.geometry, Rectilinear):
        is_grid = False
    if is_grid and shown.region.runs is None:
        plain = Slabs.of_selection(array, selection, "raise", request.job) if shown.is_plain else None
        axes = [request.scene.axes[axis] for axis in shown.cells]
        labels = (labels_of(axis, cells) for axis, cells in zip(axes, shown.cells.values(), strict=True))
        corner = " \\ ".join(axis.name for axis in axes)
        csv_writer.write_labelled(plain or Slabs.of_values(shown.as_xarray(file).values), stream, corner, *labels)
    elif shown.is_plain:
        csv_writer.write(Slabs.of_selection(array, selection, "raise", request.job), stream, tidy=True)
    else:
        found = _self_contained(shown, file)
        indices = {dim: as_array(cells) for dim, cells in zip(found.dims, shown.cells.values(), strict=True)}
        found = found.assign_coords({dim: cells for dim, cells in indices.items() if dim not in found.coords})
        if shown.region.runs is not None:
            cells = np.nonzero(shown.region.mask_in_order())
            found = found.isel({dim: type(found)(at, dims="cell") for dim, at in zip(found.dims, cells, strict=True)})
        csv_writer.write(Slabs.of_values(found), stream, tidy=True)


def _self_contained(shown: OnScreen, file: File) -> Any:
    """The values in memory, with the grid mapping that says where they are."""
    found, array = shown.as_xarray(file), shown.frame.request.scene.array
    if mappings := named(array, "grid_mapping")[:1]:
        attrs = {name: value for name, value in mappings[0].attrs.items() if not name.startswith("_")}
        found = found.assign_coords({mappings[0].info.name: ((), 0, attrs)})
        found.encoding["grid_mapping"] = mappings[0].info.name
    return found


def send(name: str, content_type: str, data: bytes, send_message: Callable[[DownloadPart], None]) -> None:
    for start in range(0, max(1, len(data)), _PART_BYTES):
        last = start + _PART_BYTES >= len(data)
        send_message(
            {
                "download": name,
                "type": content_type,
                "part": data[start : start + _PART_BYTES],
                "first": not start,
                "last": last,
            }
        )
