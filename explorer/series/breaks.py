"""Finds the gaps and overlaps in the times of some files, for a series and for `check` alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from explorer.conventions.time_axis import date_text

T = TypeVar("T")
_GAP_STEPS = 1.5
"""Months differ in length by less than this."""
_REGULAR = 0.12
"""A step is the usual one if it is within this share of it, as every month is of any other."""


@dataclass(frozen=True, eq=False)
class FileTimes:
    name: str
    times: np.ndarray
    """Microseconds since 1970. There is at least one, and none is missing."""


@dataclass(frozen=True)
class Break:
    code: Literal["time-gap", "time-overlap"]
    number: int
    """The position of the file that has it, or that comes after it."""
    text: str
    """It can follow the file's name."""
    reached: int = 0
    """The latest time in the files before."""


def breaks(files: Sequence[FileTimes], calendar: str) -> list[Break]:
    """`files` are in the order of their first times."""
    found = [*_between(files, calendar), *_within(files, calendar)] if files else []
    return sorted(found, key=lambda each: each.number)


def overlapping(times: Mapping[T, np.ndarray]) -> list[T]:
    """Those whose period overlaps that of another. Each has at least one time, and none is missing."""
    if not times:
        return []
    periods = sorted(zip(*spans(list(times.values())), times, strict=True), key=lambda each: each[0])
    found: dict[T, None] = {}
    _, reached, latest = periods[0]
    for start, end, key in periods[1:]:
        if start <= reached:
            found |= {latest: None, key: None}
        if end > reached:
            reached, latest = end, key
    return list(found)


def spans(times: Sequence[np.ndarray]) -> tuple[list[int], list[int]]:
    """The earliest and the latest time of each of some files, none of which is empty."""
    joined, firsts = np.concatenate(times), np.cumsum([0, *map(len, times[:-1])])
    return np.minimum.reduceat(joined, firsts).tolist(), np.maximum.reduceat(joined, firsts).tolist()


def steps_within(times: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The steps from each time to the next in the same file, and the position of that file."""
    owners = np.repeat(np.arange(len(times)), list(map(len, times)))
    is_within = owners[:-1] == owners[1:]
    return np.diff(np.concatenate(times))[is_within], owners[1:][is_within]


def _between(files: Sequence[FileTimes], calendar: str) -> Iterator[Break]:
    times = [each.times for each in files]
    starts, ends = spans(times)
    usual = _step(steps_within(times)[0]) or _step(np.diff(starts), shortest=True)
    earlier = 0
    for number, file in enumerate(files[1:], 1):
        jump = starts[number] - ends[earlier]
        # The step may change through an archive, so a gap must also be one by the steps of the files on either side.
        gap = jump > _GAP_STEPS * usual > 0 and all(
            jump > _GAP_STEPS * _step(np.diff(each.times)) for each in (files[earlier], file)
        )
        if gap or jump <= 0:
            start, end = date_text(starts[number], calendar), date_text(ends[earlier], calendar)
            text = f"starts at {start}, and {files[earlier].name} ends at {end}"
            yield Break("time-gap" if gap else "time-overlap", number, text, ends[earlier])
        if ends[number] > ends[earlier]:
            earlier = number


def _within(files: Sequence[FileTimes], calendar: str) -> Iterator[Break]:
    times = np.concatenate([each.times for each in files])
    owners = np.repeat(np.arange(len(files)), [len(each.times) for each in files])
    gaps = _gaps(times)
    gaps = gaps[owners[gaps] == owners[gaps + 1]]
    for number, first, count in zip(*np.unique(owners[gaps], return_index=True, return_counts=True), strict=True):
        start, end = (date_text(int(each), calendar) for each in times[gaps[first] :][:2])
        more = f", and has {count - 1:,} more such gaps" if count > 2 else ", and has one more gap" if count > 1 else ""
        yield Break("time-gap", int(number), f"has no time between {start} and {end}{more}")


def _gaps(times: np.ndarray) -> np.ndarray:
    """The positions after which steps are missing. Irregular times and a lasting change of step are no gaps."""
    positions = np.flatnonzero(np.diff(times) > 0)
    steps = np.diff(times)[positions]
    usual = _step(steps)
    if len(steps) < 2 or np.mean(np.abs(steps - usual) <= _REGULAR * usual) < 0.5:
        return positions[:0]
    shortest_before = np.r_[steps[1], np.minimum.accumulate(steps)[:-1]]
    shortest_after = np.r_[np.minimum.accumulate(steps[::-1])[::-1][1:], steps[-2]]
    return positions[steps > _GAP_STEPS * np.maximum(usual, np.maximum(shortest_before, shortest_after))]


def _step(steps: np.ndarray, shortest: bool = False) -> float:
    """The usual one. Among files of one step each, most joints can be gaps, so there the shorter ones count."""
    steps = np.abs(steps[steps != 0])
    return float(np.quantile(steps, 0.25 if shortest else 0.5, method="lower")) if steps.size else 0.0
