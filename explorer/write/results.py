"""What a file of computed variables needs besides their companions, to say in CF's terms what they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.compute.statistics import statistics
from explorer.conventions.references import bounds_of, words
from explorer.conventions.subset import Member, computed_member, unused_name
from explorer.decode.array import Array
from explorer.decode.namespace import Namespace

_OF_A_TIME = ("units", "calendar", "standard_name", "long_name", "axis")


def as_results(members: Sequence[Member], arrays: Sequence[Array], names: Sequence[str]) -> list[Member]:
    """`names` are those of the arrays in the file. Each lists its period and its axes of text (CF 5.7 and 6.1).

    Such an axis stays characters, since CDO cannot open a file that has one of strings.
    """
    period, found = _period(arrays, members), []
    labels = {each.name for each in members if each.array.info.dtype == "S1" and each.dims[:1] == (each.name,)}
    for each in members:
        added = [*(dim for dim in each.dims if dim in labels), *(time.name for time in period[:1])]
        listed = " ".join(dict.fromkeys([*words(each.attrs, "coordinates"), *added]))
        found.append(
            replace(each, attrs=each.attrs | {"coordinates": listed}) if each.name in names and added else each
        )
    return found + period


def _period(arrays: Sequence[Array], members: Sequence[Member]) -> list[Member]:
    """A scalar time in the middle of the period that all the arrays were reduced over, and its bounds."""
    times = [each.namespace.period if isinstance(each.namespace, Namespace) else None for each in arrays]
    if not (time := times[0]) or any(not each or each.identity != time.identity for each in times):
        return []
    lengths = {dim: n for each in members for dim, n in zip(each.dims, each.selection.shape, strict=True)}
    name, taken = time.info.name, [*lengths, *(each.name for each in members)]
    if name in taken or not time.shape[0]:
        return []
    # The bounds of the steps between would take another pass over the files of a series.
    parts = [(time, time.select())] + [(edges, edges.select([0, -1])) for edges in filter(None, [bounds_of(time)])]
    if not (extents := [found for each in parts if (found := statistics(*each, "mask")).count]):
        return []
    ends = np.array([min(each.min for each in extents), max(each.max for each in extents)], np.float64)
    bounds = unused_name(f"{name}_bnds", taken)
    side = "bnds" if lengths.get("bnds") == 2 else unused_name("bnds", taken)
    attrs = {key: value for key, value in (time.attrs | time.coding).items() if key in _OF_A_TIME}
    return [
        computed_member(name, ends.mean(), (), attrs | {"bounds": bounds}),
        computed_member(bounds, ends, (side,), {}),
    ]
