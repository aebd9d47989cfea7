"""Puts the files of a series in order, and finds what keeps them from joining."""

import datetime
import os
from collections import Counter
from dataclasses import dataclass, field

import cftime
import numpy as np

from explorer.decode.times import time_text
from explorer.series.outline import Outline
from explorer.series.survey import NO_TIME, Member
from explorer.wording import shape_text

_GAP_STEPS = 1.5
"""Months differ in length by less than this."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """The steps that one file gives: all from `skipped` on."""

    member: Member
    skipped: int = 0

    @property
    def times(self) -> np.ndarray:
        return self.member.times[self.skipped :]


@dataclass
class Joined:
    stretches: list[Stretch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Gaps, and files that have nothing to add."""
    conflicts: list[tuple[str, str]] = field(default_factory=list)
    """What does not fit, and what was done about it."""


def join(members: list[Member], outline: Outline) -> Joined:
    joined, placed = Joined(), []
    for member in members:
        if member.problem and not member.timeless:
            joined.conflicts.append((member.problem, "it is left out"))
        elif member.problem or not _present(member.times).size:
            joined.notes.append(f"{member.problem or f'{member.source.name} has no time steps'}, so it is left out.")
        else:
            placed.append(member)
    placed.sort(key=lambda member: int(_present(member.times).min()))
    _follow_in_time(_alike(placed, outline, joined), outline, joined)
    return joined


def _alike(members: list[Member], outline: Outline, joined: Joined) -> list[Member]:
    """Those that agree with most others on calendar, grid, shapes and units."""
    traits = [_traits(member, outline) for member in members]
    if not traits:
        return []
    usual = dict(Counter(tuple(each.items()) for each in traits).most_common(1)[0][0])
    model = _name(members[traits.index(usual)])
    for member, own in zip(members, traits, strict=True):
        if what := next((key for key in usual | own if own.get(key) != usual.get(key)), None):
            here, there = (each.get(what, "none") for each in (own, usual))
            joined.conflicts.append((f"{_name(member)} {what} {here}, but {model} has {there}", "it is left out"))
    return [member for member, own in zip(members, traits, strict=True) if own == usual]


def _traits(member: Member, outline: Outline) -> dict[str, str]:
    traits = {"has the calendar": str(member.forms[outline.time].calendar)}
    traits |= {f"has a mismatched grid: at {path} it has": text for path, text in member.grid.items()}
    for path, shape in member.shapes.items():
        shape = (1, *shape) if path in outline.stacked else shape
        axis = outline.axes[path]
        fits = shape[axis : axis + 1] == member.times.shape
        cells = shape[:axis] + shape[axis + 1 :] if fits else shape
        traits[f"has a mismatched variable: at {path} it has"] = (
            f"{shape_text(cells)} cells {'a step' if fits else 'in all'}"
        )
        traits[f"has mismatched units: at {path} it has"] = repr(member.forms[path].units)
    return traits


def _follow_in_time(members: list[Member], outline: Outline, joined: Joined) -> None:
    starts = np.diff([_present(member.times).min() for member in members])
    usual, reached, earlier = (
        _step(np.concatenate([np.diff(_present(m.times)) for m in members] or [np.empty(0)])),
        0,
        None,
    )
    usual = usual or _step(starts, shortest=True)
    for member in members:
        times = _present(member.times)
        first, last, skipped = int(times.min()), int(times.max()), 0
        if (np.diff(times) <= 0).any():
            joined.notes.append(f"The times in {_name(member)} repeat or go back, and are kept in that order.")
        if earlier:
            # The step may change through an archive, so the files on either side have their say.
            jump = first - reached
            gap = jump > _GAP_STEPS * usual > 0 and all(
                jump > _GAP_STEPS * _step(np.diff(_present(m.times))) for m in (earlier, member)
            )
            if jump <= 0 or gap:
                ends = (_date(member, outline, each) for each in (first, reached))
                joint = f"starts at {next(ends)}, and {_name(earlier)} ends at {next(ends)}"
                if gap:
                    joined.notes.append(f"There is a gap in time: {_name(member)} {joint}.")
                else:
                    repeated = np.flatnonzero((member.times <= reached) & (member.times != NO_TIME))
                    skipped = int(repeated[-1]) + 1 if last > reached else len(member.times)
                    whole = skipped == len(member.times)
                    done = (
                        "it is left out" if whole else f"its first {skipped} of {len(member.times)} steps are left out"
                    )
                    joined.conflicts.append((f"{_name(member)} overlaps in time: it {joint}", done))
        if skipped < len(member.times):
            joined.stretches.append(Stretch(member, skipped))
            reached, earlier = last, member


def _step(steps: np.ndarray, shortest: bool = False) -> float:
    """The usual one. Among files of one step each, most joints can be gaps, so there the shorter ones count."""
    steps = np.abs(steps[steps != 0])
    return float(np.quantile(steps, 0.25 if shortest else 0.5, method="lower")) if steps.size else 0.0


def _present(times: np.ndarray) -> np.ndarray:
    return times[times != NO_TIME]


def _name(member: Member) -> str:
    return os.path.normpath(member.source.name) if member.source.path else member.source.name


def _date(member: Member, outline: Outline, microseconds: int) -> str:
    coding = member.forms[outline.time].time
    assert coding
    return time_text(
        cftime.datetime(1970, 1, 1, calendar=coding.calendar) + datetime.timedelta(microseconds=microseconds)
    )
