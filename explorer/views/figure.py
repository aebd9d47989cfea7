"""A frame as a PNG or SVG figure, and a run of frames as a GIF. No browser is involved."""

import dataclasses
import io
import textwrap
import warnings
from typing import Any

import numpy as np

from explorer import locks
from explorer.errors import ExplorerError
from explorer.views.frame import Frame, draw
from explorer.views.picture import INK, Picture, Ruler
from explorer.views.request import Request

FIGURE_FORMATS = {"png": "image/png", "svg": "image/svg+xml", "gif": "image/gif"}
MOST_GIF_FRAMES = 240
_DPI = 96
_MARGINS_PX = (90, 130, 60, 62)
"""Left, right, top and bottom."""
_drawing = locks.Lock()
"""Matplotlib's settings are global."""


def save(request: Request, format: str, along: int | None = None, rate: float = 8) -> bytes:
    """A GIF runs along the axis `along`, by default the first with a slider, at `rate` frames a second."""
    if format not in FIGURE_FORMATS:
        raise ExplorerError(f"unknown figure format {format!r}; the formats are {', '.join(FIGURE_FORMATS)}")
    request = dataclasses.replace(request, preview=None, density=1 if format == "gif" else 2)
    return _animation(request, along, rate) if format == "gif" else _render(draw(request), format, request.density)


def _animation(request: Request, along: int | None, rate: float) -> bytes:
    from PIL import Image

    view, job = request.view, request.job
    free = [axis for axis in request.free_axes if len(request.cells_along(axis)) > 1]
    if not free:
        raise ExplorerError(f"{view.path} has no dimension left to animate along")
    axis = along if along in free else free[0]
    cells = request.cells_along(axis)
    positions = cells[:: -(-len(cells) // MOST_GIF_FRAMES)]
    first = draw(request).drawn
    if isinstance(first, Picture) and first.colour_bar:
        view = first.lend_colours(view)
    if view.fitted_limits and axis in request.level_axes:
        view = view.without(["limits"])
    images = []
    for done, position in enumerate(positions):
        job.report(done, len(positions))
        index = (*view.index[:axis], position, *view.index[axis + 1 :])
        frame = draw(dataclasses.replace(request, view=dataclasses.replace(view, index=index), job=job.silent()))
        images.append(
            Image.open(io.BytesIO(_render(frame, "tiff", 1))).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
        )
    output = io.BytesIO()
    images[0].save(output, "GIF", save_all=True, append_images=images[1:], duration=1000 / rate, loop=0)
    return output.getvalue()


def _render(frame: Frame, format: str, density: float) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    frames = frame.panes
    if not isinstance(frame.drawn, Picture):
        raise ExplorerError(
            f"{frame.request.view.path} shows as a {frame.request.view.kind}, not as a picture; export it instead"
        )
    left, right, top, bottom = _MARGINS_PX
    width, height = frame.request.size
    if aspect := frame.drawn.aspect:
        width, height = min(width, height * aspect), min(height, width / aspect)
    legend = frame.drawn.legend
    bottom += 18 * -(-len(legend) // 3) + 14 * len(frame.drawn.notes)
    titles = frame.titles or [""] * len(frames)
    top += 32 if any(titles) else 0
    left += int(max(0, 300 - width) / 2)
    right += int(max(0, 300 - width) / 2)
    whole = (left + width + right) * len(frames), top + height + bottom
    # A file's text is never TeX.
    settings: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "svg.fonttype": "none"}
    with _drawing, matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        figure = Figure((whole[0] / _DPI, whole[1] / _DPI), _DPI)
        for number, each in enumerate(frames):
            start = left + number * (left + width + right)
            plot = figure.add_axes((start / whole[0], bottom / whole[1], width / whole[0], height / whole[1]))
            _draw_picture(plot, each, titles[number], width, height)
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
    named = textwrap.wrap(files.removesuffix(f", {caption}"), room, break_on_hyphens=False)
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
    if picture.notes:
        plot.figure.text(
            0.01, 0.01, "\n".join(note[:170] for note in picture.notes), fontsize=7, color="#8a4b00", va="bottom"
        )


def _rule(axis: Any, ruler: Ruler) -> None:
    axis.set_ticks([at for at, _ in ruler.ticks], [text for _, text in ruler.ticks])
    axis.set_label_text(ruler.label)
