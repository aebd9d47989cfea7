"""Tells from the range of a variable in a piece whether a condition on it can hold there."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from explorer.compute.fusion import Input, Program, Step
from explorer.compute.operations import Cells, apply
from explorer.decode.array import Array
from explorer.decode.blockwise import undescribed
from explorer.errors import ExplorerError

_MONOTONIC = frozenset([np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive])
"""With one operand fixed, these keep or reverse the order of the other, also as they round. A divisor may not vary."""
_ORDERINGS = frozenset([np.less, np.less_equal, np.greater, np.greater_equal])
_AND, _OR = (np.logical_and, np.bitwise_and), (np.logical_or, np.bitwise_or)


class _Between(NamedTuple):
    """For each piece, two numbers in either order between which its values lie."""

    first: Any
    second: Any


class _Truth(NamedTuple):
    """For each piece, which outcomes it may hold. A missing value gives neither."""

    may_hold: Any
    may_fail: Any


def possibly_true(condition: Array) -> tuple[Array, Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    """An array of the same shape, and a test of its lows and highs that fails only where the condition cannot hold.

    That array is a variable that the condition compares with numbers, whose ranges then serve any threshold.
    """
    program = getattr(undescribed(condition.chunks), "task_for", None)
    if isinstance(program, Program) and not condition.raw:
        for position, given in program.given.items():
            if isinstance(given, Input) and given.dims == program.dims and given.array.shape == condition.shape:
                empty = np.empty(0, given.array.recipe.dtype)
                if _final_outcome(program, position, empty, empty):
                    return given.array, functools.partial(_may_hold, program, position)
    return condition, lambda lows, highs: (lows != 0) | (highs != 0)


def _may_hold(program: Program, position: int, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    found = _final_outcome(program, position, lows, highs)
    return np.broadcast_to(found.may_hold if found else True, lows.shape)


def _final_outcome(program: Program, position: int, lows: np.ndarray, highs: np.ndarray) -> _Truth | None:
    known: list[Any] = []
    for at, step in enumerate(program.steps):
        given: Any = program.given.get(at)
        if at == position and given.array.is_mask:
            known.append(_Truth(highs > 0, lows <= 0))
        elif at == position:
            known.append(_Between(lows, highs))
        elif at in program.given:
            known.append(None if isinstance(given, Input) else Cells(given))
        else:
            try:
                with np.errstate(all="ignore"):
                    known.append(_outcome(step, [known[each] for each in step.operands]))
            except ExplorerError:  # Reading the cells reports it, if it is true of them too.
                known.append(None)
    found = known[program.final]
    return found if isinstance(found, _Truth) else None


def _outcome(step: Step, operands: list[Any]) -> _Between | _Truth | None:
    """None where nothing is known. It uses the steps' own arithmetic, so that both round alike."""
    operation = step.operation
    truths = [each for each in operands if isinstance(each, _Truth)]
    if truths and operation in (np.logical_not, np.invert):
        return _Truth(truths[0].may_fail, truths[0].may_hold)
    if len(truths) == 1 and operation in _AND:
        # The other operand may be an integer, and then so is the result, whose inverse is not its negation.
        return _Truth(truths[0].may_hold, np.True_)
    if len(truths) == 2 and operation in _AND + _OR:
        (a, not_a), (b, not_b) = truths
        return _Truth(a & b, not_a | not_b) if operation in _AND else _Truth(a | b, not_a & not_b)
    varying = [each for each in operands if not isinstance(each, Cells)]
    if len(varying) != 1 or not isinstance(ends := varying[0], _Between):
        return None

    def at_ends(operation: Any) -> list[Any]:
        return [apply(operation, [Cells(end) if each is ends else each for each in operands]).values for end in ends]

    if operation in _ORDERINGS:
        first, second = at_ends(operation)
        return _Truth(first | second, ~(first & second))
    if operation in (np.equal, np.not_equal):
        is_within = np.logical_or(*at_ends(np.less_equal)) & np.logical_or(*at_ends(np.greater_equal))
        outcomes = is_within, ~np.logical_and(*at_ends(np.equal))
        return _Truth(*(outcomes if operation is np.equal else outcomes[::-1]))
    if operation is np.absolute:
        first, second = at_ends(operation)
        crosses_zero = (np.minimum(*ends) < 0) & (np.maximum(*ends) > 0)
        return _Between(
            np.where(crosses_zero, first.dtype.type(0), np.minimum(first, second)), np.maximum(first, second)
        )
    if operation in _MONOTONIC and not (operation is np.divide and operands[1] is ends):
        first, second = at_ends(operation)
        is_ordered = first.dtype.kind in "iuf" and not (np.isnan(first).any() or np.isnan(second).any())
        return _Between(first, second) if is_ordered else None
    return None
