"""The kinds of view. Every module in this package defines one, as its `KIND`, and plug-ins add others."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from explorer import entry_points
from explorer.errors import CancelledError, FileChangedError
from explorer.views.capabilities import Capabilities
from explorer.views.picture import Drawn, Picture, Text
from explorer.views.request import Request, Sides
from explorer.views.scene import Scene
from explorer.views.view import View


@dataclass(frozen=True)
class Kind:
    name: str
    rank: Callable[[Scene], int]
    """0 if it cannot show this variable. The highest rank is the view that opens."""
    axes: Callable[[Scene], tuple[int | None, int | None]]
    """The axes up and across, unless the user chooses others."""
    draw: Callable[[Request], Drawn]
    can: Capabilities
    axis_labels: tuple[str, str] = ("X", "Y")
    """What the controls call the axes across and up."""
    order: int = 0
    """Its place among the buttons."""
    is_offered: Callable[[Scene], bool] = bool
    """Whether it has a button. Links and commands can ask for any kind with a rank."""
    fit_axes: Callable[[Scene, View], tuple[int | None, int | None]] | None = None
    """For a kind with its own rule, the axes up and across that come closest to the view's."""
    start: Callable[[Request, Drawn], dict[str, Any]] | None = None
    """The fields that it takes from what is on screen, when the user changes to it."""
    asked_by: tuple[str, ...] = ()
    """The fields of a view that other kinds do not use. With one of them and no `kind`, it is the one that opens."""
    check: Callable[[Request], None] = lambda request: None
    """Raises if those fields do not fit the variable. It reads no numbers."""
    sides: Callable[[Request], Sides] = Request.shown_coordinates
    """The variables that run across and up, where those may be dates. A link's zoom needs to know their units."""


@functools.cache
def kinds() -> dict[str, Kind]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = {module.KIND.name: module.KIND for module in modules}

    def accept(name: str, kind: object) -> None:
        if not isinstance(kind, Kind):
            raise TypeError(f"it is a {type(kind).__name__}, not a Kind")
        if kind.name in found:
            raise ValueError(f"there already is a kind called {kind.name}")
        found[kind.name] = replace(
            kind,
            rank=functools.partial(_rank_or_zero, kind),
            axes=functools.partial(_checked_axes, kind),
            draw=functools.partial(_checked_draw, kind),
        )

    entry_points.load(entry_points.VIEWS, accept)
    return dict(sorted(found.items(), key=lambda item: item[1].order))


def _rank_or_zero(kind: Kind, scene: Scene) -> int:
    """Every kind is asked about every variable, so a fault in a plug-in must cost only its own view."""
    try:
        return int(kind.rank(scene))
    except (CancelledError, FileChangedError):
        raise
    except Exception:
        return 0


def _checked_axes(kind: Kind, scene: Scene) -> tuple[int | None, int | None]:
    with entry_points.reported(f"The view {kind.name}"):
        axes = kind.axes(scene)
        if not (isinstance(axes, tuple) and len(axes) == 2 and set(axes) <= {None, *range(len(scene.shape))}):
            raise ValueError(f"`axes` gave {axes!r}, and not two of the variable's axes or None")
        return axes


def _checked_draw(kind: Kind, request: Request) -> Drawn:
    with entry_points.reported(f"The view {kind.name}"):
        drawn, wanted = kind.draw(request), Picture if kind.can.plot else Text
        if not isinstance(drawn, wanted):
            raise TypeError(f"`draw` gave a {type(drawn).__name__}, and its capabilities ask for a {wanted.__name__}")
        return drawn


def with_implied_kind(view: View) -> View:
    """Of two kinds that use the same fields, a projection chooses the map."""
    asked = [kind for kind in kinds().values() if any(getattr(view, each) for each in kind.asked_by)]
    found = min(asked, key=lambda kind: kind.can.project != bool(view.projection), default=None)
    return view if view.kind or not found else replace(view, kind=found.name)


def kind_of(view: View) -> Kind:
    """The kind of a view that has been fitted to its variable."""
    assert view.kind is not None
    return kinds()[view.kind]
