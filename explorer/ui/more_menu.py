"""The More menu, grouped by what the user wants to do."""

from collections.abc import Callable, Collection

from explorer.conventions.vectors import vector_pairs
from explorer.store.model import VariableInfo, text_attribute
from explorer.ui import quantity_controls
from explorer.ui.controls import button, choice, named, switch
from explorer.ui.messages import (
    Control,
    Group,
    LinkName,
    ViewerAction,
)
from explorer.ui.neighbours import Neighbours
from explorer.ui.probe_controls import box_controls
from explorer.views.frame import Frame
from explorer.views.layout import MOST_PANES
from explorer.views.picture import Picture
from explorer.views.projection import Projection
from explorer.views.request import Request
from explorer.views.view import MOST_OVERLAYS, View, json_value

_LINKS: dict[LinkName, str] = {
    "time": "Show the same date in each pane",
    "level": "Show the same level, and the same position of each other slider",
    "zoom": "Show the same region",
    "cursor": "Mark the pointer's place in each pane, with its value there, and cut sections along a line on a map",
    "colours": "Give values in the same units the active pane's colours",
}


def more_menu(
    frame: Frame, view: View, neighbours: Neighbours, panes: list[Control], finder: Callable[[Request], list[Control]]
) -> list[Group]:
    """`panes` are the controls that add and link panes, and `finder` gives those that search."""
    request, can = frame.request, frame.request.can
    picture = frame.drawn if isinstance(frame.drawn, Picture) else None
    if not (request.scene.plottable and can.slice):
        return [("Compare", panes)] if panes else []
    limits = _limits(request, picture, view) if picture else []
    has_own_axes = can.project or can.stack_profiles or (can.cut_columns and not request.sweep)
    groups: list[Group] = [
        ("Scale" if picture and picture.value_scale else "Colour", limits),
        ("Plot points", quantity_controls.scatter_settings(request, picture, view) if can.pair_values else []),
        ("Set the map", _map(request, picture.projection, view) if picture and picture.projection else []),
        ("Cut through", [_route(view)] if can.cut_columns and request.scene.takes_route else []),
        ("Label axes", [] if has_own_axes else _coordinates(request, view, neighbours)),
        ("Draw over it", _curves(request, view, _on_same_grid(request, neighbours)) if can.add_curves else []),
        ("Draw over it", layer_controls(request, view, neighbours) if can.add_contours else []),
        ("Compare", [*_difference(request, view, neighbours), *panes]),
        ("Find", finder(request)),
        ("Measure", box_controls(request, picture, view) if picture else []),
        ("Show it as", quantity_controls.other_views(request, neighbours.variables)),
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
        controls.append(choice("Layer", view.layer, [("none", None), *named(layers)], "layer"))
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
    pairs = _arrow_pairs(request, view, neighbours) if request.can.add_layers else []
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
