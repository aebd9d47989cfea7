"""The files that a view names besides its own: the one that it is compared with, and those in its formulas.

They are named from the folder that is served, so they need other names wherever the view goes to another host.
"""

import dataclasses
from collections.abc import Callable

from explorer.api import formulas
from explorer.errors import FormulaError
from explorer.store.urls import is_url
from explorer.views.view import View


def other_files(view: View) -> list[str]:
    compared, their_path = view.other or ("", "")
    return [name for name in (compared, *_files_in(view.path), *_files_in(their_path)) if name and not is_url(name)]


def with_files_renamed(view: View, rename: Callable[[str], str]) -> View:
    names = {name: rename(name) for name in other_files(view)}

    def renamed(path: str) -> str:
        return formulas.with_files_renamed(path, names) if _files_in(path) else path

    other = view.other and (names.get(view.other[0], view.other[0]), renamed(view.other[1]))
    return dataclasses.replace(view, path=view.path and renamed(view.path), other=other)


def _files_in(path: str | None) -> list[str]:
    if not path or path.startswith("/"):
        return []
    try:
        return formulas.files_in(formulas.parse(path))
    except FormulaError:  # It is a plain path, or drawing it will tell the mistake.
        return []
