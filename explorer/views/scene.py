"""What a variable means, with the words and the parts that a view of it needs."""

import copy
from functools import cached_property

from explorer.compute.derived import parts_of
from explorer.conventions.axis import HELD_CELLS, Axis
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.conventions.features import Features
from explorer.conventions.meaning import Chosen, Meaning
from explorer.conventions.units import with_units
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import text_attribute

_MOST_LEVELS = 2**16
LONGEST_LABEL = 32


class Scene(Meaning):
    def __init__(self, array: Array, chosen: Chosen = ()) -> None:
        super().__init__(array, chosen)
        self.parts = parts_of(array)

    @property
    def plottable(self) -> bool:
        return (self.array.numeric or bool(self.parts)) and all(self.shape) and not self.array.info.problem

    @property
    def title(self) -> str:
        attrs = self.array.attrs
        standard = text_attribute(attrs, "standard_name").replace("_", " ")
        return (text_attribute(attrs, "long_name") or standard or self.array.info.name)[:120]

    @property
    def units(self) -> str:
        packed = "scale_factor" in self.array.attrs or "add_offset" in self.array.attrs
        return "stored units" if self.array.raw and packed else super().units[:60]

    @property
    def label(self) -> str:
        return with_units(self.title if len(self.title) <= LONGEST_LABEL else self.array.info.name, self.units)

    @cached_property
    def volume(self) -> dict[str, float]:
        """The variables that are the sweeps of a radar's volume with this one, and their fixed angles."""
        try:
            return self.hints.sweeps() if self.hints.sweeps else {}
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            self.notes.append(f"The other sweeps cannot be listed: {error}")
            return {}

    def _axis(self, number: int) -> Axis:
        """Samples that are drawn against their own heights or times need no note that those are out of order."""
        axis = super()._axis(number)
        if axis.note and self.samples and self.samples.axis == number and axis.length <= HELD_CELLS:
            axis = copy.copy(axis)
            axis.note = None
        return axis

    def is_time(self, axis: int) -> bool:
        """A dimension that can grow counts as time, unless it measures something else."""
        role = self.axes[axis].role
        return role == "t" or (role is None and self.array.dims[axis].unlimited and self.with_role("t") is None)

    @property
    def geometry(self) -> Geometry | None:
        """The grid of its map at the first step, if it has a map."""
        return self.geometry_at() if self.plottable else None

    @cached_property
    def level_axis(self) -> int | None:
        """The axis that runs up or down a column of air, water or soil."""
        if isinstance(self.places, SweepPlaces):
            return None
        if self.samples and self.samples.are_levels:
            found: int | None = self.samples.axis
        elif (found := self.with_role("z")) is None:
            found = self._axis_of_heights()
        return found if found is not None and (self.shape[found] <= _MOST_LEVELS or self.profiles) else None

    def _axis_of_heights(self) -> int | None:
        taken = self.places.axes if self.places else ()
        free = [axis for axis in self.long_axes if axis not in taken and not self.axes[axis].role]
        try:
            heights = self.heights if free and not self.samples else None
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            return None
        varied = [axis for axis in free if heights and axis in heights.values.long_axes]
        return next((axis for axis in varied if not self.is_time(axis)), None)

    @property
    def has_levels(self) -> bool:
        """Whether there are several, as a profile or a section needs."""
        return self.level_axis is not None and self.shape[self.level_axis] > 1

    @cached_property
    def profiles(self) -> Features | None:
        """Those of a ragged array, whose levels follow each other along one axis."""
        if not (self.samples and self.samples.are_levels):
            return None
        own = [each for each in self.features if each.axis == self.samples.axis]
        return max(own, key=lambda each: (each.role == "profile_id", len(each.rows.numbers)), default=None)

    @property
    def takes_route(self) -> bool:
        """Whether a section can follow a line on its map."""
        geometry = self.geometry if self.level_axis is not None else None
        return bool(geometry and not geometry.scattered and self.level_axis not in geometry.axes)

    @cached_property
    def volume_axes(self) -> tuple[int, ...]:
        """The depth, then the axes up and across; or none. Time is among them only if there is no other."""
        axes = [axis for axis in self.long_axes if axis != self.hints.colour_axis]
        found = sorted(sorted(axes, key=lambda axis: (not self.is_time(axis), self.shape[axis] > 4))[-3:])
        places = {"z": 0, "y": 1, "lat": 1, "x": 2, "lon": 2}
        if {places.get(self.axes[axis].role or "") for axis in found} == {0, 1, 2}:
            found.sort(key=lambda axis: places[self.axes[axis].role or ""])
        elif self.hints.plane and set(self.hints.plane) < set(found):
            found = [*(set(found) - set(self.hints.plane)), *self.hints.plane]
        return tuple(found) if len(found) == 3 else ()
