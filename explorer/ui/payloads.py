"""Frames as the browser takes them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from explorer.training.keras_files import ModelSummary, Weight
from explorer.ui.drawing import Response
from explorer.views.frame import Frame
from explorer.views.painting import shows_single_cells
from explorer.views.picture import Drawn, Picture, Ruler, Stroke, Table, Text
from explorer.views.probes import Probe
from explorer.views.settings import Aspect
from explorer.views.ticks import Ticks
from explorer.views.view import View, fields_where
from explorer.wording import shape_text

_AXIS_FIELDS = fields_where(lambda setting: Aspect.AXES in setting.changes)
_MATH = re.compile(r"\$(?=\$)|\\(?=[(\[])")


def frame(response: Response, view: View, file_name: str) -> dict[str, Any]:
    """All that changes with every step."""
    assert response.frame
    drawn, panes = response.frame.drawn, response.frame.panes
    axes = file_name, view.path, *(getattr(view, name) for name in _AXIS_FIELDS)
    return {
        "drawn": payload(drawn),
        "others": [payload(each.drawn) for each in panes[1:]],
        "titles": [_title(each) for each in panes if len(panes) > 1],
        "layout": repr(axes),
        "zoom": view.zoom and list(view.zoom),
        "index": list(view.index),
        "positions": response.positions,
        "partial": response.partial,
        "legend": [list(entry) for entry in drawn.legend] if isinstance(drawn, Picture) else [],
        "notes": list(dict.fromkeys(note for each in panes for note in each.drawn.notes)),
        "source": _source_text(response.frame),
    }


def probe(found: Probe) -> dict[str, Any]:
    picture = found.picture
    return {
        "title": found.title,
        "facts": [list(fact) for fact in found.facts],
        "drawn": picture and payload(picture),
        "legend": [list(entry) for entry in picture.legend] if picture else [],
        "notes": picture.notes if picture else [],
    }


def payload(drawn: Drawn) -> dict[str, Any]:
    if isinstance(drawn, Picture):
        return _picture(drawn)
    if isinstance(drawn, Table):
        fields = ("corner", "columns", "labels", "rows", "start", "step", "shape")
        return {"type": "table"} | {name: getattr(drawn, name) for name in fields}
    return {"type": "text", "text": drawn.text, "units": drawn.units} if isinstance(drawn, Text) else {}


def model(summary: ModelSummary) -> dict[str, Any]:
    def weight(each: Weight) -> dict[str, Any]:
        faults = [f"{count:,} {what}" for count, what in ((each.nans, "NaN"), (each.infinities, "infinite")) if count]
        return {
            "name": each.name.rpartition("/")[2],
            "path": each.path,
            "shape": shape_text(each.shape),
            "counts": list(each.counts),
            "ends": [f"{each.low:.3g}", f"{each.high:.3g}"],
            "flag": each.problem or ", ".join(faults),
        }

    layers = [
        {
            "name": each.name,
            "type": f"{each.type} {list(each.input_shape)}" if each.input_shape else each.type,
            "count": f"{each.parameters:,}",
            "weights": list(map(weight, each.weights)),
        }
        for each in summary.layers
    ]
    return {
        "type": "model",
        "parameters": f"{summary.parameters:,}",
        "settings": list(map(list, summary.settings)),
        "layers": layers,
    }


def strokes(lines: Iterable[Stroke]) -> dict[str, list[Any]]:
    lines = list(lines)
    return {
        "xs": [_numbers(each.x) for each in lines],
        "ys": [_numbers(each.y) for each in lines],
        **{name: [getattr(each, name) for each in lines] for name in ("colour", "width", "alpha")},
    }


def _title(pane: Frame) -> str:
    array = pane.request.scene.array
    if pane.request.view.difference:
        return "the first less the second"
    return f"{array.snapshot.name.rpartition('/')[2]}: {array.path}"


def _source_text(pane: Frame) -> str:
    """How the picture was made."""
    factors = list(pane.drawn.factors.values()) if isinstance(pane.drawn, Picture) else []
    view, can = pane.request.view, pane.request.can
    how = "range" if can.add_curves else "maximum" if view.pixels == "max" else "mean"
    if view.pixels == "mean" and can.map_colours and shows_single_cells(pane.request):
        how = "one"
    binned = f"{how} of {' × '.join(f'{each:,}' for each in factors)} cells" if max(factors, default=1) > 1 else ""
    return " · ".join(filter(None, (binned, pane.drawn.served_by)))


def _picture(picture: Picture) -> dict[str, Any]:
    raster, bar, dots = picture.raster, picture.colour_bar, picture.dots
    return {
        "type": "picture",
        "x": _ruler(picture.x),
        "y": _ruler(picture.y),
        "home": picture.home and [float(each) for each in picture.home],
        "aspect": picture.aspect and float(picture.aspect),
        "free": picture.free,
        "raster": raster
        and {"pixels": np.ascontiguousarray(raster.pixels), "extent": [float(each) for each in raster.extent]},
        # One string is far quicker to send than 256.
        "palette": " ".join(picture.palette),
        "bar": bar and {"label": _plain(bar.label), "levels": len(bar.colours), "ticks": _ticks(bar.ticks)},
        "strokes": strokes(picture.strokes),
        "dots": [
            {"x": _numbers(each.x), "y": _numbers(each.y), "colour": each.colour, "size": each.size} for each in dots
        ],
    }


def _ruler(ruler: Ruler) -> dict[str, Any]:
    return {
        "label": _plain(ruler.label),
        "start": float(ruler.start),
        "end": float(ruler.end),
        "ticks": _ticks(ruler.ticks),
    }


def _ticks(ticks: Ticks) -> list[list[Any]]:
    return [[float(at), _plain(text)] for at, text in ticks]


def _numbers(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)


def _plain(text: str) -> str:
    """Bokeh would typeset whatever stands between TeX's delimiters."""
    return _MATH.sub(lambda found: found[0] + "\N{ZERO WIDTH SPACE}", text)
