"""Arrows over an image or a map, from components on the same grid, on a staggered one, or on quite another."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np

from explorer.api.resolving import array_at
from explorer.conventions.alignment import Aligned, Indices, floats
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.same_grid import same_axis
from explorer.conventions.staggering import Around, averaged, lay_on, shifted
from explorer.conventions.units import size_of
from explorer.conventions.vectors import along_grid
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.views.comparing import position_beside
from explorer.views.levels import round_up
from explorer.views.picture import Picture, ReferenceArrow, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.unit_text import typeset
from explorer.views.view import View
from explorer.wording import short_number

_ARROW_PX = (17, 30)
"""The least and the most between arrows. On a small plot they stand closer."""
_REFERENCE_POINTS = (16, 24)
_LONGEST = 8
"""An arrow is as long as its speed says, up to so many times the reference arrow."""
_COLOUR = "#111111"
ARROWS_OF = "arrows of "
"""How their entry in the legend begins."""
_same_in_each_frame = weakref.WeakKeyDictionary[Placement, dict[Hashable, Any]]()
T = TypeVar("T")


def _kept(placement: Placement, key: Hashable, x: np.ndarray, y: np.ndarray, make: Callable[[], T]) -> T:
    """Something that holds at these points for as long as the placement does."""
    known, key = _same_in_each_frame.setdefault(placement, {}), (key, x.tobytes(), y.tobytes())
    if key not in known:
        known[key] = make()
    return cast(T, known[key])


@dataclass(frozen=True, eq=False)
class Component:
    """A variable that is read where the arrows stand."""

    scene: Scene
    axes: tuple[int | None, ...]
    """For each of its axes, the picture's. Those that are `by_place` are numbered on from the picture's last."""
    around: dict[int, Around]
    """For the picture's axes along which it has other cells."""
    by_place: bool
    """Whether it has a grid of its own, whose cells are found by longitude and latitude."""

    def geometry(self, request: Request) -> Geometry:
        index, found = request.view.index, []
        for axis in self.axes:
            at = 0 if axis is None or axis >= len(index) else index[axis]
            found.append(int(self.around[axis](np.array([at])).max()) if axis in self.around else at)
        geometry = self.scene.geometry_at(found)
        assert geometry
        return geometry

    def at(self, request: Request, placement: Placement, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Its values at these points of the plot."""
        view = request.view
        cells = _kept(placement, "cells", x, y, lambda: placement.locate(x.ravel(), y.ravel()))
        inside = np.min(list(cells.values()), axis=0) >= 0
        if self.by_place:
            assert placement.projection
            found = self.geometry(request).locate(*placement.projection.inverse(x.ravel(), y.ravel()))
            cells = dict(enumerate(found, len(view.index)))
            inside &= np.min(found, axis=0) >= 0
        values = np.full(x.size, np.nan)
        if inside.any():
            picked = {axis: np.unique(each[inside], return_inverse=True) for axis, each in cells.items()}
            starts = [*(0 if axis in view.reduce else at for axis, at in enumerate(view.index)), 0, 0]
            indices = tuple(picked[n][0] if n in picked else np.array([at]) for n, at in enumerate(starts))
            aligned = Aligned(self._values(request, tuple(cells)), self.axes)

            def read(wanted: Indices) -> np.ndarray:
                return aligned.laid_out(floats(aligned.array, aligned.key(wanted), request.job), len(wanted))

            block = np.broadcast_to(averaged(read, self.around, indices), tuple(map(len, indices)))
            values[inside] = block[tuple(picked[n][1] if n in picked else 0 for n in range(len(starts)))]
        return values.reshape(x.shape)

    def _values(self, request: Request, shown: tuple[int, ...]) -> Array:
        """It is reduced as the picture is."""
        view, own = request.view, {axis: number for number, axis in enumerate(self.axes)}
        reduce = tuple(own[axis] for axis in view.reduce if axis in own)
        window = {own[axis]: request.cells_along(axis) for axis in view.reduce if axis in own}
        same = View(reduce=reduce, reduction=view.reduction, weighted=view.weighted)
        return replace(request, scene=self.scene, view=same, window=window).values(tuple(own[axis] for axis in shown))


def component_of(request: Request, path: str) -> Component:
    """`path` may be a formula, which can name another file. It raises if the variable cannot be drawn here."""
    ours = request.scene.array
    if path == request.view.path:
        return _component(request, request.scene)
    return _component(
        request, Scene.of(array_at(ours.snapshot, path, request.view.raw, ours.device, request.open_other))
    )


def _component(request: Request, theirs: Scene) -> Component:
    ours, view = request.scene, request.view
    elsewhere = ExplorerError(f"{theirs.array.path} is not on the same grid as {ours.array.path}")
    if not (theirs.array.numeric and theirs.plottable):
        raise elsewhere
    key = "component", ours.array.identity, theirs.array.identity, ours.places and ours.places.key
    found = ours.array.snapshot.remember(key, lambda: lay_on(ours.array, ours.places, theirs.array, theirs.places))
    axes, around = list(found[0]), dict(found[1])
    placed = ours.places.horizontal if ours.places and theirs.places and len(ours.places.horizontal) == 2 else ()
    for own, axis in enumerate(axes):
        if axis is not None and axis not in (*around, *placed) and not same_axis(ours.axes[axis], theirs.axes[own]):
            axes[own] = None
    by_place = bool(request.can.project and theirs.geometry and not set(request.shown) <= set(axes))
    if by_place and theirs.geometry:
        axes = [None if axis in request.shown else axis for axis in axes]
        around = {axis: each for axis, each in around.items() if axis not in request.shown}
        for axis, own in enumerate(theirs.geometry.axes, len(ours.shape)):
            axes[own] = axis
    for own in (number for number, axis in enumerate(axes) if axis is None):
        other = theirs.axes[own]
        free = (n for n, each in enumerate(ours.axes) if n not in axes and each.role == other.role and each.role)
        if (axis := next(free, None)) is None or (other.length == 1 and not (other.time and ours.axes[axis].time)):
            continue
        if other.length == ours.shape[axis] and same_axis(ours.axes[axis], other):
            axes[own] = axis
        elif axis not in (*request.shown, *view.reduce):
            at, wanted = view.index[axis], ours.axes[axis].text_with_units(view.index[axis])
            if other.text_with_units(there := position_beside(ours, theirs, (axis, own), at)) != wanted:
                raise ExplorerError(f"{theirs.array.path} has no values at {ours.axes[axis].name} {wanted}")
            axes[own], around[axis] = axis, shifted(there - at, other.length)
    is_lost = any(axis is None and length > 1 for axis, length in zip(axes, theirs.shape, strict=True))
    if is_lost or around.keys() & set(view.reduce) or not (by_place or set(request.shown) <= set(axes)):
        raise elsewhere
    return Component(theirs, tuple(axes), around, by_place)


def _lie_apart(across: Component, up: Component, shown: tuple[int, ...]) -> bool:
    """Components on different sides of their cells cross those sides, though NEMO calls them zonal and meridional."""
    return not across.by_place and any((axis in across.around) != (axis in up.around) for axis in shown)


def _own_headings(
    request: Request, placement: Placement, component: Component, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """On a map, which way the component's x and y point, if its file states that or its grid is not the picture's."""
    if not placement.projection:
        return None
    if path := component.scene.hints.angle:
        angle = _component(request, Scene.of(Array.at(component.scene.array.snapshot, path)))
        if not angle.around:  # Angles on the two sides of a half turn have no mean.
            degrees = size_of(angle.scene.units, "angle")
            turn = np.exp(1j * angle.at(request, placement, x, y) * (np.radians(degrees) if degrees else 1))
            return turn, 1j * turn
    if not component.by_place:
        return None
    return component.geometry(request).headings(*np.broadcast_arrays(*placement.projection.inverse(x, y)))


def _directions(
    request: Request, placement: Placement, x: np.ndarray, y: np.ndarray, vectors: np.ndarray, on_grid: bool
) -> np.ndarray:
    """Which way each vector points in the plot, as across + 1j * up. `on_grid` tells that it is given as x + 1j * y."""
    geometry, projection = request.geometry, placement.projection
    if not geometry or set(geometry.axes) != set(request.shown):
        return vectors
    if projection:
        lon, lat = np.broadcast_arrays(*projection.inverse(x, y))
    else:
        cells = placement.locate(x[0], y[:, 0])
        found = geometry.centres(tuple(cells[axis].clip(0) for axis in geometry.axes))
        lon, lat = found if geometry.axes == request.shown else (found[0].T, found[1].T)
    along_x, along_y = _kept(placement, ("headings", geometry.key), x, y, lambda: geometry.headings(lon, lat))
    if projection:
        vectors = vectors.real * along_x + vectors.imag * along_y if on_grid else vectors
        if projection.flat:
            return vectors
        step = 1e-3 * np.exp(1j * np.angle(vectors))
        ahead = projection.forward(lon + step.real / np.cos(np.radians(lat)), lat + step.imag)
        return np.asarray((ahead[0] - x) + 1j * (ahead[1] - y))
    if not on_grid:
        parts = (vectors.conjugate() * along_y).imag, (along_x.conjugate() * vectors).imag
        vectors = (parts[0] + 1j * parts[1]) * np.sign((along_x.conjugate() * along_y).imag)
    # The plot's positions are the coordinates', and degrees west grow westwards.
    signs = [-1 if request.scene.axes[axis].degrees_per_position < 0 else 1 for axis in geometry.axes]
    along = dict(zip(geometry.axes, (signs[0] * vectors.imag, signs[1] * vectors.real), strict=True))
    return np.asarray(along[request.shown[1]] + 1j * along[request.shown[0]])


def add_arrows(request: Request, placement: Placement, picture: Picture) -> None:
    assert picture.raster
    across, up = (component_of(request, path) for path in request.view.arrows or ())
    shape = picture.raster.pixels.shape[:2]
    width, height = placement.size(request)
    spacing = min(max(max(width, height) / 20, _ARROW_PX[0]), _ARROW_PX[1])
    rows, columns = (
        np.unique(((np.arange(int(px / spacing)) + 0.5) * n / int(px / spacing)).astype(int))
        for px, n in zip((max(height, spacing), max(width, spacing)), shape, strict=True)
    )
    centres = placement.pixel_centres(shape)
    x, y = np.meshgrid(centres[0][columns], centres[1][rows])
    # The reference speed comes from points that are the same at any size, so the page and its figure share it.
    fixed = np.meshgrid(*placement.pixel_centres(_REFERENCE_POINTS))
    u, v = (each.at(request, placement, np.append(x, fixed[0]), np.append(y, fixed[1])) for each in (across, up))
    speeds = np.hypot(u, v)
    u, v, speed = (each[: x.size].reshape(x.shape) for each in (u, v, speeds))
    samples = (each[np.isfinite(each)] for each in (speeds[x.size :], speed))
    typical = next(filter(None, (float(np.percentile(each, 95)) for each in samples if each.size)), 0)
    if not typical:
        raise ExplorerError("the two components are zero or missing everywhere here")
    per_pixel = abs(placement.x.end - placement.x.start) / width, abs(placement.y.end - placement.y.start) / height
    with np.errstate(invalid="ignore", divide="ignore"):
        vectors, on_grid = u + 1j * v, along_grid(across.scene) or _lie_apart(across, up, request.shown)
        if on_grid and (headings := _own_headings(request, placement, across, x, y)):
            vectors, on_grid = u * headings[0] + v * headings[1], False
        direction = _directions(request, placement, x, y, vectors, on_grid)
    reference = request.view.reference_arrow or round_up(0.9 * typical)
    if too_long := int((speed > _LONGEST * reference).sum()):
        picture.notes.append(f"{too_long:,} arrows over {_LONGEST} times as long as the reference arrow are left out.")
    shares = np.where(speed > _LONGEST * reference, np.nan, speed / reference)
    offsets = outline(np.exp(1j * np.angle(direction)) * shares * 0.9 * spacing, 0.27 * spacing)
    xs, ys = x[..., None] + offsets.real * per_pixel[0], y[..., None] + offsets.imag * per_pixel[1]
    # A pale edge keeps them in sight on dark colours.
    picture.strokes += [Stroke(xs.ravel(), ys.ravel(), *style) for style in (("#ffffff", 2.4, 0.6), (_COLOUR, 1, 0.9))]
    text = f"{short_number(reference)} {typeset(across.scene.units)}".strip()
    picture.reference = ReferenceArrow(0.9 * spacing / width, text)
    picture.legend.append((_COLOUR, f"{ARROWS_OF}{across.scene.array.info.name} and {up.scene.array.info.name}"))


def outline(shaft: np.ndarray, longest_head: float) -> np.ndarray:
    """The points of arrows about their middles, in pixels, as across + 1j * up."""
    head = np.exp(1j * np.angle(shaft)) * np.minimum(0.3 * np.abs(shaft), longest_head)
    barbs = [shaft / 2 - head * np.exp(turn) for turn in (0.45j, -0.45j)]
    return np.stack([-shaft / 2, shaft / 2, barbs[0], shaft / 2, barbs[1], shaft * np.nan], axis=-1)
