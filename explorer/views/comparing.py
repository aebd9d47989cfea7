"""Which cells of another variable go with those on screen, and the names that tell variables apart."""

import dataclasses
import os

import numpy as np

from explorer.conventions.axis import HELD_CELLS, Axis
from explorer.conventions.same_grid import Match, same_grid
from explorer.conventions.units import factor_between
from explorer.errors import ExplorerError
from explorer.views import typed
from explorer.views.scene import Scene


def grid_match(ours: Scene, theirs: Scene) -> Match:
    """Whether two variables can be taken cell by cell, whatever their times."""
    if ours.shape != theirs.shape:
        return Match(f"the shapes differ, {list(ours.shape)} and {list(theirs.shape)}")
    if not theirs.plottable or ours.parts != theirs.parts:
        return Match("they do not hold the same kind of number")
    key = ("comparison", *((each.array.identity, *(axis.key for axis in each.axes)) for each in (ours, theirs)))
    return ours.array.snapshot.remember(key, lambda: same_grid(ours, theirs, _time_axes(ours, theirs)))


def comparison(ours: Scene, theirs: Scene) -> Match:
    """Like `grid_match`, with times paired by date. If the two share no date, their steps are paired in turn."""
    match = grid_match(ours, theirs)
    if match.reason:
        return match
    steps = {axis: _same_times(ours.axes[axis], theirs.axes[axis]) for axis in _time_axes(ours, theirs)}
    moved = {axis: at for axis, at in steps.items() if at is not None and (at != np.arange(len(at))).any()}
    return dataclasses.replace(match, orders=match.orders | moved)


def position_beside(ours: Scene, theirs: Scene, axes: tuple[int, int], at: int) -> int:
    """Their cell whose coordinate is nearest to that of our cell `at`, along a pair of axes."""
    first, second = ours.axes[axes[0]], theirs.axes[axes[1]]
    by_index = min(at, second.length - 1)
    if first.key == second.key or not (first.coordinate and second.coordinate):
        return by_index
    if first.role == second.role == "t" and first.length == second.length and _same_times(first, second) is None:
        return at
    convertible = factor_between(first.units, second.units) is not None
    if bool(first.time) != bool(second.time) or (first.units and second.units and not (first.time or convertible)):
        return by_index
    try:
        return typed.nearest_cell(second, first.text_with_units(at) if convertible else first.text(at))
    except ExplorerError:  # They lack the name, or their calendar lacks the date.
        return by_index


def names_of(*scenes: Scene) -> list[str]:
    """Each one's file and path. Folders are named only as far as they tell the files apart."""
    files = [each.array.snapshot.source.path or each.array.snapshot.name for each in scenes]
    short = [os.path.basename(each.rstrip("/")) for each in files]
    if len(set(short)) < len(set(files)):
        steps = [each.split("/") for each in files]
        start = next((at for at, names in enumerate(zip(*steps, strict=False)) if len(set(names)) > 1), 0)
        short = ["/".join(each[start:]) for each in steps]
    return [f"{file}: {scene.array.path}" for file, scene in zip(short, scenes, strict=True)]


def _time_axes(ours: Scene, theirs: Scene) -> list[int]:
    return [number for number, axis in enumerate(ours.axes) if axis.role == theirs.axes[number].role == "t"]


def _same_times(ours: Axis, theirs: Axis) -> np.ndarray | None:
    """Their step for each of ours, with -1 where they lack it; None if they share no time."""
    if not (ours.coordinate and theirs.coordinate) or ours.key == theirs.key or ours.length > HELD_CELLS:
        return None

    def pair() -> np.ndarray | None:
        first, second = (each.texts(range(each.length)) for each in (ours, theirs))
        if first == second:  # Times may repeat.
            return np.arange(ours.length)
        steps = {text: at for at, text in enumerate(second)}
        found = np.array([steps.get(text, -1) for text in first])
        return found if (found >= 0).any() else None

    return ours.coordinate.snapshot.remember(("same times", ours.key, theirs.key), pair)
