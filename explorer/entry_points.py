"""Finds and loads the plug-ins that other packages declare. One that fails is left out, and `h5nc doctor` names it."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.errors import ExplorerError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")
READERS, CONVENTIONS, VIEWS = "h5nc.readers", "h5nc.conventions", "h5nc.views"
problems: dict[tuple[str, str], str] = {}
"""Why a plug-in is left out, by its group and name."""


@functools.cache
def declared() -> "dict[tuple[str, str], EntryPoint]":
    """The entry points by group and name. Of two with one name, the first on the path counts."""
    found: dict[tuple[str, str], EntryPoint] = {}
    for folder in _declaring_packages():
        from importlib.metadata import Distribution

        try:
            points = [each for each in Distribution.at(folder).entry_points if each.group.startswith("h5nc.")]
        except (TypeError, ValueError):
            problems["h5nc", os.path.basename(folder)] = "its entry_points.txt cannot be parsed"
            continue
        for point in points:
            key = point.group, point.name
            found.setdefault(key, point)
            if point.group not in (READERS, CONVENTIONS, VIEWS):
                problems[key] = f"the groups are {READERS}, {CONVENTIONS} and {VIEWS}"
    return dict(sorted(found.items()))


def load(group: str, accept: Callable[[str, Any], T]) -> list[T]:
    """`accept` takes a plug-in's name and object. It gives what the caller's table holds, or raises to refuse it."""
    loaded = []
    for key, point in declared().items():
        if point.group == group:
            try:
                loaded.append(accept(point.name, point.load()))
            except (Exception, SystemExit) as error:  # Another package's import can raise anything.
                problems[key] = describe(error)
    return loaded


@contextlib.contextmanager
def reported(culprit: str) -> Iterator[None]:
    """Turns whatever a plug-in raises into an error that names it."""
    try:
        yield
    except ExplorerError:
        raise
    except Exception as error:
        raise ExplorerError(f"{culprit} failed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def _declaring_packages() -> list[str]:
    """The metadata folders that name one of our groups. `entry_points()` would parse them all, and slow each start."""
    found = []
    for entry in sys.path:
        with contextlib.suppress(OSError):
            for name in os.listdir(entry or "."):
                if name.endswith((".dist-info", ".egg-info")) and _names_a_group(folder := os.path.join(entry, name)):
                    found.append(folder)
    return found


def _names_a_group(folder: str) -> bool:
    with contextlib.suppress(OSError), open(os.path.join(folder, "entry_points.txt"), "rb") as stream:
        return b"[h5nc." in stream.read()
    return False
