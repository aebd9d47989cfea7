"""From a file and any view to a request that can be drawn."""

import dataclasses
from collections.abc import Callable

from explorer.api.resolving import OpenOther, array_at
from explorer.decode.device import Device
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.views.fitting import fit
from explorer.views.kinds import kind_of
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import View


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
    view, unfit = fit(view, scene, other)
    return Request(scene, view, kind_of(view).can, other=other), notes + unfit
