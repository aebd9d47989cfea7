"""Round numbers and round dates, in any calendar."""

import datetime
import math
import warnings
from typing import Any

from explorer.decode.times import TimeCoding
from explorer.wording import scientific_text, short_number, with_minus_sign

Ticks = list[tuple[float, str]]
_CLOCK_STEPS_S = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least * 0.999)


def multiples(low: float, high: float, step: float) -> list[float]:
    return [number * step for number in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def linear(low: float, high: float, most: float, whole: bool = False) -> Ticks:
    if not 0 < high - low < math.inf:
        return []
    largest = max(abs(low), abs(high))
    least = max(largest * 1e-15, 1 if whole else 1e-300)
    step = round_step(max((high - low) / max(2, most), least))
    if len(multiples(low, high, step)) < (2 if most < 4 else 3):  # One tick gives no scale, and two a poor one.
        step = round_step(max(step / 2.5, least))
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    digits = max(0, math.floor(math.log10(largest)) - math.floor(math.log10(step) + 1e-9))
    scientific = (largest >= 1e7 and digits < 4) or largest < 1e-3
    return [
        (
            value,
            with_minus_sign(
                "0" if not value else scientific_text(value, digits) if scientific else f"{value:.{decimals}f}"
            ),
        )
        for value in multiples(low, high, step)
    ]


def logarithmic(low: float, high: float, most: float) -> Ticks:
    """For 0 < low < high. Positions are values, not their logarithms."""
    decades = math.log10(high) - math.log10(low)
    if decades < 1:
        return linear(low, high, most)
    stride = math.ceil(decades / max(2, most))
    leads = (1, 2, 5) if 3 * decades <= most else (1,)
    powers = range(math.floor(math.log10(low)) // stride * stride, math.ceil(math.log10(high)) + 1, stride)
    values = (lead * 10.0**power for power in powers for lead in leads)
    return [(value, short_number(value)) for value in values if low <= value <= high]


def degrees(low: float, high: float, most: float, sides: str) -> Ticks:
    """`sides` is "WE" or "SN"."""
    if max(abs(low), abs(high)) > 3600:  # These are no angles, and a tick at every 90 could fill the memory.
        return linear(low, high, most)
    least = (high - low) / max(3.1, most)
    step = _round_angle(least)
    if len(multiples(low, high, step)) < 2:
        step = _round_angle(step / 2.5)
    return [(at, angle_text(at, sides)) for at in multiples(low, high, step) if sides == "WE" or abs(at) < 90 + 1e-9]


def angle_text(value: float, sides: str) -> str:
    angle = round(180 - (180 - value) % 360 if sides == "WE" else value, 9)
    return f"{abs(angle):.10g}°{sides[angle > 0] if angle % 180 else ''}"


def _round_angle(least: float) -> float:
    return round_step(least) if least <= 10 else next((each for each in (15, 30, 45, 60) if each >= least), 90)


def dates(low: float, high: float, most: float, coding: TimeCoding) -> Ticks:
    unit_s, reference = coding.unit_ns / 1e9, coding.reference
    least_s = (high - low) * unit_s / max(2, most)
    try:
        with warnings.catch_warnings(action="ignore"):
            first, last = (reference + datetime.timedelta(seconds=each * unit_s) for each in (low, high))
            for share in (1, 0.7, 0.5, 0.3):
                marks = [each for each in _round_dates(first, last, share * least_s) if first <= each[0] <= last]
                if len(marks) > 1:
                    break
            return [((date - reference).total_seconds() / unit_s, text) for date, text in marks]
    except (OverflowError, ValueError):
        return linear(low, high, most)


def _round_dates(first: Any, last: Any, least_s: float) -> list[tuple[Any, str]]:
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    if least_s > 183 * 86400:
        # A year's label is about half as wide as a date's.
        step = int(round_step(max(1, 0.6 * least_s / (365 * 86400))))
        years = [int(year) for year in multiples(first.year, last.year, step) if year or first.has_year_zero]
        return [(midnight.replace(year=year, month=1, day=1), str(year)) for year in years]
    if least_s > 14 * 86400:
        step = next(each for each in (1, 2, 3, 6) if each * 31 * 86400 >= least_s)
        months = (divmod(int(n), 12) for n in multiples(first.year * 12, last.year * 12 + 11, step))
        return [(midnight.replace(year=y, month=m + 1, day=1), f"{y:04}-{m + 1:02}") for y, m in months]
    clock_step = next((each for each in _CLOCK_STEPS_S if each >= least_s), math.ceil(least_s / 86400) * 86400)
    step_s = round_step(max(least_s, 1e-6)) if least_s < 1 else clock_step
    seconds = multiples((first - midnight).total_seconds(), (last - midnight).total_seconds(), step_s)
    marks, day = [], None
    for date in (midnight + datetime.timedelta(seconds=each) for each in seconds):
        today, _, clock = date.isoformat().partition("T")
        clock = clock[:5] if step_s >= 60 else clock.rstrip("0") if "." in clock else clock
        marks.append((date, today if step_s >= 86400 else clock if today == day else f"{clock}\n{today}"))
        day = today
    return marks
