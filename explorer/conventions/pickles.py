"""Reads the plain values in a pickle without unpickling it. Nothing that it names is imported, made or called."""

import io
import pickletools
import warnings
from dataclasses import dataclass
from typing import Any

from explorer import limits
from explorer.errors import ExplorerError

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = frozenset(
    [
        "INT",
        "BININT",
        "BININT1",
        "BININT2",
        "LONG",
        "LONG1",
        "LONG4",
        "FLOAT",
        "BINFLOAT",
        "STRING",
        "BINSTRING",
        "SHORT_BINSTRING",
        "UNICODE",
        "BINUNICODE",
        "SHORT_BINUNICODE",
        "BINUNICODE8",
        "BINBYTES",
        "SHORT_BINBYTES",
        "BINBYTES8",
    ]
)
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LONGEST_LABEL = 32
"""So many levels of a MultiIndex, whose labels are tuples."""
_LEAST_ROOM, _ROOM_PER_BYTE = 2**24, 256
"""How many characters its texts may add up to, if each repetition of one is counted."""
_MEMORY_PER_BYTE = 16
"""What a pickle of short texts takes once it is read."""


@dataclass(eq=False, repr=False)
class Named:
    """Stands for a class or a function that a pickle names, and for what calling it would have given."""

    name: str
    """Without its module."""
    arguments: tuple[Any, ...] = ()
    state: Any = None


def read_pickle(data: bytes) -> Any:
    """Numbers, text, bytes, lists, tuples and dicts, with a `Named` for all else. Time and memory follow its length.

    Containers may be nested without limit, or hold themselves, so a caller must look only as deep as it needs to.
    """
    if len(data) > 2**20 and len(data) * _MEMORY_PER_BYTE > limits.read_bytes():
        raise ExplorerError("a pickle cannot be read in parts, and this one is over the limit (H5NC_READ_LIMIT_MB)")
    machine = _Machine(_LEAST_ROOM + _ROOM_PER_BYTE * len(data))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of unknown escapes in its strings.
            for opcode, argument, _ in pickletools.genops(io.BytesIO(data)):
                if opcode.name == "STOP":
                    return machine.stack.pop()
                machine.step(opcode.name, argument)
    except (ValueError, LookupError, TypeError, OverflowError, MemoryError) as error:
        raise ExplorerError(f"a pickle cannot be read safely ({error!s:.80})") from None
    raise ExplorerError("a pickle has no end")


def as_label(value: Any) -> Any:
    """The value itself if it is text, a number, None or a flat tuple of those."""
    parts = value if isinstance(value, tuple) and len(value) <= _LONGEST_LABEL else (value,)
    if not all(each is None or isinstance(each, str | float) or _is_short_integer(each) for each in parts):
        raise ExplorerError("a pickled name is neither text nor a number")
    return value


def _is_short_integer(value: Any) -> bool:
    return isinstance(value, int) and value.bit_length() <= 64


class _Machine:
    def __init__(self, room: int) -> None:
        self._room = room
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in _LITERALS:
            stack.append(argument)
        elif name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            self._memo[len(self._memo) if argument is None else self._slot(argument)] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(self._repeated(self._memo[self._slot(argument)]))
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name in ("LIST", "EMPTY_LIST"):
            stack.append(self._marked() if name == "LIST" else [])
        elif name == "TUPLE" or name in _TUPLES:
            stack.append(tuple(self._marked() if name == "TUPLE" else self._top(_TUPLES[name])))
        elif name in ("APPEND", "APPENDS"):
            items = self._top(1) if name == "APPEND" else self._marked()
            list.extend(stack[-1], items)
        elif name in ("DICT", "EMPTY_DICT"):
            stack.append(_as_dict(self._marked() if name == "DICT" else []))
        elif name in ("SETITEM", "SETITEMS"):
            pairs = _as_dict(self._top(2) if name == "SETITEM" else self._marked())
            dict.update(stack[-1], pairs)
        elif name not in ("PROTO", "FRAME"):
            self._step_of_an_object(name, argument)

    def _step_of_an_object(self, name: str, argument: Any) -> None:
        if name == "GLOBAL":
            self.stack.append(Named(argument.rpartition(" ")[2]))
        elif name == "STACK_GLOBAL" and isinstance(named := self._top(2)[1], str):
            self.stack.append(Named(named))
        elif name in ("REDUCE", "NEWOBJ"):
            called, arguments = self._top(2)
            if not (isinstance(called, Named) and isinstance(arguments, tuple)):
                raise ValueError("it calls something that has no name")
            # A method is named through getattr, as ZoneInfo's is. Its class tells more than that does.
            owner = called.arguments[0] if called.name == "getattr" and called.arguments else called
            self.stack.append(Named(owner.name if isinstance(owner, Named) else "", arguments))
        elif name == "BUILD" and isinstance(self.stack[-2], Named):
            state = self.stack.pop()
            self.stack[-1].state = state
        else:
            raise ValueError(f"it has the instruction {name}")

    def _repeated(self, value: Any) -> Any:
        """Two bytes repeat a text of any length, which is copied for each cell once it is shown or written."""
        parts = value[:_LONGEST_LABEL] if isinstance(value, tuple) else (value,)
        self._room -= sum(len(each) for each in parts if isinstance(each, str | bytes))
        if self._room < 0:
            raise ValueError("it repeats its texts too often")
        return value

    def _slot(self, number: int) -> int:
        if not 0 <= number < 2**32:  # Larger ones could be chosen to collide.
            raise ValueError("it has a place that is out of range")
        return number

    def _top(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _marked(self) -> list[Any]:
        start = self._marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        return items


def _as_dict(items: list[Any]) -> dict[Any, Any]:
    """Hashing a nested tuple can take exponential time, so only text and short integers are kept as keys."""
    pairs = zip(items[::2], items[1::2], strict=True)
    return {key: value for key, value in pairs if isinstance(key, str) or _is_short_integer(key)}
