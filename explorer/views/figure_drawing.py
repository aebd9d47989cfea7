"""Draws a figure that has been laid out, with Matplotlib. Lines and text stay vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.views.arrows import outline
from explorer.views.figure_fonts import families_of
from explorer.views.figure_layout import (
    BAR,
    GAP,
    LINE,
    REFERENCE,
    SMALL,
    TEXT,
    TICK,
    TITLE,
    Arrangement,
    Panel,
    column_width,
    height_of,
    printable,
    spaced,
    swatch_width,
    width_of,
)
from explorer.views.picture import INK, ColourBar, Label, Picture

_RULE_PX = 0.8
_NOTE_COLOUR = "#8a4b00"
_ALIGNMENTS = {"on": ("center", "center_baseline"), "left": ("right", "center_baseline"), "below": ("center", "top")}


@dataclass(frozen=True)
class _Sheet:
    """The page, with positions in the layout's pixels from its lower left corner."""

    figure: Any
    size: tuple[float, float]
    points: float
    """How many points make one of those pixels."""

    @property
    def transform(self) -> Any:
        from matplotlib.transforms import Affine2D

        return Affine2D().scale(1 / self.size[0], 1 / self.size[1]) + self.figure.transFigure

    def axes(self, x: float, y: float, width: float, height: float) -> Any:
        axes = self.figure.add_axes(np.divide((x, y, width, height), self.size * 2))
        axes.spines[:].set_linewidth(_RULE_PX * self.points)
        marks = {"length": TICK, "width": _RULE_PX, "pad": 2.5, "labelsize": TEXT}
        axes.tick_params(**{name: value * self.points for name, value in marks.items()})
        return axes

    def text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        self.figure.text(x, y, text, transform=self.transform, size=size * self.points, rotation_mode="anchor", **style)

    def lines_down(self, x: float, top: float, lines: Sequence[str], size: float, **style: Any) -> None:
        for number, line in enumerate(lines):
            self.text(x, top - (number * LINE + 0.95) * size, line, size, **style)

    def lines_upright(self, left: float, middle: float, lines: Sequence[str]) -> None:
        for number, line in enumerate(lines):
            self.text(left + (number * LINE + 0.95) * TEXT, middle, line, TEXT, rotation=90, ha="center")

    def shape(self, corners: Any, fill: str | None, outlined: bool = False) -> None:
        from matplotlib.patches import Polygon

        edge: Any = {
            "edgecolor": "black" if outlined else "none",
            "linewidth": _RULE_PX * self.points,
            "joinstyle": "round",
        }
        self.figure.add_artist(Polygon(corners, transform=self.transform, facecolor=fill or "none", **edge))


def draw(figure: Any, arrangement: Arrangement) -> None:
    from matplotlib.text import Text

    sheet = _Sheet(figure, arrangement.whole, 72 / arrangement.page.per_inch)
    for number, (panel, (width, height)) in enumerate(zip(arrangement.panels, arrangement.sizes, strict=True)):
        x, y = arrangement.corner(number)
        _plot(sheet.axes(x, y, width, height), panel, sheet.points, width)
        start = number % arrangement.grid[0] * arrangement.cell[0]
        _text_around(sheet, panel, (x, y, width, height), (start, start + arrangement.cell[0]))
        if (bar := panel.picture.colour_bar) and panel.bar_below:
            length = max(0.7 * width, min(width, 240))
            _colour_bar(sheet, bar, x + (width - length) / 2, y - panel.past_x_label - 2 * GAP - BAR, length, True)
        elif bar:
            _colour_bar(sheet, bar, x + width + 2 * GAP, y, height, False)
    for text in figure.findobj(Text):
        if len(families := families_of(text.get_text())) > 1:
            text.set_fontfamily(families)


def _plot(plot: Any, panel: Panel, points: float, width: float) -> None:
    from matplotlib.colors import to_rgba_array

    picture = panel.picture
    if raster := picture.raster:
        pixels = raster.pixels
        if pixels.dtype == np.uint8:
            # Matplotlib would turn bytes into floats as a masked array, which is slow.
            rgba: np.ndarray = to_rgba_array(picture.palette).astype(np.float32).take(pixels, axis=0)
        else:
            rgba = pixels.view(np.uint8).reshape(*pixels.shape, 4)
        plot.imshow(rgba, extent=raster.extent, origin="lower", aspect="auto", interpolation="nearest")
    # On a small map, coasts at their full width would run together.
    thinned = [replace(each, width=each.width * min(1, max(0.6, width / 700))) for each in picture.backdrop]
    for stroke in (*thinned, *picture.strokes):
        colour = "black" if stroke.colour == INK else stroke.colour
        style = {"linewidth": stroke.width * points, "alpha": stroke.alpha, "solid_capstyle": "butt"}
        plot.plot(stroke.x, stroke.y, color=colour, **style)
    for dots in picture.dots:
        plot.plot(dots.x, dots.y, "o", color=dots.colour, markersize=dots.size * points, markeredgewidth=0)
    for label in picture.labels:
        _label(plot, label, points)
    for axis, ticks in ((plot.xaxis, panel.x_ticks), (plot.yaxis, picture.y.ticks)):
        axis.set_ticks([at for at, _ in ticks], [printable(text) for _, text in ticks])
    plot.set(xlim=(picture.x.start, picture.x.end), ylim=(picture.y.start, picture.y.end))
    plot.set_frame_on(_has_frame(picture))
    if picture.value_scale:
        plot.grid(alpha=0.25, linewidth=_RULE_PX * points)


def _has_frame(picture: Picture) -> bool:
    """A map that shows its own rim needs none."""
    if not (projection := picture.projection) or projection.flat or picture.x.ticks or picture.y.ticks:
        return True
    x, y = projection.horizon(90)
    return not (
        x.size and ((x >= picture.x.start) & (x <= picture.x.end) & (y >= picture.y.start) & (y <= picture.y.end)).all()
    )


def _label(plot: Any, label: Label, points: float) -> None:
    """Its pale edge is a copy of it, since Matplotlib turns text that has an effect into outlines."""
    from matplotlib.patheffects import Stroke

    across, up = _ALIGNMENTS[label.side]
    style = {
        "size": SMALL * points,
        "ha": across,
        "va": up,
        "rotation": math.degrees(label.angle),
        "rotation_mode": "anchor",
    }
    if label.side == "on":
        edge = Stroke(linewidth=2.2 * points, foreground="white", alpha=0.75, joinstyle="round")
        plot.text(label.x, label.y, printable(label.text), path_effects=[edge], **style)
    plot.text(label.x, label.y, printable(label.text), **style)


def _text_around(
    sheet: _Sheet, panel: Panel, plot: tuple[float, float, float, float], cell: tuple[float, float]
) -> None:
    x, y, width, height = plot

    def middle(needed: float) -> float:
        """That of the plot, or the nearest at which so wide a text stays in its cell."""
        return min(max(x + width / 2, cell[0] + GAP + needed / 2), cell[1] - GAP - needed / 2)

    def centred(top: float, lines: Sequence[str], size: float) -> None:
        sheet.lines_down(middle(width_of("\n".join(lines), size)), top, lines, size, ha="center")

    top = y + height + height_of(panel.title + panel.caption, TITLE, GAP + 2)
    centred(top, panel.title, TITLE)
    centred(top - height_of(panel.title, TITLE, 1), panel.caption, TEXT)
    centred(y - panel.past_x_ticks - 2, panel.x_label, TEXT)
    sheet.lines_upright(x - panel.past_y_ticks - height_of(panel.y_label, TEXT, GAP), y + height / 2, panel.y_label)
    if panel.bar_below:
        centred(y - panel.past_bar_ticks - 2, panel.bar_label, TEXT)
    else:
        sheet.lines_upright(x + width + panel.past_bar_ticks + GAP, y + height / 2, panel.bar_label)
    needed = sum(map(column_width, panel.legend)) - 2 * GAP
    _legend(sheet, panel, middle(needed) - needed / 2, y - panel.past_bar - GAP, width)
    sheet.lines_down(cell[0] + GAP - 1, y - panel.past_legend - GAP, panel.notes, SMALL, color=_NOTE_COLOUR)


def _legend(sheet: _Sheet, panel: Panel, left: float, top: float, plot_width: float) -> None:
    """The colour of a line is shown by a line, and any other by a patch."""
    from matplotlib.lines import Line2D

    of_lines, reference = {stroke.colour for stroke in panel.picture.strokes}, panel.picture.reference
    for column in panel.legend:
        y, width = top, swatch_width(column)
        for colour, lines in column:
            half, middle = 0.5 if colour in of_lines else 4.5, y - SMALL * LINE / 2
            if colour == REFERENCE and reference:
                length = reference.length * plot_width
                points = outline(np.array(length + 0j), length) + complex(left + width - length / 2, middle)
                style: Any = {"color": "black", "linewidth": sheet.points, "transform": sheet.transform}
                sheet.figure.add_artist(Line2D(points.real, points.imag, **style))
            else:
                sheet.shape(np.add([(0, -half), (width, -half), (width, half), (0, half)], (left, middle)), colour)
            sheet.lines_down(left + width + GAP, y, lines, SMALL)
            y -= height_of(lines, SMALL)
        left += column_width(column)


def _colour_bar(sheet: _Sheet, bar: ColourBar, x: float, y: float, length: float, lies: bool) -> None:
    """Its arrows are part of its length."""
    from matplotlib.colors import to_rgba_array

    def placed(*corners: tuple[float, float]) -> np.ndarray:
        """From distances along the bar and across it."""
        return np.add(np.array(corners)[:, :: 1 if lies else -1], (x, y))

    tip = min(BAR, length / 8)
    start, end = tip if bar.ends[0] else 0, length - (tip if bar.ends[1] else 0)
    axes = sheet.axes(*placed((start, 0))[0], *((end - start, BAR) if lies else (BAR, end - start)))
    if bar.edges:
        # Each band runs on under the next, or a viewer would show a hairline between them.
        for number, colour in enumerate(bar.colours):
            (axes.axvspan if lies else axes.axhspan)(number / len(bar.colours), 1, facecolor=colour, linewidth=0)
    else:
        colours = to_rgba_array(bar.colours)
        axes.imshow(colours[None] if lies else colours[:, None], extent=(0, 1, 0, 1), origin="lower", aspect="auto")
    if lies:
        ticks = spaced(bar.ticks, end - start)
    else:
        closest = min(np.diff([at for at, _ in bar.ticks]), default=1) * (end - start)
        ticks = bar.ticks[:: math.ceil(TEXT / max(closest, 1))]
        axes.yaxis.tick_right()
    along, across = (axes.xaxis, axes.yaxis) if lies else (axes.yaxis, axes.xaxis)
    along.set_ticks([at for at, _ in ticks], [text for _, text in ticks])
    across.set_ticks([])
    axes.set(xlim=(0, 1), ylim=(0, 1), frame_on=False)
    for fill, base, point in ((bar.ends[0], start, 0), (bar.ends[1], end, length)):
        if fill:
            sheet.shape(placed((base, 0), (point, BAR / 2), (base, BAR)), fill)
    sheet.shape(placed((start, 0), (0, BAR / 2), (start, BAR), (end, BAR), (length, BAR / 2), (end, 0)), None, True)
