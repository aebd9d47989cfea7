"""The one plot that every picture is drawn in.

HoloViews composes it once. The browser embeds a copy wherever it needs a plot, and each
frame then goes straight into that copy's data sources: rendering through HoloViews for every frame costs
three times as long. A raster lies under the plot, on a canvas of its own.
"""

import contextlib
import functools
import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from explorer import locks
from explorer.errors import ExplorerError
from explorer.write.output import written_whole

_composing = locks.Lock()


def plot_template() -> str:
    with _composing:
        return _cached_template()


@functools.cache
def _cached_template() -> str:
    """Importing HoloViews would be a third of the wait for a first picture, so the result is kept on disk."""
    inputs = Path(__file__).read_bytes() + f"{version('holoviews')} {version('bokeh')}".encode()
    path = user_cache_path("h5nc-explorer") / f"plot-{_checksum(inputs)}.txt"
    with contextlib.suppress(OSError, UnicodeError):
        # The first line is a checksum, since a power cut or a full disk can leave the file empty or cut short.
        checksum, _, template = path.read_text(encoding="utf-8").partition("\n")
        if checksum == _checksum(template.encode()):
            return template
    template = _compose()
    with contextlib.suppress(OSError, ExplorerError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path, force=True) as partial:
            partial.write_text(f"{_checksum(template.encode())}\n{template}", encoding="utf-8")
    return template


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _compose() -> str:
    import holoviews as hv
    import holoviews.plotting.bokeh
    from bokeh.embed import json_item
    from bokeh.models import PanTool, WheelZoomTool

    def layer(element: Any, name: str, fields: dict[str, str], **options: Any) -> Any:
        def expose(plot: Any, _: Any) -> None:
            renderer = plot.handles["glyph_renderer"]
            renderer.update(name=name, visible=False, selection_glyph=None, nonselection_glyph=None, muted_glyph=None)
            renderer.glyph.update(**{style: {"field": column} for style, column in fields.items()})
            renderer.data_source.data = {column: [] for column in (*renderer.data_source.data, *fields.values())}

        return element.opts(hooks=[expose], backend="bokeh", **options)

    line = {"line_color": "colour", "line_width": "width", "line_alpha": "alpha"}
    overlay = hv.Overlay(
        [
            layer(hv.Path([[(0, 0), (1, 1)]], group="Backdrop"), "backdrop", line),
            layer(hv.Path([[(0, 0), (1, 1)]]), "strokes", line),
            layer(hv.Points([(0, 0)]), "dots", {"fill_color": "colour", "line_color": "colour", "size": "size"}),
        ]
    ).opts(
        responsive=True,
        toolbar=None,
        default_tools=[],
        show_legend=False,
        title="",
        hooks=[_style_figure],
        backend="bokeh",
    )
    figure = hv.render(overlay, backend="bokeh")
    zoom = WheelZoomTool(name="wheel", maintain_focus=False, zoom_on_axis=False)
    figure.toolbar.update(tools=[PanTool(name="pan"), zoom], active_scroll=zoom, active_drag="auto")
    return json.dumps(json_item(figure))


def _style_figure(plot: Any, _: Any) -> None:
    """Ticks come with each frame, so that any calendar and scale can be shown."""
    from bokeh.models import FixedTicker

    figure = plot.state
    font: dict[str, Any] = {"major_label_text_font_size": "11px"}
    figure.update(
        background_fill_color=None,
        outline_line_color=None,
        border_fill_color=None,
        min_width=0,
        min_height=0,
        output_backend="canvas",
    )
    for axis, grid in ((figure.xaxis[0], figure.xgrid[0]), (figure.yaxis[0], figure.ygrid[0])):
        grid.ticker = axis.ticker = FixedTicker(ticks=[])
        axis.update(
            axis_label="",
            axis_label_text_font_style="normal",
            axis_label_text_font_size="12px",
            major_tick_in=0,
            **font,
        )
