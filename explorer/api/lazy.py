"""What the methods that give lazy variables are built on.

A family of such methods is a subclass of `Lazy` in a file of its own, which `Variable` lists among its bases:

    class Reductions(Lazy):
        @also_for_numpy
        def mean(self, dim=None) -> Self:
            return self._derive(self._call("mean", dim), reductions.mean, dim)

`reductions.mean(array, dim)` takes an `Array`, and returns one that `compute.labels.Labels` has labelled.
"""

import copy
import functools
import keyword
import os
import re
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np

from explorer.api.nodes import Node, Root
from explorer.compute.expression import Applied, Expression, Stored, with_array
from explorer.conventions.assembled import array_of
from explorer.decode.array import Array
from explorer.store.model import NodeInfo

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_VARIABLE = re.compile(rf"(?<![\w.])var\((?P<path>{_QUOTED})\)|{_QUOTED}|(?<![\w.])(?P<name>[A-Za-z_]\w*+)(?![(=])")
"""In the text that `formula` gives: a path, a string that is to be left alone, or a name."""
_NOT_VARIABLES = ("None", "True", "False", "nan", "inf")


class Lazy(Node):
    """A stored variable, or one that is computed from stored ones when it is read."""

    def __init__(self, store: Root, path: str, raw: bool = False) -> None:
        super().__init__(store, path)
        self.is_raw = raw
        self._applied: Applied | None = None

    @property
    def info(self) -> NodeInfo:
        return self._with_array(lambda array: array.info) if self._applied else super().info

    @property
    def is_computed(self) -> bool:
        """Whether it is made from other variables, and not stored."""
        return self._applied is not None

    @property
    def formula(self) -> str:
        """How it is made from stored variables, as text.

        Example:
            >>> (t2m.isel(time=0) - 273.15).formula
            '(t2m.isel(time=0) - 273.15)'
        """
        if self._applied:
            return self._applied.formula
        text = name_in_formula(self.path)
        return f"{text}.raw" if self.is_raw else text

    @property
    def expression(self) -> Expression:
        return self._applied or Stored(self.store.file, self.path, self.is_raw, self.store.device)

    def _with_array(self, work: Callable[[Array], T]) -> T:
        if self._applied:
            return with_array(self._applied, work)
        return self.store.file.consistently(
            lambda snapshot: work(array_of(snapshot, self.path, self.is_raw, self.store.device))
        )

    def _derive(self, formula: str, function: Callable[..., Array], *arguments: Any) -> Self:
        """The lazy variable `function(array, *arguments)`. Variables among the arguments come as arrays too.

        The function is called now, so that it can refuse, and again whenever a file has changed. It must pickle.
        """
        return self._apply(formula, function, self, *arguments)

    def _apply(self, formula: str, function: Callable[..., Array], *arguments: Any) -> Self:
        """Like `_derive`, for a function whose first argument need not be this variable."""
        # The caller may change a list or an array afterwards.
        given = [each.expression if isinstance(each, Lazy) else copy.deepcopy(each) for each in arguments]
        result = self._plain_copy()
        result._applied = Applied(function, given, formula[:10_000])
        result.path, result.is_raw = result._with_array(lambda array: (array.path, array.raw))
        return result

    def _plain_copy(self) -> Self:
        return copy.copy(self)

    def _written_as(self, text: str) -> Self:
        """The same variable, with a formula as somebody typed it in its `history`."""
        if self._applied:
            self._applied = Applied(self._applied.function, self._applied.arguments, self._applied.formula, text)
        return self

    def _call(self, method: str, /, *arguments: Any, **options: Any) -> str:
        """The formula of a call of one of its methods."""
        return f"{self.formula}.{self._text_of(method, *arguments, **options)}"

    def _text_of(self, name: str, /, *arguments: Any, **options: Any) -> str:
        def written(value: Any) -> Any:
            return _Text(self._argument(value)) if isinstance(value, Lazy) else value

        return call_text(name, *map(written, arguments), **{key: written(each) for key, each in options.items()})

    def _argument(self, value: Any) -> str:
        """A variable of another store is named with its file."""
        if not isinstance(value, Lazy) or value.store.name == self.store.name:
            return argument_text(value)
        name = self._name_of_file(value)
        return _VARIABLE.sub(lambda found: _in_file(found, name), value.formula)

    def _name_of_file(self, other: Node) -> str:
        """Another node's file, as a formula names it from this one's folder."""
        ours, theirs = (each.store.file.source.path for each in (self, other))
        return os.path.relpath(theirs, os.path.dirname(ours)) if ours and theirs else other.store.name


class _Text(str):
    """A part of a formula that is written already."""

    __repr__ = str.__str__


def _in_file(found: re.Match[str], name: str) -> str:
    if found["path"]:
        return f"file({name!r})[{found['path']}]"
    return f"file({name!r}).{found['name']}" if found["name"] and found["name"] not in _NOT_VARIABLES else found[0]


def name_in_formula(path: str) -> str:
    name = path[1:]
    return name if name.isidentifier() and name.isascii() and not keyword.iskeyword(name) else f"var({path!r})"


def call_text(name: str, /, *arguments: Any, **options: Any) -> str:
    """A call as it is written in a formula."""
    named = [f"{key}={argument_text(value)}" for key, value in options.items()]
    if not all(key.isidentifier() and not keyword.iskeyword(key) for key in options):
        named = [argument_text(options)]
    return f"{name}({', '.join([*map(argument_text, arguments), *named])})"


def argument_text(value: Any) -> str:
    if isinstance(value, Lazy):
        return value.formula
    if isinstance(value, slice):
        return call_text("slice", value.start, value.stop, *([] if value.step is None else [value.step]))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {argument_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return f"[{', '.join(map(argument_text, value))}]"
    if isinstance(value, np.datetime64) or hasattr(value, "isoformat"):
        return repr(str(value))
    return repr(value.item() if isinstance(value, np.generic | np.ndarray) else value)


def also_for_numpy(method: F) -> F:
    """`np.mean(variable)` calls `variable.mean(axis=..., out=...)`. That call reads the values, and is NumPy's own."""

    @functools.wraps(method)
    def either(self: Lazy, *arguments: Any, **options: Any) -> Any:
        if "out" in options:
            return getattr(np.asarray(self), method.__name__)(*arguments, **options)
        return method(self, *arguments, **options)

    return cast(F, either)
