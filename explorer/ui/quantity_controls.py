"""The controls that choose the variables of a scatter, and the channels of a colour image."""

from collections.abc import Sequence
from typing import Any

from explorer.compute.categories import text_fields
from explorer.conventions.assembled import array_of
from explorer.conventions.tables import TableChunks, table_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import VariableInfo, join
from explorer.ui.controls import choice
from explorer.ui.messages import Control
from explorer.ui.neighbours import texts_beside
from explorer.views.colours import COLOUR_MAPS
from explorer.views.kinds import colour, scatter
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.view import SCALES, View

Options = list[tuple[str, dict[str, Any]]]
_MOST_OPTIONS = 300


def columns_beside(array: Array, job: Job) -> list[str]:
    """The paths of what else may colour its points: text, or the columns that AnnData keeps for a matrix's rows."""
    if not (array.shape and "/obsm/" in array.path):
        return texts_beside(array, job)
    try:
        rows = array_of(array.snapshot, "/obs")
    except ExplorerError:
        return []
    table = table_of(rows)
    return [join("/obs", name) for name in _drawable(table)] if table and rows.shape[0] == array.shape[0] else []


def _drawable(table: TableChunks) -> list[str]:
    usable = {name: each for name, each in table.columns.items() if not each.note}
    return [
        name for name, each in usable.items() if each.dtype.kind in "iufbMm" or (each.is_text and not each.is_index)
    ]


def _names(request: Request, beside: Sequence[VariableInfo], columns: Sequence[str]) -> dict[str, str]:
    """By what the view calls it, the text of each quantity that may fit the variable. Drawing one checks the rest."""
    scene, path, ours = request.scene, request.view.path or "", request.scene.array
    found = (
        {name: name for name in scene.parts}
        if scene.parts
        else {path: ours.info.name if path.startswith("/") else path}
    )
    if table := table_of(ours):
        found = {name: name for name in _drawable(table)}
    if scatter.is_embedding(scene):
        found = {scatter.column_name(path, at): f"column {at}" for at in range(min(scene.shape[1], 50))}
    for each in scene.coords.every if not table else ():
        if each.array.numeric and each.long_axes:
            found.setdefault(each.array.path, each.array.info.name)
    sizes = {(dim.name, length) for dim, length in zip(ours.dims, ours.shape, strict=True) if dim.named}
    for node in beside:
        dims = [(dim, length) for dim, length in zip(node.dims, node.shape, strict=True) if length != 1]
        fits = all((dim.name, n) in sizes if dim.named and sizes else n in ours.shape for dim, n in dims)
        if fits and 0 < len(dims) <= len(scene.long_axes) - scatter.is_embedding(scene):
            found.setdefault(node.path, node.name)
    found |= {column: column.rpartition("/")[2] for column in columns}
    for number, axis in ((number, scene.axes[number]) for number in scene.long_axes):
        if axis.name not in found.values():
            found.setdefault(axis.name, axis.name if number in scene.coords.edges else f"{axis.name} (index)")
    return dict(list(found.items())[:_MOST_OPTIONS])


def _listed(names: dict[str, str], current: str | None, own: str) -> tuple[dict[str, str], str | None]:
    """With the current one among them, under the name that they have for it."""
    if not current or current in names:
        return names, current
    known = next(
        (name for name in names if name in (join("/", current), join(own.rpartition("/")[0] or "/", current))), None
    )
    return (names, known) if known else (names | {current: current[:40]}, current)


def scatter_controls(request: Request, beside: Sequence[VariableInfo], columns: Sequence[str]) -> list[Control]:
    """A change names all three, since the usual ones hold only together."""
    view, names = request.view, _names(request, beside, columns)
    across, up, colour_by = scatter.roles(request.scene, view)
    now = {"against": across, "up": up, "colour_by": colour_by or ""}
    names |= {name: name for name in text_fields(request.scene.array)}
    controls: list[Control] = []
    for label, name in (("X", "against"), ("Y", "up"), ("Colour by", "colour_by")):
        own = (view.part or view.path) if name == "up" else ""
        listed, current = _listed(names, now[name] or own, view.path or "")
        listed = {"": "nothing"} | listed if name == "colour_by" else listed
        # A field that stays as it is must not reset the zoom.
        rest = {} if name == "colour_by" else now
        options: Options = [(text, rest | {name: value}) for value, text in listed.items()]
        controls.append(choice(label, None, options) | {"chosen": list(listed).index(current or "")})
    return controls


def scatter_settings(request: Request, picture: Picture | None, view: View) -> list[Control]:
    logs = [("neither", None), ("x", "x"), ("y", "y"), ("both", "both")]
    controls: list[Control] = [choice("Log axes", view.log_axes, logs, "log_axes")]
    axes, scene = request.scene.long_axes, request.scene
    if len(axes) > 1 and not scatter.is_embedding(scene):
        stepped = request.free_axes
        options: list[tuple[str, Any]] = [
            ("all cells", []),
            *((f"one {scene.axes[n].name} at a time", [n]) for n in axes),
        ]
        controls.append(choice("Points of", stepped, options, "sliders"))
    if picture and picture.colour_bar:
        controls.append(choice("Colour map", picture.cmap, [(name, name) for name in COLOUR_MAPS], "cmap"))
        controls.append(choice("Scale", picture.scale, [(name, name) for name in SCALES], "scale"))
        if picture.raster and scatter.roles(scene, view)[2]:
            controls.append(
                choice("A bin shows its points'", view.pixels, [("mean", "mean"), ("maximum", "max")], "pixels")
            )
    return controls


def _planes(request: Request, beside: Sequence[VariableInfo]) -> dict[str, str]:
    scene, path = request.scene, request.view.path or ""
    lengths = [scene.shape[axis] for axis in colour.axes(scene)]
    planes = {node.path for node in beside if all(length in node.shape for length in lengths) and len(node.shape) > 1}
    return {name: text for name, text in _names(request, beside, ()).items() if name in (path, *planes, *scene.parts)}


def channel_controls(request: Request, beside: Sequence[VariableInfo]) -> list[Control]:
    view, controls = request.view, list[Control]()
    current: list[Any] = list(view.channels or view.bands or ())
    for number, label in enumerate(colour.CHANNELS) if current else ():
        if view.channels:
            listed, chosen = _listed(_planes(request, beside), current[number], view.path or "")
            changed = [(text, [*current[:number], name, *current[number + 1 :]]) for name, text in listed.items()]
            controls.append(
                choice(label.capitalize(), [*current[:number], chosen, *current[number + 1 :]], changed, "channels")
            )
        elif current[0] in range(len(request.scene.shape)):
            axis = request.scene.axes[current[0]]
            bands = sorted(
                {*range(0, axis.length, -(-axis.length // _MOST_OPTIONS)), current[number + 1]} & {*range(axis.length)}
            )
            texts = axis.texts(range(axis.length)) if axis.length <= 16 * _MOST_OPTIONS else None
            changed = [
                (texts[at] if texts else f"#{at}", [*current[: number + 1], at, *current[number + 2 :]]) for at in bands
            ]
            controls.append(choice(label.capitalize(), current, changed, "bands"))
    return controls


def other_views(request: Request, beside: Sequence[VariableInfo]) -> list[Control]:
    """The ways into a scatter and a colour image, which for most variables have no button."""
    scene, view, controls = request.scene, request.view, list[Control]()
    nothing: Options = [("choose…", {})]
    if not request.can.pair_values and scatter.rank(scene) and not scatter.KIND.is_offered(scene):
        others = {
            name: text for name, text in _names(request, beside, ()).items() if name not in (view.path, view.part)
        }
        options: Options = [(text, {"kind": scatter.KIND.name, "against": name}) for name, text in others.items()]
        controls.append(choice("Scatter against", None, nothing + options) | {"chosen": 0})
    if colour.rank(scene) and scene.hints.colour_axis is None:
        mixes: Options = [
            (f"three of {scene.axes[axis].name}", {"bands": [axis, length - 1, length // 2, 0], "channels": None})
            for axis, length in enumerate(scene.shape)
            if length > 2 and axis not in colour.axes(scene)
        ]
        if len(planes := list(_planes(request, beside))) > 2:
            mixes.append(("three variables", {"channels": planes[:3], "bands": None}))
        if mixes:
            options = [(text, {"kind": colour.KIND.name} | fields) for text, fields in mixes]
            controls.append(choice("Colour image from", None, nothing + options) | {"chosen": 0})
    return controls
