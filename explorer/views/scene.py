"""What a variable means, with the words and the parts that a view of it needs."""

import copy
from functools import cached_property

from explorer.compute.derived import parts_of
from explorer.conventions.axis import HELD_CELLS, Axis
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.meaning import Chosen, Meaning
from explorer.conventions.units import with_units
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import text_attribute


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
        return with_units(self.title if len(self.title) <= 32 else self.array.info.name, self.units)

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
