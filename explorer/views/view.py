"""Everything that decides what a pane shows. Links, workspaces and the page's controls all use these fields."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from explorer.errors import ExplorerError
from explorer.views.figure_size import paper_size
from explorer.views.settings import (
    Aspect,
    Setting,
    area,
    between,
    count_or_edges,
    count_or_list,
    flag,
    integer,
    interval,
    labels,
    list_of,
    number,
    one_of,
    places,
    segment,
    text,
    tuple_of,
)

Rectangle = tuple[float, float, float, float]
"""x0, x1, y0, y1, in the units of the plot's axes."""
Labels = tuple[tuple[str, str], ...]
"""Pairs of a dimension's name and a coordinate along it, as one would type it."""

SCALES = ("linear", "log", "symlog")
REDUCTIONS = ("mean", "sum", "min", "max", "std", "missing")
BOX_STATISTICS = ("mean", "sum", "min", "max")
PROJECTIONS = (
    "plate carrée",
    "robinson",
    "mollweide",
    "mercator",
    "lambert",
    "orthographic",
    "north polar",
    "south polar",
    "native",
)
MOST_OVERLAYS = 12


@dataclass(frozen=True)
class View:
    """The settings that decide what is on screen. `explore` and `show_view` take them as keywords.

    A field left at None takes the default that suits the variable. Axes are given by position, from 0.

    Example:
        >>> from explorer.views.view import View
        >>> View(path="/t2m").changed(index=[7, 0, 0]).to_json()
        {'path': '/t2m', 'index': [7, 0, 0]}
    """

    path: Annotated[str | None, Setting(text)] = None
    """The variable, or a [formula](computing.md#formulas)."""
    kind: Annotated[str | None, Setting(text, changes=Aspect.KIND | Aspect.AXES | Aspect.VALUES, carried=True)] = None
    """The kind of view, such as "map", "image", "line", "profile", "section", "slices" or "table"."""
    x: Annotated[int | None, Setting(integer, changes=Aspect.AXES, reset_by=Aspect.KIND, carried=True)] = None
    """The axis that runs across."""
    y: Annotated[int | None, Setting(integer, changes=Aspect.AXES, reset_by=Aspect.KIND, carried=True)] = None
    """The axis that runs up or down."""
    index: Annotated[tuple[int, ...], Setting(list_of(integer), carried=True)] = ()
    """A position on each axis. Those of the axes on screen are ignored."""
    at: Annotated[Labels, Setting(labels)] = ()
    """Positions by coordinate, such as `{"time": "2020-03-01", "level": "850 hPa"}`. They are turned into `index`."""
    raw: Annotated[bool, Setting(flag, changes=Aspect.VALUES)] = False
    """Whether raw values are shown, and not physical ones."""
    part: Annotated[str | None, Setting(text, changes=Aspect.VALUES)] = None
    """The part of a complex number, or the field of a compound."""
    coordinates: Annotated[
        tuple[tuple[int, str], ...],
        Setting(list_of(tuple_of(integer, text)), changes=Aspect.AXES, carried=True, names_variables=True),
    ] = ()
    """Pairs of an axis and the variable that labels it; "" stands for the plain index."""
    zoom: Annotated[Rectangle | None, Setting(area, reset_by=Aspect.AXES, carried=True)] = None
    """(x0, x1, y0, y1) in the units of the plot's axes. A map's are degrees on a plate carrée, else Earth radii."""
    page: Annotated[tuple[int, int], Setting(tuple_of(integer, integer), reset_by=Aspect.AXES, carried=True)] = (0, 0)
    """The first row and column of a table."""
    sort: Annotated[str | None, Setting(text, reset_by=Aspect.AXES)] = None
    """The column that orders a table's rows: a field's name, the index of a matrix's column, or else "values"."""
    descending: Annotated[bool, Setting(flag, reset_by=Aspect.AXES)] = False
    """Whether the greatest come first. Missing values come last either way."""
    filters: Annotated[Labels, Setting(labels, reset_by=Aspect.AXES)] = ()
    """[Conditions](views.md#tables) that a table's rows must meet, by column, such as `{"depth": "> 100"}`."""

    against: Annotated[
        str | None, Setting(text, changes=Aspect.AXES, reset_by=Aspect.KIND, carried=True, names_variables=True)
    ] = None
    """What runs across a scatter: a path, a formula, a coordinate, a dimension or a table's column."""
    up: Annotated[str | None, Setting(text, changes=Aspect.AXES, reset_by=Aspect.KIND, names_variables=True)] = None
    """What runs up a scatter, if that is not the variable itself."""
    colour_by: Annotated[
        str | None, Setting(text, changes=Aspect.VALUES, reset_by=Aspect.KIND, carried=True, names_variables=True)
    ] = None
    """What gives a scatter's points their colours; "" for nothing."""
    log_axes: Annotated[
        str | None, Setting(one_of("x", "y", "both"), changes=Aspect.AXES, reset_by=Aspect.KIND, carried=True)
    ] = None
    """A scatter's logarithmic axes: "x", "y" or "both". Along those, `zoom` has the powers of ten."""
    sliders: Annotated[tuple[int, ...] | None, Setting(list_of(integer), reset_by=Aspect.KIND, carried=True)] = None
    """The axes that a scatter steps along. By default it is time, if there are two others, and otherwise none."""
    channels: Annotated[
        tuple[str, str, str] | None,
        Setting(tuple_of(text, text, text), changes=Aspect.VALUES, reset_by=Aspect.KIND, names_variables=True),
    ] = None
    """Three paths or formulas for a colour image's red, green and blue."""
    bands: Annotated[
        tuple[int, int, int, int] | None,
        Setting(tuple_of(*[integer] * 4), changes=Aspect.VALUES, reset_by=Aspect.KIND, carried=True),
    ] = None
    """An axis, and the positions along it of a colour image's red, green and blue."""

    cmap: Annotated[str | None, Setting(text, reset_by=Aspect.VALUES, sticky=True)] = None
    """The colour map's name."""
    scale: Annotated[
        str | None, Setting(one_of(*SCALES), changes=Aspect.RANGE, reset_by=Aspect.VALUES, sticky=True)
    ] = None
    """"linear", "log" or "symlog"."""
    limits: Annotated[
        tuple[float, float] | None, Setting(interval, reset_by=Aspect.VALUES | Aspect.RANGE | Aspect.HOLD)
    ] = None
    """The values at the ends of the colour bar or the value axis, in the variable's units."""
    levels: Annotated[
        int | tuple[float, ...] | None, Setting(count_or_edges, changes=Aspect.RANGE, reset_by=Aspect.VALUES)
    ] = None
    """Discrete colours: how many lie between the limits, or a rising list of their edges in place of the limits."""
    filled: Annotated[bool, Setting(flag, changes=Aspect.RANGE, carried=True)] = False
    """Whether the levels are drawn as filled contours, and not cell by cell. There are 10 unless `levels` is set."""
    fitted_limits: Annotated[bool, Setting(flag)] = False
    """Whether `limits` were fitted to a frame, and not set by the user. Another level then fits its own."""
    hold: Annotated[bool, Setting(flag, changes=Aspect.HOLD, carried=True)] = True
    """Whether fitted limits stay as they are from one time to the next."""
    pixels: Annotated[str, Setting(one_of("mean", "max"), changes=Aspect.RANGE, carried=True)] = "mean"
    """How the cells under one pixel are reduced: "mean" or "max"."""

    projection: Annotated[str | None, Setting(one_of(*PROJECTIONS), changes=Aspect.AXES, carried=True)] = None
    """"plate carrée", "robinson", "mollweide", "mercator", "lambert" (the conformal cone), "orthographic",
    "north polar", "south polar", or "native" for the file's own."""
    centre: Annotated[
        tuple[float, float] | None, Setting(tuple_of(number, number), changes=Aspect.AXES, carried=True)
    ] = None
    """The map's central longitude and latitude, in degrees."""
    coastlines: Annotated[bool, Setting(flag, carried=True)] = True
    """Whether a map has coastlines."""
    borders: Annotated[bool, Setting(flag, carried=True)] = False
    """Whether a map has the borders of countries."""
    graticule: Annotated[bool | None, Setting(flag, carried=True)] = None
    """Whether a map has labelled meridians and parallels. By default, all but a plate carrée have them."""
    contours: Annotated[str | None, Setting(text, changes=Aspect.CONTOURS, carried=True, names_variables=True)] = None
    """A variable to draw as contours."""
    contour_levels: Annotated[
        int | tuple[float, ...] | None, Setting(count_or_list, reset_by=Aspect.CONTOURS, carried=True)
    ] = None
    """The most contours to draw, or a rising list of their values."""
    contour_labels: Annotated[bool, Setting(flag, carried=True)] = False
    """Whether contours are labelled with their values."""
    arrows: Annotated[
        tuple[str, str] | None, Setting(tuple_of(text, text), changes=Aspect.ARROWS, carried=True, names_variables=True)
    ] = None
    """Two variables to draw as the components of arrows."""
    reference_arrow: Annotated[float | None, Setting(between(1e-300, 1e300), reset_by=Aspect.ARROWS, carried=True)] = (
        None
    )
    """The speed that the reference arrow stands for, in the components' units. It sets the length of every arrow."""
    layer: Annotated[str | None, Setting(one_of("chunks", "sunlight"), carried=True)] = None
    """Draws the "chunks", or the "sunlight" at the top of the atmosphere, over the picture."""

    route: Annotated[
        tuple[tuple[float, float], ...],
        Setting(places, changes=Aspect.AXES, reset_by=Aspect.PROBE, carried=True),
    ] = ()
    """The longitudes and latitudes that a section runs through, along great circles."""
    spacing: Annotated[
        str | None, Setting(one_of("time", "distance", "dimension"), changes=Aspect.AXES, carried=True)
    ] = None
    """What places the columns of a section with no route: their "time", their "distance" or the "dimension"."""
    log_pressure: Annotated[bool, Setting(flag, changes=Aspect.AXES, carried=True)] = False
    """Whether a profile or a section has a logarithmic pressure axis. Its `zoom` then holds logarithms."""
    maximum: Annotated[bool, Setting(flag, changes=Aspect.RANGE, carried=True)] = False
    """Whether slices show the maximum along each axis of the volume, in place of a plane."""

    reduce: Annotated[tuple[int, ...], Setting(list_of(integer), changes=Aspect.VALUES, carried=True)] = ()
    """The axes to reduce over."""
    reduction: Annotated[str, Setting(one_of(*REDUCTIONS), changes=Aspect.VALUES, carried=True)] = "mean"
    """"mean", "sum", "min", "max", "std", or "missing" for the missing share."""
    weighted: Annotated[bool, Setting(flag, carried=True)] = True
    """Whether means and standard deviations over the Earth are weighted by area."""
    overlays: Annotated[tuple[str, ...] | None, Setting(list_of(text, MOST_OVERLAYS), names_variables=True)] = None
    """Variables to draw as further curves."""
    other: Annotated[
        tuple[str, str] | None, Setting(tuple_of(text, text), changes=Aspect.VALUES, names_variables=True)
    ] = None
    """A file ("" for this one) and a path to subtract. Without `difference`, it opens in a second pane."""
    difference: Annotated[bool, Setting(flag, changes=Aspect.VALUES)] = False
    """Whether this variable minus `other` is shown."""
    both: Annotated[bool, Setting(flag)] = False
    """Whether the difference opens in a third pane, after this variable and `other`."""

    cells: Annotated[
        tuple[tuple[int, ...], ...], Setting(list_of(list_of(integer), most=12), changes=Aspect.PROBE, carried=True)
    ] = ()
    """The indices of the pinned cells, whose series are shown."""
    cells_at: Annotated[tuple[Labels, ...], Setting(list_of(labels, most=12))] = ()
    """In a link, the date of each pinned cell, where time is on screen."""
    along: Annotated[int | None, Setting(integer, carried=True)] = None
    """The axis that those series, and a box's, run along. Without it, a box gives an image where it can."""
    line: Annotated[
        Rectangle | None, Setting(segment, changes=Aspect.PROBE, reset_by=Aspect.AXES | Aspect.PROBE, carried=True)
    ] = None
    """(x0, x1, y0, y1) of a profile's two ends, in the units of `zoom`."""
    box: Annotated[
        Rectangle | None, Setting(area, changes=Aspect.PROBE, reset_by=Aspect.AXES | Aspect.PROBE, carried=True)
    ] = None
    """(x0, x1, y0, y1) of a region whose statistics are shown, in the units of `zoom`."""
    statistic: Annotated[str, Setting(one_of(*BOX_STATISTICS), carried=True)] = "mean"
    """What the box's series or image shows of its cells: "mean", "sum", "min" or "max"."""
    time_units: Annotated[str | None, Setting(text)] = None
    """In a link, the units in which `zoom`, `line` and `box` give times."""

    title: Annotated[str | None, Setting(text)] = None
    """A title in place of the variable's name and the sliders' positions; "" for none."""
    x_label: Annotated[str | None, Setting(text, reset_by=Aspect.KIND)] = None
    """The label of the axis that runs across; "" for none."""
    y_label: Annotated[str | None, Setting(text, reset_by=Aspect.KIND)] = None
    """The label of the axis that runs up or down; "" for none."""
    bar_label: Annotated[str | None, Setting(text)] = None
    """The label of the colour bar; "" for none."""
    figure_size: Annotated[str | None, Setting(paper_size, carried=True)] = None
    """The saved figure's width and perhaps its height, such as "89mm", "7x4.5in", or "single" or "double" column.
    By default, each plot is as large as on screen. Like `dpi` and `font_size`, it is the first pane's that counts."""
    dpi: Annotated[float | None, Setting(between(30, 2400), carried=True)] = None
    """The saved figure's dots per inch: 300 if it has a `figure_size`, and otherwise 192."""
    font_size: Annotated[float | None, Setting(between(4, 36), carried=True)] = None
    """The size of the saved figure's text, in points: 7 if it has a `figure_size`, and otherwise 9."""

    def to_json(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = {name: getattr(self, name) for name in _SETTINGS}
        return {name: json_value(value) for name, value in values.items() if value != getattr(View, name)}

    def merged(self, fields: Mapping[str, Any]) -> tuple["View", list[str]]:
        """Like `changed`, but leaves invalid fields out.

        Args:
            fields: New values by name.

        Returns:
            The new view, and a message for each field that was left out.
        """
        changes, faults = {}, []
        for name, value in fields.items():
            if name not in _SETTINGS:
                faults.append(f"{str(name)[:40]!r} is not a setting of the view")
                continue
            try:
                changes[name] = getattr(View, name) if value is None else _SETTINGS[name].parse(value)
            except (TypeError, ValueError, OverflowError):
                faults.append(f"{value!r:.60} is not a valid {name}")
        outdated = {note: getattr(View, note) for name, note in _DESCRIBED_BY.items() if name in changes}
        return dataclasses.replace(self, **outdated | changes), faults

    def changed(self, **fields: Any) -> "View":
        """Returns a copy with some fields changed.

        Args:
            **fields: New values. None restores a field's default, and an invalid value raises `ExplorerError`.
        """
        view, faults = self.merged(fields)
        if faults:
            raise ExplorerError(faults[0])
        return view

    def without(self, names: Collection[str]) -> "View":
        """Returns a copy with some fields at their defaults.

        Args:
            names: The names of those fields.
        """
        return self.changed(**dict.fromkeys(names))


_DESCRIBED_BY = {"index": "at", "cells": "cells_at", "limits": "fitted_limits", "zoom": "time_units"}
"""A new value of one of these fields outdates what another says of the old one."""
_SETTINGS: dict[str, Setting] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(View, include_extras=True).items()
}


def fields_where(test: Callable[[Setting], object]) -> list[str]:
    """The names of the fields whose declaration passes the test."""
    return [name for name, setting in _SETTINGS.items() if test(setting)]


def fields_reset_by(changed: Collection[str], chosen: Collection[str]) -> set[str]:
    """The fields that lose their meaning when those in `changed` change. `chosen` names those that the user set."""
    aspects = Aspect.NONE
    for name in changed:
        aspects |= _SETTINGS[name].changes
    if not aspects:  # A slider's step comes this way.
        return set()
    return {
        name
        for name, setting in _SETTINGS.items()
        if setting.reset_by & (aspects & ~Aspect.RANGE if name in chosen else aspects)
        and not (setting.sticky and name in chosen)
    }


COLOUR_FIELDS = fields_where(lambda setting: Aspect.VALUES in setting.reset_by)
"""The fields that turn values into colours, and so belong to one quantity."""


PAGE_FIELDS = ("figure_size", "dpi", "font_size")
"""The fields that belong to a whole figure, and which its first pane holds."""


def json_value(value: Any) -> Any:
    return [json_value(each) for each in value] if isinstance(value, tuple) else value
