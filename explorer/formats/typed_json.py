"""JSON that gives back the very types that went in. Only listed types pass, and nothing in the text is run."""

import functools
import json
import math
from collections.abc import Callable
from typing import Any

from explorer.errors import ExplorerError
from explorer.formats.typed_core import CODECS, JsonType

_VERSION_KEY, _VERSION = "h5nc_typed_json", 1
_TAG = "$type"
_EXACT_INTEGERS = 2**53
"""Many JSON readers hold every number as a double."""
_registered: dict[type, JsonType] = {}


def register(
    kind: type, to_state: Callable[[Any], Any], from_state: Callable[[Any], Any], name: str | None = None
) -> None:
    """Allows one more type in typed JSON, but not its subclasses.

    Args:
        kind: The class.
        to_state: Gives a value's state, which may be made of any allowed types.
        from_state: Rebuilds the value. It is given whatever the text says, so it should check that.
        name: The type's tag in the text. By default, its module and name.

    Example:
        >>> from fractions import Fraction
        >>> formats.register(Fraction, Fraction.as_integer_ratio, lambda pair: Fraction(*pair))
        >>> formats.loads(formats.dumps(Fraction(2, 3)))
        Fraction(2, 3)
    """
    if not (isinstance(kind, type) and callable(to_state) and callable(from_state)):
        raise ExplorerError("register takes a class, a function that gives its state, and one that rebuilds it")
    name = name or f"{kind.__module__}.{kind.__qualname__}"
    taken = _by_name(name)
    if _is_ours(kind) or (taken and taken.kinds[0].__qualname__ != kind.__qualname__) or name in _names(False):
        raise ExplorerError(f"{kind.__qualname__}, or the name {name!r}, is in typed JSON already")
    _registered.pop(taken.kinds[0] if taken else kind, None)  # A notebook cell that runs again makes a new class.
    _registered[kind] = JsonType(name, (kind,), to_state, from_state)


def dumps(value: Any, indent: int | None = None) -> str:
    """Writes typed JSON: strict JSON that `loads` turns back into an equal value of the same type.

    Args:
        value: Anything made of the allowed types of Python, NumPy, cftime, SciPy and pandas, or of registered ones.
        indent: The spaces for each level. By default, the text is one line.

    Example:
        >>> formats.dumps((1, 2))
        '{"h5nc_typed_json": 1, "value": {"$type": "tuple", "state": [1, 2]}}'
    """
    try:
        return json.dumps({_VERSION_KEY: _VERSION, "value": _tagged(value)}, allow_nan=False, indent=indent)
    except RecursionError:
        raise ExplorerError("the value holds itself, or is nested too deeply") from None


def loads(text: str | bytes) -> Any:
    """Reads typed JSON. It unpickles nothing, and imports no name from the text.

    Args:
        text: What `dumps` wrote.

    Example:
        >>> formats.loads(formats.dumps(np.float32(0.1)))
        np.float32(0.1)
    """
    try:
        document = json.loads(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise ExplorerError(f"this is not valid JSON: {error}") from None
    if not isinstance(document, dict) or document.keys() != {_VERSION_KEY, "value"}:
        raise ExplorerError(f"this is not typed JSON, which is an object with the keys {_VERSION_KEY} and value")
    if document[_VERSION_KEY] != _VERSION:
        raise ExplorerError(f"this typed JSON has version {document[_VERSION_KEY]!r:.20}; only {_VERSION} can be read")
    try:
        return _rebuilt(document["value"])
    except RecursionError:
        raise ExplorerError("the typed JSON is nested too deeply") from None


def _tagged(value: Any) -> Any:
    kind = type(value)
    if (
        kind in (str, bool, type(None))
        or (kind is int and abs(value) <= _EXACT_INTEGERS)
        or (kind is float and math.isfinite(value))
    ):
        return value
    if kind is list:
        return [_tagged(each) for each in value]
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: _tagged(each) for key, each in value.items()}
    codec = _registered.get(kind) or _kinds(_from_libraries(kind.__module__)).get(kind)
    if codec is None:
        raise ExplorerError(
            f"{kind.__module__}.{kind.__qualname__} is not a type that typed JSON allows; formats.register adds one"
        )
    return {_TAG: codec.name, "state": _tagged(codec.to_state(value))}


def _rebuilt(node: Any) -> Any:
    if isinstance(node, list):
        return [_rebuilt(each) for each in node]
    if not isinstance(node, dict):
        return node
    if _TAG not in node:
        return {key: _rebuilt(each) for key, each in node.items()}
    if not (codec := _by_name(str(node[_TAG]))):
        raise ExplorerError(f"{node[_TAG]!r:.80} is not a type that typed JSON allows; formats.register adds one")
    try:
        return codec.from_state(_rebuilt(node["state"]))
    except (ExplorerError, RecursionError):
        raise
    except Exception as error:  # The state can be anything, and so can what a library makes of it.
        raise ExplorerError(
            f"the typed JSON holds a damaged {codec.name}: {' '.join(repr(error).split()):.200}"
        ) from None


def _by_name(name: str) -> JsonType | None:
    own = (each for each in _registered.values() if each.name == name)
    return next(own, None) or _names(_from_libraries(name)).get(name)


def _is_ours(kind: type) -> bool:
    return kind in (str, bool, list, type(None)) or kind in _kinds(_from_libraries(kind.__module__))


def _from_libraries(dotted: str) -> bool:
    """pandas and SciPy take long to import, so their codecs load when the first of their values is met."""
    return dotted.partition(".")[0] in ("pandas", "scipy")


@functools.cache
def _names(libraries: bool) -> dict[str, JsonType]:
    if not libraries:
        return {each.name: each for each in CODECS}
    from explorer.formats import typed_tables

    return {each.name: each for each in typed_tables.CODECS}


@functools.cache
def _kinds(libraries: bool) -> dict[type, JsonType]:
    return {kind: each for each in _names(libraries).values() for kind in each.kinds}
