"""A layout as text, for the query of a URL. This is the one stored form of the panes' views."""

import json
from typing import Any
from urllib.parse import parse_qs, urlsplit

from explorer.views.layout import Layout

VERSION = 2
"""Raise it when a field changes its meaning, and have `from_json` migrate the older ones."""
_READABLE = (1, VERSION)
"""Version 1 has no coordinates, and does not say who set the limits. The defaults of the newer fields give its meaning:
positions are taken by index, and limits count as the user's."""
_LONGEST = 64_000


def to_json(layout: Layout) -> dict[str, Any]:
    return {"v": VERSION, **layout.to_json()}


def from_json(stored: Any) -> tuple[Layout, list[str]]:
    """The nearest layout, and what could not be restored."""
    if not isinstance(stored, dict):
        return Layout(), ["The saved view is malformed, so this is the usual one."]
    layout, faults = Layout().merged({name: value for name, value in stored.items() if name != "v"})
    notes = [f"Part of the saved view was left out: {'; '.join(faults[:4])}."] if faults else []
    if stored.get("v") not in _READABLE:
        notes.append(
            f"The saved view is of version {str(stored.get('v'))[:20]}, not {VERSION}, so it may not be exact."
        )
    return layout, notes


def to_text(layout: Layout) -> str:
    return json.dumps(to_json(layout), separators=(",", ":"), ensure_ascii=False)


def from_text(text: str) -> tuple[Layout, list[str]]:
    try:
        return from_json(json.loads(text[:_LONGEST]))
    except (ValueError, RecursionError):
        return Layout(), ["The link is malformed or cut short, so this is the usual view."]


def read(link: str) -> tuple[str, Layout, list[str]]:
    """Takes a whole link, or only its `view`. Gives the file that it names, if any, its layout, and notes."""
    link = link.strip()
    query = {"view": [link]} if link.startswith("{") else parse_qs(urlsplit(link).query)
    if "file" in query and "view" not in query:
        return query["file"][0], Layout(), []
    return query.get("file", [""])[0], *from_text(query.get("view", [""])[0])
