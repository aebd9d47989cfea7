"""What all the panes show, and what they share. Links, workspaces and `explore`'s keywords describe a layout."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError
from explorer.views.settings import Parser, integer, labels, list_of, one_of, text
from explorer.views.view import COLOUR_FIELDS, Labels, View, fields_where, json_value

MOST_PANES = 4
LINKS = ("time", "level", "zoom", "cursor", "colours")
USUAL_LINKS = frozenset(LINKS) - {"colours"}
_PARSERS: dict[str, Parser] = {
    "linked": lambda names: frozenset(list_of(one_of(*LINKS))(names)),
    "active": integer,
    "linked_at": labels,
}
LAYOUT_FIELDS = ("panes", *_PARSERS)


@dataclass(frozen=True)
class PaneView:
    view: View = dataclasses.field(default_factory=View)
    file: str = ""
    """Its name in the folder; "" stands for the first pane's file."""


@dataclass(frozen=True)
class Layout:
    """As JSON, the first pane's fields stand at the top, and `panes` lists the others."""

    panes: tuple[PaneView, ...] = (PaneView(),)
    linked: frozenset[str] = USUAL_LINKS
    active: int = 0
    """The pane that the controls act on, counted from 0."""
    linked_at: Labels = ()
    """The shared time and levels, where they are not the first pane's."""

    @classmethod
    def of(cls, view: View) -> "Layout":
        """One pane, or several for a view that asks for another variable beside its own."""
        if not view.other or view.difference:
            return cls((PaneView(view),))
        file, path = view.other
        companions = fields_where(lambda setting: setting.names_variables)
        theirs = view.without([*companions, "both", "at", "cells"]).changed(path=path)
        panes = [PaneView(view.without(["other", "both"])), PaneView(theirs, file)]
        if view.both:
            panes.append(PaneView(view.without([*COLOUR_FIELDS, "both"]).changed(difference=True, overlays=[])))
        return cls(tuple(panes), frozenset(LINKS))

    @property
    def first(self) -> View:
        return self.panes[0].view

    @property
    def comparison(self) -> dict[str, Any]:
        """The `other` and `both` from which `of` would make such panes. It is empty for any other layout."""
        if len(self.panes) not in (2, 3) or "colours" not in self.linked:
            return {}
        first, second, *third = self.panes
        other = second.file, second.view.path or ""
        if first.view.other or second.view.other or not second.view.path:
            return {}
        if any((each.file, each.view.path, each.view.other) != ("", first.view.path, other) for each in third):
            return {}
        return {"other": other, "both": bool(third)}

    def with_first(self, view: View) -> "Layout":
        return dataclasses.replace(self, panes=(PaneView(view), *self.panes[1:]))

    def to_json(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        if len(self.panes) == 1:
            return self.first.to_json()
        fields = self.first.to_json()
        fields["panes"] = [({"file": each.file} if each.file else {}) | each.view.to_json() for each in self.panes[1:]]
        if self.linked != USUAL_LINKS:
            fields["linked"] = [name for name in LINKS if name in self.linked]
        return fields | {name: json_value(value) for name in ("active", "linked_at") if (value := getattr(self, name))}

    def merged(self, fields: Mapping[str, Any]) -> tuple["Layout", list[str]]:
        """Like `changed`, but leaves invalid fields out, and gives a message for each."""
        first, faults = self.first.merged({name: value for name, value in fields.items() if name not in LAYOUT_FIELDS})
        others = _read_panes(fields["panes"], faults) if "panes" in fields else self.panes[1:]
        layout = dataclasses.replace(self, panes=(PaneView(first), *others))
        if first.other and not first.difference and not others:
            layout = Layout.of(first)
        changes: dict[str, Any] = {"linked_at": ()} if fields.keys() & {"index", "at"} else {}
        for name in _PARSERS.keys() & fields.keys():
            try:
                changes[name] = getattr(Layout, name) if fields[name] is None else _PARSERS[name](fields[name])
            except (TypeError, ValueError, OverflowError):
                faults.append(f"{fields[name]!r:.60} is not a valid {name}")
        layout = dataclasses.replace(layout, **changes)
        if not 0 <= layout.active < len(layout.panes):
            if "active" in fields:
                faults.append(f"there is no pane {layout.active} to make active; they are counted from 0")
            layout = dataclasses.replace(layout, active=0)
        return layout, faults

    def changed(self, **fields: Any) -> "Layout":
        """Takes the first pane's fields and the layout's own, as JSON has them. An invalid one raises."""
        layout, faults = self.merged(fields)
        if faults:
            raise ExplorerError(faults[0])
        return layout


def _read_panes(stored: Any, faults: list[str]) -> tuple[PaneView, ...]:
    stored = () if stored is None else stored
    if not (isinstance(stored, list | tuple) and all(isinstance(each, Mapping) for each in stored)):
        faults.append("panes must be a list with the settings of each further pane")
        return ()
    if len(stored) >= MOST_PANES:
        faults.append(f"there can be {MOST_PANES} panes, and so {MOST_PANES - 1} besides the first")
    panes = []
    for fields in stored[: MOST_PANES - 1]:
        view, invalid = View().merged({name: value for name, value in fields.items() if name != "file"})
        faults += invalid
        file = fields.get("file") or ""
        try:
            panes.append(PaneView(view, text(os.fspath(file))))
        except (TypeError, ValueError):
            faults.append(f"{file!r:.60} is not a valid file")
    return tuple(panes)
