"""The viewer's controls, as data. Each option carries the change of view that choosing it makes."""

from collections.abc import Iterable
from typing import Any, Literal

from explorer.ui.messages import (
    Button,
    Choice,
    Switch,
    ViewFields,
)
from explorer.views.view import json_value


def choice(
    label: str,
    current: Any,
    options: list[tuple[str, Any]],
    name: str | None = None,
    style: Literal["select", "buttons"] = "select",
) -> Choice:
    """An option is its text and a value for the field `name`; with no name, it is its text and a whole change."""
    values = [value for _, value in options]
    changes = [(text, {name: json_value(value)} if name else value) for text, value in options]
    return {
        "type": style,
        "label": label,
        "options": changes,
        "chosen": values.index(current) if current in values else -1,
    }


def switch(label: str, name: str, on: bool, about: str = "") -> Switch:
    return {"type": "switch", "label": label, "field": name, "on": on, "about": about}


def button(label: str, change: ViewFields) -> Button:
    return {"type": "button", "label": label, "message": {"action": "change", "fields": change}}


def formula_button(label: str, formula: str) -> Button:
    return {"type": "button", "label": label, "message": {"action": "formula", "text": formula}}


def named(values: Iterable[str]) -> list[tuple[str, Any]]:
    return [(value, value) for value in values]
