"""The files that a layout names besides its first: the other panes', those subtracted, and those in formulas.

They are named from the folder that is served, so they need other names wherever the view goes to another host.
"""

import dataclasses
from collections.abc import Callable

from explorer.api import formulas
from explorer.errors import FormulaError
from explorer.store.urls import is_url
from explorer.views.layout import Layout, PaneView
from explorer.views.view import View

_ONE_FORMULA = ("path", "against", "up", "colour_by", "contours")
_SEVERAL_FORMULAS = ("arrows", "channels", "overlays")


def other_files(layout: Layout) -> list[str]:
    names = []
    for pane in layout.panes:
        subtracted, their_path = pane.view.other or ("", "")
        paths = [their_path, *(getattr(pane.view, name) for name in _ONE_FORMULA)]
        paths += [path for name in _SEVERAL_FORMULAS for path in getattr(pane.view, name) or ()]
        names += [pane.file, subtracted, *(name for path in paths for name in _files_in(path))]
    return [name for name in names if name and not is_url(name)]


def with_files_renamed(layout: Layout, rename: Callable[[str], str]) -> Layout:
    names = {name: rename(name) for name in other_files(layout)}
    panes = (PaneView(_renamed_in(pane.view, names), names.get(pane.file, pane.file)) for pane in layout.panes)
    return dataclasses.replace(layout, panes=tuple(panes))


def _renamed_in(view: View, names: dict[str, str]) -> View:
    def renamed(path: str) -> str:
        return formulas.with_files_renamed(path, names) if _files_in(path) else path

    other = view.other and (names.get(view.other[0], view.other[0]), renamed(view.other[1]))
    fields = {name: renamed(getattr(view, name)) for name in _ONE_FORMULA}
    lists = {name: list(map(renamed, paths)) for name in _SEVERAL_FORMULAS if (paths := getattr(view, name))}
    return view.changed(other=other, **fields, **lists)


def _files_in(path: str | None) -> list[str]:
    if not path or path.startswith("/"):
        return []
    try:
        return formulas.files_in(formulas.parse(path))
    except FormulaError:  # It is a plain path, or drawing it will tell the mistake.
        return []
