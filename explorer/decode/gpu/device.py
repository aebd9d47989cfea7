"""The GPU device: one card for the process, started on first use, with the CPU behind it."""

import importlib.util
import logging
import os
import sys
import threading
from collections.abc import Generator
from typing import TYPE_CHECKING

from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU
from explorer.decode.device import Portable, Served, Work
from explorer.decode.gpu.exactness import suits_card
from explorer.decode.plan import Plan
from explorer.decode.tasks import Tasks

if TYPE_CHECKING:
    from explorer.decode.gpu.card import Card

INSTALL = "pip install 'cupy-cuda13x[ctk]'"
"""How to get CuPy. The gpu extra leaves it out: it has many names, and two of them must not be installed together."""


def missing_package() -> str | None:
    """Why there can be no GPU, as far as can be told without importing anything."""
    if sys.platform != "linux":
        return "it needs Linux"
    missing = [] if importlib.util.find_spec("cupy") else [f"CuPy is not installed ({INSTALL})"]
    if not (importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.libnvcomp")):
        missing.append("nvCOMP is not installed (pip install 'h5nc-explorer[gpu]')")
    return ", and ".join(missing) or None


class GpuDevice:
    name = "gpu"

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.card: Card | None = None
        self.problem: str | None = None
        """Why it could not start."""
        self.notice: str | None = None
        self._starting, self._reporting = threading.Lock(), threading.Lock()

    def start(self) -> "Card | None":
        """Waits for the worker and its self-check. Without a card that passes, `problem` is set."""
        with self._starting:
            if not (self.card or self.problem):
                self.problem = missing_package() or self._start()
            return self.card

    def stop(self) -> None:
        """Ends the worker, which frees the card. The next request starts another."""
        if self.card:
            self.card.failed = True
            self.card.worker.stop()
        self.forget()

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        card = self.start()
        if card and isinstance(work, Portable) and card.takes(chunks, work):
            return card.map(chunks, plan, work, keep, "card")
        return CPU.map(chunks, plan, work, keep)

    def compute(self, tasks: Tasks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        card = self.start()
        if card and tasks.snapshots and isinstance(work, Portable) and suits_card(tasks.info, work):
            return card.compute(tasks, plan, work, keep)
        return CPU.compute(tasks, plan, work, keep)

    def report_failure(self, reason: str) -> None:
        with self._reporting:
            # While the interpreter exits, a worker that stops is to be expected.
            if not self.notice and threading.main_thread().is_alive():
                self.notice = f"The GPU cannot be used, so the CPU has taken over: {reason}"
                logging.getLogger("explorer").warning("%s", self.notice)

    def _start(self) -> str | None:
        from explorer.decode.gpu.card import Card
        from explorer.decode.gpu.self_check import self_check
        from explorer.workers.gpu import Fault

        faults: list[str] = []
        try:
            card = Card(lambda reason: self.report_failure(reason) if self.card else faults.append(reason))
        except (Fault, OSError) as error:
            return str(error)
        try:
            self_check(card)
            self.card = card
        except Fault as fault:
            return f"it failed the self-check: {faults[0] if faults else fault}"
        finally:
            if not self.card:
                card.worker.stop()
        return None


GPU = GpuDevice()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GPU.forget)
