"""Draws what all the panes will show after a slider's next steps, before those are asked for."""

import collections
import dataclasses
import functools
import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from explorer.job import Job
from explorer.ui.drawing import Moved, PaneState, Response
from explorer.ui.pane import Pane
from explorer.ui.pane_links import PaneLinks, with_lent_colours
from explorer.ui.worker import Worker
from explorer.views.linking import Shared
from explorer.views.picture import Picture
from explorer.views.view import View

_LANE = "ahead"
_STEPS_AHEAD, _MOST_STEPS = 2, 8
_PLAY_AHEAD_S = 0.15
_MOST_PIXELS = 2**24
"""In all the steps that wait, unless there is only one. This bounds the browser's memory too."""
_JUMP_REST_S = 0.1
"""One jump tells nothing of the next, so a drag is left to go on."""


@dataclass(frozen=True, eq=False)
class Run:
    """Steps that follow one another. It ends when any pane draws something else."""

    number: int
    leader: Pane
    axis: int | None
    """None if the one step is that of a click."""
    stride: int = 1
    click: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Step:
    asked: View
    """The view of the leader that brings it about."""
    responses: Mapping[Pane, Response]
    followed: Mapping[Pane, Shared]
    """What each of the other panes was drawn to follow."""
    shared: Shared
    """The coordinates that the panes then share."""


class FramesAhead:
    """A pane asks `take` before it draws. Whoever calls a method holds the worker's lock."""

    def __init__(self, worker: Worker, links: PaneLinks) -> None:
        self.run: Run | None = None
        self.steps: list[Step] = []
        """The run's steps, from the one that is on screen."""
        self.watchers: list[Callable[[], None]] = []
        """They are called when a run starts, gains a step or ends."""
        self._worker, self._links, self._numbers = worker, links, itertools.count(1)
        self._panes: Sequence[Pane] = ()
        self._taken: Step | None = None
        self._last_move: tuple[Pane, int, int] | None = None
        self._is_steady = self._has_jumped = self._is_exhausted = False
        self._rate = 0.0
        self._seconds = collections.deque[float](maxlen=9)

    @property
    def waiting(self) -> list[Step]:
        """The steps that have not been asked for."""
        return self.steps[self.steps.index(self._taken) + 1 :] if self._taken else []

    @property
    def offered(self) -> Run | None:
        """The run, while it has steps or will have."""
        return self.run if self.waiting or not self._is_exhausted else None

    def take(
        self, pane: Pane, state: PaneState, stepped_from: tuple[int, ...] | None, is_following: bool
    ) -> Response | None:
        """What the state gives, if that has been drawn. Otherwise the run is over."""
        if is_following:
            wanted = state.shared.concerning([pane.response.offer])
            step = next((each for each in self.steps if each.followed.get(pane) == wanted), None)
        else:
            is_leader = stepped_from is not None and self.run and self.run.leader is pane
            step = next((each for each in self.waiting if is_leader and each.asked == state.view), None)
            self._taken, self._rate = step or self._taken, 0
            if step:
                self._is_steady, self._has_jumped = True, False
            else:
                self._note_move(pane, stepped_from, state.view.index)
        if not step:
            self.drop()
        return step.responses[pane] if step else None

    def play(self, axis: int, rate: float) -> None:
        """The step that was just asked for is one of a play, at so many positions a second."""
        if self.run and self.run.axis == axis and self.run.stride == 1:
            self._rate = rate
            self._extend()
        elif self._last_move and self._last_move[1] == axis:
            self.drop()
            self._last_move, self._rate, self._has_jumped = (self._last_move[0], axis, 1), rate, False

    def expect_click(self, pane: Pane, point: tuple[float, float], index: tuple[int, ...]) -> None:
        """The pointer has been pressed at a point, and will move the cross-hair to `index` if it is let go there."""
        if pane in self._panes and index != pane.view.index and not any(each.is_drawing for each in self._panes):
            self.drop()
            self._start(Run(next(self._numbers), pane, None, click=point))
            self._draw(index)
            self._tell()

    def clicked(self, pane: Pane, point: tuple[float, float]) -> tuple[int, ...] | None:
        """The index that `expect_click` was given for this point, if its step is waiting."""
        is_expected = self.run and self.run.leader is pane and self.run.click == point and self.waiting
        return self.waiting[0].asked.index if is_expected else None

    def update(self, panes: Sequence[Pane], active: Pane) -> None:
        """For whenever a pane has been drawn. The active pane lends its colours, so it comes first."""
        self._panes = sorted(panes, key=lambda pane: pane is not active)
        if self.run and all(any(each.responses.get(pane) is pane.response for each in self.steps) for pane in panes):
            leader = self.run.leader
            self.steps = list(
                itertools.dropwhile(lambda each: each.responses[leader] is not leader.response, self.steps)
            )
        else:
            self.drop()
            self._start_along_slider()
        self._extend()

    def restart(self) -> None:
        """For a page that has none of the run's steps."""
        self.drop()
        if self._panes:
            self.update(self._panes, self._panes[0])

    def rearrange(self) -> None:
        """For when the panes, the active one or their links have changed."""
        self._last_move, self._panes = None, ()
        self.drop()

    def drop(self) -> None:
        self._worker.cancel(_LANE)
        if self.run:
            self.run, self.steps, self._taken = None, [], None
            self._tell()

    def _tell(self) -> None:
        for watcher in self.watchers:
            watcher()

    def _note_move(self, pane: Pane, before: tuple[int, ...] | None, after: tuple[int, ...]) -> None:
        """A stride is kept once it has been made twice, as by a key that turns pages."""
        pairs = enumerate(zip(before or (), after, strict=False))
        moves = [(pane, axis, new - old) for axis, (old, new) in pairs if new != old]
        self._is_steady = len(moves) == 1 and (abs(moves[0][2]) == 1 or moves[0] == self._last_move)
        self._has_jumped = bool(moves) and not self._is_steady
        if len(moves) == 1:
            self._last_move = moves[0]

    def _start_along_slider(self) -> None:
        leader, axis, stride = self._last_move or (self._panes[0], None, 1)
        frame = leader.response.frame
        if not (frame and _is_picture(leader.response)) or any(pane.is_drawing for pane in self._panes):
            return
        if leader.view.reduce or not (free := frame.request.free_axes):
            return
        if axis not in free:
            axis, stride = free[0], 1
        self._start(Run(next(self._numbers), leader, axis, stride if self._is_steady else stride // abs(stride)))
        self._tell()

    def _start(self, run: Run) -> None:
        self._taken = Step(run.leader.view, {pane: pane.response for pane in self._panes}, {}, self._links.shared)
        self.run, self.steps, self._is_exhausted = run, [self._taken], False

    def _extend(self) -> None:
        run = self.run
        if not run or run.axis is None or self._is_exhausted or self._worker.busy(_LANE):
            return
        last = self.steps[-1].responses[run.leader]
        assert last.frame and last.view
        length, stride = last.frame.request.scene.shape[run.axis], run.stride
        wanted = _STEPS_AHEAD if self._is_steady else 1
        if self._rate:
            # The positions that there is no time to draw are left out, so that a play keeps its rate.
            stride = min(max(1, round(self._rate * statistics.median(self._seconds or [0]))), length - 1)
            wanted = min(max(_STEPS_AHEAD, round(self._rate * _PLAY_AHEAD_S / stride)), _MOST_STEPS)
        pixels = sum(pane.size[0] * pane.size[1] * pane.density**2 for pane in self._panes)
        if len(self.waiting) < max(1, min(wanted, length - 1, _MOST_PIXELS // pixels)):
            index = last.view.index
            self._draw(tuple((at + stride) % length if axis == run.axis else at for axis, at in enumerate(index)))

    def _draw(self, index: tuple[int, ...]) -> None:
        assert self.run
        run, last, links = self.run, self.steps[-1], self._links
        states = {pane: pane.state_after(last.responses[pane]) for pane in self._panes if pane.file}
        before = states[run.leader].view
        moved = Moved(frozenset(axis for axis, at in enumerate(index) if at != before.index[axis]))
        states[run.leader] = dataclasses.replace(
            states[run.leader], view=run.leader.stepped(before, index), moved=moved
        )
        draw = functools.partial(_step_after, last, run.leader, states, links.shared, links.linked)

        def work(job: Job) -> tuple[Step, float]:
            began = time.monotonic()
            return draw(job), time.monotonic() - began

        def done(result: tuple[Step, float]) -> None:
            step, seconds = result
            self._seconds.append(seconds)
            if _is_picture(step.responses[run.leader]) and _surroundings(step) == _surroundings(last):
                self.steps.append(step)
                self._is_exhausted = run.axis is None
                self._extend()
            else:
                self._is_exhausted = True
            self._tell()

        def failed(message: str) -> None:
            self._is_exhausted = True  # The pane meets the same fault if it is asked for this step, and shows it then.
            self._tell()

        delay_s = _JUMP_REST_S if self._has_jumped and not run.click else 0
        self._worker.submit(_LANE, work, done, failed, label="Reading" if self._rate else None, delay_s=delay_s)


def _step_after(
    last: Step, leader: Pane, states: Mapping[Pane, PaneState], shared: Shared, linked: frozenset[str], job: Job
) -> Step:
    responses, followed = {**last.responses, leader: states[leader].draw(job)}, {}
    shared = shared.led_by(responses[leader].moved.only(linked))
    for pane, theirs in with_lent_colours(list(states), lambda pane: responses[pane].offer, shared, linked):
        frame, offer = responses[pane].frame, responses[pane].offer
        if frame and pane is not leader:
            followed[pane] = theirs.concerning([offer])
            if frame.lacking or not followed[pane].is_shown_in(offer):
                responses[pane] = dataclasses.replace(states[pane], shared=theirs).draw(job)
    return Step(states[leader].view, responses, followed, shared)


def _is_picture(response: Response) -> bool:
    return bool(response.frame and isinstance(response.frame.drawn, Picture) and not response.problem)


def _surroundings(step: Step) -> list[object]:
    """A step that waits takes these from the one before it: each pane's version of its file, and its backdrop."""
    drawn = [(each.snapshot, each.frame.drawn if each.frame else None) for each in step.responses.values()]
    return [(snapshot, each.backdrop if isinstance(each, Picture) else ()) for snapshot, each in drawn]
