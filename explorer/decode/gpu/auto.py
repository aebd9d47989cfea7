"""The device that takes the cheaper way for each request, and never waits for the card."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Generator, Hashable
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from explorer import background
from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU
from explorer.decode.device import Portable, Served, Work
from explorer.decode.gpu.device import GPU, missing_package
from explorer.decode.plan import Plan

if TYPE_CHECKING:
    from explorer.decode.gpu.card import Card
    from explorer.decode.gpu.rates import Rates

START_AFTER_S = 1.0
"""Starting the card takes seconds of a core, which a short command would never win back."""
_SMALL_BYTES = 2**19
"""The CPU is done with this much in the time that it takes to choose."""
_MARGIN = 0.8
"""The card must promise this share of the CPU's time, since the costs are estimates."""
_WORTH_KEEPING = 1.05
"""Or this share, for chunks that were asked for before: once they are resident, the next request is far quicker."""


class AutoDevice:
    def __init__(self) -> None:
        self.name = "auto"
        self.forget()

    def forget(self) -> None:
        self._rates: Rates | None = None
        self._cpu_s = 0.0
        self._started = False
        self._background: threading.Thread | None = None
        self._lock = threading.Lock()
        self._compiled: set[Hashable] = set()
        self._seen: LRUCache[Hashable, bool] = LRUCache(256)
        self._errors: LRUCache[Hashable, float] = LRUCache(1024)
        """How many times longer than its estimate each route has taken for a variable."""

    @property
    def notice(self) -> str | None:
        return GPU.notice

    def warm_up(self) -> None:
        """Starts, checks and measures the card in the background, if there may be one."""
        if not self._started:
            self._started = True
            if not missing_package():
                self._in_background(self._measure)

    def wait(self) -> None:
        """Until what runs in the background is done."""
        if self._background:
            self._background.join()

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        card, started = GPU.card, time.perf_counter()
        large = plan.decoded_bytes > _SMALL_BYTES
        if not (large and self._rates and card and isinstance(work, Portable) and card.takes(chunks, work)):
            yield from CPU.map(chunks, plan, work, keep)
            self._cpu_s += time.perf_counter() - started
            if self._cpu_s > START_AFTER_S:
                self.warm_up()
            return
        route, key, estimate_s = self._choose(self._rates, card, chunks, plan, work)
        yield from CPU.map(chunks, plan, work, keep) if route == "cpu" else card.map(chunks, plan, work, keep, route)
        if estimate_s > self._rates.launch_s:
            with self._lock:
                self._errors[key] = (time.perf_counter() - started) / estimate_s

    def _choose(
        self, rates: "Rates", card: "Card", chunks: Chunks, plan: Plan, work: Portable
    ) -> tuple[Any, Hashable, float]:
        blocks = card.blocks_of(chunks, plan, work)
        estimates = rates.costs(chunks, plan, work, len(blocks), plan.chunk_count)
        lacking = card.lacking(chunks, blocks) if estimates["cpu"] > rates.launch_s else plan.chunk_count
        if lacking < plan.chunk_count:
            estimates = rates.costs(chunks, plan, work, len(blocks), lacking)
        keys = {route: (chunks.identity, work.func, route, route == "cpu" or bool(lacking)) for route in estimates}
        with self._lock:
            costs = {route: each * self._errors.get(keys[route], 1) for route, each in estimates.items()}
            asked = (chunks.identity, plan.chunk_count)
            again, self._seen[asked] = asked in self._seen, True
        route: Any = min((each for each in costs if each != "cpu"), key=costs.__getitem__)
        to_keep = again and lacking and plan.decoded_bytes <= card.resident.budget_bytes
        if costs[route] > costs["cpu"] * (_WORTH_KEEPING if to_keep else _MARGIN):
            route = "cpu"
        elif (kind := (work.func, chunks.dtype, len(chunks.shape), work.recipe.dtype)) not in self._compiled:
            # CuPy compiles each kernel on first use, which takes longer than most requests.
            self._in_background(lambda: self._rehearse(card, chunks, plan, work, kind))
            route = "cpu"
        return route, keys[route], estimates[route]

    def _rehearse(self, card: "Card", chunks: Chunks, plan: Plan, work: Portable, kind: Hashable) -> None:
        first = plan.within(next(iter(plan.coarser(16))))
        list(card.map(chunks, first, Portable(work.func, *work.args), False, "hybrid", stay=False))
        self._compiled.add(kind)

    def _measure(self) -> None:
        from explorer.decode.gpu.rates import measure

        if card := GPU.start():
            self._rates = measure(card)
        elif GPU.problem and "self-check" in GPU.problem:  # Having no card is no news, but having a wrong one is.
            GPU.tell(GPU.problem)

    def _in_background(self, task: Callable[[], None]) -> None:
        def run() -> None:
            with contextlib.suppress(Exception):  # The file changed, or the interpreter is exiting: the CPU goes on.
                task()

        with self._lock:
            if not (self._background and self._background.is_alive()):
                self._background = background.start("gpu-start", run)


AUTO = AutoDevice()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=AUTO.forget)
