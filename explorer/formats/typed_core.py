"""The types of Python, NumPy and cftime that typed JSON allows."""

import base64
import datetime
import functools
import operator
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import cftime
import numpy as np

from explorer.decode.masks import Masked
from explorer.errors import ExplorerError

_LISTED_CELLS = 1024
"""Up to this many numbers are written so that people can read them; more go as base64."""
_CLOCK = ("hour", "minute", "second", "microsecond")
_DAY = ("year", "month", "day")
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
_CFTIME_DATES: dict[str, Any] = {
    name: kind for name, kind in vars(cftime).items() if isinstance(kind, type) and issubclass(kind, cftime.datetime)
}
_zone_names = functools.cache(zoneinfo.available_timezones)


class JsonType(NamedTuple):
    name: str
    kinds: tuple[type, ...]
    to_state: Callable[[Any], Any]
    from_state: Callable[[Any], Any]


def by_attributes(name: str, kind: Any, *attributes: str) -> JsonType:
    """For a type whose constructor takes its attributes by name."""
    return JsonType(
        name,
        (kind,),
        lambda value: {each: getattr(value, each) for each in attributes},
        lambda state: kind(**{each: state[each] for each in attributes}),
    )


def _dtype_state(dtype: np.dtype) -> Any:
    if dtype.kind == "T":
        raise ExplorerError("NumPy's StringDType is not a type that typed JSON allows; use astype(object)")
    if dtype.subdtype:
        return [_dtype_state(dtype.base), list(dtype.shape)]
    if dtype.names is None:
        enum = dtype.metadata and dtype.metadata.get("enum")
        return {"base": dtype.str, "enum": enum} if enum else dtype.str
    fields: Any = [dtype.fields[name] for name in dtype.names]  # type: ignore[index]
    return {
        "names": list(dtype.names),
        "formats": [_dtype_state(each[0]) for each in fields],
        "offsets": [each[1] for each in fields],
        "titles": [each[2] if len(each) > 2 else None for each in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _dtype(state: Any) -> np.dtype:
    if isinstance(state, list):
        return np.dtype((_dtype(state[0]), tuple(state[1])))
    if isinstance(state, str):
        return np.dtype(state)
    if "enum" in state:
        return np.dtype(state["base"], metadata={"enum": state["enum"]})
    return np.dtype(state | {"formats": [_dtype(each) for each in state["formats"]]})


def _array_state(array: np.ndarray) -> dict[str, Any]:
    dtype, cells = array.dtype, array.reshape(-1)
    state = {"dtype": _dtype_state(dtype), "shape": list(array.shape)}
    if dtype.hasobject and dtype.names:
        return state | {"fields": [cells[name] for name in dtype.names]}
    readable = dtype.kind in "iubU" or (dtype.kind == "f" and dtype.itemsize <= 8 and not np.isnan(cells).any())
    if dtype.hasobject or not dtype.itemsize or (readable and array.size <= _LISTED_CELLS):
        return state | {"items": cells.tolist()}
    return state | {"bytes": array.tobytes()}


def _array(state: dict[str, Any]) -> np.ndarray:
    """Its size follows what the text holds, never what it claims."""
    dtype = _dtype(state["dtype"])
    if "bytes" in state:
        cells = np.frombuffer(bytearray(state["bytes"]), dtype)  # NumPy refuses to make objects from bytes.
    elif "fields" in state:
        cells = np.zeros(len(state["fields"][0]), dtype)
        for name, field in zip(dtype.names or (), state["fields"], strict=True):
            cells[name] = field
    else:
        cells = np.fromiter(state["items"], dtype) if dtype.hasobject else np.array(state["items"], dtype)
    return cells.reshape(state["shape"])


def _seeded(state: dict[str, Any], seeds: Any = None) -> Any:
    # NumPy indexes its buffers with these positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("its position is out of range")
    bits = _BIT_GENERATORS[state["bit_generator"]](seeds)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    legacy = np.random.RandomState(_seeded(state))
    legacy.set_state(state)
    return legacy


def _seed_sequence(state: dict[str, Any]) -> np.random.SeedSequence:
    if state["pool_size"] > 1024:  # Mixing takes its square.
        raise ValueError("its pool is too large")
    return np.random.SeedSequence(**state)


def _zone(key: str) -> zoneinfo.ZoneInfo:
    if key not in _zone_names():  # ZoneInfo would look for an unknown key's folders as modules.
        raise ValueError(f"no time zone is called {key}")
    return zoneinfo.ZoneInfo(key)


def _cftime_state(date: Any) -> list[Any]:
    return [type(date).__name__, date.calendar, date.has_year_zero, *operator.attrgetter(*_DAY, *_CLOCK)(date)]


def _cftime_date(state: list[Any]) -> Any:
    name, calendar, has_year_zero, *fields = state
    return _CFTIME_DATES[name](*fields, calendar=calendar, has_year_zero=has_year_zero)


CODECS = (
    JsonType("int", (int,), hex, lambda text: int(text, 16)),
    JsonType("float", (float,), repr, float),
    by_attributes("complex", complex, "real", "imag"),
    JsonType(
        "bytes",
        (bytes,),
        lambda data: base64.b64encode(data).decode(),
        lambda text: base64.b64decode(text, validate=True),
    ),
    JsonType("bytearray", (bytearray,), bytes, lambda data: bytearray(memoryview(data))),
    JsonType("dict", (dict,), lambda mapping: [list(each) for each in mapping.items()], dict),
    *(JsonType(kind.__name__, (kind,), list, kind) for kind in (tuple, set, frozenset)),
    JsonType("slice", (slice,), lambda each: [each.start, each.stop, each.step], lambda state: slice(*state)),
    JsonType("ellipsis", (type(...),), lambda _: None, lambda _: ...),
    by_attributes("date", datetime.date, *_DAY),
    by_attributes("time", datetime.time, *_CLOCK, "tzinfo", "fold"),
    by_attributes("datetime", datetime.datetime, *_DAY, *_CLOCK, "tzinfo", "fold"),
    by_attributes("timedelta", datetime.timedelta, "days", "seconds", "microseconds"),
    JsonType(
        "timezone",
        (datetime.timezone,),
        lambda zone: list(zone.__getinitargs__()),
        lambda state: datetime.timezone(*state),
    ),
    JsonType("zoneinfo", (zoneinfo.ZoneInfo,), lambda zone: zone.key, _zone),
    JsonType("cftime", tuple(_CFTIME_DATES.values()), _cftime_state, _cftime_date),
    JsonType("numpy.dtype", tuple({type(np.dtype(code)) for code in np.typecodes["All"]}), _dtype_state, _dtype),
    JsonType("numpy.ndarray", (np.ndarray,), _array_state, _array),
    JsonType(
        "numpy.scalar",
        tuple({np.dtype(code).type for code in np.typecodes["All"]}),
        lambda each: _array_state(np.asarray(each)),
        lambda state: _array(state)[()],
    ),
    JsonType(
        "numpy.masked_array",
        (np.ma.MaskedArray, Masked),
        lambda each: [np.asarray(each.data), np.asarray(each.mask), each._fill_value],
        lambda state: np.ma.MaskedArray(np.asarray(state[0]), state[1], fill_value=state[2]),
    ),
    JsonType("numpy.SeedSequence", (np.random.SeedSequence,), lambda seeds: dict(seeds.state), _seed_sequence),
    JsonType(
        "numpy.Generator",
        (np.random.Generator,),
        lambda each: [each.bit_generator.state, each.bit_generator.seed_seq],
        lambda state: np.random.Generator(_seeded(*state)),
    ),
    JsonType("numpy.RandomState", (np.random.RandomState,), lambda each: each.get_state(legacy=False), _random_state),
)
