"""Lists and decodes the fields of a GRIB file with ecCodes, in a child process.

No index file is read or written. The parent must never import ecCodes, whose libraries clash with pyproj's.
"""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np

from explorer.store import extras
from explorer.store.libraries import isolation
from explorer.store.libraries.grib_levels import level_of
from explorer.store.libraries.isolation import ChildFile, reason_of
from explorer.workers.hdf5_child import still_working

Keys = dict[str, Any]

_PARAMETER = {
    1: ("centre", "table2Version", "indicatorOfParameter", "indicatorOfTypeOfLevel"),
    2: ("discipline", "parameterCategory", "parameterNumber", "typeOfFirstFixedSurface", "typeOfSecondFixedSurface"),
}
QUALIFIERS = (
    *("derivedForecast", "probabilityType", "constituentType", "aerosolType", "clusterNumber", "channel"),
    *("scaledValueOfLowerLimit", "scaleFactorOfLowerLimit", "scaledValueOfUpperLimit", "scaleFactorOfUpperLimit"),
)
"""Fields that differ in one of these are different quantities."""
FURTHER_AXES = ("number", "percentileValue", "directionNumber", "frequencyNumber")
_PLAIN_TYPES = (None, "an", "fc", "af", "cf", "pf", "cp")
"""Analyses, forecasts and ensemble members continue each other. An ensemble's mean and spread do not."""
_DESCRIPTION = ("cfVarName", "shortName", "name", "units", "cfName", "centreDescription", "packingType")
_GRID_WHOLE_NUMBERS = (
    *("Ni", "Nj", "numberOfDataPoints", "iScansNegatively", "jScansPositively", "jPointsAreConsecutive"),
    *("alternativeRowScanning", "uvRelativeToGrid", "projectionCentreFlag", "earthIsOblate"),
)
_GRID_NUMBERS = (
    *(f"{name}Of{end}GridPointInDegrees" for name in ("latitude", "longitude") for end in ("First", "Last")),
    *("latitudeOfSouthernPoleInDegrees", "longitudeOfSouthernPoleInDegrees", "angleOfRotationInDegrees"),
    *("LoVInDegrees", "LaDInDegrees", "Latin1InDegrees", "Latin2InDegrees", "orientationOfTheGridInDegrees"),
    *("DxInMetres", "DyInMetres", "radius", "earthMajorAxisInMetres", "earthMinorAxisInMetres"),
    *("DiInMetres", "DjInMetres", "standardParallelInDegrees", "centralLongitudeInDegrees"),
    *("xDirectionGridLengthInMillimetres", "yDirectionGridLengthInMillimetres"),
)
_END_SECOND = "secondOfEndOfOverallTimeInterval"
_MOST_PADDING_BYTES = 2**12


class Address(NamedTuple):
    start: int
    stop: int
    part: int
    """Which of the message's fields it is. In GRIB 2 one message may hold several."""


class Field(NamedTuple):
    address: Address
    quantity: int
    """Its place in `Inventory.quantities`."""
    grid: int
    further: tuple[int | None, ...]
    """Its place along each of `FURTHER_AXES`."""
    level: tuple[float, float]
    """The top and the bottom, which differ only for a layer."""
    reference: tuple[int, int, int]
    """As GRIB has it: YYYYMMDD, HHMM and the second."""
    valid: tuple[int, int, int]
    period_s: int
    """How long it was accumulated or averaged for."""
    bits: int


@dataclass
class Inventory:
    fields: list[Field] = field(default_factory=list)
    quantities: list[Keys] = field(default_factory=list)
    grids: list[Keys] = field(default_factory=list)
    editions: set[int] = field(default_factory=set)
    failures: list[tuple[int, str]] = field(default_factory=list)
    """Where each message that cannot be read starts, and why."""


@functools.cache
def _eccodes() -> Any:
    eccodes = extras.require("eccodes", "grib", "reading GRIB")
    eccodes.codes_grib_multi_support_on()
    return eccodes


def take_inventory(file: ChildFile) -> Inventory:
    eccodes, scanner, size = _eccodes(), _Scanner(), file.version.size
    found, last = scanner.inventory, Address(-1, 0, 0)
    with file.opened(0, size) as stream, _reading(stream):
        while True:
            still_working()
            before = _position(stream)
            try:
                with _next_field(stream) as handle:
                    if handle is None:
                        break
                    if (after := _position(stream)) == before:
                        last = last._replace(part=last.part + 1)
                    else:
                        start = eccodes.codes_get_message_offset(handle)
                        scanner.check_gap(stream, before, start)
                        last = Address(start, after, 0)
                    scanner.add(handle, last)
            except eccodes.CodesInternalError as error:
                found.failures.append((before, reason_of(error)))
                eccodes.codes_grib_multi_support_reset_file(stream)
                if _position(stream) <= before:
                    stream.seek(before + 1)
                if _position(stream) >= size:
                    return found
        scanner.check_gap(stream, before, size)
    return found


def decode(file: ChildFile, requests: list[tuple[Address, str, str]]) -> list[np.ndarray | str]:
    """For each field, key and type, the values in the order of the message, or why there are none."""
    eccodes, found = _eccodes(), list[np.ndarray | str]()
    for address, key, dtype in requests:
        still_working()
        with file.opened(address.start, address.stop) as stream, _reading(stream):
            try:
                for part in range(address.part + 1):
                    with _next_field(stream) as handle:
                        if handle is None:
                            found.append("the message is gone")
                            break
                        if part == address.part:
                            eccodes.codes_set_double(handle, "missingValue", np.nan if key == "values" else 9999.0)
                            found.append(eccodes.codes_get_double_array(handle, key).astype(dtype, copy=False))
            except (eccodes.CodesInternalError, MemoryError) as error:
                found.append(f"ecCodes cannot decode the message at byte {address.start:,} ({reason_of(error)})")
    return found


class _Scanner:
    """It reads the many keys of a quantity or a grid only when it first meets that."""

    def __init__(self) -> None:
        self.inventory = Inventory()
        self._quantities: dict[tuple[Any, ...], int] = {}
        self._grids: dict[str, int] = {}

    def add(self, handle: int, address: Address) -> None:
        whole = functools.partial(_eccodes().codes_get_long, handle)
        edition, grid = whole("edition"), self._grid(handle)
        keys = self._identity(handle, edition)
        level, units = level_of(edition, functools.partial(_key, handle, kind=int))
        keys |= {"levelUnits": units} if units else {}
        if keys["typeOfLevel"] == "isobaricInPa":
            keys["typeOfLevel"] = "isobaricInhPa"
        second = _key(handle, "second", int) or 0  # Radar's times have seconds, which ecCodes' own keys leave out.
        reference = whole("dataDate"), whole("dataTime"), second
        second = second if keys["stepType"] == "instant" else _key(handle, _END_SECOND, int) or 0
        valid = _key(handle, "validityDate", int), _key(handle, "validityTime", int), second
        further = tuple(_key(handle, name, int) for name in FURTHER_AXES)
        period_s = 0
        if keys["stepType"] != "instant":
            with contextlib.suppress(_eccodes().CodesInternalError):
                _eccodes().codes_set_string(handle, "stepUnits", "s")
                period_s = whole("endStep") - whole("startStep")
        quantity = self._quantities.setdefault(tuple(keys.items()), len(self._quantities))
        if quantity == len(self.inventory.quantities):
            self.inventory.quantities.append(keys | _keys(handle, _DESCRIPTION, str))
        valid, bits = reference if None in valid else valid, _key(handle, "bitsPerValue", int) or 0
        bits = 64 if _key(handle, "precision", int) == 2 else bits
        self.inventory.editions.add(edition)
        self.inventory.fields.append(Field(address, quantity, grid, further, level, reference, valid, period_s, bits))

    def check_gap(self, stream: IO[bytes], start: int, stop: int) -> None:
        """ecCodes passes over a message whose first bytes are lost. Padding and bulletin headers are normal."""
        failures = self.inventory.failures
        if stop <= start or (failures and failures[-1][0] >= self._end):
            return
        position = _position(stream)
        stream.seek(max(start, stop - _MOST_PADDING_BYTES))
        tail = stream.read(min(stop - start, _MOST_PADDING_BYTES))
        stream.seek(position)
        if b"7777" in tail.rstrip(b"\0")[-8:] or b"GRIB" in tail or len(tail.replace(b"\0", b"")) > 256:
            failures.append((start, f"{stop - start:,} bytes are no GRIB message"))

    @property
    def _end(self) -> int:
        return self.inventory.fields[-1].address.stop if self.inventory.fields else 0

    def _identity(self, handle: int, edition: int) -> Keys:
        keys = _keys(handle, ("paramId", *_PARAMETER.get(edition, ()), *QUALIFIERS), int)
        keys |= {name: _key(handle, name, str) or "unknown" for name in ("typeOfLevel", "stepType")}
        if (data_type := _key(handle, "dataType", str)) not in _PLAIN_TYPES:
            keys["dataType"] = data_type
        return keys | {"edition": edition}

    def _grid(self, handle: int) -> int:
        eccodes, grids = _eccodes(), self.inventory.grids
        digest = _key(handle, "md5GridSection", str) or f"predefined {_key(handle, 'gridDefinition', int)}"
        if digest not in self._grids:
            keys = _keys(handle, _GRID_WHOLE_NUMBERS, int) | _keys(handle, _GRID_NUMBERS, float)
            keys["gridType"] = kind = _key(handle, "gridType", str) or "unknown"
            keys["count"] = eccodes.codes_get_size(handle, "values")
            keys["has places"] = kind != "unstructured_grid" and bool(eccodes.codes_is_defined(handle, "latitudes"))
            if kind == "regular_gg":
                keys["rows"] = sorted(eccodes.codes_get_double_array(handle, "distinctLatitudes").tolist())
            if eccodes.codes_is_defined(handle, "pl"):
                keys["pl"] = eccodes.codes_get_long_array(handle, "pl").tolist()
            keys |= _keys(handle, ("uuidOfHGrid", "orderingConvention"), str)
            if keys not in grids:  # In GRIB 1 the section also holds the coefficients of the levels.
                grids.append(keys)
            self._grids[digest] = grids.index(keys)
        return self._grids[digest]


def _key(handle: int, name: str, kind: type) -> Any:
    """None where the message has no such key, or marks it as missing."""
    eccodes = _eccodes()
    if not eccodes.codes_is_defined(handle, name):
        return None
    try:
        value = eccodes.codes_get(handle, name, kind)
    except eccodes.CodesInternalError:
        return None
    return None if value in (eccodes.CODES_MISSING_LONG, eccodes.CODES_MISSING_DOUBLE) else value


def _keys(handle: int, names: tuple[str, ...], kind: type) -> Keys:
    return {name: value for name in names if (value := _key(handle, name, kind)) is not None}


@contextlib.contextmanager
def _next_field(stream: IO[bytes]) -> Iterator[int | None]:
    handle = _eccodes().codes_grib_new_from_file(stream)
    try:
        yield handle
    finally:
        if handle is not None:
            _eccodes().codes_release(handle)


@contextlib.contextmanager
def _reading(stream: IO[bytes]) -> Iterator[None]:
    """ecCodes keeps the unread fields of a message, and would hand them to the next file at the same address."""
    try:
        yield
    finally:
        _eccodes().codes_grib_multi_support_reset_file(stream)


def _position(stream: IO[bytes]) -> int:
    return os.lseek(stream.fileno(), 0, os.SEEK_CUR)


def main() -> None:
    isolation.serve()
