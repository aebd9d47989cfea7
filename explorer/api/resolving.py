"""From what stands where a path does, which may be a formula, to an array in one version of a file."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from explorer.api import formulas
from explorer.api.assembled import Assembled
from explorer.api.store import Store
from explorer.api.variable import Variable
from explorer.compute.expression import files_of, with_array
from explorer.conventions.assembled import array_of
from explorer.decode.array import Array
from explorer.decode.device import Device
from explorer.errors import ExplorerError, FormulaError
from explorer.store.file import File, Snapshot
from explorer.store.model import join

T = TypeVar("T")
OpenOther = Callable[[str], Snapshot]
"""Opens a file that a formula names. It decides which files may be opened."""


class _OneVersion(File):
    """A file that stays at the version which the caller is working on."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.source)
        self._fixed = snapshot

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._fixed.origin:
            raise TypeError(f"{self.name} is in this process's memory, so it cannot be pickled")
        return self._fixed.origin.__reduce__()

    def snapshot(self) -> Snapshot:
        return self._fixed

    def consistently(self, work: Callable[[Snapshot], T]) -> T:
        return work(self._fixed)


def array_at(snapshot: Snapshot, text: str, raw: bool, device: Device, open_other: OpenOther | None = None) -> Array:
    """With `raw`, each variable that a formula names gives its raw values."""

    def store(version: Snapshot) -> Store:
        return Store(_OneVersion(version), "mask", device)

    if not formulas.is_formula(snapshot, text):
        path = join("/", text)
        array = array_of(snapshot, path, raw, device)
        if not array.is_stored:
            array.namespace.remember("variable", lambda: Assembled(store(snapshot), path, raw))
        return array
    names = formulas.files_in(formulas.parse(text))
    if names and not open_other:
        raise ExplorerError(f"the formula names {names[0]!r:.60}, but no other file can be opened here")
    others = {name: open_other(name) for name in names if open_other}

    def build() -> Array:
        variable = formulas.evaluate(text, store(snapshot), lambda name: store(others[name]), raw)
        array = with_array(variable.expression, lambda array: array)
        if not array.is_stored:
            array.namespace.remember("variable", lambda: variable)
        return array

    return snapshot.remember(("formula", text, raw, device, *others.values()), build)


def variable_of(array: Array) -> Variable:
    """The variable behind a computed array that `array_at` gave. Its damaged cells read as missing."""

    def unknown() -> Variable:
        raise ExplorerError(f"{array.label} was not made from a formula")

    return array.namespace.remember("variable", unknown)


def formula_for_view(variable: Variable) -> str | None:
    """None unless its own file alone gives this very variable from text that is within a formula's limits."""
    if len(files_of(variable.expression)) > 1:
        return None
    text, store = variable.formula, variable.store
    text = text[1:-1] if text.startswith("(") and _is_bracketed(text) else text
    try:
        theirs = array_at(store.file.snapshot(), text, False, store.device)
    except FormulaError:
        return None
    return text if with_array(variable.expression, lambda ours: ours.identity == theirs.identity) else None


def _is_bracketed(text: str) -> bool:
    """Whether the first bracket is closed by the last."""
    depths = itertools.accumulate((each == "(") - (each == ")") for each in text[:-1])
    return all(depths)
