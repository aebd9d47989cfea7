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
from explorer.views import figure
from explorer.views.frame import Frame
from explorer.views.on_screen import cells_on_screen
from explorer.wording import size_text

_MOST_BYTES = 2**28
_PART_BYTES = 2**21
"""Jupyter's proxy drops a websocket message over 10 MiB."""


class _Capped(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise ExplorerError(
                f"The page saves up to {size_text(_MOST_BYTES)}; zoom in, or use `h5nc export`, which has no limit."
            )
        return super().write(data)


def prepare(
    frame: Frame, size: tuple[float, float], format: str, along: int | None, rate: float, job: Job
) -> tuple[str, str, bytes]:
    """The file's name, its content type and its bytes."""
    request = dataclasses.replace(frame.request, job=job, preview=None)
    stem = re.sub(r"[^\w.-]+", "_", request.scene.array.info.name).strip("._") or "values"
    if format in figure.FIGURE_FORMATS:
        data = figure.save(dataclasses.replace(request, size=size), format, along, min(max(rate, 0.5), 50))
        return f"{stem}.{format}", figure.FIGURE_FORMATS[format], data
    chosen, stream = table.find(format), _Capped()
    chosen.write(
        Slabs.of_selection(*cells_on_screen(dataclasses.replace(frame, request=request)), "raise", job), stream
    )
    return stem + chosen.suffixes[0], chosen.content_type, stream.getvalue()


def send(name: str, content_type: str, data: bytes, send_message: Callable[[dict[str, Any]], None]) -> None:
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
