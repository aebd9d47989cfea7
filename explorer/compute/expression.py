"""How a lazy variable is made from stored ones. It pickles, and gives an `Array` for the files as they are now."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from explorer.conventions.assembled import array_of
from explorer.decode import devices
from explorer.decode.array import Array
from explorer.decode.device import Device
from explorer.decode.namespace import Namespace
from explorer.store.file import File, Snapshot

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stored:
    file: File
    path: str
    raw: bool
    device: Device

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.file, self.path, self.raw, devices.portable_name(self.device))


def _unpickled(file: File, path: str, raw: bool, device: str) -> Stored:
    return Stored(file, path, raw, devices.BY_NAME[device])


class Applied:
    """`function(*arguments)`, with an `Array` in place of each expression. The function and the arguments pickle."""

    def __init__(self, function: Callable[..., Array], arguments: Sequence[Any], formula: str, typed: str = "") -> None:
        self.function, self.arguments, self.formula = function, tuple(arguments), formula
        self.typed = typed
        """The formula as somebody wrote it, if they did."""
        self.inputs: list[Expression] = [each for each in arguments if isinstance(each, Stored | Applied)]
        self.files: tuple[File, ...] = tuple(dict.fromkeys(file for each in self.inputs for file in files_of(each)))
        self._built: tuple[list[Snapshot], Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Applied, (self.function, self.arguments, self.formula, self.typed)

    def array(self, snapshots: Mapping[File, Snapshot]) -> Array:
        """It is built once for each version of the files."""
        versions, built = [snapshots[file] for file in self.files], self._built
        if not built or built[0] != versions:
            arrays = (
                _array(each, snapshots) if isinstance(each, Stored | Applied) else each for each in self.arguments
            )
            found = self.function(*arrays)
            old = found.namespace
            assert isinstance(old, Namespace)
            namespace = Namespace(old.variables.values(), old.attrs, self.typed or self.formula, old.period)
            built = self._built = versions, Array(found.chunks, found.raw, found.device, namespace)
        return built[1]


Expression = Stored | Applied


def files_of(expression: Expression) -> tuple[File, ...]:
    return (expression.file,) if isinstance(expression, Stored) else expression.files


def stored_in(expression: Expression) -> list[Stored]:
    """The stored variables that it is made from, each once."""
    found: dict[tuple[str, str], Stored] = {}
    waiting = [expression]
    for each in waiting:
        if isinstance(each, Stored):
            found.setdefault((each.file.name, each.path), each)
        else:
            waiting += [part for part in dict.fromkeys(each.inputs) if part not in waiting]
    return list(found.values())


def with_array(expression: Expression, work: Callable[[Array], T]) -> T:
    """Runs `work` on the expression's array, and again if one of its files changes meanwhile."""

    def run(files: Sequence[File], snapshots: dict[File, Snapshot]) -> T:
        if not files:
            return work(_array(expression, snapshots))
        return files[0].consistently(lambda snapshot: run(files[1:], snapshots | {files[0]: snapshot}))

    return run(files_of(expression), {})


def detached(expression: Expression) -> Expression:
    """The same expression, which can still be read when its stores are closed."""
    twins = {file: file.twin() for file in files_of(expression)}
    copies: dict[Expression, Expression] = {}

    def copy(each: Any) -> Any:
        if isinstance(each, Stored):
            return replace(each, file=twins[each.file])
        if isinstance(each, Applied) and each not in copies:
            copies[each] = Applied(each.function, list(map(copy, each.arguments)), each.formula, each.typed)
        return copies[each] if isinstance(each, Applied) else each

    return copy(expression)


def _array(expression: Expression, snapshots: Mapping[File, Snapshot]) -> Array:
    if isinstance(expression, Applied):
        return expression.array(snapshots)
    return array_of(snapshots[expression.file], expression.path, expression.raw, expression.device)
