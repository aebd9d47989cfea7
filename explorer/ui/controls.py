"""The viewer's controls, as data. Each option carries the change of view that choosing it makes."""

import ast
import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from explorer.api.formulas import parse
from explorer.api.lazy import call_text, name_in_formula
from explorer.conventions.vectors import files_of_components, vector_pairs
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.formats.table import FORMATS
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, parent, text_attribute
from explorer.ui import quantity_controls
from explorer.ui.drawing import Response
from explorer.ui.folder import Folder
from explorer.ui.kind_choices import kind_choices
from explorer.ui.messages import (
    Button,
    Choice,
    Control,
    DragMode,
    LinkName,
    Slider,
    Switch,
    Tools,
    ViewerAction,
    ViewFields,
)
from explorer.views.code import local_target
from explorer.views.colours import COLOUR_MAPS, has_categories
from explorer.views.figure import FIGURE_FORMATS
from explorer.views.kinds import kind_of
from explorer.views.layout import MOST_PANES
from explorer.views.on_screen import shows_derived
from explorer.views.picture import Picture
from explorer.views.projection import Projection, projections_for
from explorer.views.request import Request
from explorer.views.sweeps import SweepSlider
from explorer.views.tracks import track_axis
from explorer.views.unit_text import typeset, with_typeset_units
from explorer.views.view import MOST_OVERLAYS, SCALES, View, json_value

_MOST_SIBLINGS = 200
_LINKS: dict[LinkName, str] = {
    "time": "Show the same date in each pane",
    "level": "Show the same level, and the same position of each other slider",
    "zoom": "Show the same region",
    "cursor": "Mark the pointer's place in each pane, with its value there",
    "colours": "Give values in the same units the active pane's colours",
}


@dataclass(frozen=True)
class Neighbours:
    """The variables and files that could be drawn with this one."""

    variables: list[VariableInfo] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    components: dict[str, list[VariableInfo]] = field(default_factory=dict)
    """By file, the variables of those that may hold a component of a wind or a current."""
    columns: list[str] = field(default_factory=list)
    """The paths of a table's columns that describe the variable's rows."""


def variables_beside(array: Array, job: Job) -> list[VariableInfo]:
    return _variables_in(array.snapshot, parent(array.path), job)


def _variables_in(snapshot: Snapshot, group: str, job: Job) -> list[VariableInfo]:
    nodes = []
    for start in range(0, _MOST_SIBLINGS, 25):  # In small pages, so that a frame never waits long for the reader.
        job.check()
        nodes += snapshot.children(group, start, start + 25)
    return [node for node in nodes if isinstance(node, VariableInfo) and node.dtype.kind in "iufb"]


def files_with(path: str, folder: Folder, beside: str, job: Job) -> list[str]:
    """The other files of a folder that have a variable at this path. Each is opened, so it takes a while."""
    found = []
    for name in folder.files_beside(beside):
        job.check()
        with contextlib.suppress(ExplorerError), contextlib.closing(folder.open(name)) as file:
            if file.snapshot().find(path).kind == "variable":
                found.append(name)
    return found


def components_beside(path: str, folder: Folder, beside: str, job: Job) -> dict[str, list[VariableInfo]]:
    """The variables of the files whose names differ from this one's as a vector's components do."""
    home, slash, own = beside.rpartition("/")
    wanted = {home + slash + name for name in files_of_components(own, path.rpartition("/")[2])}
    found = {}
    for name in sorted(wanted - {beside}):
        with contextlib.suppress(ExplorerError), contextlib.closing(folder.open(name)) as file:
            found[name] = _variables_in(file.snapshot(), parent(path), job)
        job.check()
    return found


def choice(
    label: str,
    current: Any,
    options: list[tuple[str, Any]],
    name: str | None = None,
    style: Literal["select", "buttons"] = "select",
) -> Choice:
    """An option is its text and a value for the field `name`; with no name, it is its text and a whole change."""
    values = [value for _, value in options]
    changes = [(text, {name: json_value(value)} if name else value) for text, value in options]
    return {
        "type": style,
        "label": label,
        "options": changes,
        "chosen": values.index(current) if current in values else -1,
    }


def switch(label: str, name: str, on: bool, about: str = "") -> Switch:
    return {"type": "switch", "label": label, "field": name, "on": on, "about": about}


def button(label: str, change: ViewFields) -> Button:
    return {"type": "button", "label": label, "message": {"action": "change", "fields": change}}


def formula_button(label: str, formula: str) -> Button:
    return {"type": "button", "label": label, "message": {"action": "formula", "text": formula}}


def operand_text(response: Response) -> str:
    """What is on screen, as a formula that a method can follow."""
    assert response.frame
    text = response.formula or name_in_formula(response.frame.request.scene.array.path)
    return f"({text})" if isinstance(parse(text), ast.BinOp | ast.UnaryOp | ast.Compare) else text


def _feature_buttons(response: Response) -> list[Button]:
    """They lead to one profile, station or track at a time, with a slider, and back to all of them."""
    assert response.frame
    request, scene = response.frame.request, response.frame.request.scene
    if request.is_derived or request.view.raw or not scene.hints.feature_type:
        return []
    call = parse(response.formula) if response.formula else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "by_feature":
        return [formula_button("All together", ast.unparse(call.func.value))]
    names = [each.name for each in scene.features if len(scene.long_axes) == 1 and each.count > 1]
    places, track = scene.places, track_axis(scene)
    if places and len(places.axes) == 2 and track is not None and track not in places.horizontal:
        names += [scene.array.dims[axis].name for axis in places.horizontal]
    return [
        formula_button(f"One {name} at a time", f"{operand_text(response)}.{call_text('by_feature', name)}")
        for name in names
    ]


def _bare_choice(label: str, name: str, current: str | None, options: list[tuple[str, Any]]) -> Control:
    """A choice whose options speak for themselves, so that the toolbar need not show its label."""
    return choice(label, current, options, name) | {"bare": True}


def _named(values: Iterable[str]) -> list[tuple[str, Any]]:
    return [(value, value) for value in values]


def tools(response: Response, view: View, neighbours: Neighbours, following: bool, panes: list[Control]) -> Tools:
    """All that stays the same from step to step. `panes` are the controls that add and link panes."""
    frame = response.frame
    assert frame
    request, scene = frame.request, frame.request.scene
    picture = frame.drawn if isinstance(frame.drawn, Picture) else None
    drag: list[DragMode] = []
    figures = []
    if picture:
        drag = ["pan", "zoom", "line", "box"] if request.can.probe else ["pan", "zoom"]
        if request.can.select_range and request.free_axes:
            drag.append("box")
        figures = [name for name in FIGURE_FORMATS if name != "gif" or request.free_axes]
    may_grow = scene.array.snapshot.growing or any(dim.unlimited for dim in scene.array.dims)
    about = (
        "" if response.formula else view.path,
        with_typeset_units(request.label) if shows_derived(frame) else typeset(scene.units),
    )
    return {
        "title": view.title or scene.title,
        "about": " · ".join(filter(None, about)),
        "main": [*_main_controls(request, picture, view, response.kinds, neighbours), *_feature_buttons(response)],
        "more": [*([("Panes", panes)] if panes else []), *_more_controls(request, picture, view, neighbours)],
        "computes": scene.plottable and bool(scene.shape),
        "sliders": _sliders(request, response.sweeps),
        "drag": drag,
        "figures": figures,
        "formats": [each.name for each in FORMATS if request.can.project or not each.only_maps],
        "local": bool(local_target(scene.array.snapshot.source)),
        "follow": following if may_grow else None,
    }


def _sliders(request: Request, sweeps: SweepSlider | None) -> list[Slider]:
    """That over sweeps counts as one more axis."""
    axes = request.scene.axes
    found = [Slider(axis=axis, name=axes[axis].name, length=axes[axis].length) for axis in request.slider_axes]
    if sweeps:
        found.append(Slider(axis=len(axes), name=sweeps.name, length=len(sweeps.angles), over_sweeps=True))
    return found


def _main_controls(
    request: Request, picture: Picture | None, view: View, kinds: list[str], neighbours: Neighbours
) -> list[Control]:
    scene, can = request.scene, request.can
    controls: list[Control] = []
    if len(kinds) > 1 and can.slice:
        controls.append(choice("View", view.kind, [(name.capitalize(), name) for name in kinds], "kind", "buttons"))
    if can.choose_axes and len(scene.shape) > 1:
        for name, label in zip(("x", "y"), kind_of(request.view).axis_labels, strict=True):
            if getattr(view, name) is not None:
                controls.append(_axis_choice(label, name, view, [axis.name for axis in scene.axes]))
    for label, chosen, changes in kind_choices(request, view):
        controls.append(choice(label, None, changes) | {"chosen": chosen})
    if picture and picture.y.is_pressure:
        controls.append(switch("Log pressure", "log_pressure", view.log_pressure))
    if can.cross_hair:
        controls.append(switch("Maximum", "maximum", view.maximum, "The maximum along each axis, in place of a plane"))
    if can.pair_values:
        controls += quantity_controls.scatter_controls(request, neighbours.variables, neighbours.columns)
    if can.mix_channels:
        controls += quantity_controls.channel_controls(request, neighbours.variables)
    if scene.parts and can.slice and not can.pair_values:
        controls.append(choice("Show" if can.plot else "Statistics of", view.part, _named(scene.parts), "part"))
    if can.project and scene.geometry:
        projection = picture.projection.name if picture and picture.projection else None
        controls.append(_bare_choice("Projection", "projection", projection, _named(projections_for(scene.geometry))))
    if can.map_colours:
        options = _named(COLOUR_MAPS)
        if scene.flags or scene.hints.palette:
            options.insert(0, ("categories", None))
        cmap = picture.cmap if picture else view.cmap
        controls.append(_bare_choice("Colour map", "cmap", None if has_categories(request) else cmap, options))
    if can.scale_values:
        scale = (picture.scale if picture else None) or view.scale or "linear"
        controls.append(_bare_choice("Scale", "scale", scale, _named(SCALES)))
    if scene.array.info.coding is None:
        controls.append(switch("Raw", "raw", view.raw, "Stored values, without masking, unpacking or dates"))
    if view.reduce:
        controls.append(button("Undo the reduction", {"reduce": None, "reduction": None}))
    return controls


def _axis_choice(label: str, name: str, view: View, names: list[str]) -> Control:
    """Choosing the other axis's dimension swaps the two."""
    other = "y" if name == "x" else "x"
    options = [
        (text, {name: axis} | ({other: getattr(view, name)} if axis == getattr(view, other) else {}))
        for axis, text in enumerate(names)
    ]
    return choice(label, None, options) | {"chosen": getattr(view, name)}


def _more_controls(
    request: Request, picture: Picture | None, view: View, neighbours: Neighbours
) -> list[tuple[str, list[Control]]]:
    can = request.can
    if not (request.scene.plottable and can.slice):
        return []
    on_grid = _on_same_grid(request, neighbours)
    groups = [
        ("Other views", quantity_controls.other_views(request, neighbours.variables)),
        ("Scatter", quantity_controls.scatter_settings(request, picture, view) if can.pair_values else []),
        (
            "Values" if picture and picture.value_scale else "Colours",
            _limits(request, picture, view) if picture else [],
        ),
        ("Map", _map(request, picture.projection, view) if picture and picture.projection else []),
        ("Route", [_route(view)] if can.cut_columns and request.scene.takes_route else []),
        ("Draw over it", _curves(request, view, on_grid) if can.add_curves else []),
        ("Draw over it", layer_controls(request, view, neighbours) if can.add_layers else []),
        ("Difference", _difference(request, view, neighbours)),
        ("Coordinates", [] if can.project or (picture and picture.gather) else _coordinates(request, view, neighbours)),
    ]
    return [(title, controls) for title, controls in groups if controls]


def _route(view: View) -> Control:
    text, example = " ".join(f"{lon:.6g},{lat:.6g}" for lon, lat in view.route), "-30,45 -10,50 10,50"
    return {"type": "text", "label": "Places (°E,°N)", "field": "route", "value": text, "placeholder": example}


def _limits(request: Request, picture: Picture, view: View) -> list[Control]:
    controls: list[Control] = []
    if picture.limits:
        # Limits that change with every frame are not shown, or the controls would be rebuilt for each.
        steady = None if view.fitted_limits and request.level_axes else view.limits
        texts = [f"{each:.6g}" for each in steady] if steady else ["", ""]
        controls.append({"type": "pair", "label": "Limits", "field": "limits", "values": texts})
        controls.append(button("Fit to this frame", {"limits": None}))
    if picture.colour_bar:
        controls.append(switch("Hold between frames", "hold", view.hold))
    if request.can.map_colours:
        controls.append(
            choice("A pixel shows its cells'", view.pixels, [("mean", "mean"), ("maximum", "max")], "pixels")
        )
    return controls


def _map(request: Request, projection: Projection, view: View) -> list[Control]:
    ranges = [("as stored", None), ("−180° to 180°", (0.0, projection.lat)), ("0° to 360°", (180.0, projection.lat))]
    centre = [f"{projection.lon:.4g}", f"{projection.lat:.4g}"]
    controls: list[Control] = [
        choice("Longitudes", view.centre, ranges, "centre"),
        {"type": "pair", "label": "Centre (°E, °N)", "field": "centre", "values": centre},
        switch("Coastlines", "coastlines", view.coastlines),
    ]
    layers = []
    if any(axis.time for axis in request.scene.axes):
        layers.append("sunlight")
    if request.scene.array.info.storage.chunks:
        layers.append("chunks")
    if layers:
        controls.append(choice("Layer", view.layer, [("none", None), *_named(layers)], "layer"))
    return controls


def _on_same_grid(request: Request, neighbours: Neighbours) -> list[VariableInfo]:
    """The neighbours with an axis of the same length for each one on screen. Drawing one checks the rest."""
    ours, needed = request.scene.array, [request.scene.shape[axis] for axis in request.shown]
    return [
        node
        for node in neighbours.variables
        if all(length in node.shape for length in needed) and all(n == 1 or n in ours.shape for n in node.shape)
        if not any(dim.scale == node.path for dim in node.dims)
    ]


def _curves(request: Request, view: View, on_grid: list[VariableInfo]) -> list[Control]:
    drawn = request.scene.hints.companions if view.overlays is None else view.overlays
    options = [(node.name, (*drawn, node.path)) for node in on_grid if node.path not in (view.path, *drawn)]
    controls: list[Control] = []
    if options and len(drawn) < MOST_OVERLAYS:
        controls.append(choice("Add a curve", None, [("choose…", None), *options], "overlays"))
    for path in drawn:
        rest = [each for each in drawn if each != path]
        controls.append(button(f"Remove {path.rpartition('/')[2]}", {"overlays": rest}))
    controls.append(
        {"type": "file", "label": "Your own curve…", "action": "curve", "accept": ".csv,.tsv,.txt,.npy,.json"}
    )
    if request.curves:
        controls.append({"type": "button", "label": "Remove your curves", "message": {"action": "forget_curves"}})
    return controls


def _may_be_component(request: Request, node: VariableInfo) -> bool:
    """Whether its shape is that of the picture's grid or of a staggered one, or it is on the same mesh."""
    ours = request.scene.array
    if (
        request.can.project
        and text_attribute(ours.attrs, "location")
        and "location" in node.attrs
        and "mesh" in node.attrs
    ):
        return len(node.shape) <= len(ours.shape)
    has_plane = all(any(abs(length - ours.shape[axis]) <= 1 for length in node.shape) for axis in request.shown)
    return has_plane and sum(length > 1 for length in node.shape) <= len(ours.shape)


def _arrow_pairs(request: Request, view: View, neighbours: Neighbours) -> list[tuple[str, tuple[str, str]]]:
    paths = {
        node.name: f"file({file!r})[{node.path!r}]" if file else node.path
        for file, nodes in (*neighbours.components.items(), ("", neighbours.variables))
        for node in nodes
        if _may_be_component(request, node)
    }
    pairs = vector_pairs(paths)
    if view.arrows and view.arrows not in [pair for _, pair in pairs]:
        pairs.append((", ".join(view.arrows), view.arrows))
    return pairs


def layer_controls(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    paths = {node.name: node.path for node in _on_same_grid(request, neighbours)} | {
        request.scene.array.info.name: view.path or request.scene.array.path
    }
    pairs = _arrow_pairs(request, view, neighbours)
    controls: list[Control] = [choice("Contours of", view.contours, [("nothing", None), *paths.items()], "contours")]
    if pairs:
        controls.append(choice("Arrows for", view.arrows, [("nothing", None), *pairs], "arrows"))
    return controls


def _comparable(request: Request, neighbours: Neighbours) -> list[tuple[str, tuple[str, str]]]:
    """The name, the file and the path of each variable that is like this one."""
    ours = request.scene.array
    options = [
        (node.name, ("", node.path))
        for node in _on_same_grid(request, neighbours)
        if node.path != request.view.path and len(node.shape) == len(ours.shape)
    ]
    return options + [
        (f"{ours.info.name} in {name.rpartition('/')[2]}", (name, ours.path)) for name in neighbours.files
    ]


def _difference(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    others = _comparable(request, neighbours) if request.can.derive else []
    if view.other and view.other not in [value for _, value in others]:
        others.append((" ".join(view.other).strip(), view.other))
    changes = [
        (text, {"other": json_value(other), "difference": bool(other)}) for text, other in [("nothing", None), *others]
    ]
    current = {"other": json_value(view.other), "difference": view.difference}
    return [choice("Subtract", current, changes)] if others else []


def pane_controls(
    request: Request | None, neighbours: Neighbours, count: int, linked: Collection[str]
) -> list[Control]:
    controls: list[Control] = []
    if count < MOST_PANES:
        controls.append({"type": "button", "label": "Add a pane", "message": {"action": "add_pane"}})
        others = _comparable(request, neighbours) if request and request.can.slice else []
        options: list[tuple[str, ViewerAction]] = [
            (text, {"action": "add_pane", "file": file, "path": path}) for text, (file, path) in others
        ]
        if options:
            controls.append({"type": "commands", "label": "Compare with", "options": options})
    for name, about in _LINKS.items() if count > 1 else ():
        controls.append({"type": "link", "label": f"Link {name}", "name": name, "on": name in linked, "about": about})
    return controls


def _coordinates(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    controls: list[Control] = []
    for number in request.shown:
        axis, rest = request.scene.axes[number], tuple(pair for pair in view.coordinates if pair[0] != number)
        paths = {
            node.name: node.path
            for node in neighbours.variables
            if request.scene.array.is_stored and len(node.shape) == 1 and node.shape[0] - axis.length in (0, 1)
        }
        paths |= {axis.coordinate.info.name: axis.coordinate.path} if axis.coordinate else {}
        options = [
            (name, (*rest, (number, path))) for name, path in ({"index": ""} | paths).items() if path != view.path
        ]
        if len(options) > 1:
            controls.append(
                choice(
                    axis.name,
                    (*rest, (number, axis.coordinate.path if axis.coordinate else "")),
                    options,
                    "coordinates",
                )
            )
    return controls
