"""The caller's side of `worker.CardWorker`: it shares out the staging memory, and fetches results from the card."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from explorer.decode.gpu import results
from explorer.workers.gpu import Fault, GpuProcess

SLOT_BYTES = 2**27
UPLOAD_SLOTS = 2
"""One batch is read from the file while another is copied to the card. One more slot is for results."""
_FREE_AFTER_S = 2


class WorkerClient(GpuProcess):
    """Creating it starts the worker."""

    def __init__(self) -> None:
        self.slot_bytes = SLOT_BYTES
        super().__init__("explorer.decode.gpu.worker:CardWorker", (1 + UPLOAD_SLOTS) * self.slot_bytes)
        self._bytes = np.frombuffer(self.staging, np.uint8)
        self._idle_timer: threading.Timer | None = None
        self._free_slots: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in range(UPLOAD_SLOTS):
            self._free_slots.put((1 + number) * self.slot_bytes)

    @contextlib.contextmanager
    def slot(self) -> Iterator[tuple[int, np.ndarray]]:
        """Lends a slot of the staging memory to fill: where it starts, and its bytes."""
        start = self._free_slots.get()
        try:
            yield start, self._bytes[start : start + self.slot_bytes]
        finally:
            self._free_slots.put(start)

    def run(self, request: Literal["run", "run_task"], *args: Any) -> Any:
        """Has the worker do some work, which is the last of `args`, and collects the arrays of its result.

        None leaves the work to the CPU.
        """
        collect = self._copy_within_card if args[-1].stays_on_card else self._download
        with self.locks["main"]:
            if (found := self.call(request, *args)) is None:
                return None
            rest, arrays = found
            return results.join(rest, lambda n: collect(n, *arrays[n]) if isinstance(arrays[n], tuple) else arrays[n])

    def free_when_idle(self) -> None:
        """Has the worker free its temporary memory soon, unless more work comes first."""

        def free() -> None:
            with contextlib.suppress(Fault):
                self.call("free_temporaries")

        if self._idle_timer:
            self._idle_timer.cancel()
        timer = threading.Timer(_FREE_AFTER_S, free)
        timer.daemon = True
        timer.start()
        self._idle_timer = timer

    def _download(self, number: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        array = np.empty(shape, dtype)
        flat = array.reshape(-1).view(np.uint8)
        for start in range(0, flat.size, self.slot_bytes):
            staged = slice(0, min(self.slot_bytes, flat.size - start))
            self.call("download", number, start, staged)
            flat[start : start + staged.stop] = self._bytes[staged]
        return array

    def _copy_within_card(self, number: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """Copies into memory of this process, which outlives the worker.

        Some systems, such as WSL, refuse to share a card's memory at one end or the other. It then goes by the host.
        """
        import cupy

        cuda, array, address = cupy.cuda, cupy.empty(shape, dtype), None
        if handle := self.call("export", number):
            with contextlib.suppress(cuda.runtime.CUDARuntimeError):
                address = cuda.runtime.ipcOpenMemHandle(handle)
        if address is None:
            return self._download(number, shape, dtype)
        try:
            memory = cuda.UnownedMemory(address, array.nbytes, None)
            array[...] = cupy.ndarray(shape, dtype, cuda.MemoryPointer(memory, 0))
            cuda.get_current_stream().synchronize()
        finally:
            cuda.runtime.ipcCloseMemHandle(address)
        return array
