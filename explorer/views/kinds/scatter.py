"""One variable against another, as points or, where those are too many, as their density."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.api.lazy import name_in_formula
from explorer.compute.binning import Binned
from explorer.compute.points import Area, Blend, Density, Points
from explorer.conventions import tables
from explorer.conventions.alignment import floats
from explorer.conventions.axis import HELD_CELLS
from explorer.conventions.roles import is_identifier, points_down, role_of
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.decode.namespace import Namespace
from explorer.decode.selection import Selection, as_index
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.views import colours, ticks
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.picture import SERIES_COLOURS, Dots, InView, Picture, Raster, Ruler
from explorer.views.quantities import Grid, Quantity
from explorer.views.reading_code import with_store
from explorer.views.request import Request, Sides, damage_notes
from explorer.views.scene import Scene
from explorer.views.view import View
from explorer.wording import short_number

_BIN_PX, _REACH_PX = 2, 12
_CROWD, _MOST_LAYERS = 2000, 250


def rank(scene: Scene) -> int:
    if not (scene.plottable and scene.long_axes):
        return 0
    if _unordered(scene) is not None:
        return 65 if len(scene.long_axes) == 1 and not (scene.samples or scene.parts) else 4
    if is_embedding(scene):
        return 65 if "/obsm/" in scene.array.path or scene.array.info.name.lower().endswith(("umap", "tsne")) else 4
    return 4 if scene.array.dtype.names and len(scene.parts) > 1 else 1


def _unordered(scene: Scene) -> Array | None:
    """The coordinate of an axis that a line or an image can show only by index."""
    axes = (scene.axes[number] for number in scene.long_axes)
    found = (axis.coordinate for axis in axes if axis.coordinate and not axis.placed and axis.coordinate.numeric)
    usable = (each for each in found if each.shape[0] in scene.shape and not is_identifier(each))
    return next(
        (
            each
            for each in usable
            if scene.array.namespace.remember(("varies", each.identity), functools.partial(_varies, each))
        ),
        None,
    )


def _varies(coordinate: Array) -> bool:
    """One that is constant, or was never written, places nothing. A long one is judged by a few cells."""
    length = coordinate.shape[0]
    values = floats(coordinate, slice(None, None, 1 if length <= HELD_CELLS else length // 64))
    return len(np.unique(values[np.isfinite(values)])) > 1


def is_embedding(scene: Scene) -> bool:
    """Whether it has a row for each of many points, and a column for each of their few coordinates."""
    if len(scene.shape) != 2 or scene.parts or scene.axes[1].coordinate or scene.with_role("t") is not None:
        return False
    return scene.shape[1] > 1 and ("/obsm/" in scene.array.path or scene.shape[1] <= 3 < scene.shape[0] / 4)


def column_name(path: str, column: int) -> str:
    return f"{name_in_formula(path) if path.startswith('/') else f'({path})'}[:, {column}]"


def roles(scene: Scene, view: View) -> tuple[str, str | None, str | None]:
    """The names of what runs across, of what runs up, and of what gives the colours."""
    across, up, colour = (view.against, None, None) if view.against else _usual_roles(scene, view)
    if view.against and is_embedding(scene) and view.against == column_name(view.path or "", 0):
        up = column_name(view.path or "", 1)
    return across, view.up or up, (colour if view.colour_by is None else view.colour_by) or None


def _usual_roles(scene: Scene, view: View) -> tuple[str, str | None, str | None]:
    if is_embedding(scene):
        return column_name(view.path or "", 0), column_name(view.path or "", 1), None
    if scene.array.dtype.names and (others := [name for name in scene.parts if name != view.part]):
        return others[0], None, None
    if first := _unordered(scene):
        motors = [
            each.array.path
            for each in scene.coords.every
            if each.long_axes and each.array.numeric and each.array.path != first.path and len(scene.long_axes) == 1
            if units_of(each.array.info) == units_of(first.info) and role_of(each.array) != "t"
        ]
        return (first.path, motors[0], view.path) if motors and not first.time else (first.path, None, None)
    axis = scene.axes[scene.long_axes[-1]]
    is_usable = axis.coordinate and axis.coordinate.numeric and axis.coordinate.shape[0] == axis.length
    return axis.coordinate.path if axis.coordinate and is_usable else axis.name, None, None


@dataclass(frozen=True, eq=False)
class Scatter:
    """The points of a view. Once it has their `density`, it tells the readout and the exports what is on screen."""

    request: Request
    grid: Grid
    quantities: tuple[Quantity, ...]
    """Across, up, and perhaps the colours."""
    points: Points
    density: Density | None = None

    @classmethod
    def of(cls, request: Request) -> "Scatter":
        view, grid = request.view, Grid(request, may_grow=True)
        across, up, colour = roles(request.scene, view)
        found = tuple(map(grid.quantity, (across, up, colour) if colour else (across, up)))
        used, sliders = {axis for each in found for axis in each.laid.axes}, request.slider_axes

        def cells(axis: int) -> range:
            if axis >= len(view.index):
                return range(grid.shape[axis])
            is_whole = axis in used and axis not in sliders
            return request.cells_along(axis) if is_whole else range(view.index[axis], view.index[axis] + 1)

        is_log = view.log_axes in ("x", "both"), view.log_axes in ("y", "both")
        for each, wanted in zip(found, is_log, strict=False):
            if wanted and (each.array.time or each.flags):
                raise ExplorerError(f"{each.name} holds dates or categories, which have no log scale")
        box = tuple(map(cells, range(len(grid.shape))))
        return cls(request, grid, found, Points(tuple(each.laid for each in found), box, is_log))

    @property
    def blend(self) -> Blend | None:
        if len(self.quantities) < 3:
            return None
        flags = self.quantities[2].flags
        if 0 < len(flags.categories) <= colours.LEVELS:
            return tuple(sorted(map(float, flags.categories)))
        return "max" if flags or self.request.view.pixels == "max" else "mean"

    @property
    def _drawn(self) -> Density:
        assert self.density
        return self.density

    @property
    def about(self) -> str:
        counted = f"{self._drawn.counts.sum():,} points"
        if self._drawn.listed or not self.blend:
            return counted
        return f"{counted} · {self._blend_word} in each bin"

    @property
    def _blend_word(self) -> str:
        return "commonest" if isinstance(self.blend, tuple) else "maximum" if self.blend == "max" else "mean"

    def readout(self, x: float, y: float, job: Job) -> dict[str, str] | None:
        (x0, x1, y0, y1), listed = self._drawn.area, self._drawn.listed
        if not listed:
            return self._bin_readout((x - x0) / (x1 - x0), (y - y0) / (y1 - y0))
        width, height = self.request.size
        across, up = (each.astype(np.float64) for each in listed.values[:2])
        apart = np.hypot((across - x) / (x1 - x0) * width, (up - y) / (y1 - y0) * height)
        if apart.min(initial=np.inf) > _REACH_PX:
            return None
        cell = listed.cells[apart.argmin()].tolist()
        texts = [f"{each.name} {each.text_at(cell, job)}" for each in self.quantities]
        value = texts.pop(-1)
        axes = self.request.scene.axes
        texts_along = [n for n in self._spanned if n < len(axes) and (each := axes[n].coordinate) and not each.numeric]
        named = [axes[n].text(cell[n]) for n in texts_along]
        used = {axis for each in self.quantities for axis in each.laid.axes}
        index = ", ".join(str(at) if axis in used else ":" for axis, at in enumerate(cell))
        return {"value": value, "place": ", ".join(texts), "index": f"[{index}]", "remark": ", ".join(named)}

    def _bin_readout(self, across: float, up: float) -> dict[str, str] | None:
        drawn = self._drawn
        row, column = (math.floor(share * count) for share, count in zip((up, across), drawn.counts.shape, strict=True))
        if not (0 <= across < 1 and 0 <= up < 1 and (count := int(drawn.counts[row, column]))):
            return None
        sides = []
        for side, at in enumerate((column, row)):
            low, high = drawn.area[2 * side : 2 * side + 2]
            ends = low + np.array([at, at + 1]) * (high - low) / drawn.counts.shape[1 - side]
            sides.append(_range_text(self.quantities[side], 10**ends if self.points.logarithmic[side] else ends))
        remark = ""
        if drawn.third is not None:
            each, value = self.quantities[2], float(drawn.third[row, column])
            text = "missing" if math.isnan(value) else each.flags.meaning(value) or _value_text(each, value, 6)
            remark = f"{self._blend_word} {each.name} {text} {each.units}".strip()
        counted = f"{count:,} point{'' if count == 1 else 's'}"
        return {"value": counted, "place": ", ".join(sides), "index": "", "remark": remark}

    @property
    def _spanned(self) -> list[int]:
        return [axis for axis, cells in enumerate(self.points.cells) if len(cells) > 1]

    def summarised(self, job: Job) -> tuple[Array, Callable[[], InView]]:
        count = int(self._drawn.counts.sum()) if self.request.view.zoom else self.points.size
        return self.quantities[1].array, lambda: (*self.points.y_within(self._drawn.area), count)

    def _columns(self, job: Job, most_bytes: int) -> list[tuple[str, np.ndarray, Quantity | None]]:
        """The indices of the points in view, and then each quantity, under names that differ."""
        count = int(self._drawn.counts.sum())
        if count * 8 * (len(self.grid.shape) + len(self.quantities)) > most_bytes:
            raise ExplorerError(f"{count:,} points are in view, which are too many to list; zoom in")
        listed = self.points.within(self._drawn.area, job)
        found: dict[str, tuple[np.ndarray, Quantity | None]] = {
            f"{self.grid.names[axis]}_index": (listed.cells[:, axis], None) for axis in self._spanned
        }
        for role, each, values in zip(("x", "y", "colour"), self.quantities, listed.values, strict=False):
            is_plain = each.name.isidentifier() and each.name not in (*found, "point")
            found[each.name if is_plain else role] = _own_values(each, values, listed.cells, job), each
        return [(name, *each) for name, each in found.items()]

    def as_xarray(self, job: Job, most_bytes: int) -> Any:
        import xarray as xr

        columns = self._columns(job, most_bytes)
        found = {
            name: ("point", values, {"units": each.units} if each and each.units else {})
            for name, values, each in columns
        }
        name = columns[len(self._spanned) + 1][0]
        _, values, attrs = found.pop(name)
        return xr.DataArray(values, found, "point", name, attrs)

    def saved(self, job: Job, most_bytes: int, as_rows: bool) -> Array:
        def column(name: str, values: np.ndarray, each: Quantity | None) -> tables.Column:
            if is_text := bool((each and each.flags.categories) or values.dtype == object):
                used, positions = np.unique(values, return_inverse=True)
                names = each.flags.meaning if each and each.flags.categories else str
                values = tables.objects(names(at) or None for at in used.tolist())[positions]
            return tables.Column(name, len(values), values.dtype, lambda rows: values[as_index(rows.pick)], is_text)

        source = self.request.scene.array.chunks
        chunks = tables.table("/points", [column(*each) for each in self._columns(job, most_bytes)], source).chunks
        chunks.identity = object()
        return Array(chunks, namespace=Namespace((chunks,), {}))

    def code(self, name: str, imports: set[str]) -> list[str]:
        names = [f"{name}_x", name, f"{name}_colour"][: len(self.quantities)]
        shape = tuple(map(len, self.points.cells))
        reading = [
            f"{own} = {each.reading(self.points.cells)}" for own, each in zip(names, self.quantities, strict=True)
        ]
        lines, tests = with_store(self.request.scene.array, reading, imports), []
        for own, each in zip(names, self.quantities, strict=True):
            is_masked = each.array.recipe.needs_mask and not (each.array.time or each.reads_as_names)
            filled = f"np.ma.filled({own}.astype(float), np.nan)" if is_masked else own
            lines.append(f"{own} = np.broadcast_to({filled}, {shape})")
        for side, (own, each) in enumerate(zip(names[:2], self.quantities, strict=False)):
            ends, is_log = np.array(self._drawn.area[2 * side : 2 * side + 2]), self.points.logarithmic[side]
            if time := each.array.time:
                imports.update(["import cftime"] if time.dtype == object else [])
                low, high = map(repr, time.decode(ends))
            else:
                low, high = (f"np.float64({at!r})" for at in (10 ** ends.clip(max=308) if is_log else ends).tolist())
            if each.reads_as_names:
                shown = [text for code, text in each.flags.categories.items() if ends[0] <= code <= ends[1]]
                tests.append(
                    f"np.array([each is not None and str(each) in {shown!r} for each in {own}.flat]).reshape({shape})"
                )
            elif self.request.view.zoom:
                tests.append(f"({own} >= {low}) & ({own} <= {high})")
            else:
                tests.append(
                    f"({own} == {own})" if time else f"np.isfinite({own})" + (f" & ({own} > 0)" if is_log else "")
                )
        lines.append(f"in_view = {' & '.join(tests)}")
        return [*lines, f"{', '.join(names)} = {', '.join(f'{own}[in_view]' for own in names)}"]


def _own_values(each: Quantity, floats: np.ndarray, cells: np.ndarray, job: Job) -> np.ndarray:
    """Dates as dates, and integers as integers if none is missing."""
    array = each.array
    is_rounded = array.recipe.dtype.kind in "iu" and np.fmax.reduce(np.abs(floats), initial=0) >= 2**53
    if is_rounded:  # A double does not hold every such integer, as for times in nanoseconds.
        used = [np.unique(side, return_inverse=True) for side in cells.T]
        selection = Selection.in_storage_order(each.laid.picks([picks for picks, _ in used]))
        where = tuple(0 if axis is None else used[axis][1] for axis in each.laid.axes)
        return array.read(selection, "mask", job)[where]
    if array.time:
        return array.time.decode(floats)
    return floats if np.isnan(floats).any() else floats.astype(array.recipe.dtype)


def _value_text(each: Quantity, value: float, digits: int) -> str:
    if each.array.time:
        return str(each.array.time.decode(np.array(value))[()])[:19].replace("T", " ")
    return f"{value:.{digits}g}"


def _range_text(each: Quantity, ends: np.ndarray) -> str:
    if name := each.flags.meaning(round(ends.mean())):
        return f"{each.name} {name}"
    digits = 2 + math.ceil(math.log10(np.abs(ends).max() / max(ends[1] - ends[0], 1e-300) + 1))
    return f"{each.name} {' to '.join(_value_text(each, at, digits) for at in ends)} {each.units}".strip()


def draw(request: Request) -> Picture:
    scatter, zoom = Scatter.of(request), request.view.zoom
    points, blend, job = scatter.points, scatter.blend, request.job
    # Each bin counts each category, so with many of those the bins are larger.
    side = _BIN_PX * math.sqrt(max(1, len(blend) / colours.MOST_CATEGORIES if isinstance(blend, tuple) else 1))
    shape = max(1, round(request.size[1] / side)), max(1, round(request.size[0] / side))

    def show(so_far: Density) -> None:
        assert request.preview
        request.preview(_picture(scatter, so_far, points.survey(job).home if zoom else so_far.area, is_draft=True))

    draft = show if request.preview else None
    density = points.density(zoom, shape, blend, job, draft) if zoom else points.overview(shape, blend, job, draft)
    survey = points.survey(job)
    picture = _picture(scatter, density, survey.home if zoom else density.area)
    picture.notes += damage_notes(Binned({}, None, survey.damage))
    if survey.unplaced:
        picture.notes.append(f"{survey.unplaced:,} points are not above zero, and have no place on a log scale.")
    if survey.is_empty:
        picture.notes.append("No cell has both values here.")
    return picture


def _picture(scatter: Scatter, density: Density, home: Area, is_draft: bool = False) -> Picture:
    scatter, listed = replace(scatter, density=density), density.listed
    picture = Picture(
        x=_ruler(scatter, 0, density.area), y=_ruler(scatter, 1, density.area), home=home, gathered=scatter
    )
    picture.about, picture.readout = scatter.about, scatter.readout
    size = float(np.interp(math.log10(len(listed.cells) + 1), (2, 4.3), (7, 2.5))) if listed else 0
    if listed and not (scatter.blend and len(listed.cells)):
        picture.dots.append(Dots(listed.values[0], listed.values[1], SERIES_COLOURS[0], size))
        return picture
    filled = density.counts > 0
    values = listed.values[2] if listed else (density.counts if density.third is None else density.third)[filled]
    colouring = _colouring(scatter, values.astype(np.float64), picture.notes)
    codes = colours.mark_states(colouring.codes, values, None, None)
    if listed:
        for code, chosen in _layers(codes):
            picture.dots.append(Dots(listed.values[0][chosen], listed.values[1][chosen], colouring.palette[code], size))
    else:
        pixels = np.full(filled.shape, colours.OUTSIDE, np.uint8)
        pixels[filled] = codes
        picture.raster = Raster(pixels, density.area)
    scale = colouring.scale
    picture.palette, picture.colour_bar, picture.cmap = colouring.palette, colouring.bar, colouring.cmap
    picture.legend = [*colouring.legend, *colours.state_legend(codes)]
    if scale:
        picture.limits, picture.scale = (scale.low, scale.high), scale.name
    # Counts change with each zoom, so their limits are not held.
    picture.settled = colouring.settled and bool(scatter.blend) and not is_draft
    return picture


def _layers(codes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Groups of points with one colour. Where points crowd, the colours take turns, so that none hides the others."""
    groups = [(code, np.flatnonzero(codes == code)) for code in np.unique(codes).tolist()]
    if len(codes) > _CROWD:
        turns = max(1, min(8, _MOST_LAYERS // len(groups)))
        groups = [(code, found[turn::turns]) for code, found in groups for turn in range(turns)]
        groups = [groups[at] for at in np.random.default_rng(0).permutation(len(groups))]
    return sorted(groups, key=lambda group: group[0] != colours.MISSING)


def _colouring(scatter: Scatter, values: np.ndarray, notes: list[str]) -> colours.Colouring:
    request, view = scatter.request, scatter.request.view
    third = scatter.quantities[2] if scatter.blend else None
    named = third.flags.categories if third and not (view.cmap or view.levels) else {}
    if colours.MOST_CATEGORIES < len(named) <= colours.LEVELS:
        return colours.by_many_categories(named, values)
    if len(named) > colours.LEVELS:
        notes.append(f"{len(named):,} categories are too many for a colour each, so they are coloured by their number.")
    if third and third.scene:
        request = replace(request, scene=third.scene, view=replace(view, part=None))
    elif third:
        request = replace(request, view=replace(view, part=third.name))
    else:
        fitted = view.limits or (1.0, max(10.0, float(values.max(initial=1))))
        own = replace(view, part="count", cmap=view.cmap or "viridis", scale=view.scale or "log", limits=fitted)
        request = replace(request, view=own)
    found = colours.colour(request, values, notes, "Every value")
    if third and found.legend:  # The numbers behind a table's categories mean nothing.
        names = {f"{code:.15g} {name}"[:60].strip(): name for code, name in third.flags.categories.items()}
        return replace(found, legend=tuple((colour, names.get(text, text)) for colour, text in found.legend))
    return replace(found, bar=found.bar and replace(found.bar, label=third.label if third else "points in a bin"))


def _ruler(scatter: Scatter, side: int, area: Area) -> Ruler:
    each, (low, high) = scatter.quantities[side], area[2 * side : 2 * side + 2]
    most, names = scatter.request.size[side] / (55 if side else 110), each.flags.categories
    if scatter.points.logarithmic[side]:
        ends = 10 ** np.clip([low, high], -300, 300)
        marks = [(math.log10(at), text) for at, text in ticks.logarithmic(ends[0], ends[1], most) if at > 0]
    elif each.array.time:
        marks = ticks.dates(low, high, most, each.array.time)
    else:
        marks = ticks.linear(low, high, most * (2 if names else 1), whole=bool(names))
        marks = [(at, names.get(at, short_number(at))[:12]) for at, _ in marks] if names else marks
    is_down = side == 1 and each.scene and points_down(each.array)
    start, end = (high, low) if is_down else (low, high)
    return Ruler(each.label, start, end, marks, is_log=scatter.points.logarithmic[side], time=each.array.time)


def sides(request: Request) -> Sides:
    across, up, *_ = Scatter.of(request).quantities
    return across.array, up.array


def check(request: Request) -> None:
    Scatter.of(request)


_CAN = Capabilities(plot=True, pair_values=True)
KIND = Kind(
    "scatter",
    rank,
    lambda scene: (None, None),
    draw,
    _CAN,
    order=3,
    asked_by=("against", "up", "colour_by", "log_axes"),
    check=check,
    sides=sides,
    is_offered=lambda scene: rank(scene) > 1,
)
