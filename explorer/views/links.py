"""A view as text, for the query of a URL. This is the one stored form of a view."""

import json
from typing import Any
from urllib.parse import parse_qs, urlsplit

from explorer.views.view import View

VERSION = 2
"""Raise it when a field changes its meaning, and have `from_json` migrate the older ones."""
_READABLE = (1, VERSION)
"""Version 1 has no coordinates, and does not say who set the limits. The defaults of the newer fields give its meaning:
positions are taken by index, and limits count as the user's."""
_LONGEST = 16_000


def to_json(view: View) -> dict[str, Any]:
    return {"v": VERSION, **view.to_json()}


def from_json(stored: Any) -> tuple[View, list[str]]:
    """The nearest view, and what could not be restored."""
    if not isinstance(stored, dict):
        return View(), ["The saved view is malformed, so this is the usual one."]
    view, faults = View().merged({name: value for name, value in stored.items() if name != "v"})
    notes = [f"Part of the saved view was left out: {'; '.join(faults[:4])}."] if faults else []
    if stored.get("v") not in _READABLE:
        notes.append(
            f"The saved view is of version {str(stored.get('v'))[:20]}, not {VERSION}, so it may not be exact."
        )
    return view, notes


def to_text(view: View) -> str:
    return json.dumps(to_json(view), separators=(",", ":"), ensure_ascii=False)


def from_text(text: str) -> tuple[View, list[str]]:
    try:
        return from_json(json.loads(text[:_LONGEST]))
    except (ValueError, RecursionError):
        return View(), ["The link is malformed or cut short, so this is the usual view."]


def view_in(link: str) -> tuple[View, list[str]]:
    """Takes a whole link, or only its `view`."""
    link = link.strip()
    return from_text(link if link.startswith("{") else parse_qs(urlsplit(link).query).get("view", [""])[0])
