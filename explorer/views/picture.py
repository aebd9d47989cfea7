"""What a view looks like, ready for a browser or for Matplotlib. Nothing in it is larger than a screen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np

from explorer.conventions.axis import Axis
from explorer.decode.array import Array
from explorer.decode.selection import Pick, Selection
from explorer.decode.times import TimeCoding
from explorer.job import Job
from explorer.views.projection import Projection
from explorer.views.scales import Scale
from explorer.views.ticks import Ticks
from explorer.views.view import COLOUR_FIELDS, Rectangle, View

Cells = dict[int, np.ndarray]
"""For each axis on screen, an index for each of some points; -1 where a point is on no cell."""

INK = "ink"
"""Stands for the theme's text colour."""
SERIES_COLOURS = ("#2077b4", "#e8710a", "#2ca05a", "#d6336c", "#8e5fc4", "#8c6d46", "#12a5b8", "#a3a01b")


@dataclass(frozen=True)
class Ruler:
    """An axis of the plot. It runs from `start` at the left or bottom to `end`."""

    label: str
    start: float
    end: float
    ticks: Ticks
    axis: Axis | None = field(default=None, compare=False)
    """The dimension that runs along it, if one does. Linked panes share their zoom and cursor along it."""

    is_pressure: bool = False
    """Whether it is the upright axis of a profile or a section, and can be made logarithmic."""
    is_log: bool = False
    """Whether its positions are the powers of ten of its values."""
    time: TimeCoding | None = field(default=None, compare=False)
    """How it counts dates, if it shows those and is no dimension."""
    height_units: str = ""
    """The units of its heights, depths or pressures, if it shows those and is no dimension."""


@dataclass(frozen=True, eq=False)
class Raster:
    pixels: np.ndarray
    """Palette codes (uint8) or RGBA (uint32). Rows and columns both run towards larger coordinates."""
    extent: Rectangle


@dataclass(frozen=True)
class ColourBar:
    label: str
    colours: tuple[str, ...]
    ticks: Ticks
    """At fractions of the bar's length."""
    ends: tuple[str | None, str | None] = (None, None)
    """The colours of the arrows at its low end and its high end. An end has one if values lie beyond it."""
    edges: tuple[float, ...] = ()
    """The values between which each colour lies, if they are discrete."""
    below: bool = False
    """Whether it lies under the plot, because that is too flat to have it at its side."""


@dataclass(frozen=True)
class ReferenceArrow:
    length: float
    """As a share of the plot's width."""
    text: str


@dataclass(frozen=True)
class Label:
    """A text at a position on the plot."""

    x: float
    y: float
    text: str
    side: Literal["on", "left", "below"] = "on"
    """Text on its position lies over colours, and is dark with a pale edge. Text beside it is in the theme's ink."""
    angle: float = 0
    """Anticlockwise on screen, in radians."""


@dataclass(frozen=True, eq=False)
class Stroke:
    """A line, broken wherever it has a NaN."""

    x: np.ndarray
    y: np.ndarray
    colour: str
    width: float = 1.0
    alpha: float = 1.0


@dataclass(frozen=True, eq=False)
class Dots:
    x: np.ndarray
    y: np.ndarray
    colour: str
    size: float = 4.0


InView = tuple[Array, Selection, int]
"""Values, a selection in which all that are out of view are missing, and how many cells are in view."""


class Gathered(Protocol):
    """Values on screen that are no rectangle of one variable: points, mixed channels, or the columns along a route.

    The statistics, `selection`, saved values and copied code take these in place of the variable's own cells.
    """

    def summarised(self, job: Job) -> tuple[Array, Callable[[], InView]] | None:
        """The quantity that the statistics describe, if there is one, and what gives its values in view."""

    def as_xarray(self, job: Job, most_bytes: int) -> Any: ...

    def saved(self, job: Job, most_bytes: int, as_rows: bool) -> Any:
        """A table's `Array` or a `DataArray`. `as_rows` is for a format that has a row for each value."""

    def code(self, name: str, imports: set[str]) -> list[str]:
        """The lines that leave the values in `name`."""


@dataclass(eq=False, kw_only=True)
class Drawn:
    """What every kind of view gives."""

    picks: dict[int, Pick] = field(default_factory=dict)
    """The cells on screen, along the axes that it spans."""
    notes: list[str] = field(default_factory=list)
    served_by: str = ""
    about: str = ""
    """How it was made, if `factors` do not tell."""
    gathered: Gathered | None = None


@dataclass(eq=False, kw_only=True)
class Picture(Drawn):
    x: Ruler
    y: Ruler
    title: str = ""
    home: Rectangle | None = None
    """All that there is to see."""
    aspect: float | None = None
    """Width over height, where the plot must keep its shape."""
    free: Literal["both", "width", "height"] = "both"
    """Which way it can be zoomed; along the other, it fits the values."""
    raster: Raster | None = None
    palette: tuple[str, ...] = ()
    colour_bar: ColourBar | None = None
    backdrop: tuple[Stroke, ...] = ()
    """Lines that stay the same from frame to frame, and so are sent once."""
    strokes: list[Stroke] = field(default_factory=list)
    dots: list[Dots] = field(default_factory=list)
    handles: list[tuple[float, float]] = field(default_factory=list)
    """The places that can be dragged. Each step of a drag counts as a click."""
    labels: list[Label] = field(default_factory=list)
    reference: ReferenceArrow | None = None
    legend: list[tuple[str, str]] = field(default_factory=list)
    """Colours and what they mean."""
    limits: tuple[float, float] | None = None
    settled: bool = False
    """Whether the limits come from enough data to be worth holding."""
    cmap: str | None = None
    levels: int | tuple[float, ...] | None = None
    scale: str | None = None
    factors: dict[int, int] = field(default_factory=dict)
    """How many cells make one bin, along each axis on screen."""
    projection: Projection | None = None
    """On a map, it turns longitudes and latitudes into positions on the plot."""
    value_scale: Scale | None = None
    """In a chart of curves, it turns values into positions on the value axis."""
    locate: Callable[[np.ndarray, np.ndarray], Cells] | None = None
    readout: Callable[[float, float, Job], dict[str, str] | None] | None = None
    """Where a position shows more than one cell of the variable, it gives the text under the cursor."""
    values_view: View | None = None
    """The view that gives the values on screen, where the picture's own does not."""

    def lend_colours(self, view: View) -> View:
        """Returns the view with this picture's colour map and scale, and with its limits unless the view has some."""
        lent = replace(view, **{name: getattr(self, name) for name in COLOUR_FIELDS})
        return replace(lent, limits=view.limits) if view.limits else replace(lent, fitted_limits=True)


class Matching(Protocol):
    """All the rows of a table that pass its filters."""

    @property
    def count(self) -> int: ...

    def rows(self, job: Job) -> np.ndarray:
        """Their numbers, in the table's order."""

    def masked(self, array: Array, job: Job) -> Array:
        """The table's values, with all other rows missing."""


@dataclass(eq=False, kw_only=True)
class Table(Drawn):
    corner: str
    columns: list[str]
    labels: list[str]
    rows: list[list[str]]
    start: tuple[int, int]
    step: tuple[int, int]
    shape: tuple[int, int]
    names: list[str]
    """What `sort` and `filters` call the columns."""
    sort: tuple[str, bool] | None
    """The column that orders the rows, and whether it descends."""
    filters: dict[str, str]
    all_rows: int
    """With those that the filters leave out."""
    matching: Matching | None = None
    """Set if it is sorted or filtered. The statistics and the exports then take these rows, and not the page's."""


@dataclass(eq=False, kw_only=True)
class Text(Drawn):
    text: str
    units: str = ""
