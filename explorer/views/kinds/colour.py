"""Colour images: those stored as RGB or RGBA, and those mixed from any three variables or bands."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.binning import Binned
from explorer.conventions.alignment import as_floats
from explorer.conventions.earth.geometry import Rectilinear
from explorer.decode.selection import Pick, Selection, as_index
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Cell
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.kinds.image import axes as image_axes
from explorer.views.painting import framed
from explorer.views.picture import Drawn, Picture, Raster, Stroke
from explorer.views.placement import Placement, on_axes
from explorer.views.quantities import Grid, Quantity, band_of
from explorer.views.reading_code import indices_text, span_over, with_store
from explorer.views.readout import place_text
from explorer.views.region import in_view
from explorer.views.request import Request, damage_notes
from explorer.views.scales import Scale, fitting_scale
from explorer.views.scene import Scene
from explorer.views.unit_text import typeset
from explorer.wording import short_number

CHANNELS = {"red": "#e03131", "green": "#2f9e44", "blue": "#3b6fe0"}
_TRIM_PERCENT, _SURVEY_BINS = 2, 512


def rank(scene: Scene) -> int:
    if not scene.plottable:
        return 0
    return 90 if scene.hints.colour_axis is not None else 1 if len(scene.long_axes) > 1 else 0


def axes(scene: Scene) -> tuple[int, int]:
    if scene.hints.colour_axis is None:
        return image_axes(scene)
    up, across = [axis for axis in range(len(scene.shape)) if axis != scene.hints.colour_axis][-2:]
    return scene.hints.plane or (up, across)


def draw(request: Request) -> Picture:
    return mix(request, on_axes(request))


def mix(request: Request, placement: Placement, backdrop: tuple[Stroke, ...] = ()) -> Picture:
    picture = (_stored if _is_stored(request) else _mixed)(request, placement)
    picture.backdrop = backdrop
    return picture


def start(request: Request, drawn: Drawn) -> dict[str, Any]:
    """The same channels are shown as an image and on a map."""
    return {"channels": request.view.channels, "bands": request.view.bands}


def _is_stored(request: Request) -> bool:
    return request.scene.hints.colour_axis is not None and not (request.view.channels or request.view.bands)


def _stored(request: Request, placement: Placement) -> Picture:
    array, channel = request.values(), request.scene.hints.colour_axis
    assert channel is not None
    selection = array.select(request.key({**placement.picks, channel: range(array.shape[channel])}))
    binned = request.bins(array, selection, placement.factors, ("mean",))
    values = np.nan_to_num(binned.layers["mean"])
    # Bytes run to 255, and floats usually to 1. Anything else is stretched to its brightest value.
    brightest = float(values.max())
    full = 255 if array.dtype == np.uint8 else 1 if brightest <= 1 else max(255, brightest)
    low, high = request.view.limits or (0, full)
    rgba = np.full((*np.moveaxis(values, channel, -1).shape[:-1], 4), 255, np.uint8)
    rgba[..., : array.shape[channel]] = (
        np.moveaxis((values - low) * (255 / (high - low)), channel, -1).round().clip(0, 255)
    )
    states = None if binned.cells is None else np.moveaxis(binned.cells, channel, -1)
    return _picture(placement, np.expand_dims(rgba, channel), states, binned)


def _picture(placement: Placement, rgba: np.ndarray, states: np.ndarray | None, binned: Binned) -> Picture:
    """`rgba` has the bins with every axis of the variable, and `states` a `Cell` for each channel of each bin."""
    legend = []
    for state, code in ((Cell.UNWRITTEN, colours.UNWRITTEN), (Cell.DAMAGED, colours.DAMAGED)):
        if states is not None and (marked := (states == state).any(axis=-1)).any():
            rgba[marked.reshape(rgba.shape[:-1])] = _bytes_of(code)
            legend.append(colours.STATES[code])
    pixels = placement.lay(rgba.view(np.uint32)[..., 0], 0)
    step = int(np.ceil(np.sqrt(pixels.size / 2e6)))  # Four bytes a pixel must still fit in one message.
    raster = Raster(np.ascontiguousarray(pixels[::step, ::step]), placement.extent)
    return framed(placement, raster, binned, damage_notes(binned), legend=legend)


def _bytes_of(code: int) -> list[int]:
    return list(bytes.fromhex(colours.STATES[code][0][1:] + "ff"))


def channels_of(request: Request) -> list[Quantity]:
    scene, view, grid = request.scene, request.view, Grid(request)
    if view.channels:
        return list(map(grid.quantity, view.channels))
    if not view.bands:
        raise ExplorerError(
            f"{scene.array.info.name} is no colour image; choose its three `bands`, or three `channels`"
        )
    axis, *positions = view.bands
    if axis not in range(len(scene.shape)) or axis in request.shown:
        raise ExplorerError(
            f"bands must lie along an axis of {scene.array.info.name} that is not on screen, not {axis}"
        )
    if not all(0 <= at < scene.shape[axis] for at in positions):
        raise ExplorerError(f"{scene.axes[axis].name} has the bands 0 to {scene.shape[axis] - 1}, not {positions}")
    return [band_of(grid.quantity(None), scene, axis, at) for at in positions]


def _mixed(request: Request, placement: Placement) -> Picture:
    """A channel's range is that of its whole frame, so that a zoom does not change the colours."""
    channels, view = channels_of(request), request.view
    whole = {axis: range(request.scene.shape[axis]) for axis in request.shown}
    coarse = {axis: -(-len(cells) // _SURVEY_BINS) for axis, cells in whole.items()}
    shape = [-(-len(placement.picks[n]) // placement.factors[n]) if n in whole else 1 for n in range(len(view.index))]
    rgba, states = np.full((*shape, 4), 255, np.uint8), np.zeros((*shape, 3), np.uint8)
    missing, legend, notes, every = np.zeros(shape, bool), [], list[str](), []
    for number, (each, colour) in enumerate(zip(channels, CHANNELS.values(), strict=True)):
        every.append(binned := _bins(request, each, placement.picks, placement.factors))
        values = _written(binned)
        is_whole = not view.zoom and all(placement.factors[axis] == coarse[axis] for axis in whole)
        surveyed = values if is_whole or view.limits else _written(_bins(request, each, whole, coarse))
        scale: Scale = fitting_scale(view.scale or "linear", surveyed, view.limits, _TRIM_PERCENT, notes)[0]
        values = each.laid.laid_out(values, len(shape))
        rgba[..., number] = np.nan_to_num(scale.fractions(values).clip(0, 1) * 255).round()
        missing |= np.isnan(values)
        if binned.cells is not None:
            states[..., number] = each.laid.laid_out(binned.cells, len(shape))
        legend.append(
            (
                colour,
                f"{each.name}: {short_number(scale.low)} to {short_number(scale.high)} {typeset(each.units)}".strip(),
            )
        )
    rgba[missing] = _bytes_of(colours.MISSING)
    damage = tuple(found for binned in every for found in binned.damage)
    picture = _picture(placement, rgba, states, replace(every[0], damage=damage))
    is_missing = (missing & ~states.any(axis=-1)).any()
    picture.legend = [*legend, *([colours.STATES[colours.MISSING]] if is_missing else []), *picture.legend]
    picture.notes += notes
    picture.gathered = mixture = Mixture(request, picture, channels)
    picture.readout = mixture.readout
    return picture


def _cells(request: Request, picks: dict[int, Any]) -> list[Pick]:
    return [picks.get(axis, range(at, at + 1)) for axis, at in enumerate(request.view.index)]


def _bins(request: Request, each: Quantity, picks: dict[int, Any], factors: dict[int, int]) -> Binned:
    own = {number: factors.get(axis, 1) for number, axis in enumerate(each.laid.axes) if axis is not None}
    selection = Selection.in_storage_order(each.laid.picks(_cells(request, picks)))
    return request.bins(each.array, selection, own, ("mean",))


def _written(binned: Binned) -> np.ndarray:
    values = binned.layers["mean"]
    return values if binned.cells is None else np.where(binned.cells == 0, values, np.nan)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Tells the readout and the exports of the three channels on screen."""

    request: Request
    picture: Picture
    channels: list[Quantity]

    def readout(self, x: float, y: float, job: Job) -> dict[str, str] | None:
        assert self.picture.locate
        found = {axis: int(each[0]) for axis, each in self.picture.locate(np.array([x]), np.array([y])).items()}
        if min(found.values()) < 0:
            return None
        cell = tuple(found.get(axis, at) for axis, at in enumerate(self.request.view.index))
        index = ", ".join(":" if axis in self.request.whole_axes else str(at) for axis, at in enumerate(cell))
        return {
            "value": ", ".join(each.text_at(cell, job) for each in self.channels),
            "place": place_text(self.request, cell),
            "index": f"[{index}]",
            "remark": ", ".join(each.name for each in self.channels),
        }

    def summarised(self, job: Job) -> None:
        """Three quantities have no one histogram."""

    @property
    def _in_view(self) -> list[Any]:
        return _cells(self.request, in_view(self.request, self.picture).picks)

    def as_xarray(self, job: Job, most_bytes: int) -> Any:
        """Rows, columns and channels."""
        import xarray as xr

        cells, shown, scene = self._in_view, self.request.shown, self.request.scene
        shape = tuple(map(len, cells))
        if 24 * np.prod(shape, dtype=float) > most_bytes:
            raise ExplorerError("Too many cells are in view to take all three channels; zoom in.")
        planes, coords = [], dict[str, Any]()
        for each in self.channels:
            numbers = each.array.numbers(Selection.in_storage_order(each.laid.picks(cells)), "mask", job)
            values = np.broadcast_to(each.laid.laid_out(as_floats(numbers, np.float64), len(shape)), shape)
            planes.append(np.moveaxis(values, shown, (0, 1)).reshape([shape[axis] for axis in shown]))
        for axis in shown:
            along, coordinate = cells[axis], scene.axes[axis].coordinate
            if coordinate and coordinate.shape[0] == scene.shape[axis]:
                along = coordinate.read(coordinate.select(as_index(along)), "mask", job)
            name = scene.axes[axis].name
            coords[f"{name}_{axis}" if name in coords else name] = np.asarray(along)
        last = "colour_channel" if "channel" in coords else "channel"
        found = xr.DataArray(np.stack(planes, axis=-1), coords | {last: list(CHANNELS)}, (*coords, last), "values")
        if not self.request.can.project or isinstance(self.request.geometry, Rectilinear):
            return found
        places = scene.lonlat(Selection.in_storage_order(tuple(cells)))
        lon, lat = (np.moveaxis(each, shown, (0, 1)).reshape(found.shape[:2]) for each in places)
        return found.assign_coords(longitude=(found.dims[:2], lon), latitude=(found.dims[:2], lat))

    def saved(self, job: Job, most_bytes: int, as_rows: bool) -> Any:
        return self.as_xarray(job, most_bytes)

    def code(self, name: str, imports: set[str]) -> list[str]:
        cells, shown = self._in_view, self.request.shown
        if not all(map(len, cells)):
            raise ExplorerError("No cell is in view.")
        spans = list(map(span_over, cells))
        shape, kept = tuple(map(len, spans)), (*(len(cells[axis]) for axis in shown), 3)
        reading = [f"{colour} = {each.reading(spans)}" for colour, each in zip(CHANNELS, self.channels, strict=True)]
        return [
            *with_store(self.request.scene.array, reading, imports),
            "planes = [np.ma.filled(each.astype(float), np.nan) for each in (red, green, blue)]",
            f"{name} = np.stack([np.broadcast_to(each, {shape}) for each in planes], axis=-1)",
            *(
                f"{name} = {name}.take({indices_text(each - spans[axis].start)}, axis={axis})"
                for axis, each in enumerate(cells)
                if not isinstance(each, range)
            ),
            f"{name} = np.moveaxis({name}, {shown}, (0, 1)).reshape{kept}  # as on screen",
        ]


def check(request: Request) -> None:
    if not _is_stored(request):
        channels_of(request)


_CAN = Capabilities(plot=True, mix_channels=True)
KIND = Kind(
    "colour",
    rank,
    axes,
    draw,
    _CAN,
    asked_by=("channels", "bands"),
    check=check,
    start=start,
    is_offered=lambda scene: rank(scene) > 1,
)
