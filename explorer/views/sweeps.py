"""The slider over a radar's sweeps, which may be runs of one variable's rays or variables of their own."""

from dataclasses import dataclass
from typing import Any

from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.conventions.references import variable_at
from explorer.conventions.supplement import as_in_file
from explorer.errors import ExplorerError
from explorer.store.model import join, parent
from explorer.views import typed
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import View


@dataclass(frozen=True)
class SweepSlider:
    name: str
    """That of the fixed angle."""
    angles: list[float]
    changes: list[dict[str, Any]]
    """For each sweep, the fields of the view that show it."""
    position: int

    @classmethod
    def of(cls, request: Request) -> "SweepSlider | None":
        scene, places, sweep = request.scene, request.scene.places, request.sweep
        if not (sweep and sweep.mode and isinstance(places, SweepPlaces)):
            return None
        name = "elevation" if sweep.mode == "ppi" else "azimuth"
        if len(volume := scene.volume) > 1 and scene.array.path in volume:
            changes: list[dict[str, Any]] = [
                {"path": path, "cells": None} | companions for path, companions in _companions(request).items()
            ]
            return cls(name, list(volume.values()), changes, list(volume).index(scene.array.path))
        sweeps, index, axis = places.of_mode(sweep.mode), request.view.index, places.ray_axis
        changes = [{"index": [*index[:axis], each.rays.start, *index[axis + 1 :]]} for each in sweeps]
        return cls(name, [each.angle for each in sweeps], changes, sweeps.index(sweep))

    @property
    def text(self) -> str:
        return f"{self.angles[self.position]:z.1f}°"

    def fields_at(self, view: View, position: int) -> dict[str, Any]:
        """What `Pane.change` takes. Another sweep's variable keeps the other settings."""
        change = self.changes[min(max(position, 0), len(self.changes) - 1)]
        if change.get("path", view.path) == view.path:
            return {} if "path" in change else change
        return view.to_json() | change

    def nearest(self, text: str) -> int:
        """The position of a typed angle, or of "#" and an index."""
        if not (text := text.strip()).startswith("#"):
            angle = typed.number(text, "°")
            return min(range(len(self.angles)), key=lambda position: abs(self.angles[position] - angle))
        if not (text[1:].isdecimal() and len(text) < 10 and int(text[1:]) < len(self.angles)):
            raise ExplorerError(f"the sweeps run from #0 to #{len(self.angles) - 1}")
        return int(text[1:])


def _companions(request: Request) -> dict[str, dict[str, Any]]:
    """For each sweep's variable, the contours, the arrows and the difference with that sweep's own fields."""
    scene, view = request.scene, request.view

    def by_sweep(own: Scene | None) -> dict[str, str]:
        return {_sweep_group(path): path for path in own.volume} if own else {}

    def named(path: str) -> dict[str, str]:
        array = variable_at(as_in_file(scene.array), join("/", path))
        return by_sweep(Scene.of(array) if array else None)

    contours, other = named(view.contours) if view.contours else {}, by_sweep(request.other)
    components = [named(path) for path in view.arrows or ()]
    found: dict[str, dict[str, Any]] = {}
    for path in scene.volume:
        group = _sweep_group(path)
        arrows = [each[group] for each in components if group in each]
        subtracted = [view.other[0], other[group]] if view.other and group in other else None
        found[path] = {"contours": contours.get(group), "arrows": arrows if len(arrows) == 2 else None}
        found[path] |= {"other": subtracted, "difference": view.difference and bool(subtracted)}
    return found


def _sweep_group(path: str) -> str:
    """ODIM has a further group for each quantity."""
    return parent(parent(path)) if path.endswith("/data") else parent(path)
