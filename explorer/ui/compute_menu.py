"""The Compute menu: the common formulas, each written for what is on screen."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from explorer.api.lazy import call_text, name_in_formula
from explorer.api.resolving import OpenOther, array_at
from explorer.conventions import unit_algebra
from explorer.conventions.axis import Axis
from explorer.conventions.earth.geometry import Rectilinear
from explorer.conventions.flags import Flags
from explorer.conventions.vectors import vector_pairs
from explorer.decode.selection import Pick, as_array
from explorer.errors import CancelledError, ExplorerError, FileChangedError, FormulaError
from explorer.job import Job
from explorer.store.model import VariableInfo
from explorer.ui.controls import button, formula_button
from explorer.ui.drawing import Response
from explorer.ui.messages import Button
from explorer.ui.neighbours import variables_beside
from explorer.ui.toolbar import operand_text
from explorer.views.picture import Picture
from explorer.views.region import Region, in_box, in_view
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import Rectangle

_Entry = tuple[str, str]
"""A label and its formula."""
_MOST_FLAGS = _MOST_GRID_FILES = 12
_GRID_FILE = re.compile(r"grid|mesh|init|static|invariant|restart|out2d|_net\b|scrip", re.IGNORECASE)
_NINO_34 = {"lat": slice(-5, 5), "lon": slice(-170, -120)}
_COMMON_UNITS = (
    *("K", "degC", "degF", "Pa", "hPa", "m s-1", "km h-1", "knot", "mm day-1", "m", "km", "mm"),
    *("kg m-2 s-1", "kg m-2 day-1", "K decade-1"),
)
_STATISTICS = {"sum": "Sum", "min": "Minimum", "max": "Maximum", "std": "Standard deviation"}


def compute_menu(
    response: Response, open_other: OpenOther, job: Job, files_beside: Callable[[], list[str]] = list
) -> list[tuple[str, list[Button]]]:
    """Groups of buttons. It reads coordinates at most, and offers only the formulas that can be worked out."""
    assert response.snapshot and response.frame
    snapshot, request, drawn = response.snapshot, response.frame.request, response.frame.drawn
    if request.is_derived or request.view.raw:
        return _reductions_of_the_view(request)
    scene, ours = request.scene, operand_text(response)
    beside = variables_beside(scene.array, job)

    def shape_of(formula: str) -> tuple[int, ...] | None:
        job.check()
        try:
            return array_at(snapshot, formula, False, scene.array.device, open_other).shape
        except FormulaError:
            return None

    def selections() -> Iterator[_Entry]:
        if not (isinstance(drawn, Picture) and request.shown) or drawn.gathered:
            return
        regions = [("The box", in_box(request, drawn), request.view.box)] if request.view.box else []
        regions += [("The region in view", in_view(request, drawn), request.view.zoom)] if request.view.zoom else []
        for label, region, area in regions:
            for call, shape in _selecting(request, drawn, region, area):
                if shape != scene.shape and (found := shape_of(f"{ours}.{call}")) and shape in (None, found):
                    yield label, f"{ours}.{call}"
                    break
        if scene.geometry and _covers(scene, _NINO_34):
            yield "Niño-3.4 region", f"{ours}.{call_text('sel', **_NINO_34)}"

    groups = {
        "Grid from": _grid_files(ours, files_beside(), open_other) if scene.may_lack_grid_file else (),
        "Select": selections(),
        "Average": _means(scene, ours),
        "In time": _in_time(scene, ours),
        **_statistics(request, ours),
        "Combine": _speeds(scene, beside) if not response.formula else (),
        "Mask": _masks(scene, ours, beside),
        "Convert to": _conversions(scene, ours),
    }
    offered = [
        (title, [formula_button(label, formula) for label, formula in entries if shape_of(formula) is not None])
        for title, entries in groups.items()
    ]
    return [(title, buttons) for title, buttons in offered if buttons]


def _reductions_of_the_view(request: Request) -> list[tuple[str, list[Button]]]:
    """No formula stands for raw values, a part or a comparison as they are on screen, so the view reduces those."""
    view = request.view
    if not request.can.derive:
        return []
    names = {"mean": "Mean", **_STATISTICS, "missing": "Missing share"}
    return [
        (
            f"Over {request.scene.axes[axis].name}",
            [
                button(label, {"reduce": [*view.reduce, axis], "reduction": name})
                for name, label in names.items()
                if not view.reduce or name == view.reduction
            ],
        )
        for axis in request.free_axes
    ]


def _dim(scene: Scene, axis: int) -> str:
    return scene.array.dims[axis].name


def _selecting(
    request: Request, picture: Picture, region: Region, area: Rectangle
) -> Iterator[tuple[str, tuple[int, ...] | None]]:
    """Calls that may take the region's cells, the most readable first, each with the shape that it must give."""
    scene, projection = request.scene, picture.projection
    if not region.count:
        return
    shape = tuple(len(region.picks[axis]) if axis in region.picks else n for axis, n in enumerate(scene.shape))
    cut = {axis: region.in_order(axis) for axis in sorted(region.picks) if shape[axis] < scene.shape[axis]}
    if region.runs is None:
        if all(scene.axes[axis].in_degrees and scene.axes[axis].placed for axis in cut):
            ends = {_dim(scene, axis): _degrees(scene.axes[axis], cells) for axis, cells in cut.items()}
            yield call_text("sel", **ends), shape
        if all(isinstance(cells, range) for cells in cut.values()):
            spans = {_dim(scene, axis): slice(int(cells[0]), int(cells[-1]) + 1) for axis, cells in cut.items()}
            yield call_text("isel", **spans), shape
    if projection and projection.flat and not isinstance(request.geometry, Rectilinear):
        west, east, south, north = map(_short, area)
        yield call_text("sel", lat=slice(south, north), lon=slice(west, east)), None


def _degrees(axis: Axis, cells: Pick) -> slice:
    """From the outer edge of the first cell to that of the last, eastwards or northwards."""
    starts, stops = axis.bounds(as_array(cells)[[0, -1]])
    low, high = (starts[0], stops[1]) if axis.rising else (stops[1], starts[0])
    return slice(_short(low), _short(high + 360 if high < low else high))


def _short(number: float) -> float:
    rounded = float(f"{number:.7g}")
    return int(rounded) if rounded.is_integer() else rounded


def _covers(scene: Scene, box: dict[str, slice]) -> bool:
    """Whether the grid reaches all four corners, so that a part of a named region is never taken for the whole."""
    assert scene.geometry
    lon, lat = np.meshgrid(*([box[name].start + 0.01, box[name].stop - 0.01] for name in ("lon", "lat")))
    return bool((np.concatenate(scene.geometry.locate(lon.ravel(), lat.ravel())) >= 0).all())


def _grid_files(ours: str, names: list[str], open_other: OpenOther) -> Iterator[_Entry]:
    """Each must be opened to tell whether it fits, so only the likeliest are tried."""
    labels = {name: name.rpartition("/")[2] for name in names}
    for name in sorted(names, key=lambda each: not _GRID_FILE.search(labels[each]))[:_MOST_GRID_FILES]:
        try:
            open_other(name)
        except CancelledError:
            raise
        except ExplorerError:
            continue
        yield labels[name], f"{ours}.with_grid(file({name!r}))"


def _means(scene: Scene, ours: str) -> Iterator[_Entry]:
    for label, role in (("Time mean", "t"), ("Zonal mean", "lon")):
        if (axis := scene.with_role(role)) is not None:
            yield label, f"{ours}.{call_text('mean', _dim(scene, axis))}"
    if scene.places or scene.with_role("lat") is not None:
        yield "Area mean", f"{ours}.area_mean()"


def _in_time(scene: Scene, ours: str) -> Iterator[_Entry]:
    if (axis := scene.with_role("t")) is None:
        return
    time = _dim(scene, axis)
    yield "Climatology", f"{ours}.{call_text('groupby', f'{time}.month')}.mean()"
    yield "Anomaly", f"{ours}.{call_text('anomaly', f'{time}.month')}"
    yield "Trend", f"{ours}.{call_text('trend', time)}"
    yield "Yearly means", f"{ours}.{call_text('resample', **{time: 'YS'})}.mean()"


def _statistics(request: Request, ours: str) -> dict[str, list[_Entry]]:
    """Over each dimension that has a slider, and over those on screen together."""
    scene, groups = request.scene, {}
    for axes in filter(None, [*([axis] for axis in request.free_axes), sorted(request.shown)]):
        names = [_dim(scene, axis) for axis in axes]
        dims = names if len(names) > 1 else names[0]
        # Those under Average are not repeated, and a mean over latitudes needs its weights.
        has_mean = not any(
            scene.axes[axis].role in ("t", "lon", "lat") or (scene.places and axis in scene.places.horizontal)
            for axis in axes
        )
        methods = {"mean": "Mean", **_STATISTICS} if has_mean else _STATISTICS
        entries = [(label, f"{ours}.{call_text(name, dims)}") for name, label in methods.items()]
        missing = "Missing share", f"{ours}.isnull().{call_text('mean', dims)}"
        groups[f"Over {' and '.join(scene.axes[axis].name for axis in axes)}"] = [*entries, missing]
    return groups


def _speeds(scene: Scene, beside: list[VariableInfo]) -> Iterator[_Entry]:
    paths = {node.name: node.path for node in beside if node.shape == scene.shape}
    for label, pair in vector_pairs(paths):
        if scene.array.path in pair:
            yield f"Speed from {label}", f"hypot({', '.join(map(name_in_formula, pair))}).rename('speed')"


def _masks(scene: Scene, ours: str, beside: list[VariableInfo]) -> Iterator[_Entry]:
    dims = {dim.name for dim in scene.array.dims}
    for node in beside:
        if not node.dims or not dims.issuperset(dim.name for dim in node.dims):
            continue
        name = name_in_formula(node.path)
        if not (node.enum or node.dtype == bool or "flag_meanings" in node.attrs):
            if "mask" in node.name.lower() and node.dtype.kind in "iuf":
                yield f"Keep where {node.name} is not 0", f"{ours}.where({name} != 0)"
            continue
        try:
            flags = Flags.of(array_at(scene.array.snapshot, node.path, False, scene.array.device))
        except FileChangedError:
            raise
        except ExplorerError:
            continue
        for meaning in list(flags.categories.values())[:_MOST_FLAGS]:
            yield f"Keep where {node.name} is {meaning}", f"{ours}.where({name} == {meaning!r})"
        for *_, meaning in flags.masks[:_MOST_FLAGS]:
            yield f"Hide where {node.name} has {meaning}", f"{ours}.where(~{name}.{call_text('flag', meaning)})"


def _conversions(scene: Scene, ours: str) -> Iterator[_Entry]:
    for units in _COMMON_UNITS if scene.units else ():
        try:
            if unit_algebra.conversion(scene.units, units) != (1, 0):
                yield units, f"{ours}.{call_text('to_units', units)}"
        except ExplorerError:
            continue
