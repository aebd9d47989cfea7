"""Turns a cache key into a name that means the same in every process that runs the same code."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import os
import stat
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer import entry_points

_PLAIN = frozenset([type(None), bool, int, float, complex, str, bytes, range])
_SETTINGS = ("HDF5_", "ECCODES_", "GRIB_", "PROJ_", "H5NC_ATTRIBUTE_")
"""Variables of the environment that begin so can change what a file means."""
_IMPORTED_NS = time.time_ns()


class TransientError(Exception):
    """A part of a key means nothing in another process."""


def name_of(key: Any) -> str | None:
    """A digest, so that no path or credential reaches the disk. It is None for a key that cannot outlive the process.

    An object of any other type than those in `_spelled` can stand in a key if it has a `lasting_key()`.
    """
    try:
        return hashlib.sha256(ascii((_installation(), _spelled(key))).encode()).hexdigest()
    except TransientError:
        return None


def _spelled(part: Any) -> Any:
    """Built-in values whose `repr` is equal only if the parts are."""
    kind = type(part)
    if kind in _PLAIN:
        return hashlib.sha256(part).digest() if kind is bytes and len(part) > 64 else part
    if hasattr(kind, "lasting_key"):
        return _spelled(part.lasting_key())
    if isinstance(part, tuple | list):
        return tuple(map(_spelled, part))
    if isinstance(part, np.ndarray | np.generic) and not part.dtype.hasobject:
        return [str(part.dtype), part.shape, _spelled(part.tobytes())]
    if kind is frozenset:
        return ["set", *sorted(map(ascii, map(_spelled, part)))]
    if isinstance(part, np.dtype) or (kind is np.ufunc and getattr(np, part.__name__, None) is part):
        return [repr(part)]
    if isinstance(part, type) and part.__module__ in ("builtins", "numpy"):
        return [repr(part)]
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        compared = (getattr(part, each.name) for each in dataclasses.fields(kind) if each.compare)
        return [kind.__module__, kind.__qualname__, *map(_spelled, compared)]
    raise TransientError


def _installation() -> bytes:
    if (digest := _digest_of_code()) is None:
        raise TransientError
    return digest


@functools.cache
def _digest_of_code() -> bytes | None:
    """Of all that decides a result besides the data: our modules, the plug-ins', and the version of every package."""
    packages = {"explorer", *(point.module.partition(".")[0] for point in entry_points.declared().values())}
    try:
        modules = sorted(stamp for each in packages for place in _places(each) for stamp in _stamps(place))
    except (OSError, ValueError):
        return None
    if any(_IMPORTED_NS < changed_ns <= time.time_ns() for *_, changed_ns in modules):
        return None  # This process may be running the code from before an upgrade.
    settings = sorted(each for each in os.environ.items() if each[0].startswith(_SETTINGS))
    found = sys.version, modules, list(entry_points.declared()), sorted(set(_distributions())), settings
    return hashlib.sha256(ascii(found).encode()).digest()


def _places(package: str) -> list[str]:
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []


def _stamps(path: str) -> Iterator[tuple[str, int, int, int]]:
    """Of every file, since a plug-in's tables decide its answers as its code does."""
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return
    for name in os.listdir(path):
        if name != "__pycache__" and not name.startswith("."):
            yield from _stamps(path + os.sep + name)


def _distributions() -> Iterator[str]:
    """The name of a package's metadata folder holds its version."""
    for entry in sys.path:
        with contextlib.suppress(OSError):
            yield from (name for name in os.listdir(entry or ".") if name.endswith(".dist-info"))
