"""The sheet on which a figure is made: its controls, which change the view, and the panes that it draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.component import Component
from explorer.ui.controls import choice, switch
from explorer.ui.drawing import Response
from explorer.ui.messages import Control, TextField
from explorer.ui.more_menu import layer_controls
from explorer.ui.neighbours import Neighbours
from explorer.ui.pane import Pane
from explorer.ui.session import Session
from explorer.views import typed
from explorer.views.figure import preview
from explorer.views.figure_size import COLUMN_WIDTHS_MM, SIZE_FORMS
from explorer.views.frame import Frame
from explorer.views.kinds.map import has_graticule
from explorer.views.linking import LinkedRequests
from explorer.views.picture import Picture
from explorer.views.settings import MOST_LEVELS
from explorer.views.view import PAGE_FIELDS, View

_COUNTS = (5, 6, 8, 10, 12, 14, 16, 20)
_LABELS = {"title": "Title", "x_label": "Label across", "y_label": "Label up", "bar_label": "Bar label"}
_LEVELS = f"a count from 2 to {MOST_LEVELS}, or rising numbers with commas between them"
_FORMS = {
    "figure_size": f"A size must be {SIZE_FORMS}.",
    "levels": f"Levels must be {_LEVELS}.",
    "contour_levels": f"Contours must be {_LEVELS}.",
    "reference_arrow": "The reference arrow must be a number above zero.",
}


class FigureSheet:
    def __init__(self, viewer: Component[messages.ViewerState]) -> None:
        self._viewer = viewer
        self.is_open = False
        self._previewed: list[Response] = []

    def set_open(self, is_open: bool) -> None:
        self.is_open, self._previewed = is_open, []

    def show(self, neighbours: Neighbours) -> None:
        """The sheet's controls, and a new preview once the panes have been drawn."""
        viewer = self._viewer
        frame, responses = viewer.pane.response.frame, [pane.response for pane in viewer.panes]
        if not (self.is_open and frame and isinstance(frame.drawn, Picture)):
            viewer.worker.cancel("preview")
            viewer.publish({"figure": None, "preview": None})
            return
        viewer.publish({"figure": figure_controls(frame, viewer.pane.view, viewer.panes[0].view, neighbours)})
        if any(each.partial for each in responses) or list(map(id, responses)) == list(map(id, self._previewed)):
            return
        self._previewed, panes = responses, figure_requests(viewer.session, viewer.panes, viewer.pane)

        def show(png: bytes | None, about: str, stale: bool = False) -> None:
            viewer.publish({"preview": {"png": png, "about": about, "stale": stale}})

        show(None, "", stale=True)
        viewer.worker.submit(
            "preview",
            lambda job: preview(panes.for_job(job)),
            lambda found: show(*found),
            lambda why: show(None, why[:1].upper() + why[1:]),
        )


def figure_controls(frame: Frame, view: View, first: View, neighbours: Neighbours) -> list[tuple[str, list[Control]]]:
    """`first` is the first pane's view, which holds the settings of the page."""
    picture = frame.drawn
    assert isinstance(picture, Picture)
    groups = [
        ("Page", _page(first)),
        ("Text", _text(picture, view)),
        ("Colours", _colours(view, frame.request.can.add_contours) if frame.request.can.map_colours else []),
        ("Lines", _lines(frame, picture, view, neighbours)),
    ]
    return [(title, controls) for title, controls in groups if controls]


def pictured(panes: Sequence[Pane], active: Pane) -> list[Pane]:
    """A figure has every pane that shows a picture."""
    found = [pane for pane in panes if pane.response.frame and isinstance(pane.response.frame.drawn, Picture)]
    return found if active in found else [active]


def figure_requests(session: Session, panes: Sequence[Pane], active: Pane) -> LinkedRequests:
    page, panes = {name: getattr(panes[0].view, name) for name in PAGE_FIELDS}, pictured(panes, active)
    requests = tuple(
        replace(pane.response.frame.request, view=replace(pane.response.view, **page), size=pane.size) for pane in panes
    )
    return LinkedRequests(requests, session.links.linked, panes.index(active), session.links.positions)


def typed_change(field: str, text: str) -> dict[str, Any]:
    """Nothing restores the default. For a label, a space alone stands for none."""
    if field in _LABELS:
        return {field: (text if text.strip() else "") if text else None}
    if not text.strip():
        return {field: None}
    if field == "route":
        return {field: typed.places(text)}
    try:
        value = (
            text if field == "figure_size" else typed.number(text) if field == "reference_arrow" else typed.levels(text)
        )
        View().changed(**{field: value})
    except ExplorerError:
        raise ExplorerError(_FORMS[field]) from None
    return {field: value}


def _field(label: str, name: Any, value: str, placeholder: str) -> TextField:
    return {"type": "text", "label": label, "field": name, "value": value, "placeholder": placeholder}


def _choice(label: str, name: str, current: Any, options: list[tuple[str, Any]]) -> Control:
    """A value that was typed, or came in a link, is among the options too."""
    own = (
        []
        if current in [value for _, value in options]
        else [("as typed" if isinstance(current, str | tuple) else f"{current:g}", current)]
    )
    return choice(label, current, options + own, name)


def _page(view: View) -> list[Control]:
    names = {"single": "1 column", "one-and-a-half": "1½ columns", "double": "2 columns"}
    widths = [(f"{mm} mm, {names[name]}", name) for name, mm in COLUMN_WIDTHS_MM.items()]
    dpi, points = (300, 7) if view.figure_size else (192, 9)
    own = "" if view.figure_size in COLUMN_WIDTHS_MM else view.figure_size or ""
    return [
        _choice("Width", "figure_size", view.figure_size, [("as on screen", None), *widths]),
        _field("Own size", "figure_size", own, "120x80mm or 7x4in"),
        _choice(
            "Dots per inch", "dpi", view.dpi, [(f"usual, {dpi}", None), *((str(n), n) for n in (150, 300, 600, 1200))]
        ),
        _choice(
            "Text size",
            "font_size",
            view.font_size,
            [(f"usual, {points} pt", None), *((f"{n} pt", n) for n in (5, 6, 7, 8, 9, 10, 12, 14))],
        ),
    ]


def _text(picture: Picture, view: View) -> list[Control]:
    usual = {"title": picture.title, "x_label": picture.x.label, "y_label": picture.y.label}
    if picture.colour_bar:
        usual["bar_label"] = picture.colour_bar.label
    own = {name: getattr(view, name) for name in usual}
    return [
        _field(_LABELS[name], name, "" if own[name] is None else own[name] or " ", text) for name, text in usual.items()
    ]


def _listed(levels: int | tuple[float, ...] | None) -> str:
    return (
        "".join(f"{each:.15g}, " for each in levels)[: -2 if len(levels) > 1 else -1]
        if isinstance(levels, tuple)
        else ""
    )


def _colours(view: View, can_fill: bool) -> list[Control]:
    filled = switch("Filled contours", "filled", view.filled, "Smooth bands in place of the cells")
    counts = [("usual" if view.filled else "continuous", None), *((str(n), n) for n in _COUNTS)]
    return [
        _choice("Levels", "levels", view.levels, counts),
        _field("Own levels", "levels", _listed(view.levels), "0, 1, 2, 5, 10"),
        *([filled] if can_fill or view.filled else []),
    ]


def _lines(frame: Frame, picture: Picture, view: View, neighbours: Neighbours) -> list[Control]:
    controls = layer_controls(frame.request, view, neighbours) if frame.request.can.add_contours else []
    if controls and view.contours:
        controls[1:1] = [
            _choice(
                "Contours",
                "contour_levels",
                view.contour_levels,
                [("usual", None), *((f"up to {n}", n) for n in _COUNTS)],
            ),
            _field("Own contours", "contour_levels", _listed(view.contour_levels), "500, 550, 600"),
            switch("Label the contours", "contour_labels", view.contour_labels),
        ]
    if controls and view.arrows:
        speed = f"{view.reference_arrow:.15g}" if view.reference_arrow else ""
        controls.append(_field("Reference arrow", "reference_arrow", speed, "auto"))
    if picture.projection:
        controls += [
            switch("Coastlines", "coastlines", view.coastlines),
            switch("Borders", "borders", view.borders),
            switch("Graticule", "graticule", has_graticule(view, picture.projection)),
        ]
    return controls
