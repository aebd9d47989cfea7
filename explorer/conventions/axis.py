"""One dimension of a variable: its label, and where each of its cells lies."""

import bisect
import math
import re
from typing import Any

import numpy as np

from explorer.conventions.references import find_variable
from explorer.conventions.roles import points_down, role_of, units_of
from explorer.decode.array import Array
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import text_attribute
from explorer.wording import short_number

HELD_CELLS = 2**19
"""A longer coordinate stays in the file, and is searched there."""


def floats(array: Array, key: Any = ..., job: Job | None = None) -> np.ndarray:
    """Physical numbers as doubles, with NaN for any that is missing or damaged."""
    return np.ma.filled(array.numbers(array.select(key), "mask", job).astype(np.float64), np.nan)


class Axis:
    """Positions are in the coordinate's own units, or are indices where it has none that can be used."""

    def __init__(self, name: str, length: int, coordinate: Array | None) -> None:
        self.name, self.length, self.coordinate = name, length, coordinate
        self.key = name, length, coordinate and coordinate.identity
        """Equal for the same axis in any session."""
        self.role = role_of(coordinate, name)
        self.units = units_of(coordinate.attrs) if coordinate else ""
        self.note: str | None = None
        self.placed = False
        """Whether the coordinate decides the positions."""
        self.rising = True
        self._edges = self._centres = np.empty(0)
        if coordinate and coordinate.numeric and length:
            try:
                self._place(coordinate)
            except ExplorerError as error:
                self.coordinate, self.note = None, f"{name} is shown by index: {error}"
        self.time = coordinate.time if coordinate and self.placed else None
        self.down = self.placed and points_down(coordinate)

    @property
    def label(self) -> str:
        if not (self.placed and self.coordinate):
            return self.name
        title = text_attribute(self.coordinate.attrs, "long_name")
        title = title if 0 < len(title) <= 48 and " since " not in title else self.coordinate.info.name
        if self.time:
            return title if self.time.dtype != object else f"{title} ({self.time.calendar} calendar)"
        return with_units(title, self.units)

    @property
    def extent(self) -> tuple[float, float]:
        first, last = self.edges(np.array([0, self.length])).tolist()
        return min(first, last), max(first, last)

    def edges(self, indices: np.ndarray) -> np.ndarray:
        """Where the cells at these indices begin. `length` stands for the end of the last."""
        if not self.placed:
            return indices - 0.5
        if self._edges.size:
            return self._edges[indices]
        before, after = (self.centres(np.clip(indices + step, 0, self.length - 1)) for step in (-1, 0))
        return (before + after) / 2

    def centres(self, indices: np.ndarray) -> np.ndarray:
        if not (self.placed and self.coordinate):
            return indices.astype(np.float64)
        return self._centres[indices] if self._centres.size else floats(self.coordinate, indices)

    def cells_at(self, positions: np.ndarray) -> np.ndarray:
        """The cell that holds each position, or -1."""
        low, high = self.extent
        inside = (positions >= low) & (positions <= high)
        return np.where(inside, self.nearest(np.where(inside, positions, low)), -1)

    def texts(self, cells: range) -> list[str]:
        """The coordinate of each cell, exactly; its index if it has none."""
        coordinate = self.coordinate
        if coordinate is None:
            return [str(cell) for cell in cells]
        if coordinate.shape[0] > self.length:
            return [short_number(each) for each in self.centres(np.array(cells, int))]
        return [
            re.sub(r"T(\d\d:\d\d)(:00$)?", r" \1", t) if coordinate.time else t
            for t in cell_texts(coordinate, slice(cells.start, cells.stop))
        ]

    def text(self, cell: int) -> str:
        return self.texts(range(cell, cell + 1))[0]

    def text_with_units(self, cell: int) -> str:
        plain = not self.coordinate or self.coordinate.time or self.units in ("", "1")
        units = {"lat": "°N", "lon": "°E"}.get(self.role or "") if self.units.startswith("degree") else None
        return self._brief_text(cell) + ("" if plain else units or f" {self.units}")

    def _brief_text(self, cell: int) -> str:
        """A coordinate that was computed has 17 digits. Those below a thousandth of its cell say nothing."""
        text = self.text(cell)
        if len(text) <= 10 or self.time or not self.placed or "." not in text:
            return text
        width = np.ptp(self.edges(np.array([cell, cell + 1])))
        return repr(round(float(text), 3 - math.floor(math.log10(width)))) if 0 < width < math.inf else text

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        sign = 1 if self.rising else -1
        if not self.placed:
            found = np.floor(np.clip(positions + 0.5, 0, self.length)).astype(np.int64)
        elif self._edges.size:
            found = np.searchsorted(sign * self._edges, sign * positions, "right") - 1
        else:
            # Only the two ends are searched for in the file; the rest lie among 65,536 edges between them.
            ends = [
                bisect.bisect_right(range(self.length), each, key=lambda i: sign * self.edges(np.array([i]))[0])
                for each in {(sign * positions).min(), (sign * positions).max()}
            ]
            knots = np.unique(
                np.linspace(max(0, min(ends) - 1), max(ends), 2 if positions.size < 3 else 2**16).astype(np.int64)
            )
            knots = np.union1d(knots, np.maximum(0, np.array(ends) - 1))
            found = knots[np.maximum(0, np.searchsorted(sign * self.edges(knots), sign * positions, "right") - 1)]
        return np.clip(found, 0, self.length - 1)

    def _place(self, coordinate: Array) -> None:
        held = self.length <= HELD_CELLS
        values = floats(coordinate, ... if held else np.linspace(0, self.length - 1, 65).astype(np.int64))
        if self.role == "lon" and held and "rad" not in self.units and not _monotonic(values):
            values = np.unwrap(values, period=360)  # Across the date line.
        if not _monotonic(values):
            self.note = f"{self.name} is shown by index: {coordinate.info.name} has gaps or is not in order"
            return
        self.placed, self.rising = True, bool(values[-1] >= values[0])
        if held and len(values) > self.length:  # The edges of a histogram's bins.
            self._edges, self._centres = values, (values[:-1] + values[1:]) / 2
        elif held:
            bounds = self._bounds(coordinate, values)
            self._edges, self._centres = midpoints(values) if bounds is None else bounds, values
            if self.role == "lat" and np.abs(values).max() <= 90 and np.abs(self._edges).max() > 92:
                self._edges = self._edges.clip(-90, 90)

    def _bounds(self, coordinate: Array, centres: np.ndarray) -> np.ndarray | None:
        """CF cell bounds as edges, if each cell ends where the next begins."""
        name = text_attribute(coordinate.attrs, "bounds")
        path = find_variable(coordinate, name) if name else None
        bounds = coordinate.sibling(path) if path else None
        if not (bounds and bounds.numeric and bounds.shape == (self.length, 2)):
            return None
        pairs = np.sort(floats(bounds), axis=1)[:, :: 1 if self.rising else -1]
        edges = np.append(pairs[:, 0], pairs[-1, 1])
        slack = 1e-3 * np.abs(np.diff(edges))
        joined = (np.abs(edges[1:] - pairs[:, 1]) <= slack).all()
        around = ((centres >= pairs.min(axis=1) - slack) & (centres <= pairs.max(axis=1) + slack)).all()
        return edges if joined and around and _monotonic(edges) and edges[0] != edges[-1] else None


def cell_texts(array: Array, key: Any, job: Job | None = None) -> list[str]:
    selection = array.select(key)
    try:
        values = array.read(selection, "mask", job)
    except ExplorerError:
        if not array.time:
            raise
        values = array.numbers(selection, "mask", job)  # Too large to be dates.
    flat = values.reshape(-1)
    return [value_text(each, 400) for each in (np.ma.getdata(flat) if flat.dtype.names else flat)]


def with_units(title: str, units: str) -> str:
    return title if units in ("", "1", "-") or f"[{units}]" in title or f"({units})" in title else f"{title} ({units})"


def _monotonic(values: np.ndarray) -> bool:
    """Repeats are allowed, as among the times of a detector that reports faster than its clock ticks."""
    steps = np.diff(values)
    return bool(
        np.isfinite(values).all() and ((steps >= 0).all() or (steps <= 0).all()) and (len(values) < 2 or steps.any())
    )


def midpoints(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5]) * max(1.0, abs(centres[0]) * 1e-9)
    inner = (centres[:-1] + centres[1:]) / 2
    return np.concatenate([[2 * centres[0] - inner[0]], inner, [2 * centres[-1] - inner[-1]]])
