"""From a file and any view to a request that can be drawn."""

import dataclasses
from collections.abc import Callable

from explorer.api.resolving import OpenOther, array_at
from explorer.decode.device import Device
from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.series.file import SeriesFile
from explorer.store.file import File, Snapshot
from explorer.store.model import VariableInfo, join
from explorer.views.fitting import fit
from explorer.views.kinds import kind_of, with_implied_kind
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import View, fields_where


def wait_unless_preview_fits(file: File, view: View) -> None:
    """The first file of a series, which is drawn early, may lack a view's variables or the axis of its members."""
    if not (isinstance(file, SeriesFile) and (snapshot := file.snapshot()).provisional):
        return
    try:
        node = snapshot.node(join("/", view.path or "/"))
    except NodeNotFoundError:
        node = None
    lacks_axes = isinstance(node, VariableInfo) and len(node.shape) < len(view.index)
    names_others = any(getattr(view, name) for name in fields_where(lambda setting: setting.names_variables))
    if not node or lacks_axes or names_others:
        file.wait_for_all_files()


def scene_for(snapshot: Snapshot, view: View, device: Device, open_other: OpenOther | None = None) -> Scene:
    return Scene.of(array_at(snapshot, view.path or "/", view.raw, device, open_other), view.coordinates)


def request_for(scene: Scene, view: View, open_other: Callable[[str], Snapshot]) -> tuple[Request, list[str]]:
    """Also gives notes on whatever in the view did not fit."""
    other, notes, array = None, [], scene.array
    if view.other:
        file, path = view.other
        try:
            snapshot = open_other(file) if file else array.snapshot
            other = Scene.of(array_at(snapshot, path, view.raw, array.device, open_other))
        except ExplorerError as error:
            view = dataclasses.replace(view, other=None)
            notes.append(f"Nothing to compare with: {error}")
    view, unfit = fit(with_implied_kind(view), scene, other)
    return Request(scene, view, kind_of(view).can, other=other, open_other=open_other), notes + unfit


def unused_settings(request: Request) -> dict[str, str]:
    """By name, why a setting has no effect here. The page keeps these for the next kind of view, and Python refuses."""
    view, can = request.view, request.can
    found: dict[str, str] = {}
    if not request.scene.geometry:
        found |= dict.fromkeys(("projection", "centre", "borders", "graticule"), f"{view.path}, which has no map")
    if not can.map_colours:
        names = ("filled",) if can.pair_values else ("levels", "filled", "bar_label")
        found |= dict.fromkeys(names, f"a {view.kind}, which has no colour map")
    return found
