"""Linear, logarithmic and symmetric logarithmic scales, and limits that suit the values."""

from dataclasses import dataclass

import numpy as np

from explorer.decode.times import TimeCoding
from explorer.views import ticks
from explorer.views.ticks import Ticks
from explorer.wording import short_number

_SAMPLE = 25_000


@dataclass(frozen=True)
class Scale:
    name: str
    low: float
    high: float

    def fractions(self, values: np.ndarray) -> np.ndarray:
        """0 at `low` and 1 at `high`. On a log scale, zero and less are -inf."""
        low, high = self._bend(np.array([self.low, self.high])).tolist()
        with np.errstate(invalid="ignore", over="ignore"):
            # Single precision is quicker, where the limits are far enough apart for it.
            roomy = values.dtype == np.float32 and 1e-30 < high - low < 1e30
            result = self._bend(values if roomy else values.astype(np.float64)) - low
            result *= 1 / (high - low)
        return result

    def values(self, fractions: np.ndarray) -> np.ndarray:
        low, high = self._bend(np.array([self.low, self.high]))
        bent = low + fractions * (high - low)
        if self.name == "symlog":
            return np.sinh(bent) * self._linear_reach
        return 10**bent if self.name == "log" else bent

    def ticks(self, most: float, time: TimeCoding | None = None) -> Ticks:
        """At fractions."""
        if self.name == "linear":
            marks = ticks.dates(self.low, self.high, most, time) if time else ticks.linear(self.low, self.high, most)
        elif self.name == "log":
            marks = ticks.logarithmic(self.low, self.high, most)
        else:
            sizes = [size for size, _ in ticks.logarithmic(self._linear_reach * 3, max(-self.low, self.high), most / 2)]
            values = [
                value for value in (*(-size for size in sizes[::-1]), 0, *sizes) if self.low <= value <= self.high
            ]
            marks = (
                [(value, short_number(value)) for value in values]
                if len(values) > 1
                else ticks.linear(self.low, self.high, most)
            )
        positions = self.fractions(np.array([value for value, _ in marks], float)).tolist()
        return [(position, text) for position, (_, text) in zip(positions, marks, strict=True)]

    @property
    def _linear_reach(self) -> float:
        return max(abs(self.low), abs(self.high)) / 1000

    def _bend(self, values: np.ndarray) -> np.ndarray:
        if self.name == "log":
            with np.errstate(divide="ignore"):
                return np.log10(np.maximum(values, 0))
        return np.arcsinh(values / self._linear_reach) if self.name == "symlog" else values


def _finite(values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    return values.ravel() if known.all() else values[known]


def finite_sample(values: np.ndarray) -> np.ndarray:
    finite = _finite(values)
    # An odd step, so that the sample does not follow a few columns.
    return finite[:: finite.size // _SAMPLE | 1].astype(np.float64)


def fitting_scale(
    name: str, values: np.ndarray, limits: tuple[float, float] | None, trim_percent: float, notes: list[str]
) -> tuple[Scale, bool]:
    """The scale to draw with, and whether the values spread enough for its limits to be worth holding."""
    finite = _finite(values)
    if name == "log" and finite.size and finite.min() <= 0:
        if finite.max() <= 0:
            name = "linear"
            notes.append("No value is above zero, so the scale is linear.")
        elif finite.min() < 0:
            notes.append("Values below zero have no place on a log scale, and are drawn at its lowest.")
    if limits and (name != "log" or limits[0] > 0):
        return Scale(name, *limits), True
    finite = finite[finite > 0] if name == "log" else finite
    if limits and limits[1] > 0:
        lowest = float(finite.min()) if finite.size and finite.min() < limits[1] else limits[1] / 1000
        notes.append(f"A log scale cannot start at {limits[0]:g}, so it starts at {short_number(lowest)}.")
        return Scale(name, lowest, limits[1]), True
    if limits:
        notes.append("The limits are not above zero, so the log scale does not use them.")
    if not finite.size:
        return Scale(name, 1, 10) if name == "log" else Scale(name, 0, 1), False
    low, high = (
        np.percentile(finite_sample(finite), [trim_percent, 100 - trim_percent]).tolist() if trim_percent else (0, 0)
    )
    if low == high:
        low, high = float(finite.min()), float(finite.max())
    if low < high:
        return Scale(name, max(low, -1e299), min(high, 1e299)), True
    margin = abs(low) / 2 or 0.5
    return Scale(name, low - margin, high + margin), False
