"""What a file of computed variables needs besides their companions, so that both CDO and xarray open it cleanly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.compute.statistics import statistics
from explorer.conventions.references import bounds_of, words
from explorer.conventions.roles import role_of
from explorer.conventions.subset import Member, computed_member, unused_name
from explorer.decode.array import Array
from explorer.decode.namespace import Namespace

_OF_A_TIME = ("units", "calendar", "standard_name", "long_name", "axis")


def as_results(
    members: Sequence[Member], arrays: Sequence[Array], names: Sequence[str]
) -> tuple[list[Member], list[str]]:
    """Also gives the scalar coordinates that the file is to list for all the variables, whose `names` these are.

    CDO warns of any scalar but a place or a level that a variable lists itself, and of a coordinate of characters.
    """
    own = [words(each.attrs, "coordinates") for each in members if each.name in names]
    scalars = [each.name for each in members if _is_unplaced(each) and all(each.name in listed for listed in own)]
    period = _period(arrays, members)
    found = []
    for each in members:
        attrs = dict(each.attrs)
        if each.name in names and "coordinates" in attrs:
            attrs["coordinates"] = " ".join(name for name in words(attrs, "coordinates") if name not in scalars)
            attrs = {name: value for name, value in attrs.items() if name != "coordinates" or value}
        elif each.array.info.dtype == "S1" and (each.dims[:1] == (each.name,) or each.name in scalars):
            attrs["cdi"] = "ignore"
        found.append(replace(each, attrs=attrs))
    return found + period, scalars + [each.name for each in period[:1]]


def _is_unplaced(member: Member) -> bool:
    array = member.array.sibling(member.array.path)
    return len(member.dims) == len(member.array.shape) - len(array.shape) and role_of(array) in ("t", None)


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
