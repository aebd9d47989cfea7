"""Variables read together as points: their extent, and how many lie in each bin of a plane.

Blocks are read and binned on the decode threads, in memory that follows the bins and not the points.
"""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from explorer.compute.binning import Previews
from explorer.compute.statistics import summary
from explorer.compute.sums import MOST_DAMAGE
from explorer.conventions.alignment import as_floats, spread
from explorer.conventions.units import is_timedelta
from explorer.decode import buffers, tasks, threads, tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import raw_task, with_passes_done
from explorer.decode.cache import Sized, cache
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.selection import Pick, Selection
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Dimension

T = TypeVar("T")
S = TypeVar("S", bound=Sized)
Area = tuple[float, float, float, float]
"""x0, x1, y0, y1, with the ends included. A logarithmic side has the powers of ten."""
Block = tuple[range, ...]
Reach = tuple[list[float], int]
"""The `Area` of a block's points, and how many more have no place on a logarithmic side."""
Blend = Literal["mean", "max"] | tuple[float, ...]
"""How the third values in one bin become one. With the rising values of categories, the commonest wins."""

MOST_LISTED = 20_000
_BLOCK_CELLS, _PIECE_CELLS, _MOST_BLOCK_CELLS = 2**20, 2**17, 2**23
_MANY_BLOCKS, _MOST_STRAYS, _MOST_WIDENING = 8, 2**18, 1.3
_MOST_POINTS, _MARGIN = 2**36, 0.03


@dataclass(frozen=True, eq=False)
class Laid:
    """A numeric array along some axes of a grid."""

    array: Array
    axes: tuple[int | None, ...]
    """For each of its axes, the grid's. Along one that is None, it is read at `at`."""
    at: int = 0

    def picks(self, cells: Sequence[Pick]) -> tuple[Pick, ...]:
        return tuple(range(self.at, self.at + 1) if axis is None else cells[axis] for axis in self.axes)

    def laid_out(self, values: np.ndarray, rank: int) -> np.ndarray:
        """What `picks` read, in a shape that broadcasts against the grid's cells."""
        own = values[tuple(0 if axis is None else slice(None) for axis in self.axes)]
        return spread(np.asarray(own), [axis for axis in self.axes if axis is not None], rank)

    def floats(self, raw: Decoded) -> np.ndarray:
        """Physical numbers, with NaN for the missing and the damaged."""
        recipe, values = self.array.recipe, raw.values
        if recipe.packed or recipe.rules or values.dtype.kind != "f" or not values.dtype.isnative:
            values = np.empty(values.shape, recipe.dtype)
            missing = recipe.apply(raw.values, values)
            if values.dtype.kind != "f":
                values = as_floats(np.ma.array(values, mask=missing), np.float64)
            if is_timedelta(self.array.info):
                values[values == -(2.0**63)] = np.nan
        return values if raw.cells is None else np.where(raw.cells > 0, np.nan, values)


@dataclass(frozen=True, eq=False)
class Listed:
    """Single points, in the grid's order."""

    cells: np.ndarray
    """A row of indices for each."""
    values: tuple[np.ndarray, ...]
    """Their x, their y and any third value."""

    @classmethod
    def joined(cls, parts: Sequence["Listed"]) -> "Listed":
        cells = np.concatenate([each.cells for each in parts])
        order = np.lexsort(cells.T[::-1])
        sides = zip(*(each.values for each in parts), strict=True)
        return cls(cells[order], tuple(np.concatenate(side)[order] for side in sides))


@dataclass(frozen=True, eq=False)
class Survey:
    extents: np.ndarray
    """An `Area` for each block, which is NaN if it has no point. A zoom reads only the blocks that reach into it."""
    unplaced: int
    """How many points a logarithmic side has no place for."""
    damage: tuple[Damage, ...]

    @property
    def nbytes(self) -> int:
        return self.extents.nbytes

    @classmethod
    def of(cls, reaches: Sequence[Reach], damage: Sequence[Damage]) -> "Survey":
        return cls(np.array([ends for ends, _ in reaches], np.float64), sum(n for _, n in reaches), tuple(damage))

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.extents).all())

    @property
    def home(self) -> Area:
        """All the points, with a margin."""
        if self.is_empty:
            return 0, 1, 0, 1
        sides = np.clip([np.nanmin(self.extents[:, ::2], 0), np.nanmax(self.extents[:, 1::2], 0)], -1e298, 1e298).T
        margins = [_MARGIN * (high - low) or max(0.5, abs(low) * 1e-6) for low, high in sides.tolist()]
        x0, x1, y0, y1 = (sides + np.outer(margins, [-1, 1])).ravel().tolist()
        return x0, x1, y0, y1


@dataclass(frozen=True, eq=False)
class Density:
    area: Area
    counts: np.ndarray
    """Rows and columns both run towards larger values."""
    third: np.ndarray | None = None
    """The blend of the third values, with NaN where a bin has none."""
    listed: Listed | None = None
    """The points themselves, if there are at most `MOST_LISTED`."""

    @property
    def nbytes(self) -> int:
        return 2 * self.counts.nbytes + (64 * len(self.listed.cells) if self.listed else 0)


@dataclass(eq=False)
class _Bins:
    """A border of one more bin takes whatever lies outside the area, which spares a search for those points."""

    area: Area
    shape: tuple[int, int]
    blend: Blend | None
    _sums: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        size = (self.shape[0] + 2) * (self.shape[1] + 2)
        self._sums["count"] = np.zeros(size, np.int64)
        if isinstance(self.blend, tuple):
            self._sums["each"] = np.zeros(size * len(self.blend), np.int64)
        elif self.blend:
            self._sums["known"] = np.zeros(size, np.int64)
            self._sums["third"] = np.full(size, 0.0 if self.blend == "mean" else -np.inf)

    def numbers(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The bin of each point."""
        found, room = np.empty(len(x), np.intp), np.empty((2, min(len(x), _PIECE_CELLS)))
        sides = (x, *self.area[:2], self.shape[1]), (y, *self.area[2:], self.shape[0])
        with np.errstate(all="ignore"):
            for start in range(0, len(x), _PIECE_CELLS):
                out = found[start : start + _PIECE_CELLS]
                across, up = steps = room[:, : len(out)]
                for step, (values, low, high, count) in zip(steps, sides, strict=True):
                    step[...] = values[start : start + _PIECE_CELLS]
                    step -= low
                    step *= count / (high - low) * (1 - 1e-13)  # The last bin includes its end.
                    np.floor(step, out=step).clip(-1, count, out=step)
                up *= self.shape[1] + 2
                up += across
                up += self.shape[1] + 3
                out[...] = np.fmax(up, 0, out=up)  # NaN goes to a corner.
        return found

    def add(self, numbers: np.ndarray, third: np.ndarray | None) -> None:
        sums = self._sums
        np.add.at(sums["count"], numbers, 1)
        if third is None:
            return
        if isinstance(self.blend, tuple):
            slots = np.searchsorted(self.blend, third).clip(max=len(self.blend) - 1)
            np.add.at(sums["each"], (numbers * len(self.blend) + slots)[np.take(self.blend, slots) == third], 1)
            return
        known = np.isfinite(third)
        numbers, third = (numbers, third) if known.all() else (numbers[known], third[known])
        np.add.at(sums["known"], numbers, 1)
        (np.add if self.blend == "mean" else np.maximum).at(sums["third"], numbers, third.astype(np.float64))

    def widened(self, area: Area) -> "_Bins | None":
        """With as many more bins of the same size as cover the area, or None if those are many."""
        ours, wanted = np.reshape(self.area, (2, 2)), np.reshape(area, (2, 2))
        counts = np.array(self.shape[::-1])
        steps = np.diff(ours) / counts[:, None]
        more = np.ceil(((wanted - ours) * [-1, 1] / steps).clip(0))
        if not (counts + more.sum(axis=1) <= _MOST_WIDENING * counts).all():
            return None
        x0, x1, y0, y1 = (ours + more * [-1, 1] * steps).ravel().tolist()
        (left, right), (below, above) = more.astype(int).tolist()
        rows, columns = self.shape
        wider = _Bins((x0, x1, y0, y1), (below + rows + above, left + columns + right), self.blend)
        for name, sums in self._sums.items():
            target = wider._sums[name].reshape(wider.shape[0] + 2, wider.shape[1] + 2, -1)[below + 1 :, left + 1 :]
            target[:rows, :columns] = sums.reshape(rows + 2, columns + 2, -1)[1:-1, 1:-1]
        return wider

    @property
    def counts(self) -> np.ndarray:
        return self._inner(self._sums["count"])

    def density(self, listed: Listed | None = None) -> Density:
        sums, third = self._sums, None
        if isinstance(self.blend, tuple):
            each = sums["each"].reshape(-1, len(self.blend))
            third = np.where(each.any(axis=1), np.take(self.blend, each.argmax(axis=1)), np.nan)
        elif self.blend:
            divisor = np.maximum(sums["known"], 1) if self.blend == "mean" else 1
            third = np.where(sums["known"], sums["third"] / divisor, np.nan)
        return Density(self.area, self.counts.copy(), None if third is None else self._inner(third), listed)

    def _inner(self, sums: np.ndarray) -> np.ndarray:
        return sums.reshape(self.shape[0] + 2, -1)[1:-1, 1:-1]


@dataclass(frozen=True, eq=False)
class Points:
    """Each cell of a box of a grid is a point, if it has a finite x and y."""

    inputs: tuple[Laid, ...]
    """The x, the y and perhaps a third value."""
    cells: Block
    logarithmic: tuple[bool, bool] = (False, False)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.cells))

    def survey(self, job: Job) -> Survey:
        def compute() -> Survey:
            damage = list[Damage]()
            return Survey.of(list(self._scan(self._blocks, self._reach, job, damage)), damage)

        return self._remembered("survey", compute)

    def overview(
        self, shape: tuple[int, int], blend: Blend | None, job: Job, draft: Callable[[Density], None] | None = None
    ) -> Density:
        """The density of all the points, with a margin, in about `shape` bins."""

        def compute() -> Density:
            found = self._in_one_pass(shape, blend, job, draft) if len(self._blocks) >= _MANY_BLOCKS else None
            return found or self.density(self.survey(job).home, shape, blend, job, draft)

        return self._remembered(("overview", shape, blend), compute)

    def _in_one_pass(
        self, shape: tuple[int, int], blend: Blend | None, job: Job, draft: Callable[[Density], None] | None
    ) -> Density | None:
        """Takes the bins from a few blocks, and adds more at the end for the points that lay outside them.

        It makes the survey on its way. The result is None if those blocks were not like the rest.
        """
        ends = [min(self._blocks, key=_corner), max(self._blocks, key=_corner), self._blocks[1]]
        guess = Survey.of(list(self._scan(ends, self._reach, job.silent())), ()).home
        bins, reaches, damage = _Bins(guess, shape, blend), [], list[Damage]()
        strays: list[list[np.ndarray]] | None = []

        def work(block: Block, values: list[np.ndarray]) -> tuple[Reach, np.ndarray, list[np.ndarray], Any]:
            reach, (x, y, *third) = self._reach(block, values), self._placed(values)
            outside: Any = slice(0)
            if not _inside(np.array(reach[0][:2]), np.array(reach[0][2:]), guess).all():
                outside = np.isfinite(x) & np.isfinite(y) & ~_inside(x, y, guess)
            return (
                reach,
                bins.numbers(x, y),
                [each[outside].copy() for each in (x, y, *third)],
                third[0] if third else None,
            )

        previews = Previews(job, lambda _: draft and draft(bins.density()), at_once=True)
        for reach, numbers, outside, third in self._scan(self._blocks, work, job, damage):
            reaches.append(reach)
            bins.add(numbers, third)
            if strays is not None:
                strays = [*strays, outside] if sum(len(each[0]) for each in strays) <= _MOST_STRAYS else None
            previews.draft(lambda: None)
        home = self._remembered("survey", lambda: Survey.of(reaches, damage)).home
        if strays is None or bins.counts.sum() <= MOST_LISTED or not (wider := bins.widened(home)):
            return None
        x, y, *thirds = map(np.concatenate, zip(*strays, strict=True))
        wider.add(wider.numbers(x, y), thirds[0] if thirds else None)
        return wider.density()

    def _reach(self, block: Block, values: list[np.ndarray]) -> Reach:
        x, y = self._placed(values[:2])
        ends, unplaced = [x.min(), x.max(), y.min(), y.max()], 0
        if not np.isfinite(ends).all():
            known = np.isfinite(x) & np.isfinite(y)
            if any(self.logarithmic):
                unplaced = int(np.count_nonzero(np.isfinite(values[0]) & np.isfinite(values[1]) & ~known))
            x, y = x[known], y[known]
            ends = [x.min(), x.max(), y.min(), y.max()] if len(x) else [np.nan] * 4
        return ends, unplaced

    def density(
        self,
        area: Area,
        shape: tuple[int, int],
        blend: Blend | None,
        job: Job,
        draft: Callable[[Density], None] | None = None,
    ) -> Density:
        """Exact, in `shape` rows and columns of equal bins."""

        def compute() -> Density:
            bins, listed = _Bins(area, shape, blend), list[Listed]()
            is_few = True

            def work(block: Block, values: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None, Listed | None]:
                x, y, *third = values = self._placed(values)
                points = _listed(block, values, area, MOST_LISTED) if is_few else None
                if points:
                    x, y, *third = points.values
                return bins.numbers(x, y), third[0] if third else None, points

            previews = Previews(job, lambda _: draft and draft(bins.density()))
            for numbers, third, points in self._scan(self._reaching(area, job), work, job):
                bins.add(numbers, third)
                listed += [points] if points and is_few else []
                is_few = is_few and points is not None and sum(len(each.cells) for each in listed) <= MOST_LISTED
                previews.draft(lambda: None)
            return bins.density(Listed.joined([self._nothing, *listed]) if is_few else None)

        return self._remembered((area, shape, blend), compute)

    def within(self, area: Area, job: Job) -> Listed:
        """Every point in the area, with its own values on a logarithmic side too."""

        def work(block: Block, values: list[np.ndarray]) -> Listed:
            found = _listed(block, [*self._placed(values)[:2], *values], area, self.size)
            assert found
            return replace(found, values=found.values[2:])

        return Listed.joined([self._nothing, *self._scan(self._reaching(area, job), work, job)])

    def y_within(self, area: Area) -> tuple[Array, Selection]:
        """The y of each cell, which is missing unless its point is in the area."""

        def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
            values = tasks.run(self._task(picks, lambda values: values, job)).values[0]
            x, y = self._placed(values[:2])
            kept = np.where(_inside(x, y, area), values[1], np.float64(np.nan))
            return Decoded(kept.reshape(tuple(map(len, picks))))

        shape = tuple(each.stop for each in self.cells)
        dims = tuple(Dimension(f"dim_{axis}") for axis in range(len(shape)))
        info = computed_info(self.inputs[1].array.path, shape, dims, np.float64, self._sides)
        chunks = ComputedChunks(info, compute, (self._key, area), [each.array.chunks for each in self.inputs])
        return Array(chunks), Selection.in_storage_order(self.cells)

    @property
    def _key(self) -> Hashable:
        return self.cells, self.logarithmic, *((each.array.identity, each.axes, each.at) for each in self.inputs)

    @property
    def _nothing(self) -> Listed:
        return Listed(np.empty((0, len(self.cells)), np.int64), (np.empty(0, np.float32),) * len(self.inputs))

    def _remembered(self, name: Hashable, compute: Callable[[], S]) -> S:
        if any(each.array.chunks.mutable for each in self.inputs):
            return compute()
        return summary(self.inputs[0].array, ("points", self._key, name), compute)

    def _placed(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            pairs = itertools.zip_longest(values, self.logarithmic)
            return [np.log10(each, dtype=np.float64) if is_log else each for each, is_log in pairs]

    @functools.cached_property
    def _sides(self) -> tuple[int, ...]:
        """Those of a block, which holds whole chunks of each input where memory allows."""
        sides = [1] * len(self.cells)
        for each in self.inputs:
            for axis, side in zip(each.axes, each.array.chunks.shape, strict=True):
                if axis is not None and math.prod(each.array.shape) >= self.size:
                    sides[axis] = max(sides[axis], min(side, len(self.cells[axis])))
        while math.prod(sides) > _MOST_BLOCK_CELLS:
            sides[int(np.argmax(sides))] //= 2
        return tiles.grown_tile(tuple(map(len, self.cells)), tuple(sides), _BLOCK_CELLS)

    @functools.cached_property
    def _blocks(self) -> list[Block]:
        """They jump about the grid, so that an early draft has points from all over it."""
        if self.size > _MOST_POINTS:
            raise ExplorerError(f"{self.size:,} points are too many for one scatter; select fewer")
        along = (
            [range(max(at, cells.start), min(at + side, cells.stop)) for at in range(first, cells.stop, side)]
            for cells, side in zip(self.cells, self._sides, strict=True)
            for first in [cells.start if side == len(cells) else cells.start // side * side]
        )
        blocks = list(itertools.product(*along))
        return [blocks[at] for at in np.argsort(np.arange(len(blocks)) * (math.sqrt(5) - 1) / 2 % 1)]

    def _reaching(self, area: Area, job: Job) -> list[Block]:
        x0, x1, y0, y1 = self.survey(job).extents.T
        return list(
            itertools.compress(self._blocks, (x1 >= area[0]) & (x0 <= area[1]) & (y1 >= area[2]) & (y0 <= area[3]))
        )

    def _task(self, picks: Sequence[Pick], work: Callable[[list[np.ndarray]], Any], job: Job | None) -> tasks.Task:
        """Its values are one item: what `work` makes of each input's flat values, and the damage."""
        shape = tuple(map(len, picks))

        def step(*raws: Decoded) -> Decoded:
            found = (each.laid_out(each.floats(raw), len(shape)) for each, raw in zip(self.inputs, raws, strict=True))
            result = np.empty(1, object)
            result[0] = work([np.broadcast_to(each, shape).reshape(-1) for each in found])
            return Decoded(result, None, tuple(damage for raw in raws for damage in raw.damage))

        # A long pass would only push out of the cache what is worth keeping.
        fits = self.size * sum(each.array.info.dtype.itemsize for each in self.inputs) <= cache.budget // 4
        reads = (
            raw_task(
                each.array,
                Selection.in_storage_order(each.picks(picks)),
                fits or math.prod(each.array.shape) < self.size,
                job,
            )
            for each in self.inputs
        )
        return with_passes_done(tasks.Step(step, tuple(reads)), job)

    def _scan(
        self,
        blocks: Sequence[Block],
        work: Callable[[Block, list[np.ndarray]], T],
        job: Job,
        damage: list[Damage] | None = None,
    ) -> Iterator[T]:
        buffers.keep_freed_memory()
        started = time.monotonic()
        steps = (self._task(block, functools.partial(work, block), job.silent()) for block in blocks)
        with contextlib.closing(threads.in_order(tasks.run, steps)) as results:
            for done, found in enumerate(results, 1):
                job.report(done, len(blocks))
                if damage is not None:
                    damage += found.damage[: MOST_DAMAGE - len(damage)]
                yield found.values[0]
        for each in self.inputs:
            each.array.chunks.verify(started)


def _corner(block: Block) -> list[int]:
    return [each.start for each in block]


def _inside(x: np.ndarray, y: np.ndarray, area: Area) -> np.ndarray:
    x0, x1, y0, y1 = np.array(area, np.float64)  # Plain floats would be rounded to the values' precision.
    return np.asarray((x >= x0) & (x <= x1) & (y >= y0) & (y <= y1))


def _listed(block: Block, values: Sequence[np.ndarray], area: Area, most: int) -> Listed | None:
    inside = _inside(values[0], values[1], area)
    if np.count_nonzero(inside) > most:
        return None
    found = np.flatnonzero(inside)
    cells = np.stack(np.unravel_index(found, tuple(map(len, block))), axis=1) + _corner(block)
    return Listed(cells, tuple(each[found] for each in values))
