"""What a kind of view can do. Controls, commands and exports ask this, and never a kind's name."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    slice: bool = True
    """It shows a slice, with sliders and statistics. Otherwise it shows the whole variable at once."""
    choose_axes: bool = False
    """The user may choose the dimensions that go across and up."""
    derive: bool = False
    """It can show a reduction, or the difference of two variables."""
    plot: bool = False
    """It draws a `Picture`, which can be zoomed and saved as a figure."""
    project: bool = False
    """It places cells by longitude and latitude, and not by the coordinates of their dimensions."""
    lay_flat: bool = False
    """It places the cells of a mesh by the x and y of their nodes."""
    cut_columns: bool = False
    """It draws a vertical cut: through columns of levels, along a dimension or a route, or as a radar scans it."""
    stack_profiles: bool = False
    """It draws columns of levels as curves, over each other."""
    cross_hair: bool = False
    """The axes on screen keep their sliders, which move a cross-hair, as a click does."""
    scale_values: bool = False
    """Its values can go on a linear, log or symlog scale."""
    map_colours: bool = False
    """Each pixel takes its colour from a colour map, by the mean or the maximum of its cells."""
    mix_channels: bool = False
    """Each pixel takes its colour from the channels along one dimension, which is read whole."""
    pair_values: bool = False
    """Its axes are two quantities, and each cell is a point between them."""
    probe: bool = False
    """It takes pinned cells, a line for a profile, and a box for statistics."""
    select_range: bool = False
    """It takes a box as a range along its one axis."""
    add_contours: bool = False
    """Contours can be drawn over it, and its own levels filled."""
    add_layers: bool = False
    """Arrows, the chunks and sunlight can be drawn over it."""
    add_curves: bool = False
    """It draws curves, to which other variables and the user's own can be added."""
