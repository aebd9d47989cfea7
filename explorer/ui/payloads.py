"""Turns what the views draw into the viewer's messages."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from explorer.diagnose.keras_files import ModelSummary, Weight
from explorer.formats.table import FORMATS
from explorer.ui import messages
from explorer.ui.drawing import Response
from explorer.views.frame import Frame
from explorer.views.painting import shows_single_cells
from explorer.views.picture import ColourBar, Drawn, Picture, Raster, Ruler, Stroke, Table, Text
from explorer.views.probes import Probe
from explorer.views.settings import Aspect
from explorer.views.summary import Summary
from explorer.views.ticks import Ticks
from explorer.views.view import fields_where
from explorer.wording import shape_text

_AXIS_FIELDS = fields_where(lambda setting: Aspect.AXES in setting.changes)
_MATH = re.compile(r"\$(?=\$)|\\(?=[(\[])")


def frame(response: Response) -> messages.Frame:
    """What the controls show of the active pane's frame."""
    if not (response.frame and (view := response.view)):
        return {}
    drawn, sweeps = response.frame.drawn, response.sweeps
    return {
        "index": (*view.index, sweeps.position) if sweeps else view.index,
        "positions": [*response.positions, sweeps.text] if sweeps else response.positions,
        "partial": response.partial,
        "legend": drawn.legend if isinstance(drawn, Picture) else [],
        "notes": list(dict.fromkeys(drawn.notes)),
        "source": _source_text(response.frame),
    }


def pane(response: Response, file_name: str, serial: int) -> messages.PaneFrame:
    sent: messages.PaneFrame = {"serial": serial, "problem": response.problem}
    if response.model:
        sent["drawn"] = model(response.model)
    if not (response.frame and (view := response.view)):
        return sent
    drawn, axes = response.frame.drawn, (file_name, view.path, *(getattr(view, name) for name in _AXIS_FIELDS))
    return sent | {
        "drawn": payload(drawn),
        "layout": repr(axes),
        "plane": repr((*response.offer.zooms, drawn.home)) if isinstance(drawn, Picture) else "",
        "zoom": view.zoom,
        "caption": _caption(response),
        "lacking": response.frame.lacking,
        "notes": list(dict.fromkeys(response.notes + drawn.notes)),
    }


def _caption(response: Response) -> str:
    """Dates speak for themselves, and a heading has little room."""
    return re.sub(r"(^|(?<=, ))\S+ (?=\d{4}-\d\d-\d\d)", "", response.caption)


def probe(found: Probe, controls: list[messages.Control], index: list[int | None]) -> messages.Detail:
    picture = found.picture
    return {
        "title": found.title,
        "index": index,
        "facts": found.facts,
        "drawn": _picture(picture) if picture else None,
        "legend": picture.legend if picture else [],
        "notes": picture.notes if picture else [],
        "controls": controls,
        "formats": [each.name for each in FORMATS if picture and not each.only_maps],
    }


def summary(found: Summary, serial: int, whole: bool) -> messages.Summary:
    return {"serial": serial, "whole": whole, "facts": found.facts, "counts": found.counts, "ends": found.ends}


def readout(texts: Mapping[str, str]) -> messages.Readout:
    return {"value": texts["value"], "place": texts["place"], "index": texts["index"], "remark": texts["remark"]}


def payload(drawn: Drawn) -> messages.Drawn | None:
    if isinstance(drawn, Picture):
        return _picture(drawn)
    if isinstance(drawn, Table):
        return {
            "type": "table",
            "corner": drawn.corner,
            "columns": drawn.columns,
            "labels": drawn.labels,
            "rows": drawn.rows,
            "start": drawn.start,
            "step": drawn.step,
            "shape": drawn.shape,
            "names": drawn.names,
            "sort": drawn.sort,
            "filters": list(drawn.filters.items()),
            "all_rows": drawn.all_rows,
        }
    return {"type": "text", "text": drawn.text, "units": drawn.units} if isinstance(drawn, Text) else None


def model(summary: ModelSummary) -> messages.KerasModel:
    def weight(each: Weight) -> messages.Weight:
        faults = [f"{count:,} {what}" for count, what in ((each.nans, "NaN"), (each.infinities, "infinite")) if count]
        return {
            "name": each.name.rpartition("/")[2],
            "path": each.path,
            "shape": shape_text(each.shape),
            "counts": list(each.counts),
            "ends": (f"{each.low:.3g}", f"{each.high:.3g}"),
            "flag": each.problem or ", ".join(faults),
        }

    layers: list[messages.Layer] = [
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
        "settings": summary.settings,
        "layers": layers,
    }


def strokes(lines: Iterable[Stroke]) -> messages.Strokes:
    lines = list(lines)
    return {
        "xs": [_numbers(each.x) for each in lines],
        "ys": [_numbers(each.y) for each in lines],
        "colour": [each.colour for each in lines],
        "width": [each.width for each in lines],
        "alpha": [each.alpha for each in lines],
    }


def _source_text(shown: Frame) -> str:
    """How the picture was made."""
    factors = list(shown.drawn.factors.values()) if isinstance(shown.drawn, Picture) else []
    view, can = shown.request.view, shown.request.can
    how = "range" if can.add_curves else "maximum" if view.pixels == "max" else "mean"
    if view.pixels == "mean" and can.map_colours and shows_single_cells(shown.request):
        how = "one"
    binned = f"{how} of {' × '.join(f'{each:,}' for each in factors)} cells" if max(factors, default=1) > 1 else ""
    return " · ".join(filter(None, (binned, shown.drawn.about, shown.drawn.served_by)))


def _picture(picture: Picture) -> messages.Picture:
    return {
        "type": "picture",
        "x": _ruler(picture.x),
        "y": _ruler(picture.y),
        "home": _rectangle(picture.home) if picture.home else None,
        "aspect": picture.aspect and float(picture.aspect),
        "free": picture.free,
        "raster": _raster(picture.raster) if picture.raster else None,
        "palette": " ".join(picture.palette),
        "bar": _colour_bar(picture.colour_bar) if picture.colour_bar else None,
        "strokes": strokes(picture.strokes),
        "handles": picture.handles,
        "reference": (float(picture.reference.length), picture.reference.text) if picture.reference else None,
        "labels": [
            {"x": float(each.x), "y": float(each.y), "text": each.text, "side": each.side, "angle": each.angle}
            for each in picture.labels
        ],
        "dots": [
            {"x": _numbers(each.x), "y": _numbers(each.y), "colour": each.colour, "size": each.size}
            for each in picture.dots
        ],
    }


def _raster(raster: Raster) -> messages.Raster:
    return {"pixels": np.ascontiguousarray(raster.pixels), "extent": _rectangle(raster.extent)}


def _colour_bar(bar: ColourBar) -> messages.ColourBar:
    return {
        "label": bar.label,
        "levels": len(bar.colours),
        "ticks": _ticks(bar.ticks),
        "ends": bar.ends,
        "below": bool(bar.below),
    }


def _ruler(ruler: Ruler) -> messages.Ruler:
    return {
        "label": _plain(ruler.label),
        "start": float(ruler.start),
        "end": float(ruler.end),
        "ticks": _ticks(ruler.ticks),
    }


def _ticks(ticks: Ticks) -> messages.Ticks:
    return [(float(at), _plain(text)) for at, text in ticks]


def _rectangle(edges: messages.Rectangle) -> messages.Rectangle:
    x0, x1, y0, y1 = map(float, edges)
    return x0, x1, y0, y1


def _numbers(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)


def _plain(text: str) -> str:
    """Bokeh would typeset whatever stands between TeX's delimiters."""
    return _MATH.sub(lambda found: found[0] + "\N{ZERO WIDTH SPACE}", text)
