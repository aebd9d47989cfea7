"""The panes as one PNG or SVG figure, and a run of frames as a GIF. No browser is involved."""

import dataclasses
import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer import locks
from explorer.errors import ExplorerError
from explorer.views.frame import Frame, titles_of
from explorer.views.linking import LinkedRequests
from explorer.views.picture import INK, Picture, Ruler
from explorer.views.request import Request

FIGURE_FORMATS = {"png": "image/png", "svg": "image/svg+xml", "gif": "image/gif"}
MOST_GIF_FRAMES = 240
_DPI = 96
_MARGINS_PX = (90, 130, 60, 62)
"""Left, right, top and bottom."""
_drawing = locks.Lock()
"""Matplotlib's settings are global."""


def save(shown: Request | LinkedRequests, format: str, along: int | None = None, rate: float = 8) -> bytes:
    """A GIF runs along the active pane's axis `along`, by default its first slider, at `rate` frames a second."""
    if format not in FIGURE_FORMATS:
        raise ExplorerError(f"unknown figure format {format!r}; the formats are {', '.join(FIGURE_FORMATS)}")
    panes, density = (
        shown if isinstance(shown, LinkedRequests) else LinkedRequests((shown,)),
        1 if format == "gif" else 2,
    )
    requests = tuple(dataclasses.replace(each, preview=None, density=density) for each in panes.requests)
    panes = dataclasses.replace(panes, requests=requests)
    return _animation(panes, along, rate) if format == "gif" else _render(panes.draw(), format, density)


def _animation(panes: LinkedRequests, along: int | None, rate: float) -> bytes:
    from PIL import Image

    request = panes.requests[panes.active]
    view, job = request.view, request.job
    free = [axis for axis in request.free_axes if len(request.cells_along(axis)) > 1]
    if not free:
        raise ExplorerError(f"{view.path} has no dimension left to animate along")
    axis = along if along in free else free[0]
    cells = request.cells_along(axis)
    positions = cells[:: -(-len(cells) // MOST_GIF_FRAMES)]
    held = tuple(_with_held_colours(frame, refit=axis in request.level_axes) for frame in panes.draw())
    panes, images = dataclasses.replace(panes, requests=held), []
    for done, position in enumerate(positions):
        job.report(done, len(positions))
        tiff = _render(panes.stepped(axis, position).draw(), "tiff", 1)
        images.append(Image.open(io.BytesIO(tiff)).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE))
    output = io.BytesIO()
    images[0].save(output, "GIF", save_all=True, append_images=images[1:], duration=1000 / rate, loop=0)
    return output.getvalue()


def _with_held_colours(frame: Frame, refit: bool) -> Request:
    """With `refit`, limits that the user did not set are fitted to each frame."""
    view = frame.request.view
    if isinstance(frame.drawn, Picture) and frame.drawn.colour_bar:
        view = frame.drawn.lend_colours(view)
    if view.fitted_limits and refit:
        view = view.without(["limits"])
    return dataclasses.replace(frame.request, view=view, job=frame.request.job.silent())


def _plot_size(frame: Frame) -> tuple[float, float]:
    if not isinstance(frame.drawn, Picture):
        view = frame.request.view
        raise ExplorerError(f"{view.path} shows as a {view.kind}, not as a picture; export it instead")
    (width, height), aspect = frame.request.size, frame.drawn.aspect
    return (min(width, height * aspect), min(height, width / aspect)) if aspect else (width, height)


def _render(frames: Sequence[Frame], format: str, density: float) -> bytes:
    """The panes stand in rows of two, in cells of one size."""
    import matplotlib
    from matplotlib.figure import Figure

    sizes, titles = list(map(_plot_size, frames)), titles_of(frames)
    widest, tallest = map(max, zip(*sizes, strict=True))
    left, right, top, bottom = _MARGINS_PX
    pictures = [frame.drawn for frame in frames if isinstance(frame.drawn, Picture)]
    bottom += max(18 * -(-len(each.legend) // 3) + 14 * len(each.notes) for each in pictures)
    top += 32 if any(titles) else 0
    bottom += 14 if len(frames) > 1 else 0  # Any frame of an animation may lack its time, and all have one size.
    left += int(max(0, 300 - widest) / 2)
    right += int(max(0, 300 - widest) / 2)
    columns, rows = min(2, len(frames)), -(-len(frames) // 2)
    cell = left + widest + right, top + tallest + bottom
    whole = cell[0] * columns, cell[1] * rows
    # A file's text is never TeX.
    settings: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "svg.fonttype": "none"}
    with _drawing, matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        figure = Figure((whole[0] / _DPI, whole[1] / _DPI), _DPI)
        for number, (frame, (width, height)) in enumerate(zip(frames, sizes, strict=True)):
            x, y = number % columns * cell[0], (rows - 1 - number // columns) * cell[1]
            corner = (x + left + (widest - width) / 2) / whole[0], (y + bottom + tallest - height) / whole[1]
            plot = figure.add_axes((*corner, width / whole[0], height / whole[1]))
            _draw_picture(plot, frame, titles[number], width, height)
            notes = "\n".join(note[:170] for note in (frame.lacking, *frame.drawn.notes) if note)
            figure.text((x + 8) / whole[0], (y + 6) / whole[1], notes, fontsize=7, color="#8a4b00", va="bottom")
        output = io.BytesIO()
        figure.savefig(output, format=format, dpi=_DPI * density, facecolor="white")
    return output.getvalue()


def _draw_picture(plot: Any, frame: Frame, files: str, width: float, height: float) -> None:
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    picture = frame.drawn
    assert isinstance(picture, Picture)
    if raster := picture.raster:
        pixels = raster.pixels
        rgba = (
            to_rgba_array(picture.palette)[pixels]
            if pixels.dtype == np.uint8
            else pixels.view(np.uint8).reshape(*pixels.shape, 4)
        )
        plot.imshow(rgba, extent=raster.extent, origin="lower", aspect="auto", interpolation="nearest")
    for stroke in (*picture.backdrop, *picture.strokes):
        colour = "black" if stroke.colour == INK else stroke.colour
        plot.plot(stroke.x, stroke.y, color=colour, linewidth=stroke.width * 0.75, alpha=stroke.alpha)
    for dots in picture.dots:
        plot.plot(dots.x, dots.y, "o", color=dots.colour, markersize=dots.size * 0.65)
    for axis, ruler, limit in ((plot.xaxis, picture.x, plot.set_xlim), (plot.yaxis, picture.y, plot.set_ylim)):
        _rule(axis, ruler)
        limit(ruler.start, ruler.end)
    plot.set_frame_on(bool(picture.x.label or picture.x.ticks))
    if picture.value_scale:
        plot.grid(alpha=0.25)
    room, caption = int(max(width, 300) + 160) // 7, frame.request.caption
    # The names of the files are never cut short, since their ends often tell them apart.
    named = textwrap.wrap(files, room, break_on_hyphens=False)
    lines = textwrap.shorten(picture.title, room), *named, textwrap.shorten(caption, room)
    plot.set_title("\n".join(filter(None, lines)), fontsize=10)
    if bar := picture.colour_bar:
        key = plot.inset_axes((1 + 14 / width, 0, 14 / width, 1))
        key.imshow(to_rgba_array(bar.colours)[:, None], extent=(0, 1, 0, 1), origin="lower", aspect="auto")
        key.set_xticks([])
        key.yaxis.tick_right()
        key.yaxis.set_label_position("right")
        _rule(key.yaxis, Ruler(bar.label, 0, 1, bar.ticks))
    if picture.legend:
        patches = [Patch(color=colour, label=f" {text}") for colour, text in picture.legend]
        plot.legend(
            handles=patches, loc="upper center", bbox_to_anchor=(0.5, -48 / height), ncols=3, frameon=False, fontsize=8
        )


def _rule(axis: Any, ruler: Ruler) -> None:
    axis.set_ticks([at for at, _ in ruler.ticks], [text for _, text in ruler.ticks])
    axis.set_label_text(ruler.label)
