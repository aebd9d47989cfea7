"""Names for dimensions that fit together in one dataset."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from explorer.store.model import Dimension, VariableInfo

Axes = tuple[VariableInfo, tuple[int, ...]]
"""A variable, and the lengths of those of its axes that xarray is to see."""


class DimensionNames:
    """As in netCDF, a group's unnamed axes of one length share a dimension, though not within one variable.

    Such phony dimensions are numbered through the file, in the order in which its groups are named.
    """

    def __init__(self, as_indexed: bool) -> None:
        self._as_indexed = as_indexed
        self.number = 0
        """The number of the next phony dimension."""

    def for_group(self, variables: Sequence[Axes]) -> list[tuple[str, ...]]:
        lengths: dict[str, int] = {}
        given = [
            [self._own_name(info, dim, length, lengths) for dim, length in zip(info.dims, shape, strict=False)]
            for info, shape in variables
        ]
        by_length: dict[int, list[str]] = defaultdict(list)
        if not self._as_indexed:  # netCDF takes a named dimension for an unnamed axis of its length.
            for name, length in lengths.items():
                by_length[length].append(name)
        needed: Counter[int] = Counter()
        for names, (_, shape) in zip(given, variables, strict=True):
            if None in names:
                needed |= Counter(length for name, length in zip(names, shape, strict=True) if name is None)
        for length, count in needed.items():
            while len(by_length[length]) < count:
                by_length[length].append(self._next(lengths))
        for names, (_, shape) in zip(given, variables, strict=True):
            for axis, length in enumerate(shape):
                if names[axis] is None:
                    free = (name for name in by_length[length] if name not in names)
                    names[axis] = next(free, None) or self._next(lengths)
        return [tuple(names) for names in given]  # type: ignore[arg-type]

    def _own_name(self, info: VariableInfo, dim: Dimension, length: int, lengths: dict[str, int]) -> str | None:
        name = dim.name if dim.named else None
        if not (self._as_indexed or info.netcdf or info.storage.layout == "memory"):
            name = dim.scale and dim.scale.rpartition("/")[2]  # netCDF does not read HDF5's labels.
        return name if name and lengths.setdefault(name, length) == length else None

    def _next(self, taken: dict[str, int]) -> str:
        while (name := f"phony_dim_{self.number}") in taken:
            self.number += 1
        self.number += 1
        return name
