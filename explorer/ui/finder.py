"""The controls that go to the variable's extremes, and to the cells where a condition holds."""

from collections.abc import Callable
from typing import Any, Literal

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui.component import Component
from explorer.ui.messages import Control, ViewerAction
from explorer.views import finding
from explorer.views.finding import Found
from explorer.views.request import Request


class Finder:
    def __init__(self, viewer: Component[Any], show_tools: Callable[[], None], most_pins: int) -> None:
        self._viewer, self._show_tools, self._most_pins = viewer, show_tools, most_pins
        self._condition = ""
        self._last: tuple[Any, tuple[int, ...]] | None = None
        """The last match, after the identity of the values that it was found in."""
        self._pin: tuple[int, ...] | None = None
        """It moves from one find to the next, while the user's own pins stay."""

    def controls(self, request: Request) -> list[Control]:
        """Those that begin a search."""
        if not finding.can_search(request):
            return []
        return [
            _button("Lowest", {"action": "locate", "extreme": "min"}),
            _button("Highest", {"action": "locate", "extreme": "max"}),
            {"type": "text", "label": "Value", "field": "find", "value": self._condition, "placeholder": "> 100"},
        ]

    def buttons(self, request: Request) -> list[Control]:
        """Those that go on with it, which stand where they do not cover the picture."""
        if not (self._condition and finding.can_search(request)):
            return []
        frames = [_button("Next frame", {"action": "find_next", "skip_frame": True})]
        return [
            _button("Next cell", {"action": "find_next", "skip_frame": False}),
            *(frames if finding.has_frames(request) else []),
            _button("End search", {"action": "text", "field": "find", "text": ""}),
        ]

    def find(self, condition: str) -> None:
        self._condition, self._last = condition.strip(), None
        self._show_tools()
        if self._condition:
            self.on_find_next(skip_frame=False)

    def on_locate(self, extreme: Literal["min", "max"]) -> None:
        frame = self._viewer.pane.shown_frame()
        self._search(f"{extreme.title()}imum", lambda request: finding.extreme(frame, request, extreme))

    def on_find_next(self, skip_frame: bool) -> None:
        frame, condition, last = self._viewer.pane.shown_frame(), self._condition, self._last

        def search(request: Request) -> Found:
            identity = request.values().identity
            after = last[1] if last and last[0] == identity else None
            self._last = None  # After the last match, the next search begins again.
            found = finding.next_match(frame, request, condition, after, skip_frame)
            self._last = identity, found.cell
            return found

        self._search("Found", search)

    def _search(self, title: str, search: Callable[[Request], Found]) -> None:
        viewer, pane = self._viewer, self._viewer.pane
        request = pane.shown_frame().request
        if not finding.can_search(request):
            raise ExplorerError("This view cannot be searched.")

        def work(job: Job) -> Found:
            return search(request.for_job(job))

        def show(found: Found) -> None:
            now = pane.response.frame
            # A long search may end when something else is on screen.
            if now and now.request.can == request.can and now.request.values().identity == request.values().identity:
                cell = tuple(found.change["index"])
                pane.change(found.change | ({"cells": self._pinned(request, cell)} if request.can.probe else {}))
                pane.cell = cell
                tell(f"{title}: {found.text}")

        def tell(message: str) -> None:
            viewer.tell(message)
            pane.search_notes = pane.notes

        viewer.worker.submit("find", work, show, tell, label="Searching")

    def _pinned(self, request: Request, cell: tuple[int, ...]) -> list[tuple[int, ...]]:
        kept = [each for each in self._viewer.pane.view.cells if each != self._pin]
        if any(all(each[axis] == cell[axis] for axis in request.shown) for each in kept):
            self._pin = None
            return kept
        self._pin = cell
        return [*kept, cell][-self._most_pins :]


def _button(label: str, message: ViewerAction) -> Control:
    return {"type": "button", "label": label, "message": message}
