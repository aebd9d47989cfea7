"""Sorts the fields of a GRIB file into variables, with their times, levels and ensemble members as coordinates."""

import datetime
import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.store.libraries import grib_child
from explorer.store.libraries.catalogue import Catalogue, LibraryReader, ReadBoxes, from_array, unique
from explorer.store.libraries.grib_child import FURTHER_AXES, Address, Field, Inventory, Keys
from explorer.store.libraries.grib_grids import LATITUDE, LONGITUDE, Grid, grid_of
from explorer.store.libraries.isolation import IsolatedFile
from explorer.store.model import Attributes, Box, BoxValues, Cell, Dimension
from explorer.store.source import Source, Version
from explorer.workers.hdf5 import Pool

_pool = Pool("ecCodes", grib_child.__name__, shares_work=True)
_EPOCH = datetime.datetime(1970, 1, 1)
_DATES = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
_STEP = {"units": "hours", "standard_name": "forecast_period"}
_LEVELS: dict[str, Attributes] = {
    **{name: {"positive": "down", "standard_name": "air_pressure"} for name in ("isobaricInhPa", "isobaric")},
    **{name: {"positive": "down", "standard_name": "depth"} for name in ("depthBelowSea", "depthBelowLand")},
    "heightAboveGround": {"positive": "up", "standard_name": "height"},
    "heightAboveSea": {"positive": "up", "standard_name": "altitude"},
    "pressureFromGround": {"positive": "up"},
    "theta": {"positive": "up", "standard_name": "air_potential_temperature"},
    **{name: {"units": "1", "positive": "down"} for name in ("hybrid", "generalVertical", "sigma", "soil")},
}
"""By `typeOfLevel`, without its ending "Layer"."""
_METHODS = {"accum": "sum", "avg": "mean", "max": "maximum", "min": "minimum"}
_GRID_WINDS = {"eastward_wind": "x_wind", "northward_wind": "y_wind"}
_TELLING_APART = ("typeOfLevel", "stepType", "dataType", "gridType")


def open_grib(source: Source, version: Version) -> LibraryReader:
    file = IsolatedFile(source, version, _pool, "ecCodes")
    inventory = file.call(grib_child.take_inventory)
    variables = list(_variables(inventory))
    problem = _problem(sorted(inventory.failures))
    if not variables:
        raise ExplorerError(f"{source.name}: {problem or 'the file is truncated inside its first GRIB message'}")
    centres = dict.fromkeys(each["centreDescription"] for each in inventory.quantities if "centreDescription" in each)
    attrs = {"Conventions": "CF-1.11", "institution": "; ".join(centres)}
    builder = _Builder(file, Catalogue("messages", attrs, problem), inventory)
    for name, variable in zip(builder.reserve(_names(variables)), variables, strict=True):
        builder.add(name, variable)
    editions = " and ".join(map(str, sorted(inventory.editions)))
    return LibraryReader(source.name, f"GRIB {editions}", builder.catalogue)


@dataclass
class _Variable:
    """Fields of one quantity on one grid, of which no two have the same place."""

    keys: Keys
    has_runs: bool
    """Whether several forecasts cover one time, so that their start and their step each need an axis."""
    fields: dict[tuple[Any, ...], Field] = field(default_factory=dict)
    """By their place: the further axes, then the time (or the start and the step), then the level."""
    times: dict[tuple[int, ...], tuple[int, int]] = field(default_factory=dict)
    """The start of the forecast and the period, for each time."""

    def take(self, each: Field, reference: int, valid: int) -> bool:
        when = (reference, valid - reference) if self.has_runs else (valid,)
        place, timing = (*each.further, *when, each.level), (reference, each.period_s)
        if place in self.fields or self.times.setdefault(when, timing) != timing:
            return False
        self.fields[place] = each
        return True


def _variables(inventory: Inventory) -> Iterator[_Variable]:
    """A field whose place is taken goes to a further variable, so none is dropped."""
    alike = defaultdict[Hashable, list[tuple[Field, int, int]]](list)
    for each in inventory.fields:
        try:
            dated = each, _seconds(*each.reference), _seconds(*each.valid)
        except ValueError:
            inventory.failures.append((each.address.start, f"its date, {each.reference[0]}, is impossible"))
        else:
            alike[each.quantity, each.grid, tuple(number is None for number in each.further)].append(dated)
    for members in alike.values():
        first = members[0][0]
        keys = inventory.quantities[first.quantity] | {"gridType": inventory.grids[first.grid]["gridType"]}
        has_runs = len({(reference, valid) for _, reference, valid in members}) > len({each[2] for each in members})
        variables: list[_Variable] = []
        # Totals and shorter accumulations end together. Each then has one name in all files, whatever their order.
        for dated in sorted(members, key=lambda dated: -dated[0].period_s):
            if not any(variable.take(*dated) for variable in variables):
                variables.append(_Variable(keys, has_runs))
                variables[-1].take(*dated)
        yield from variables


@functools.lru_cache(4096)
def _seconds(date: int, time: int, second: int) -> int:
    moment = datetime.datetime(date // 10000, date // 100 % 100, date % 100) + datetime.timedelta(
        hours=time // 100, minutes=time % 100, seconds=second
    )
    return int((moment - _EPOCH).total_seconds())


def _names(variables: list[_Variable]) -> list[str]:
    """ecCodes' names. Where several variables have the same, each gets what tells it from the others.

    A forecast's first file has no averages, so a field of one moment is not renamed for those.
    """
    names = [_plain_name(each.keys) for each in variables]
    for key in _TELLING_APART:
        values = defaultdict(set)
        for name, each in zip(names, variables, strict=True):
            values[name].add(each.keys.get(key))
        names = [
            f"{name}_{each.keys[key]}" if len(values[name]) > 1 and each.keys.get(key, "instant") != "instant" else name
            for name, each in zip(names, variables, strict=True)
        ]
    return [re.sub(r"\W", "_", name) for name in names]


def _plain_name(keys: Keys) -> str:
    known = (keys[key] for key in ("cfVarName", "shortName") if keys.get(key, "unknown") not in ("unknown", "~"))
    numbers = ("table2Version", "indicatorOfParameter", "discipline", "parameterCategory", "parameterNumber")
    return next(known, "_".join(["param", *(str(keys[key]) for key in numbers if key in keys)]))


def _problem(failures: list[tuple[int, str]]) -> str | None:
    if not failures:
        return None
    count = "a GRIB message" if len(failures) == 1 else f"{len(failures):,} GRIB messages"
    some = "; ".join(f"at byte {offset:,}: {why}" for offset, why in failures[:3])
    return f"{count} cannot be read, so the file is damaged or truncated ({some})"


class _Builder:
    """Adds variables to a catalogue. Those that have the same coordinate share it."""

    def __init__(self, file: IsolatedFile, catalogue: Catalogue, inventory: Inventory) -> None:
        self._file, self.catalogue = file, catalogue
        self._grids = [grid_of(keys) for keys in inventory.grids]
        self._shared: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self._parts = defaultdict[int, int](int)
        for each in inventory.fields:
            self._parts[each.address.start] += 1

    def reserve(self, names: list[str]) -> list[str]:
        found = []
        for name in names:
            found.append(unique(name, self._taken))
            self._taken.add(found[-1])
        return found

    def add(self, name: str, variable: _Variable) -> None:
        fields = list(variable.fields.values())
        first, keys = fields[0], variable.keys
        grid = self._grids[first.grid]
        labels = [sorted(set(column)) for column in zip(*variable.fields, strict=True)]
        labels[-1].sort(key=sum)  # Layers may overlap, and lie at their middles.
        listed: list[str] = []
        dims: list[str | None] = []
        for axis, numbers in zip(FURTHER_AXES, labels, strict=False):
            attrs = {"standard_name": "realization"} if axis == "number" else {}
            dims.append(None if numbers == [None] else self._axis(axis, np.array(numbers, np.int32), attrs, listed))
        dims += self._times(name, variable, labels[len(FURTHER_AXES) : -1], listed)
        dims.append(self._levels(keys, labels[-1], listed))
        outer = [(axis, dim) for axis, dim in enumerate(dims) if dim]
        positions = [{label: at for at, label in enumerate(labels[axis])} for axis, _ in outer]
        addresses = {
            tuple(at[place[axis]] for (axis, _), at in zip(outer, positions, strict=True)): each.address
            for place, each in variable.fields.items()
        }
        attrs = _attributes(keys, grid)
        plane = self._plane(first, grid, attrs, listed)
        dtype = "float64" if max(each.bits for each in fields) > 24 else "float32"
        self.catalogue.add_variable(
            f"/{name}",
            (*(Dimension(dim, f"/{dim}") for _, dim in outer), *plane),
            (*map(len, positions), *grid.shape),
            dtype,
            attrs | {"coordinates": " ".join(listed)},
            functools.partial(_read_fields, self._file, addresses, grid, "values", dtype),
            tile=(*[1] * len(outer), *(max(1, length) for length in grid.shape)),
        )
        sizes = ((each.address.stop - each.address.start) // self._parts[each.address.start] for each in fields)
        self.catalogue.stored_bytes[f"/{name}"] = sum(sizes)

    def _times(self, name: str, variable: _Variable, labels: list[list[int]], listed: list[str]) -> list[str | None]:
        valid_attrs = _DATES | {"standard_name": "time"}
        start_attrs = _DATES | {"standard_name": "forecast_reference_time"}
        timings = [variable.times.get(when, (0, math.nan)) for when in itertools.product(*labels)]
        if variable.has_runs:
            starts, steps = map(np.array, labels)
            dims = [
                self._axis("reference_time", starts, start_attrs, listed),
                self._axis("step", steps / 3600, _STEP, listed),
            ]
            others = [("time", np.add.outer(starts, steps), valid_attrs)]
        else:
            valid, starts = np.array(labels[0]), np.array([start for start, _ in timings])
            dims = [self._axis("time", valid, valid_attrs, listed)]
            others = [("reference_time", starts, start_attrs), ("step", (valid - starts) / 3600, _STEP)]
        if variable.keys["stepType"] != "instant":
            attrs = {"units": "hours", "long_name": "length of the period that ends at the time"}
            # It is not shared, since two periods that are equal in one file of a series may differ in the next.
            others.append((f"{name}_period", np.array([period for _, period in timings]) / 3600, attrs))
        shape = [len(each) for dim, each in zip(dims, labels, strict=True) if dim]
        for other, values, attrs in others:
            listed.append(self._known(other, tuple(filter(None, dims)), values.reshape(shape), attrs))
        return dims

    def _levels(self, keys: Keys, levels: list[tuple[float, float]], listed: list[str]) -> str | None:
        kind, ends = keys["typeOfLevel"], np.array(levels)
        attrs = dict(_LEVELS.get(kind.removesuffix("Layer"), {}))
        if not (attrs or ends.any()):
            return None  # The surface, say, has no number.
        attrs |= {"long_name": kind, "axis": "Z"} | ({"units": keys["levelUnits"]} if "levelUnits" in keys else {})
        bounds = ends if (ends[:, 0] != ends[:, 1]).any() else None
        return self._axis("level" if kind == "unknown" else kind, ends.mean(axis=1), attrs, listed, bounds)

    def _axis(
        self, name: str, values: np.ndarray, attrs: Attributes, listed: list[str], bounds: np.ndarray | None = None
    ) -> str | None:
        """The dimension's name. One value makes no dimension, but a scalar coordinate, which is added to `listed`."""
        shape = values.shape if len(values) > 1 else ()

        def add(found: str) -> None:
            dims, own = (Dimension(found, f"/{found}"),) if shape else (), dict(attrs)
            if bounds is not None:
                own["bounds"] = f"{found}_bounds"
                self._add_array(own["bounds"], (*dims, Dimension("bounds")), bounds.reshape(*shape, 2), {})
            self._add_array(found, dims, values.reshape(shape), own)

        found = self._once(name, (values.tobytes(), repr(attrs), bounds is None or bounds.tobytes()), add)
        if not shape:
            listed.append(found)
        return found if shape else None

    def _known(self, name: str, dims: tuple[str, ...], values: np.ndarray, attrs: Attributes) -> str:
        along = tuple(Dimension(dim, f"/{dim}") for dim in dims)
        key = dims, values.tobytes(), repr(attrs)
        return self._once(name, key, lambda found: self._add_array(found, along, values, attrs))

    def _plane(self, first: Field, grid: Grid, attrs: Attributes, listed: list[str]) -> tuple[Dimension, ...]:
        """The grid's dimensions. It adds their coordinates, and names those in `attrs` and `listed`."""
        names = [self._once(axis.name, first.grid) for axis in grid.axes]
        dims = tuple(
            Dimension(name, f"/{name}" if axis.values else None) for name, axis in zip(names, grid.axes, strict=True)
        )
        for dim, axis in zip(dims, grid.axes, strict=True):
            if axis.values:
                self._add_coordinate(dim.name, (dim,), (axis.length,), "f8", axis.attrs or {}, from_array(axis.values))
        if grid.mapping:
            attrs["grid_mapping"] = self._known("crs", (), np.zeros((), np.int32), grid.mapping)
        for name, described in (("latitude", LATITUDE), ("longitude", LONGITUDE)) if grid.lists_places else ():
            listed.append(self._once(name, first.grid))
            read = functools.partial(_read_fields, self._file, {(): first.address}, grid, f"{name}s", "float64")
            self._add_coordinate(listed[-1], dims, grid.shape, "f8", described, read)
        return dims

    def _once(self, name: str, key: Hashable, add: Callable[[str], None] | None = None) -> str:
        """The name of what `key` stands for: time, or time1 if there is another time. `add` is called if it is new."""
        if (name, key) not in self._shared:
            candidates = itertools.chain([name], (f"{name}{number}" for number in itertools.count(1)))
            found = self._shared[name, key] = next(each for each in candidates if each not in self._taken)
            self._taken.add(found)
            if add:
                add(found)
        return self._shared[name, key]

    def _add_array(self, name: str, dims: tuple[Dimension, ...], values: np.ndarray, attrs: Attributes) -> None:
        self._add_coordinate(name, dims, values.shape, values.dtype, attrs, from_array(lambda: values))

    def _add_coordinate(
        self,
        name: str,
        dims: tuple[Dimension, ...],
        shape: tuple[int, ...],
        dtype: Any,
        attrs: Attributes,
        read: ReadBoxes,
    ) -> None:
        self.catalogue.add_variable(f"/{name}", dims, shape, dtype, attrs, read, tile=shape)
        self.catalogue.stored_bytes[f"/{name}"] = 0


def _attributes(keys: Keys, grid: Grid) -> Attributes:
    named = {"long_name": "name", "units": "units", "standard_name": "cfName"}
    attrs = {name: keys[key] for name, key in named.items() if keys.get(key, "unknown") not in ("unknown", "~", "")}
    if grid.keys.get("uvRelativeToGrid") and not grid.keys["gridType"].startswith(("regular", "reduced")):
        if attrs.get("standard_name") in _GRID_WINDS:
            attrs["standard_name"] = _GRID_WINDS[attrs["standard_name"]]
        attrs["GRIB_uvRelativeToGrid"] = np.int32(1)
    if method := _METHODS.get(keys["stepType"]):
        attrs["cell_methods"] = f"time: {method}"
    shown = *named.values(), "cfVarName", "centreDescription", "levelUnits"
    own = {key: value for key, value in keys.items() if key not in shown}
    return attrs | {f"GRIB_{key}": value if isinstance(value, str) else np.int64(value) for key, value in own.items()}


def _read_fields(
    file: IsolatedFile, addresses: dict[tuple[int, ...], Address], grid: Grid, key: str, dtype: str, boxes: list[Box]
) -> list[BoxValues]:
    """Each box lies within one field, since that is the variable's tile."""
    rank = len(grid.shape)
    wanted = [addresses.get(tuple(part.start for part in box[:-rank])) for box in boxes]
    requests = [(address, key, dtype) for address in wanted if address]
    decoded = iter(file.call_for_each(grib_child.decode, requests) if requests else ())
    found = []
    for box, address in zip(boxes, wanted, strict=True):
        shape = [part.stop - part.start for part in box]
        values = next(decoded) if address else None
        if values is None:
            found.append(BoxValues(np.full(shape, np.nan, dtype), np.full(shape, Cell.UNWRITTEN, np.uint8)))
        elif isinstance(values, str):
            found.append(BoxValues(None, None, values))
        elif values.size != math.prod(grid.shape):
            found.append(BoxValues(None, None, f"the message has {values.size:,} values, which do not fill its grid"))
        else:
            found.append(BoxValues(grid.arranged(values, are_places=key != "values")[box[-rank:]].reshape(shape)))
    return found
