"""Undo and redo: the states that a session has been in."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

_State = TypeVar("_State")
_MOST_STEPS = 100


class History(Generic[_State]):
    """An edit becomes a step once it has been drawn, or when the next one begins, if it has changed anything.

    What changes with no edit, as when limits are fitted or a file grows, belongs to the current step.
    `capture` gives None while there is nothing to come back to.
    """

    def __init__(self, capture: Callable[[], _State | None], restore: Callable[[_State], None]) -> None:
        self._capture, self._restore = capture, restore
        self._steps: dict[int, _State] = {}
        self._numbers = itertools.count(1)
        self._gesture: Hashable = None
        self._unrecorded: Hashable = None
        self._last_recorded: Hashable = None
        self.step = 0
        """The current step's number. A later step has a greater one, and none is used twice."""

    @property
    def can_undo(self) -> bool:
        return any(number < self.step for number in self._steps)

    @property
    def can_redo(self) -> bool:
        return any(number > self.step for number in self._steps)

    @contextlib.contextmanager
    def gesture(self, name: Hashable) -> Iterator[None]:
        """Edits that follow one another under one name, such as those of a drag, make one step. None joins none."""
        outer, self._gesture = self._gesture, self._gesture or name
        try:
            yield
        finally:
            self._gesture = outer

    def begin_edit(self) -> None:
        self.record()
        self._unrecorded = self._gesture or object()

    def record(self) -> None:
        edit, self._unrecorded = self._unrecorded, None
        if (state := self._capture()) is None:
            return
        if self._steps and edit not in (None, self._last_recorded) and state != self._steps[self.step]:
            earlier = [(number, each) for number, each in self._steps.items() if number <= self.step]
            self._steps, self.step, self._last_recorded = dict(earlier[-_MOST_STEPS:]), next(self._numbers), edit
        self._steps[self.step] = state

    def undo(self) -> None:
        self.record()
        self.go_to(max((number for number in self._steps if number < self.step), default=self.step))

    def redo(self) -> None:
        self.record()
        self.go_to(min((number for number in self._steps if number > self.step), default=self.step))

    def go_to(self, step: int) -> None:
        """A step that has been forgotten changes nothing."""
        self.record()
        if step != self.step and step in self._steps:
            self.step, self._last_recorded = step, None
            self._restore(self._steps[step])

    def clear(self) -> None:
        self._steps, self._unrecorded, self._last_recorded = {}, None, None
