"""Several variables in one file, where they share the companions that they have in common."""

from collections.abc import Sequence

import numpy as np

from explorer.conventions.subset import Member
from explorer.decode import tiles
from explorer.errors import ExplorerError
from explorer.store.model import CODING_ATTRIBUTES

_BLOCK_CELLS = 2**20


def side_by_side(subsets: Sequence[Sequence[Member]]) -> list[Member]:
    """Each subset is a variable and then its companions. One name must not stand for two things."""
    members: dict[str, Member] = {}
    lengths: dict[str, int] = {}
    for subset in subsets:
        for each in subset:
            known = members.setdefault(each.name, each)
            if known is not each and not _are_equal(known, each):
                if each is subset[0]:
                    raise ExplorerError(f"two variables are named {each.name}; end one with .rename('NAME')")
                raise ExplorerError(f"{subset[0].name} has another {each.name} than those before it; export it apart")
            for dim, length in zip(each.dims, each.selection.shape, strict=True):
                if lengths.setdefault(dim, length) != length:
                    raise ExplorerError(f"{subset[0].name} has another {dim} than those before it; export it apart")
    return list(members.values())


def _are_equal(first: Member, second: Member) -> bool:
    shape = first.selection.shape
    if (first.dims, shape) != (second.dims, second.selection.shape):
        return False
    if any(repr(first.attrs.get(name)) != repr(second.attrs.get(name)) for name in CODING_ATTRIBUTES):
        return False
    if (first.array.identity, first.selection.key) == (second.array.identity, second.selection.key):
        return True
    for box in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _BLOCK_CELLS)):
        parts = []
        for each in (first, second):
            selection = each.selection
            for axis, cells in zip(each.selection.kept_axes, box, strict=True):
                selection = selection.narrowed(axis, cells.start, cells.stop)
            parts.append(each.array.read(selection))
        if not np.array_equal(parts[0], parts[1], equal_nan=all(each.dtype.kind in "fc" for each in parts)):
            return False
    return True
