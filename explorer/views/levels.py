"""Discrete levels: the edges of colour bands, or the values of contours."""

import math

import numpy as np

from explorer.views.scales import Scale
from explorer.views.ticks import Ticks
from explorer.wording import short_number, with_minus_sign

_LEADS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40)


def round_up(least: float) -> float:
    """The next number that is round enough for a key. They lie closer together than ticks do."""
    power = 10.0 ** math.floor(math.log10(least))
    return _tidy(next(lead * power for lead in _LEADS if lead * power >= least * 0.999))


def with_round_edges(scale: Scale, count: int) -> Scale:
    """Widens fitted limits until `count` equal bands have round edges. Limits even about zero stay even."""
    if scale.name == "log":
        first, last = math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high))
        if (last - first) % count == 0:
            return Scale(scale.name, 10.0**first, 10.0**last)
        low, high = 10.0**first, 10.0 ** (last - 2)
        return Scale(scale.name, _tidy(low * math.floor(scale.low / low)), _tidy(high * math.ceil(scale.high / high)))
    if scale.name != "linear" or not (least := (scale.high - scale.low) / count) > 1e-13 * abs(scale.high):
        return scale
    power = 10.0 ** math.floor(math.log10(least))
    for step in (lead * power for lead in _LEADS if lead * power >= least * 0.999):
        start = -step * count / 2 if scale.low == -scale.high else math.floor(scale.low / step + 1e-9) * step
        if start + step * count >= scale.high - 1e-3 * step:
            # Spare bands are shared between the ends, but a quantity that is never negative gets none below zero.
            spare = int((start + step * count - scale.high) / step) // 2 if scale.low != -scale.high else 0
            start = max(0, start - spare * step) if start >= 0 else start - spare * step
            return Scale(scale.name, _tidy(start), _tidy(start + step * count))
    return scale


def band_edges(scale: Scale, levels: int | tuple[float, ...]) -> np.ndarray:
    """A count divides the scale evenly. A list is the edges themselves."""
    if not isinstance(levels, int):
        return np.array(levels)
    edges = scale.values(np.linspace(0, 1, levels + 1))
    edges[np.abs(edges) < 1e-12 * np.abs(edges).max() * (scale.name != "log")] = 0
    for digits in (2, 3, 14) if scale.name != "linear" else (14,):
        rounded = np.array([scale.low, *(float(f"{each:.{digits}g}") for each in edges[1:-1]), scale.high])
        if (np.diff(rounded) > 0).all():
            return rounded
    return edges


def edge_ticks(edges: np.ndarray, most: float) -> Ticks:
    """At fractions of a bar whose bands are all of one length. Where only some fit, zero is among them."""
    count = len(edges) - 1
    stride = max(1, math.ceil(count / max(1, most)))
    first = int(np.flatnonzero(edges == 0)[0]) % stride if (edges == 0).any() else 0
    texts = level_texts(edges)
    return [(number / count, texts[number]) for number in range(first, count + 1, stride)]


def level_texts(levels: np.ndarray) -> list[str]:
    """Short, unless two would then read the same."""
    texts = [short_number(each) for each in levels.tolist()]
    return texts if len(set(texts)) == len(texts) else [with_minus_sign(f"{each:.12g}") for each in levels.tolist()]


def _tidy(value: float) -> float:
    return float(f"{value:.14g}")
