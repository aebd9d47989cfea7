"""Series as lines. A long one is drawn as each pixel's minimum and maximum, so that no spike is lost."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from explorer.compute.binning import Binned
from explorer.conventions.axis import Axis
from explorer.decode.times import TimeCoding
from explorer.store.model import Cell
from explorer.views.picture import SERIES_COLOURS, Dots, Picture, Ruler, Stroke
from explorer.views.rulers import Span
from explorer.views.scales import fitting_scale

_MOST_DOTS, _MOST_DOTTED_CURVES = 120, 16


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    positions: np.ndarray
    values: np.ndarray
    errors: np.ndarray | None = None
    colour: str | None = None
    """By default, the next of the usual ones."""

    @classmethod
    def of_bins(cls, label: str, axis: Axis, span: Span, binned: Binned) -> "Curve":
        low, high = (binned.layers[name].ravel().astype(np.float64) for name in ("min", "max"))
        if binned.cells is not None:
            low, high = (np.where(binned.cells.ravel() == Cell.UNWRITTEN, np.nan, each) for each in (low, high))
        if span.factor == 1:
            return cls(label, axis.centres(np.array(span.cells)), low)
        return cls.envelope(label, (span.edges[:-1] + span.edges[1:]) / 2, low, high)

    @classmethod
    def envelope(cls, label: str, positions: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Curve":
        # Each pair is drawn in the direction that the series is heading, so a smooth one stays thin.
        with np.errstate(invalid="ignore"):
            falling = np.diff(low + high, prepend=np.nan) < 0
        pairs = np.where(falling, [high, low], [low, high])
        return cls(label, np.repeat(positions, 2), pairs.T.ravel())

    def on_screen(self, low: float, high: float, pixels: float) -> "Curve":
        """Of samples that follow each other within one pixel, only the first, the last and the extremes are drawn."""
        if len(self.values) < 2:
            return self
        with np.errstate(invalid="ignore"):
            columns = np.floor((self.positions - low) / (high - low) * pixels).clip(-1, pixels)
        columns = np.where(np.isnan(self.values + columns), -2, columns)
        starts = np.flatnonzero(np.diff(columns, prepend=-3))
        lengths = np.diff(starts, append=len(columns))
        kept = np.zeros(len(columns), bool)
        for extreme in (np.minimum, np.maximum):
            is_extreme = self.values == np.repeat(extreme.reduceat(self.values, starts), lengths)
            found = np.flatnonzero(is_extreme & (columns >= 0) & (columns < pixels))
            kept[found[np.unique(np.searchsorted(starts, found, "right"), return_index=True)[1]]] = True
        kept[starts] = kept[starts + lengths - 1] = True
        return replace(self, positions=self.positions[kept], values=self.values[kept])

    def thinned(self, pixels: float) -> "Curve":
        factor = int(len(self.values) / pixels)
        if factor < 3:
            return self
        starts = np.arange(0, len(self.values), factor)
        return Curve.envelope(
            self.label,
            self.positions[starts],
            np.fmin.reduceat(self.values, starts),
            np.fmax.reduceat(self.values, starts),
        )


def chart(
    curves: list[Curve],
    along: Ruler,
    label: str,
    size: tuple[float, float],
    *,
    scale_name: str = "linear",
    limits: tuple[float, float] | None = None,
    upright: bool = False,
    time: TimeCoding | None = None,
    names: Callable[[float], str] | None = None,
) -> Picture:
    """`upright` runs the series up the plot, as for a profile in depth. The value axis runs from 0 to 1."""
    notes: list[str] = []
    reach = [
        each.values if each.errors is None else each.values + sign * each.errors for each in curves for sign in (1, -1)
    ]
    everything = np.concatenate([each.values for each in curves] + ([] if scale_name == "log" else reach))
    scale, _ = fitting_scale(scale_name, everything, limits, 0, notes)
    most = size[0] / 90 if upright else size[1] / 45
    marks = scale.ticks(most, time)
    if names:
        marks = [
            (at, names(value) or text)
            for at, text in marks
            if abs((value := round(v := float(scale.values(np.array(at))))) - v) < 1e-6
        ]
    margin = 0 if limits else 0.04
    across = Ruler(label, -margin, 1 + margin, marks)
    picture = Picture(
        x=across if upright else along,
        y=along if upright else across,
        free="height" if upright else "width",
        value_scale=scale,
        notes=notes,
    )
    picture.limits, picture.scale = (scale.low, scale.high), scale.name

    def point(positions: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fractions = scale.fractions(values).clip(-margin if scale.name == "log" else -10, 11)
        return (fractions, positions) if upright else (positions, fractions)

    for number, curve in enumerate(curves):
        colour = curve.colour or SERIES_COLOURS[number % len(SERIES_COLOURS)]
        if curve.errors is not None:
            ends = np.stack([curve.values - curve.errors, curve.values + curve.errors, curve.values * np.nan], axis=1)
            picture.strokes.append(Stroke(*point(np.repeat(curve.positions, 3), ends.ravel()), colour, 1, 0.55))
        picture.strokes.append(
            Stroke(*point(curve.positions, curve.values), colour, 1.4 if len(curve.values) < size[0] else 1)
        )
        known = np.pad(np.isfinite(curve.values), 2)
        # A value with gaps on both sides has no line to show it. In an envelope it comes as a pair.
        lone = (
            ~known[:-4] & ~known[3:-1]
            if np.array_equal(curve.positions[::2], curve.positions[1::2])
            else ~known[1:-3] & ~known[3:-1]
        )
        dotted = known[2:-2] & (lone | (len(curve.values) <= _MOST_DOTS and len(curves) <= _MOST_DOTTED_CURVES))
        picture.dots.append(Dots(*point(curve.positions[dotted], curve.values[dotted]), colour))
        if len(curves) > 1:
            picture.legend.append((colour, curve.label))
    return picture
