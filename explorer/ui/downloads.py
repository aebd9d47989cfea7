"""Files that the page offers to save: figures, and the values on screen."""

import dataclasses
import io
import re
from collections.abc import Callable
from typing import Any

from explorer.errors import ExplorerError
from explorer.formats import table
from explorer.formats.slabs import Slabs
from explorer.job import Job
from explorer.store.file import File
from explorer.ui.messages import DownloadPart
from explorer.views import figure
from explorer.views.frame import Frame
from explorer.views.on_screen import as_xarray, cells_on_screen, shows_derived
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


def prepare(
    file: File, frame: Frame, size: tuple[float, float], format: str, along: int | None, rate: float, job: Job
) -> tuple[str, str, bytes]:
    """The file's name, its content type and its bytes."""
    request = dataclasses.replace(frame.request, job=job, preview=None)
    stem = re.sub(r"[^\w.-]+", "_", request.scene.array.info.name).strip("._") or "values"
    if format in figure.FIGURE_FORMATS:
        data = figure.save(dataclasses.replace(request, size=size), format, along, min(max(rate, 0.5), 50))
        return f"{stem}.{format}", figure.FIGURE_FORMATS[format], data
    chosen, stream, frame = table.find(format), _Capped(), dataclasses.replace(frame, request=request)
    array, selection = cells_on_screen(frame)
    if shows_derived(frame):  # Through xarray, which gives it the coordinates that it has no file for.
        _check_size(selection.size * array.dtype.itemsize)
        chosen.write(Slabs.of_values(as_xarray(frame, file)), stream)
    else:
        chosen.write(Slabs.of_selection(array, selection, "raise", job), stream)
    return stem + chosen.suffixes[0], chosen.content_type, stream.getvalue()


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
