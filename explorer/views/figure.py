"""The panes as one PDF, PNG or SVG figure, and a run of frames as a GIF. No browser is involved."""

import base64
import contextlib
import dataclasses
import io
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

from explorer import collector, locks
from explorer.errors import ExplorerError
from explorer.views import figure_drawing
from explorer.views.figure_layout import Arrangement, Page, arrange
from explorer.views.frame import Frame
from explorer.views.linking import LinkedRequests
from explorer.views.picture import Picture
from explorer.views.probe_results import with_probes
from explorer.views.request import Request

FIGURE_FORMATS = {"pdf": "application/pdf", "png": "image/png", "svg": "image/svg+xml", "gif": "image/gif"}
MOST_GIF_FRAMES = 240
_MOST_PIXELS = 100_000_000
_PREVIEW_PX = 1400
_STYLE = {
    "text.parse_math": False,  # No text is ever TeX.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "h5nc",
    "text.hinting": "no_hinting",  # Text is then as wide in a PNG as in a PDF.
}
_SAVING: dict[str, dict[str, Any]] = {
    # With no date, the same view gives the same bytes.
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    # After PNG's filters, runs are nearly all that there is to find.
    "png": {"pil_kwargs": {"compress_type": zlib.Z_RLE}},
}
_drawing = locks.Lock()
"""Matplotlib's settings are global."""


def save(shown: Request | LinkedRequests, format: str, along: int | None = None, rate: float = 8) -> bytes:
    """A GIF runs along the active pane's axis `along`, by default its first slider, at `rate` frames a second."""
    if format not in FIGURE_FORMATS:
        raise ExplorerError(f"unknown figure format {format!r}; the formats are {', '.join(FIGURE_FORMATS)}")
    panes = shown if isinstance(shown, LinkedRequests) else LinkedRequests((shown,))
    page = Page.of(panes.requests[0].view, format)
    if format == "gif":
        return _animation(panes, page, along, rate)
    return _render(_laid_out(panes, page)[1], format, page.dpi)


def preview(panes: LinkedRequests) -> tuple[bytes, str]:
    """The figure as a PNG that suits a screen, and its real size in words."""
    page = Page.of(panes.requests[0].view, "png")
    arrangement = _laid_out(panes, page)[1]
    width, height = arrangement.inches
    _check_size(arrangement, page.dpi)
    size = f"{width * 25.4:.0f} × {height * 25.4:.0f} mm, {width:.2f} × {height:.2f} in"
    pixels = f"{round(width * page.dpi):,} × {round(height * page.dpi):,} pixels"
    return _render(arrangement, "png", min(page.dpi, _PREVIEW_PX / max(width, height))), f"{size}, {pixels}"


def _laid_out(panes: LinkedRequests, page: Page, has_probes: bool = True) -> tuple[LinkedRequests, Arrangement]:
    """On a page of a set size, the plots get the room that their text leaves, which is known once they are drawn."""
    count, complete = len(panes.requests), with_probes if has_probes else list
    panes = _at_size(panes, page, page.first_guess(count) if page.width else None)
    arrangement = _arranged(complete(panes.draw()), page)
    if page.width and not arrangement.fits_its_pictures:
        panes = _at_size(panes, page, arrangement.room)
        arrangement = _arranged(complete(panes.draw()), page)
    return panes, arrangement


def _at_size(panes: LinkedRequests, page: Page, size: tuple[float, float] | None) -> LinkedRequests:
    requests = (
        dataclasses.replace(each, preview=None, density=page.density, size=size or each.size) for each in panes.requests
    )
    return dataclasses.replace(panes, requests=tuple(requests))


def _arranged(frames: list[Frame], page: Page, like: Arrangement | None = None) -> Arrangement:
    with _own_style():
        return arrange(frames, page, like)


def _animation(panes: LinkedRequests, page: Page, along: int | None, rate: float) -> bytes:
    from PIL import Image

    request = panes.requests[panes.active]
    view, job = request.view, request.job
    free = [axis for axis in request.free_axes if len(request.cells_along(axis)) > 1]
    if not free:
        raise ExplorerError(f"{view.path} has no dimension left to animate along")
    axis = along if along in free else free[0]
    cells = request.cells_along(axis)
    positions = cells[:: -(-len(cells) // MOST_GIF_FRAMES)]
    panes, first = _laid_out(panes, page, has_probes=False)
    held = tuple(_with_held_colours(each.frame, refit=axis in request.level_axes) for each in first.panels)
    panes, images = dataclasses.replace(panes, requests=held), []
    for done, position in enumerate(positions):
        job.report(done, len(positions))
        tiff = _render(_arranged(panes.stepped(axis, position).draw(), page, first), "tiff", page.dpi)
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


@contextlib.contextmanager
def _own_style() -> Iterator[None]:
    """The user's own settings for Matplotlib must not make the command's figure differ from the app's."""
    with collector.paused():
        import matplotlib.figure
        import matplotlib.style

    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        yield


def _check_size(arrangement: Arrangement, dpi: float) -> None:
    width, height = (round(side * dpi) for side in arrangement.inches)
    if width * height > _MOST_PIXELS:
        raise ExplorerError(
            f"the figure would have {width:,} × {height:,} pixels; choose a lower dpi or a smaller size"
        )


def _render(arrangement: Arrangement, format: str, dpi: float) -> bytes:
    from matplotlib.figure import Figure

    _check_size(arrangement, dpi)
    inches = arrangement.inches
    if format in ("png", "tiff"):  # Matplotlib would round the pixels down.
        inches = (round(inches[0] * dpi) + 1e-6) / dpi, (round(inches[1] * dpi) + 1e-6) / dpi
    output = io.BytesIO()
    with _own_style():
        figure = Figure(inches, dpi)
        figure_drawing.draw(figure, arrangement)
        figure.savefig(output, format=format, dpi=dpi, facecolor="white", **_SAVING.get(format, {}))
        return _with_font(output.getvalue(), figure) if format == "svg" else output.getvalue()


def _with_font(svg: bytes, figure: Any) -> bytes:
    """Embeds the letters that it uses, so that its text is the same where the font is not installed."""
    from fontTools import subset
    from matplotlib.font_manager import FontProperties, findfont
    from matplotlib.text import Text

    options = subset.Options(layout_features=["kern"], hinting=False, drop_tables=["FFTM", "MATH", "GSUB"])
    with subset.load_font(str(findfont(FontProperties())), options) as font:
        cutter, stream = subset.Subsetter(options), io.BytesIO()
        cutter.populate(text="".join(each.get_text() for each in figure.findobj(Text)))
        cutter.subset(font)
        font.save(stream)
    face = b"@font-face{font-family:'DejaVu Sans';src:url(data:font/ttf;base64,%s)}" % base64.b64encode(
        stream.getvalue()
    )
    return svg.replace(b"</style>", face + b"</style>", 1)
