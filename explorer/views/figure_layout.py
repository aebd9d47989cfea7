"""Where each part of a figure goes. All its text is measured, so that none runs off the page.

Lengths are in the pixels of a screen whose text is 12 pixels high. A page scales them to its own font size, so ticks,
arrows and lines keep the proportions that they have in the app.
"""

import functools
import itertools
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.errors import ExplorerError
from explorer.views.arrows import ARROWS_OF
from explorer.views.figure_fonts import families_of, find_fonts
from explorer.views.figure_size import inches
from explorer.views.frame import Frame, titles_of
from explorer.views.picture import Picture
from explorer.views.ticks import Ticks
from explorer.views.view import View

TEXT, SMALL, TITLE = 12, 10.5, 13.5
"""The heights of labels, of keys and notes, and of titles."""
LINE = 1.25
"""The height of a line of text, as a multiple of its letters'."""
TICK, GAP, BAR = 4, 5, 12
REFERENCE = "reference arrow"
"""In a legend, it takes the place of a colour."""
_EDGE, _SWATCH, _ARROW_SWATCH = 4, 16, 28
_LEAST_PLOT = 24
_USUAL_SHAPE, _TALLEST_SHAPE = 0.66, 1.1
"""Height over width: of a plot that may have any shape, and the most for one that keeps its own."""
_LEAST_TEXT_WIDTH = 400


@dataclass(frozen=True)
class Page:
    width: float | None
    """None if the plots decide it."""
    height: float | None
    dpi: float
    per_inch: float
    """How many of the layout's pixels make an inch."""
    needs_fonts: bool
    """The viewer of an SVG has fonts of its own."""

    @classmethod
    def of(cls, view: View, format: str) -> "Page":
        is_animated = format == "gif"
        width, height = inches(view.figure_size) if view.figure_size else (None, None)
        per_inch = 72 * TEXT / (view.font_size or (7 if width else 9))
        dpi = view.dpi or ((150 if width else 96) if is_animated else (300 if width else 192))
        return cls(width and width * per_inch, height and height * per_inch, dpi, per_inch, format != "svg")

    @property
    def density(self) -> float:
        return self.dpi / self.per_inch

    def first_guess(self, count: int) -> tuple[float, float]:
        """The room for each plot, if its text is the usual."""
        assert self.width
        columns, rows = _grid(count, self)
        width = max(60, self.width / columns - 130)
        return width, max(60, self.height / rows - 90) if self.height else _USUAL_SHAPE * width


class Margins(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float


@dataclass(frozen=True, eq=False)
class Panel:
    """One pane's picture and its text, broken into lines. Distances are from the edge of its plot."""

    frame: Frame
    picture: Picture
    title: list[str]
    caption: list[str]
    x_label: list[str]
    y_label: list[str]
    bar_label: list[str]
    legend: list[list[tuple[str, list[str]]]]
    """Columns of colours and their lines of text."""
    notes: list[str]
    bar_below: bool
    x_ticks: Ticks

    @classmethod
    def of(
        cls, frame: Frame, name: str, letter: str, note: str, size: tuple[float, float], text_width: float
    ) -> "Panel":
        picture, view = _picture(frame), frame.request.view
        bar, below = picture.colour_bar, size[0] > 2.2 * size[1]
        if view.title is None:
            title, caption = (
                f"{letter}{picture.title}",
                [name, frame.request.caption if frame.own_caption is None else frame.own_caption],
            )
        else:
            title, caption = view.title, []
        upright = max(size[1] + 16, 60)
        return cls(
            frame,
            picture,
            wrapped(title, TITLE, text_width),
            [line for each in caption for line in wrapped(each, TEXT, text_width)],
            wrapped(picture.x.label, TEXT, text_width),
            wrapped(picture.y.label, TEXT, upright),
            wrapped(bar.label, TEXT, text_width if below else upright) if bar else [],
            _legend_columns(_keys(picture), text_width),
            [line for each in (frame.lacking, note, *picture.notes) for line in wrapped(each[:300], SMALL, text_width)],
            bool(bar and below),
            spaced(picture.x.ticks, size[0] / abs(picture.x.end - picture.x.start)),
        )

    @property
    def past_y_ticks(self) -> float:
        beside = [width_of(each.text, SMALL) + GAP for each in self.picture.labels if each.side == "left"]
        return max([0, *beside, *(TICK + 3 + width_of(text, TEXT) for _, text in self.picture.y.ticks)])

    @property
    def past_x_ticks(self) -> float:
        under = [SMALL * LINE for each in self.picture.labels if each.side == "below"]
        return max([0, *under, *(TICK + 2 + height_of(text.split("\n"), TEXT) for _, text in self.x_ticks)])

    @property
    def past_x_label(self) -> float:
        return self.past_x_ticks + height_of(self.x_label, TEXT, 2)

    @property
    def past_bar_ticks(self) -> float:
        """Below the plot or to its right, whichever side the bar is on."""
        texts = [text for _, text in self.picture.colour_bar.ticks] if self.picture.colour_bar else []
        if self.bar_below:
            tallest = max([0, *(height_of(text.split("\n"), TEXT) for text in texts)])
            return self.past_x_label + 2 * GAP + BAR + TICK + 2 + tallest
        return 2 * GAP + BAR + TICK + 3 + max([0, *(width_of(text, TEXT) for text in texts)])

    @property
    def past_bar(self) -> float:
        """Where the legend begins, below the plot."""
        return self.past_bar_ticks + height_of(self.bar_label, TEXT, 2) if self.bar_below else self.past_x_label

    @property
    def past_legend(self) -> float:
        lines = max(([line for _, each in column for line in each] for column in self.legend), key=len, default=[])
        return self.past_bar + height_of(lines, SMALL, GAP)

    @functools.cached_property
    def margins(self) -> Margins:
        overhang = max([0, *(width_of(text, TEXT) / 2 for _, text in self.x_ticks[:1] + self.x_ticks[-1:])])
        has_side_bar = self.picture.colour_bar and not self.bar_below
        right = self.past_bar_ticks + height_of(self.bar_label, TEXT, GAP) if has_side_bar else 0
        top = height_of(self.title + self.caption, TITLE, GAP + 2)
        # The labels at the ends of an upright axis reach beyond the plot.
        return Margins(
            _EDGE + max(overhang, self.past_y_ticks + height_of(self.y_label, TEXT, GAP)),
            _EDGE + max(overhang, right),
            _EDGE + max(top, 8),
            _EDGE + max(self.past_legend + height_of(self.notes, SMALL, GAP), 8),
        )


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The panels stand in rows, with their plots in line."""

    page: Page
    panels: list[Panel]
    sizes: list[tuple[float, float]]
    """Those of their plots."""
    room: tuple[float, float]
    """The most that a plot may take."""
    margins: Margins
    cell: tuple[float, float]
    is_tight: bool
    """Whether each row is only as high as its own panels need, and not as high as `cell`."""

    @property
    def grid(self) -> tuple[int, int]:
        return _grid(len(self.panels), self.page)

    @property
    def whole(self) -> tuple[float, float]:
        return self.cell[0] * self.grid[0], sum(self._row(row)[0] for row in range(self.grid[1]))

    @property
    def inches(self) -> tuple[float, float]:
        return self.whole[0] / self.page.per_inch, self.whole[1] / self.page.per_inch

    @property
    def fits_its_pictures(self) -> bool:
        """Whether they were drawn for nearly the size that they get, so that ticks, arrows and labels suit it."""
        for panel, size in zip(self.panels, self.sizes, strict=True):
            drawn, bar = _fitted(panel.frame.request.size, panel.picture.aspect), panel.picture.colour_bar
            if any(abs(a / b - 1) > 0.03 for a, b in zip(size, drawn, strict=True)) or (
                bar and bar.below != panel.bar_below
            ):
                return False
        return True

    def corner(self, number: int) -> tuple[float, float]:
        """The lower left one of a panel's plot, from that of the page."""
        (columns, rows), (left, right, _, _), (width, height) = self.grid, self.margins, self.sizes[number]
        row, column = divmod(number, columns)
        top = sum(self._row(each)[0] for each in range(row, rows)) - self._row(row)[1]
        return column * self.cell[0] + left + (self.cell[0] - left - right - width) / 2, top - height

    def _row(self, row: int) -> tuple[float, float]:
        """Its height, and how far below its top the plots begin."""
        _, _, top, bottom = self.margins
        if not self.is_tight:
            return self.cell[1], top + (self.cell[1] - top - bottom - max(each for _, each in self.sizes)) / 2
        members = range(row * self.grid[0], min(len(self.panels), (row + 1) * self.grid[0]))
        top = max(self.panels[each].margins.top for each in members) + (2 * GAP if row else 0)
        return top + max(self.sizes[each][1] + self.panels[each].margins.bottom for each in members), top


def arrange(frames: Sequence[Frame], page: Page, like: Arrangement | None = None) -> Arrangement:
    """The frames of an animation are laid out `like` its first, so that they have one size and do not jitter."""
    aspects = [_picture(frame).aspect for frame in frames]
    titles = iter(titles_of([frame for frame in frames if frame.own_caption is None]))
    names = [next(titles) if frame.own_caption is None else "" for frame in frames]
    notes = [_note_on_fonts(frame, name, page) for frame, name in zip(frames, names, strict=True)]
    columns, rows = _grid(len(frames), page)
    width, height = like.cell if like else (page.width and page.width / columns, page.height and page.height / rows)
    sizes = like.sizes if like else [_fitted(frame.request.size, a) for frame, a in zip(frames, aspects, strict=True)]
    margins, room = like.margins if like else Margins(0, 0, 0, 0), sizes[0]
    letters = [f"({letter}) " if len(frames) > 1 else "" for letter in "abcdefgh"]
    # How text breaks depends on the size of the plots, and that on the room which the text takes.
    for _ in range(4):
        text_width = (width or max(_LEAST_TEXT_WIDTH, max(each for each, _ in sizes) + 100)) - 2 * _EDGE
        panels = [Panel.of(*each, text_width) for each in zip(frames, names, letters, notes, sizes, strict=False)]
        needed = [panel.margins for panel in panels] + ([like.margins] if like else [])
        margins = Margins(*map(max, zip(*needed, strict=True)))
        if not width:
            break
        across = width - margins.left - margins.right
        shape = _TALLEST_SHAPE if all(aspects) else _USUAL_SHAPE
        room = across, height - margins.top - margins.bottom if height else shape * across
        if min(room) < _LEAST_PLOT:
            raise ExplorerError("the figure's text leaves no room for its plot; choose a larger size or a smaller font")
        before, sizes = sizes, [_fitted(room, aspect) for aspect in aspects]
        if like:
            sizes = [(min(a[0], b[0]), min(a[1], b[1])) for a, b in zip(sizes, like.sizes, strict=True)]
        if sizes == before:
            break
    widest, tallest = map(max, zip(*sizes, strict=True))
    cell = (
        width or max(text_width + 2 * _EDGE, margins.left + widest + margins.right),
        height or margins.top + tallest + margins.bottom,
    )
    return Arrangement(page, panels, sizes, room, margins, cell, is_tight=not height)


def _note_on_fonts(frame: Frame, name: str, page: Page) -> str:
    """A letter that no font has would print as a box. That raises in the user's own text, but not in the file's."""
    picture, view = _picture(frame), frame.request.view
    own = "".join(filter(None, (view.title, view.x_label, view.y_label, view.bar_label)))
    texts = [own, picture.x.label, picture.y.label, frame.lacking, *picture.notes]
    if view.title is None:
        texts += [picture.title, name, frame.request.caption, frame.own_caption or ""]
    if bar := picture.colour_bar:
        texts += [bar.label, *(text for _, text in bar.ticks)]
    texts += [text for _, text in (*picture.x.ticks, *picture.y.ticks, *_keys(picture))]
    lacking = find_fonts("".join(texts))
    if not (lacking and page.needs_fonts):
        return ""
    remedy = "Install one, such as Noto Sans, for that script, or save an SVG."
    if typed := "".join(each for each in lacking if each in own):
        raise ExplorerError(f"No font on this computer has the letters {typed[:20]}. {remedy}")
    return f"No font on this computer has U+{ord(lacking[0]):04X}, which is in the file's text. {remedy}"


def _grid(count: int, page: Page) -> tuple[int, int]:
    """Columns and rows. A journal's single column has no room for two plots side by side."""
    columns = 1 if page.width and page.width < 520 else min(2, count)
    return columns, math.ceil(count / columns)


def _picture(frame: Frame) -> Picture:
    if not isinstance(frame.drawn, Picture):
        view = frame.request.view
        raise ExplorerError(f"{view.path} shows as a {view.kind}, not as a picture; export it instead")
    return frame.drawn


def _fitted(room: tuple[float, float], aspect: float | None) -> tuple[float, float]:
    width, height = room
    return (min(width, height * aspect), min(height, width / aspect)) if aspect else room


def printable(text: str) -> str:
    """A control character would make an SVG invalid."""
    return "".join(" " if unicodedata.category(each) in ("Cc", "Cs", "Cn") and each != "\n" else each for each in text)


@functools.lru_cache(maxsize=1024)
def width_of(text: str, size: float) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=families_of(text), size=size)
    lines = filter(None, printable(text).split("\n"))
    return max([0, *(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)])


def height_of(lines: Sequence[str], size: float, gap: float = 0) -> float:
    return gap + len(lines) * size * LINE if lines else 0


def wrapped(text: str, size: float, width: float) -> list[str]:
    """Breaks between words, and inside one that is too long. Nothing is left out."""
    lines = []
    for rest in printable(text).split("\n") if text else ():
        while len(rest) > 1 and (whole := width_of(rest[:400], size)) > width:
            fits = max(1, int(min(400, len(rest)) * width / whole))
            while fits > 1 and width_of(rest[:fits], size) > width:
                fits -= 1
            # Units in brackets stay in one piece.
            units = rest.rfind(" (", 0, fits + 1)
            cut = units if units > 0 and ")" not in rest[units:fits] else rest.rfind(" ", 0, fits + 1)
            if cut <= 0:  # A formula or a path breaks after one of its signs.
                fits = max(rest.rfind(sign, fits // 2, fits) + 1 for sign in ".,(/_") or fits
            lines.append(rest[:cut] if cut > 0 else rest[:fits])
            rest = rest[cut + 1 :] if cut > 0 else rest[fits:]
        lines.append(rest)
    return lines


def spaced(ticks: Ticks, per_position: float) -> Ticks:
    """Every second or third of some ticks that stand side by side, if their labels would touch."""
    ordered = sorted(ticks)
    for stride in range(1, len(ordered)):
        kept = ordered[::stride]
        spans = [(at * per_position, width_of(text, TEXT) / 2) for at, text in kept]
        if all(b - a >= first + second + GAP for (a, first), (b, second) in itertools.pairwise(spans)):
            return kept
    return ordered[:1]


def swatch_width(column: Sequence[tuple[str, list[str]]]) -> float:
    return _ARROW_SWATCH if any(colour == REFERENCE for colour, _ in column) else _SWATCH


def column_width(column: Sequence[tuple[str, list[str]]]) -> float:
    """That of a legend's column, with the gap after it."""
    return swatch_width(column) + 3 * GAP + max([0, *(width_of(line, SMALL) for _, lines in column for line in lines)])


def _keys(picture: Picture) -> list[tuple[str, str]]:
    """The legend, in which the reference arrow stands for the arrows."""
    reference = picture.reference
    return [
        (REFERENCE, f"{reference.text} ({text.removeprefix(ARROWS_OF)})")
        if reference and text.startswith(ARROWS_OF)
        else (colour, text)
        for colour, text in picture.legend
    ]


def _legend_columns(entries: Sequence[tuple[str, str]], width: float) -> list[list[tuple[str, list[str]]]]:
    """As many columns as fit."""
    broken = [(colour, wrapped(text, SMALL, width - _SWATCH - 3 * GAP) or [""]) for colour, text in entries]
    for rows in range(1, len(broken) + 1):
        columns = [broken[start : start + rows] for start in range(0, len(broken), rows)]
        if sum(map(column_width, columns)) <= width or len(columns) == 1:
            return columns
    return []
