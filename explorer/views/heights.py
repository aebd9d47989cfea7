"""The upright axis of profiles and sections: real heights, depths or pressures, and else the levels' own coordinate."""

from dataclasses import dataclass, replace

import numpy as np

from explorer.conventions.axis import Axis
from explorer.conventions.units import measure, with_units
from explorer.conventions.vertical import At
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.views import ticks
from explorer.views.picture import Ruler
from explorer.views.request import Request
from explorer.views.rulers import ruler_of

_TICK_PX = 45


@dataclass(frozen=True, eq=False)
class Heights:
    name: str
    units: str
    down: bool
    at: At
    axis: Axis | None = None
    """Set where they are the coordinate of the levels' own axis."""
    ground: At | None = None
    wants_log: bool = False
    note: str = ""

    @classmethod
    def of(cls, request: Request) -> "Heights":
        scene, number, note = request.scene, request.scene.level_axis, ""
        assert number is not None
        axis, log = scene.axes[number], request.view.log_pressure
        try:
            found = scene.heights
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            found, note = None, f"The levels are not at their real heights: {error}."
        if found and (reduced := set(found.values.long_axes) & set(request.view.reduce)):
            over = scene.axes[min(reduced)].name
            found, note = None, f"The levels are not at their real heights, since those vary along {over}."
        if found and number in found.values.long_axes:
            is_own = axis.placed and axis.coordinate and axis.coordinate.identity == found.values.array.identity
            is_whole = found.ground and not set(found.ground.long_axes) & set(request.view.reduce)
            ground = found.ground.floats if found.ground and is_whole else None
            own = axis if is_own and not scene.profiles else None
            return cls(found.name, found.units, found.positive == "down", found.at, own, ground, log)
        units = axis.units if axis.placed else ""
        return cls(axis.name, units, axis.down, lambda at: axis.centres(np.ix_(*at)[number]), axis, None, log, note)

    @property
    def are_pressures(self) -> bool:
        return (measure(self.units) or ("",))[0] == "pressure"

    @property
    def is_log(self) -> bool:
        return self.wants_log and self.are_pressures

    @property
    def notes(self) -> list[str]:
        refused = f"{self.name} is no pressure, so its axis is linear." if self.wants_log and not self.is_log else ""
        return list(filter(None, (self.note, refused)))

    def positions(self, heights: np.ndarray) -> np.ndarray:
        """On the plot, which for a log axis are the logarithms."""
        return np.log10(np.where(heights > 0, heights, np.nan)) if self.is_log else heights

    def ruler(self, low: float, high: float, pixels: float) -> Ruler:
        if self.axis and not self.is_log:
            own = ruler_of(self.axis, low, high, pixels / _TICK_PX, reverse=self.down)
            return replace(own, is_pressure=self.are_pressures)
        if self.is_log:
            ends = 10 ** np.clip([low, high], -300, 300)
            marks = [(float(np.log10(at)), text) for at, text in ticks.logarithmic(ends[0], ends[1], pixels / 30)]
        else:
            marks = ticks.linear(low, high, pixels / _TICK_PX)
        label = self.axis.label if self.axis else with_units(self.name.replace("_", " "), self.units)
        start, end = (high, low) if self.down else (low, high)
        return Ruler(
            label, start, end, marks, is_pressure=self.are_pressures, is_log=self.is_log, height_units=self.units
        )


def has_pressures(request: Request) -> bool:
    """Whether it is a profile or a section against pressure."""
    is_upright = request.can.cut_columns or request.can.stack_profiles
    return is_upright and request.scene.level_axis is not None and Heights.of(request).are_pressures


def extent_of(positions: np.ndarray, margin: float = 0) -> tuple[float, float]:
    """The least and the greatest, which are never equal. `margin` is a share of the distance between them."""
    known = positions[np.isfinite(positions)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    room = margin * (high - low) if low < high else max(0.5, abs(low) * 1e-6)
    return low - room, high + room
