"""The viewer's controls, as data. Each option carries the change of view that choosing it makes."""

from dataclasses import dataclass, field
from typing import Any

from explorer.decode.array import Array
from explorer.formats.table import FORMATS
from explorer.job import Job
from explorer.store.model import VariableInfo, parent
from explorer.ui.drawing import Shown
from explorer.ui.folder import Folder
from explorer.views.colours import COLOUR_MAPS, has_categories
from explorer.views.fitting import series_axes
from explorer.views.kinds import kinds
from explorer.views.on_screen import shows_derived
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.view import PROJECTIONS, REDUCTIONS, SCALES, View, json_value

Control = dict[str, Any]
_MOST_SIBLINGS = 200
_WIND_PAIRS = (("u", "v"), ("U", "V"), ("east", "north"), ("East", "North"), ("x", "y"), ("zonal", "meridional"))


@dataclass(frozen=True)
class Neighbours:
    """The variables and files that could be drawn with this one."""

    variables: list[VariableInfo] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def find_neighbours(array: Array, folder: Folder | None, file_name: str, job: Job) -> Neighbours:
    nodes = []
    for start in range(0, _MOST_SIBLINGS, 25):  # In small pages, so that a frame never waits long for the reader.
        job.check()
        nodes += array.snapshot.children(parent(array.path), start, start + 25)
    numeric = [node for node in nodes if isinstance(node, VariableInfo) and node.dtype.kind in "iufb"]
    return Neighbours(numeric, folder.files_beside(file_name) if folder and file_name else [])


def choice(
    label: str, current: Any, options: list[tuple[str, Any]], name: str | None = None, style: str = "select"
) -> Control:
    """An option is its text and a value for the field `name`; with no name, it is its text and a whole change."""
    values = [value for _, value in options]
    changes = [[text, {name: json_value(value)} if name else value] for text, value in options]
    return {
        "type": style,
        "label": label,
        "options": changes,
        "chosen": values.index(current) if current in values else -1,
    }


def switch(label: str, name: str, on: bool, about: str = "") -> Control:
    return {"type": "switch", "label": label, "field": name, "on": on, "about": about}


def tools(shown: Shown, view: View, neighbours: Neighbours, following: bool) -> dict[str, Any]:
    """All that stays the same from step to step."""
    request, scene = shown.frame.request, shown.frame.request.scene
    taken = (*request.shown, *view.reduce, scene.hints.colour_axis if view.kind == "colour" else None)
    sliders = [
        {"axis": number, "name": axis.name, "length": axis.length}
        for number, axis in enumerate(scene.axes)
        if view.kind != "value" and number not in taken and (axis.length > 1 or axis.coordinate)
    ]
    moving = any(each["length"] != 1 for each in sliders)
    picture = isinstance(shown.frame.drawn, Picture)
    may_grow = scene.array.snapshot.growing or any(dim.unlimited for dim in scene.array.dims)
    about = view.path, request.label if shows_derived(shown.frame) else scene.units
    return {
        "title": scene.title,
        "about": " · ".join(filter(None, about)),
        "main": _main_controls(shown, view),
        "more": [list(group) for group in _more_controls(shown, view, neighbours)],
        "sliders": sliders,
        "drag": ["pan", "zoom", *(["line", "box"] if view.kind in ("map", "image") else [])] if picture else [],
        "figures": ["png", "svg", *["gif"] * moving] if picture else [],
        "formats": [each.name for each in FORMATS],
        "local": bool(scene.array.snapshot.source.path),
        "follow": following if may_grow else None,
    }


def _main_controls(shown: Shown, view: View) -> list[Control]:
    scene, drawn = shown.frame.request.scene, shown.frame.drawn
    controls = []
    if len(shown.kinds) > 1 and view.kind != "value":
        controls.append(
            choice("View", view.kind, [(name.capitalize(), name) for name in shown.kinds], "kind", "buttons")
        )
    if not kinds()[view.kind or ""].fixed_axes and len(scene.shape) > 1:
        for name, word in (
            ("x", "Columns" if view.kind == "table" else "X"),
            ("y", "Rows" if view.kind == "table" else "Y"),
        ):
            if getattr(view, name) is not None:
                controls.append(_axis_choice(word, name, view, [axis.name for axis in scene.axes]))
    if scene.parts and view.kind != "value":
        controls.append(
            choice(
                "Statistics of" if view.kind == "table" else "Show",
                view.part,
                [(name, name) for name in scene.parts],
                "part",
            )
        )
    if view.kind == "map":
        current = getattr(getattr(drawn, "placement", None), "projection", None)
        controls.append(
            choice("Projection", current and current.name, [(name, name) for name in PROJECTIONS], "projection")
            | {"bare": True}
        )
    if view.kind in ("map", "image"):
        named = [("categories", None)] * bool(scene.hints.categories or scene.hints.flags or scene.hints.palette)
        current = None if has_categories(shown.frame.request) else getattr(drawn, "cmap", view.cmap)
        controls.append(
            choice("Colour map", current, [*named, *((name, name) for name in COLOUR_MAPS)], "cmap") | {"bare": True}
        )
    if view.kind in ("map", "image", "line"):
        controls.append(
            choice(
                "Scale",
                getattr(drawn, "scale", None) or view.scale or "linear",
                [(name, name) for name in SCALES],
                "scale",
            )
            | {"bare": True}
        )
    if scene.array.info.coding is None:
        controls.append(switch("Raw", "raw", view.raw, "Stored values, without masking, unpacking or dates"))
    return controls


def _axis_choice(label: str, name: str, view: View, names: list[str]) -> Control:
    """Choosing the other axis's dimension swaps the two."""
    other = "y" if name == "x" else "x"
    options = [
        (text, {name: axis} | ({other: getattr(view, name)} if axis == getattr(view, other) else {}))
        for axis, text in enumerate(names)
    ]
    return choice(label, None, options) | {"chosen": getattr(view, name)}


def _more_controls(shown: Shown, view: View, neighbours: Neighbours) -> list[tuple[str, list[Control]]]:
    request = shown.frame.request
    if not request.scene.plottable or view.kind == "value":
        return []
    groups = [
        ("Colours" if view.kind != "line" else "Values", _limits(shown, view)),
        ("Map", _map(shown, view)),
        ("Reduce", _reduce(request, view)),
        ("Draw over it", _layers(request, view, neighbours)),
        ("Compare", _compare(request, view, neighbours)),
        ("Coordinates", _coordinates(request, view, neighbours)),
    ]
    return [(title, controls) for title, controls in groups if controls]


def _limits(shown: Shown, view: View) -> list[Control]:
    drawn = shown.frame.drawn
    if not isinstance(drawn, Picture):
        return []
    controls: list[Control] = []
    if drawn.limits:
        # Limits that change with every frame are not shown, or the controls would be rebuilt for each.
        controls.append(
            {
                "type": "pair",
                "label": "Limits",
                "field": "limits",
                "values": [f"{each:.6g}" for each in view.limits] if view.limits else ["", ""],
            }
        )
        controls.append({"type": "button", "label": "Fit to this frame", "change": {"limits": None}})
    if drawn.colour_bar:
        controls.append(switch("Hold between frames", "hold", view.hold))
    if view.kind in ("map", "image"):
        controls.append(
            choice("A pixel shows its cells'", view.pixels, [("mean", "mean"), ("maximum", "max")], "pixels")
        )
    return controls


def _map(shown: Shown, view: View) -> list[Control]:
    projection = getattr(getattr(shown.frame.drawn, "placement", None), "projection", None)
    if projection is None:
        return []
    scene = shown.frame.request.scene
    layers: list[tuple[str, Any]] = [("none", None)]
    layers += [("sunlight", "sunlight")] * any(axis.time for axis in scene.axes)
    layers += [("chunks", "chunks")] * bool(scene.array.info.storage.chunks)
    ranges = [("as stored", None), ("−180° to 180°", (0.0, projection.lat)), ("0° to 360°", (180.0, projection.lat))]
    return [
        choice("Longitudes", view.centre, ranges, "centre"),
        {
            "type": "pair",
            "label": "Centre (°E, °N)",
            "field": "centre",
            "values": [f"{projection.lon:.4g}", f"{projection.lat:.4g}"],
        },
        switch("Coastlines", "coastlines", view.coastlines),
        *[choice("Layer", view.layer, layers, "layer")] * (len(layers) > 1),
    ]


def _reduce(request: Request, view: View) -> list[Control]:
    scene = request.scene
    free = [axis for axis in scene.long_axes if axis not in request.shown]
    if len(scene.long_axes) < 2 or view.kind == "colour":
        return []
    options = [("nothing", ()), *((scene.axes[axis].name, (axis,)) for axis in free)]
    surface = tuple(sorted(scene.geometry.axes)) if scene.geometry else tuple(free[-2:])
    if len(surface) == 2 and set(surface) <= set(free):
        options.append((" and ".join(scene.axes[axis].name for axis in surface), surface))
    if len(free) > 1 and tuple(free) not in [axes for _, axes in options]:
        options.append(("all the others", tuple(free)))
    first, *rest = scene.long_axes
    per_sample = {"kind": "line", "x": first, "reduce": rest, "reduction": "missing"}
    controls = [
        choice("Over", view.reduce, options, "reduce"),
        choice(
            "By", view.reduction, [(name.replace("missing", "missing share"), name) for name in REDUCTIONS], "reduction"
        ),
    ]
    if any(axis.role == "lat" for axis in scene.axes):
        controls.append(switch("Weight by area", "weighted", view.weighted))
    return [
        *controls,
        {"type": "button", "label": f"Plot the missing share along {scene.axes[first].name}", "change": per_sample},
    ]


def _fitting(request: Request, neighbours: Neighbours) -> list[VariableInfo]:
    """Those with an axis of the same length for each one on screen. Drawing one checks the rest."""
    ours, needed = request.scene.array, [request.scene.shape[axis] for axis in request.shown]
    return [
        node
        for node in neighbours.variables
        if all(length in node.shape for length in needed) and all(n == 1 or n in ours.shape for n in node.shape)
        if not any(dim.scale == node.path for dim in node.dims)
    ]


def _layers(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    fitting = _fitting(request, neighbours)
    if view.kind == "line":
        drawn = request.scene.hints.companions if view.overlays is None else view.overlays
        options = [(node.name, (*drawn, node.path)) for node in fitting if node.path not in (view.path, *drawn)]
        controls = [choice("Add a curve", None, [("choose…", None), *options], "overlays")] * bool(
            options and len(drawn) < 12
        )
        controls += [
            {
                "type": "button",
                "label": f"Remove {path.rpartition('/')[2]}",
                "change": {"overlays": [p for p in drawn if p != path]},
            }
            for path in drawn
        ]
        controls.append(
            {"type": "file", "label": "Your own curve…", "action": "curve", "accept": ".csv,.tsv,.txt,.npy,.json"}
        )
        return controls + [
            {"type": "button", "label": "Remove your curves", "action": "forget_curves", "change": {}}
        ] * bool(request.curves)
    if view.kind not in ("map", "image"):
        return []
    paths = {node.name: node.path for node in fitting} | {request.scene.array.info.name: request.scene.array.path}
    pairs = [
        (f"{name}, {partner}", (path, paths[partner]))
        for name, path in paths.items()
        for partner in dict.fromkeys(
            each for a, b in _WIND_PAIRS for each in (name.replace(a, b, 1), b.join(name.rsplit(a, 1)))
        )
        if partner != name and partner in paths
    ]
    controls = [choice("Contours of", view.contours, [("nothing", None), *paths.items()], "contours")]
    return controls + [choice("Arrows for", view.arrows, [("nothing", None), *pairs], "arrows")] * bool(pairs)


def _compare(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    ours = request.scene.array
    options = [
        (node.name, ("", node.path))
        for node in _fitting(request, neighbours)
        if node.path != ours.path and len(node.shape) == len(ours.shape)
    ]
    options += [(f"{ours.info.name} in {name.rpartition('/')[2]}", (name, ours.path)) for name in neighbours.files]
    if view.other and view.other not in [value for _, value in options]:
        options.append((" ".join(view.other).strip(), view.other))
    if not options:
        return []
    modes = [
        (name, {"difference": name == "Difference", "both": name == "Both"})
        for name in ("Side by side", "Difference", "Both")
    ]
    mode = choice("As", None, modes, style="buttons") | {"chosen": 1 if view.difference else 2 * view.both}
    return [choice("With", view.other, [("nothing", None), *options], "other"), *[mode] * bool(view.other)]


def _coordinates(request: Request, view: View, neighbours: Neighbours) -> list[Control]:
    controls = []
    for number in request.shown if view.kind != "map" else ():
        axis, rest = request.scene.axes[number], tuple(pair for pair in view.coordinates if pair[0] != number)
        paths = {
            node.name: node.path
            for node in neighbours.variables
            if len(node.shape) == 1 and node.shape[0] - axis.length in (0, 1)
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


def along_control(request: Request, view: View) -> list[Control]:
    axes = [axis for axis in series_axes(request.scene, set(request.shown)) if not (view.box and axis in request.shown)]
    options = [(request.scene.axes[axis].name, axis) for axis in axes]
    return [choice("Along", view.along, options, "along")] if len(options) > 1 and not view.line else []
