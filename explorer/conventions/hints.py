"""What a community's module makes of a variable, in the terms that the rest of the code knows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.store.model import Attributes


class MetadataError(ExplorerError):
    """A file claims a convention, and breaks it. From `refine`, it undoes that community's hints and becomes a note."""


@dataclass(frozen=True, eq=False)
class Implied:
    """A variable that a convention implies and no dataset holds. Attributes can name it, as one in the same group.

    A time axis from a rate, and a grid mapping:

        hints.implied.append(Implied("time", (0,), lambda index: start + index / rate, {"units": "s"}))
        hints.implied.append(Implied("crs", (), 0, {"grid_mapping_name": "sinusoidal"}, is_coordinate=False))
        hints.describe(array.path, grid_mapping="crs")
    """

    name: str
    axes: tuple[int, ...]
    """The axes of the variable that it lies along."""
    values: Callable[..., np.ndarray] | Any
    """Numbers or text, or a function that is called when they are read.

    It gets an array of indices for each axis, shaped as by `np.ix_`, and its result is broadcast to them.
    """
    attrs: Attributes = field(default_factory=dict)
    """CF's. Dates are numbers, with `units` and `calendar` here."""
    dtype: Any = np.float64
    """Of what the function gives."""
    further: dict[str, int] = field(default_factory=dict)
    """The names and lengths of its last axes, if the variable lacks them, such as the corners of bounds."""
    is_coordinate: bool = True
    """False for bounds, a grid mapping or a mesh, which an attribute must then name."""
    on_axis: bool = True
    """Whether a coordinate along one axis becomes that axis's own, if it has none yet."""
    replaces: bool = False
    """Whether it hides a stored variable of its name and shape, which otherwise takes its place."""
    key: Hashable = None
    """Variables of one file that give the same key share its cached values, and so the geometry of their maps."""


def evenly_spaced(name: str, axis: int, start: float, step: float, attrs: Attributes) -> Implied:
    return Implied(name, (axis,), lambda index: start + index * step, attrs)


@dataclass
class Hints:
    """Variables are given by path."""

    coordinates: dict[int, str] = field(default_factory=dict)
    """The coordinate of each axis that has one."""
    auxiliary: tuple[str, ...] = ()
    """Further coordinates, as if the `coordinates` attribute named them."""
    along: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The axes that an auxiliary coordinate lies along, where neither names nor lengths would tell."""
    implied: list[Implied] = field(default_factory=list)
    attrs: dict[str, Attributes] = field(default_factory=dict)
    """Attributes for the variable or its stored companions; see `describe`."""
    stated_in: tuple[str, ...] = ()
    """The stored nodes that the implied variables are worked out from, which a partial rewrite must bring along."""
    notes: list[str] = field(default_factory=list)
    """What is wrong with the metadata, for the user."""
    names: dict[int, str] = field(default_factory=dict)
    """For axes that the file leaves unnamed."""
    plane: tuple[int, int] | None = None
    """The axes up and across."""
    upward: set[int] = field(default_factory=set)
    """The axes with no coordinate whose index grows upwards."""
    downward: set[int] = field(default_factory=set)
    """The axes whose coordinate grows downwards, as the rows of a micrograph do."""
    along_grid: bool = False
    """Whether components that do not say otherwise run along the grid."""
    surface_last: int | None = None
    """An axis of levels that ends at the sea's surface, where its slider then starts."""
    angle: str | None = None
    """The angle from east to the grid's x, anticlockwise, where the file states it."""
    series_axis: int | None = None
    """Set where a curve along this axis is the view to open on."""
    scale: str | None = None
    errors: str | None = None
    companions: tuple[str, ...] = ()
    """Other signals to draw with it."""
    sweeps: Callable[[], dict[str, float]] | None = None
    """Lists the variables that are the sweeps of a radar's volume with it, and their fixed angles."""
    palette: str | None = None
    colour_axis: int | None = None
    feature_type: str = ""
    """CF's `featureType`, in lower case."""
    is_metadata: bool = False
    """Whether a file must not open on it, though it looks like a measurement."""

    def describe(self, path: str, **attrs: Any) -> None:
        """Gives a stored variable CF attributes, over its own. They do not change the values of the main variable."""
        self.attrs[path] = self.attrs.get(path, {}) | attrs
