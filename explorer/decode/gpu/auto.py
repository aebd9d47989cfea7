"""The device that takes the cheaper way for each request, and never waits for the card."""

import contextlib
import functools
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
from explorer.decode.gpu.exactness import suits_card
from explorer.decode.plan import Plan
from explorer.decode.tasks import Tasks

if TYPE_CHECKING:
    from explorer.decode.gpu.card import Card
    from explorer.decode.gpu.rates import Rates

START_AFTER_S = 1.0
"""Starting the card takes seconds of a core, which a short command would never win back."""
_SMALL_BYTES = 2**19
"""The CPU decodes this much in the time that it takes to choose a device."""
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

    def leave_card_to_parent(self) -> None:
        """After a fork. The workers of a data loader would each take memory on the card that the model needs."""
        self.forget()
        self._started = True

    @property
    def notice(self) -> str | None:
        return GPU.notice

    def warm_up(self) -> None:
        """Starts, checks and measures the card in the background, if there may be one and this is a main process."""
        if not self._started:
            self._started = True
            if not missing_package() and not _is_child_process():
                self._in_background(self._measure)

    def wait(self) -> None:
        """Waits until the card has been measured, or kernels have been compiled, in the background."""
        if self._background:
            self._background.join()

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        useful = (
            plan.decoded_bytes > _SMALL_BYTES and chunks.storage.layout != "memory" and suits_card(chunks.info, work)
        )
        card, started = GPU.card, time.perf_counter()
        # While the worker measures or compiles, a request would have to wait its turn.
        busy = self._background and self._background.is_alive()
        if busy or not (useful and self._rates and card and isinstance(work, Portable) and card.takes(chunks, work)):
            yield from CPU.map(chunks, plan, work, keep)
            if useful:
                self._cpu_s += time.perf_counter() - started
                if self._cpu_s > START_AFTER_S:
                    self.warm_up()
            return
        route, key, estimate_s = self._choose(self._rates, card, chunks, plan, work)
        yield from CPU.map(chunks, plan, work, keep) if route == "cpu" else card.map(chunks, plan, work, keep, route)
        if estimate_s > self._rates.launch_s:
            with self._lock:
                self._errors[key] = (time.perf_counter() - started) / estimate_s

    def compute(self, tasks: Tasks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        """Each formula has kernels of its own, which would take longer to compile than most requests do."""
        return CPU.compute(tasks, plan, work, keep)

    def _choose(
        self, rates: "Rates", card: "Card", chunks: Chunks, plan: Plan, work: Portable
    ) -> tuple[Any, Hashable, float]:
        blocks = card.blocks_of(chunks, plan, work)
        estimates = rates.costs(chunks, plan, work, len(blocks), plan.chunk_count)
        lacking = card.lacking(chunks, blocks) if estimates["cpu"] > rates.launch_s else plan.chunk_count
        if lacking < plan.chunk_count:
            estimates = rates.costs(chunks, plan, work, len(blocks), lacking)
        keys = {
            route: (chunks.identity, work.func, work.variant, route, route == "cpu" or bool(lacking))
            for route in estimates
        }
        with self._lock:
            costs = {route: each * self._errors.get(keys[route], 1) for route, each in estimates.items()}
            asked = (chunks.identity, plan.chunk_count)
            again, self._seen[asked] = asked in self._seen, True
        route: Any = min((each for each in costs if each != "cpu"), key=costs.__getitem__)
        to_keep = again and lacking and plan.decoded_bytes <= card.resident.budget_bytes
        if costs[route] > costs["cpu"] * (_WORTH_KEEPING if to_keep else _MARGIN):
            route = "cpu"
        elif (kernels := _kernels_key(chunks, work, route)) not in self._compiled:
            # CuPy compiles each kernel on first use, which takes longer than most requests.
            self._in_background(functools.partial(self._compile, kernels, card, chunks, plan, work, route))
            route = "cpu"
        return route, keys[route], estimates[route]

    def _compile(self, kernels: Hashable, card: "Card", *request: Any) -> None:
        card.compile_for(*request)
        self._compiled.add(kernels)

    def _measure(self) -> None:
        from explorer.decode.gpu.rates import measure

        if card := GPU.start():
            self._rates = measure(card)
        elif GPU.problem and "self-check" in GPU.problem:  # Only a card that gives wrong values deserves a warning.
            GPU.report_failure(GPU.problem)

    def _in_background(self, task: Callable[[], None]) -> None:
        def run() -> None:
            with contextlib.suppress(Exception):  # The file changed, or the interpreter is exiting: the CPU goes on.
                task()

        with self._lock:
            if not (self._background and self._background.is_alive()):
                self._background = background.start("gpu-start", run)


def _is_child_process() -> bool:
    """Whether `multiprocessing` started it, which covers the workers of data loaders, pools and Dask."""
    import multiprocessing

    return multiprocessing.parent_process() is not None


def _kernels_key(chunks: Chunks, work: Portable, route: str) -> Hashable:
    """Requests with the same key need the same kernels."""
    recipe = work.recipe
    rules = tuple((rule.marker is None, rule.low is None, rule.high is None) for rule in recipe.rules)
    packing = recipe.stored, recipe.dtype, recipe.scale is None, recipe.offset is None
    filters = tuple(each.id for each in chunks.storage.filters) if route == "card" else ()
    return work.func, work.variant, chunks.dtype, len(chunks.shape), packing, rules, filters


AUTO = AutoDevice()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=AUTO.leave_card_to_parent)
