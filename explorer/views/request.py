"""One view of one variable, at one size: all that drawing needs."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.api.resolving import OpenOther
from explorer.compute import derived
from explorer.compute.binning import Binned, bin_selection
from explorer.compute.elementwise import holds_differences
from explorer.conventions.alignment import Aligned
from explorer.conventions.assembled import array_of
from explorer.conventions.earth.geometry import Geometry, Window
from explorer.conventions.earth.sweeps import Sweep, SweepPlaces
from explorer.conventions.same_grid import same_axis
from explorer.conventions.units import with_units
from explorer.decode.array import Array
from explorer.decode.selection import Pick, Selection, as_index
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.views.capabilities import Capabilities
from explorer.views.comparing import comparison
from explorer.views.picture import Drawn
from explorer.views.scene import LONGEST_LABEL, Scene
from explorer.views.view import View

REDUCTION_WORDS = {"min": "minimum", "max": "maximum", "std": "standard deviation", "missing": "missing share"}
Sides = tuple[Array | None, Array | None]
"""What runs across, and what runs up."""


@dataclass(frozen=True, eq=False)
class Request:
    """`view` has been fitted to `scene`."""

    scene: Scene
    view: View
    can: Capabilities
    """What the view's kind can do."""
    size: tuple[float, float] = (720, 460)
    """The room for the plot inside its axes, in CSS pixels."""
    density: float = 1.0
    """Device pixels to a CSS pixel."""
    job: Job = field(default_factory=Job)
    preview: Callable[[Drawn], None] | None = None
    other: Scene | None = None
    curves: tuple[tuple[str, np.ndarray, np.ndarray], ...] = ()
    """The user's own, each a name, x and y."""
    window: Mapping[int, range] | None = None
    """Along some axes, the only cells that a map shows, that are reduced, or that an animation runs through."""
    open_other: OpenOther | None = None
    """Opens the files that the components of arrows name."""

    @property
    def geometry(self) -> Geometry | None:
        """The grid of the map, where it is at the sliders' positions."""
        whole = self.scene.geometry and self.scene.geometry_at(self.view.index)
        return Window(whole, self.window) if whole and self.window and self.window.keys() & whole.axes else whole

    @property
    def sweep(self) -> Sweep | None:
        """The radar's sweep that a map or a section shows: the one with the ray that the view's index gives."""
        if not ((self.can.project or self.can.cut_columns) and isinstance(places := self.scene.places, SweepPlaces)):
            return None
        return places.sweep_at(self.view.index, "ppi" if self.can.project else "rhi")

    @property
    def shown(self) -> tuple[int, ...]:
        """The axes on screen: up, then across. A map of a cubed sphere has that of its tiles before them."""
        if self.can.project and (geometry := self.scene.geometry) and len(geometry.axes) == 3:
            return geometry.axes
        return tuple(axis for axis in (self.view.y, self.view.x) if axis is not None)

    @property
    def whole_axes(self) -> tuple[int, ...]:
        """The axes that are read whole: a colour image's channels, or all of them in a view that takes no slice."""
        if not self.can.slice:
            return tuple(range(len(self.scene.shape)))
        if self.can.pair_values:
            return tuple(axis for axis in self.scene.long_axes if axis not in self._scatter_sliders)
        axis = self.view.bands[0] if self.view.bands and not self.view.channels else self.scene.hints.colour_axis
        return (axis,) if self.can.mix_channels and axis is not None and 0 <= axis < len(self.scene.shape) else ()

    @property
    def _scatter_sliders(self) -> tuple[int, ...]:
        scene, time = self.scene, self.scene.with_role("t")
        if self.view.sliders is not None or time is None or len(scene.long_axes) < 3:
            return self.view.sliders or ()
        axis, drawn = scene.axes[time], {self.view.against, self.view.up, self.view.colour_by}
        names = {axis.name, *((axis.coordinate.path, axis.coordinate.info.name) if axis.coordinate else ())}
        return () if names & drawn else (time,)

    @property
    def gathered_axes(self) -> tuple[int, ...]:
        """The axes along which a section's route, or the pins of a profile, choose the cells."""
        scene, view = self.scene, self.view
        if self.can.cut_columns and view.route and scene.geometry and scene.takes_route:
            return scene.geometry.axes
        if not (self.can.stack_profiles and len(view.cells) > 1 and view.y is None) or scene.profiles:
            return ()
        differing = [axis for axis in scene.long_axes if len({cell[axis] for cell in view.cells}) > 1]
        axes = scene.places.horizontal if scene.places and set(differing) & set(scene.places.horizontal) else differing
        return tuple(axis for axis in axes if axis not in (view.x, *view.reduce))

    @property
    def slider_axes(self) -> list[int]:
        """The axes that have a slider. One of length 1 has a slider only to name its coordinate."""
        taken = (*(() if self.can.cross_hair else self.shown), *self.view.reduce, *self.whole_axes, *self.gathered_axes)
        return [
            number
            for number, axis in enumerate(self.scene.axes)
            if number not in taken and (axis.length > 1 or axis.coordinate)
        ]

    @property
    def free_axes(self) -> list[int]:
        """The axes whose sliders can move."""
        return [axis for axis in self.slider_axes if self.scene.shape[axis] > 1]

    @property
    def level_axes(self) -> list[int]:
        """The axes along which limits are fitted again, unless the user set them: all that can move, but time."""
        volume = self.scene.volume_axes if self.can.cross_hair else ()
        return [axis for axis in self.free_axes if not self.scene.is_time(axis) and axis not in volume]

    @property
    def along(self) -> int | None:
        """The axis that a pinned cell's series runs along."""
        return next(iter(self.series_axes), None) if self.view.along is None else self.view.along

    @property
    def series_axes(self) -> list[int]:
        """The axes that a cell's series can run along, the likeliest first."""
        return sorted(self.scene.long_axes, key=lambda axis: (axis in self.shown, not self.scene.is_time(axis)))

    def shown_coordinates(self) -> Sides:
        across, up = (None if n is None else self.scene.axes[n].coordinate for n in (self.view.x, self.view.y))
        return across, up

    def for_job(self, job: Job) -> "Request":
        """For further work on a frame that has been drawn."""
        return replace(self, job=job, preview=None)

    def stepped(self, axis: int, position: int) -> "Request":
        index = tuple(position if number == axis else at for number, at in enumerate(self.view.index))
        return replace(self, view=replace(self.view, index=index))

    def cells_along(self, axis: int) -> range:
        cells = (self.window or {}).get(axis, range(self.scene.shape[axis]))
        if axis == self.view.y and (sweep := self.sweep):
            return range(max(cells.start, sweep.rays.start), min(cells.stop, sweep.rays.stop))
        return cells

    @property
    def is_derived(self) -> bool:
        return bool(self.view.part or self.view.reduce or self.view.difference)

    @property
    def shows_derived(self) -> bool:
        """A table shows whole records and complex numbers, not a part of them."""
        return self.is_derived and bool(self.can.plot or self.view.reduce or self.view.difference)

    def values(self, shown: tuple[int, ...] | None = None, reduce: bool = True) -> Array:
        """What is drawn: the variable, or what the view derives from it, laid out for reading along `shown`."""
        view, array = self.view, self.scene.array
        shown = self.shown if shown is None else shown
        spanned = (*shown, *view.reduce) if reduce else shown
        if view.part:
            array = derived.part(array, view.part, spanned)
        if view.difference and self.other:
            theirs = derived.part(self.other.array, view.part, spanned) if view.part else self.other.array
            array = derived.difference(array, theirs, spanned, comparison(self.scene, self.other).orders)
        if view.reduce and reduce:
            weights = self.area_weights(view.reduce) if view.reduction in ("mean", "std") else []
            within = {axis: self.cells_along(axis) for axis in view.reduce}
            array = derived.reduced(array, view.reduce, view.reduction, weights, shown, within)
        return array

    def area_weights(self, axes: tuple[int, ...], picks: Mapping[int, Pick] | None = None) -> list[np.ndarray]:
        return self.scene.area_weights(axes, picks) if self.view.weighted else []

    def key(self, picks: Mapping[int, Pick], index: tuple[int, ...] | None = None) -> tuple[Any, ...]:
        """These cells at the sliders' positions. Every axis is kept."""
        index = self.view.index if index is None else index
        at = (0 if axis in self.view.reduce else position for axis, position in enumerate(index))
        return tuple(as_index(picks.get(axis, range(position, position + 1))) for axis, position in enumerate(at))

    def bins(
        self,
        array: Array,
        selection: Selection,
        factors: Mapping[int, int],
        wanted: tuple[str, ...],
        preview: Callable[[Binned], None] | None = None,
    ) -> Binned:
        along = tuple(factors.get(axis, 1) for axis in range(len(array.shape)))
        return bin_selection(array, selection, along, wanted, "mask", self.job, preview)

    def companion(self, path: str, needed: tuple[int, ...]) -> tuple[Scene, list[int | None]]:
        """Another variable to draw with this one, and for each of its axes, which of ours it is."""
        ours = self.scene.array
        scene = Scene.of(array_of(ours.snapshot, path, self.view.raw, ours.device))
        aligned = Aligned.of(ours, scene.array)
        matches = list(aligned.axes) if aligned else []
        fits = aligned and scene.array.numeric and {*needed, *self.view.reduce} <= set(matches)
        if not (fits and all(same_axis(self.scene.axes[axis], scene.axes[matches.index(axis)]) for axis in needed)):
            raise ExplorerError(f"{path} is not on the same grid as {ours.path}")
        return scene, matches

    def for_companion(self, path: str) -> tuple["Request", dict[int, int]]:
        """The same view of another variable, and its axis for each of ours."""
        scene, matches = self.companion(path, (*self.shown, *self.gathered_axes))
        axes = {ours: theirs for theirs, ours in enumerate(matches) if ours is not None}
        view = View(
            path=path,
            x=None if self.view.x is None else axes[self.view.x],
            y=None if self.view.y is None else axes[self.view.y],
            index=tuple(0 if ours is None else self.view.index[ours] for ours in matches),
            reduce=tuple(axes[axis] for axis in self.view.reduce),
            reduction=self.view.reduction,
            weighted=self.view.weighted,
        )
        window = {axes[axis]: self.cells_along(axis) for axis in self.view.reduce}
        return Request(scene, view, self.can, self.size, self.density, self.job, window=window), axes

    @property
    def label(self) -> str:
        """What the values are, with their units."""
        view, scene = self.view, self.scene
        name, path = scene.array.info.name, view.path or "/"
        # A result with no long name is called after its first variable or function, which it no longer is.
        if not (scene.array.is_stored or path.startswith("/")) and scene.title == name and len(path) <= LONGEST_LABEL:
            name = path
        elif not self.is_derived:
            return scene.label
        name = f"{name} {view.part or ''}".strip()
        name = f"{name} difference" if view.difference else name
        name = f"{REDUCTION_WORDS.get(view.reduction, view.reduction)} of {name}" if view.reduce else name
        return with_units(name, self.units)

    @property
    def units(self) -> str:
        if self.view.reduce and self.view.reduction == "missing":
            return ""
        return "rad" if self.view.part == "phase" else self.scene.units

    @property
    def shows_differences(self) -> bool:
        """Whether a temperature that is typed for these values converts without an offset."""
        is_spread = self.view.reduce and self.view.reduction == "std"
        return bool(is_spread or (self.view.difference and self.other)) or holds_differences(self.scene.array)

    @property
    def positions(self) -> list[str]:
        """The coordinate at each axis's slider, or "". They are kept, as any read of a series checks its files."""
        texts, remember = [""] * len(self.scene.shape), self.scene.array.snapshot.remember
        for number in self.slider_axes:
            axis, at = self.scene.axes[number], self.view.index[number]
            texts[number] = remember(("position", axis.key, at), functools.partial(axis.text_with_units, at))
        return texts

    @property
    def caption(self) -> str:
        """Where the sliders are."""
        return self.caption_without(None)

    def caption_without(self, left_out: int | None) -> str:
        view, axes = self.view, self.scene.axes
        parts = [f"{axes[axis].name} {self.positions[axis]}" for axis in self.slider_axes if axis != left_out]
        if sweep := self.sweep:
            parts.append(f"{'elevation' if sweep.mode == 'ppi' else 'azimuth'} {sweep.angle:z.1f}°")
        if view.reduce:
            weighted = "area-weighted " if view.reduction in ("mean", "std") and self.area_weights(view.reduce) else ""
            over = " and ".join(map(self._reduced_text, view.reduce))
            parts.append(f"{weighted}{REDUCTION_WORDS.get(view.reduction, view.reduction)} over {over}")
        elif view.maximum and self.can.cross_hair:
            parts.insert(0, "maximum along each axis")
        return ", ".join(parts)

    def _reduced_text(self, number: int) -> str:
        axis, cells = self.scene.axes[number], self.cells_along(number)
        if len(cells) == axis.length:
            return axis.name
        return f"{axis.name} {axis.text_with_units(cells[0])} to {axis.text_with_units(cells[-1])}"


def damage_notes(binned: Binned) -> list[str]:
    texts = list(dict.fromkeys(map(str, binned.damage)))
    more = [f"{len(texts) - 2:,} more chunks cannot be read; `h5nc check` lists them."] if len(texts) > 2 else []
    return [text[0].upper() + text[1:] + "." for text in texts[:2]] + more
