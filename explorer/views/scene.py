"""A variable with all that is known of how to show it."""

import math
from functools import cached_property

from explorer.compute.derived import parts_of
from explorer.conventions.axis import Axis, with_units
from explorer.conventions.communities import hints_for
from explorer.conventions.earth.finding import find_geometry
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.roles import units_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute


class Scene:
    """Building one reads coordinates, never the variable's values."""

    def __init__(self, array: Array, chosen: tuple[tuple[int, str], ...]) -> None:
        self.array, self.shape = array, array.shape
        self.hints = hints_for(array)
        self.parts = parts_of(array)
        self.notes: list[str] = []
        paths = self.hints.coordinates | dict(chosen)
        self.axes = [self._axis(number, paths.get(number), number in dict(chosen)) for number in range(len(self.shape))]

    @classmethod
    def of(cls, array: Array, chosen: tuple[tuple[int, str], ...] = ()) -> "Scene":
        return array.snapshot.remember(
            ("scene", array.path, array.raw, array.device, chosen), lambda: cls(array, chosen)
        )

    @property
    def plottable(self) -> bool:
        return (self.array.numeric or bool(self.parts)) and all(self.shape) and not self.array.info.problem

    @property
    def long_axes(self) -> list[int]:
        return [number for number, length in enumerate(self.shape) if length > 1]

    @property
    def title(self) -> str:
        attrs = self.array.attrs
        standard = text_attribute(attrs, "standard_name").replace("_", " ")
        return (text_attribute(attrs, "long_name") or standard or self.array.info.name)[:120]

    @property
    def units(self) -> str:
        packed = "scale_factor" in self.array.attrs or "add_offset" in self.array.attrs
        return "stored units" if self.array.raw and packed else units_of(self.array.attrs)[:60]

    @property
    def label(self) -> str:
        return with_units(self.title if len(self.title) <= 32 else self.array.info.name, self.units)

    @cached_property
    def geometry(self) -> Geometry | None:
        """Where on Earth the cells are, if the file says."""
        try:
            return find_geometry(self.array, self.axes) if self.plottable else None
        except ExplorerError as error:
            self.notes.append(f"No map: {error}")
            return None

    def with_role(self, *roles: str) -> int | None:
        return next((number for number in self.long_axes if self.axes[number].role in roles), None)

    def meaning(self, value: float) -> str:
        """The name of a category, or of the flags that are set."""
        if not math.isfinite(value):
            return ""
        flags = [name for mask, wanted, name in self.hints.flags if int(value) & mask == wanted]
        return self.hints.categories.get(int(value), ", ".join(flags)) if value == int(value) else ""

    def _axis(self, number: int, path: str | None, chosen: bool) -> Axis:
        array, length, dim = self.array, self.shape[number], self.array.dims[number]
        name = dim.name if dim.named else self.hints.names.get(number, f"dim_{number}")
        coordinate = None
        # A coordinate plotted against itself would always be a straight line.
        if path and path != array.path:
            try:
                coordinate = array.sibling(path)
                if len(coordinate.shape) != 1 or coordinate.shape[0] - length not in (0, coordinate.numeric):
                    raise ExplorerError(f"{path} does not have its length, {length}")
            except ExplorerError as error:
                coordinate = None
                if chosen:
                    self.notes.append(f"{name} is shown by index: {error}")
        key = ("axis", name, length, coordinate and coordinate.path)
        return array.snapshot.remember(key, lambda: Axis(name, length, coordinate))
