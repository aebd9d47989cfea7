"""The process that owns the card. A corrupt stream can fault or hang nvCOMP, and so spoil only this context."""

import contextlib
import mmap
from dataclasses import replace
from typing import Any, Literal, cast

import cupy
import numpy as np

from explorer.decode.blocks import Decoded, Grid, Piece, assemble
from explorer.decode.device import Portable
from explorer.decode.gpu import filters, nvcomp, results
from explorer.decode.gpu.exactness import Inexact, has_subnormals
from explorer.decode.gpu.resident import OnCard, Share
from explorer.decode.selection import as_slice
from explorer.decode.tasks import Step, arranged
from explorer.errors import ExplorerError
from explorer.store.model import Box, Filter

_INLINE_BYTES = 2**16
_IPC_GRAIN_BYTES = 2**21
"""CUDA packs smaller allocations together, and would share their neighbours too."""
_Result = tuple[bytes, list[Any]]
"""A result less its arrays, and for each array either itself or the shape and type to ask for."""


class CardWorker:
    """Each public method is a request. `upload` has a thread of its own. `staging` is shared with the parent."""

    def __init__(self, staging: mmap.mmap) -> None:
        self._staging = np.frombuffer(staging, np.uint8)
        self._uploads: dict[int, Any] = {}
        """Batches of bytes that have reached the card, by the number of the slab that each will become."""
        self._slabs: dict[int, Any] = {}
        self._outgoing: list[Any] = []
        self._exported: Any = None

    def start(self) -> tuple[str, int]:
        """The card's name and its free bytes."""
        runtime = cupy.cuda.runtime
        name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
        nvcomp.library()
        with contextlib.suppress(runtime.CUDARuntimeError):  # Copies work without it, if more slowly.
            runtime.hostRegister(self._staging.ctypes.data, self._staging.size, 0)
        self._upload_stream = cupy.cuda.Stream(non_blocking=True)  # Any other would wait for the default stream.
        return name, runtime.memGetInfo()[0]

    def upload(self, slab: int, staged: slice) -> None:
        """Copies a batch to the card, while the default stream decodes an earlier one."""
        with self._upload_stream:
            data = cupy.empty(staged.stop - staged.start, np.uint8)
            data.set(self._staging[staged], stream=self._upload_stream)
        self._upload_stream.synchronize()  # The parent is about to reuse the staging memory.
        self._uploads[slab] = data

    def decode(
        self, slab: int, starts: np.ndarray, sizes: np.ndarray, undo: tuple[Filter, ...], grid: Grid
    ) -> Literal["unusual", "corrupt", "inexact"] | None:
        """Turns an uploaded batch into a slab of decoded chunks. Returns None, or why it did not."""
        if (data := self._uploads.pop(slab, None)) is None:
            return "corrupt"
        try:
            rows = filters.decode(undo, filters.Spans(data, starts, sizes), grid.chunk_bytes)
            if not grid.dtype.isnative:
                rows = rows.reshape(len(starts), -1, grid.dtype.itemsize)[:, :, ::-1]
            stack = cupy.ascontiguousarray(rows).reshape(-1).view(grid.dtype.newbyteorder("="))
            if has_subnormals(stack):
                return "inexact"
            self._slabs[slab] = stack.reshape(len(starts), *grid.chunk_shape)
            return None
        except filters.Corrupt:
            # nvCOMP may have written anywhere, so nothing on the card can be trusted.
            self._slabs.clear()
            self._uploads.clear()
            return "corrupt"
        except filters.Unusual:
            return "unusual"
        finally:
            cupy.cuda.get_current_stream().synchronize()  # The upload stream may reuse `data` once it is freed.

    def drop(self, slabs: list[int]) -> None:
        for slab in slabs:
            self._slabs.pop(slab, None)
            self._uploads.pop(slab, None)

    def run(self, source: OnCard, work: Portable) -> _Result | None:
        """Gives None if a slab has been discarded since the parent chose it."""
        try:
            return self._result(work, self._piece(source))
        except Inexact:
            return None

    def run_task(self, task: Any, where: Box, work: Portable) -> _Result | None:
        """Like `run`, for a task whose reads are `OnCard`. It also leaves to the CPU what that would raise."""
        try:
            return self._result(work, Piece(self._computed(task).values, None, where))
        except (Inexact, ExplorerError):
            return None

    def download(self, number: int, start: int, staged: slice) -> None:
        """Copies some of the bytes of one of the last result's arrays into the staging memory."""
        target = self._staging[staged]
        self._outgoing[number].reshape(-1).view(np.uint8)[start : start + target.size].get(out=target)

    def export(self, number: int) -> bytes | None:
        """A CUDA IPC handle to a copy of one of the last result's arrays, or None if the system refuses one.

        It is good until the next request.
        """
        array = self._outgoing[number]
        self._exported = cupy.cuda.Memory(-(-array.nbytes // _IPC_GRAIN_BYTES) * _IPC_GRAIN_BYTES)
        cupy.ndarray(array.shape, array.dtype, cupy.cuda.MemoryPointer(self._exported, 0))[...] = array
        cupy.cuda.get_current_stream().synchronize()
        try:
            return cupy.cuda.runtime.ipcGetMemHandle(self._exported.ptr)
        except cupy.cuda.runtime.CUDARuntimeError:
            return None

    def free_temporaries(self) -> None:
        """Gives the card's other users back all but the slabs."""
        self._outgoing, self._exported = [], None
        cupy.get_default_memory_pool().free_all_blocks()

    def _piece(self, source: OnCard) -> Piece:
        grid, block, shares, _ = source
        if any(share.slab not in self._slabs for share in shares):
            raise Inexact
        unwritten = np.ones(block.chunk_count, bool)
        for share in shares:
            unwritten[share.rows] = False
        if len(shares) == 1 and not (unwritten.any() or grid.padded):
            stack = self._chunks_of(shares[0])
        else:
            stack = cupy.empty((block.chunk_count, *grid.chunk_shape), grid.dtype.newbyteorder("="))
            for share in shares:
                stack[as_slice(share.rows)] = self._chunks_of(share)
        return assemble(grid, block, stack, unwritten, {}).piece(block)

    def _computed(self, task: Step | OnCard | Decoded) -> Decoded:
        if isinstance(task, Step):
            return task.function(*map(self._computed, cast(Any, task.inputs)))
        if isinstance(task, OnCard):
            return arranged(task.orders, Decoded(self._piece(task).values))
        values = np.array(task.values, task.values.dtype.newbyteorder("="), order="C", copy=None)
        if has_subnormals(values):
            raise Inexact
        return Decoded(cupy.asarray(values))

    def _result(self, work: Portable, piece: Piece) -> _Result:
        # Only for a contiguous array has CuPy a minimum and a maximum that it need not compile.
        result = work(replace(piece, values=cupy.ascontiguousarray(piece.values)))
        rest, self._outgoing = results.split(result, cupy.ndarray)
        self._outgoing = [each if each.flags.c_contiguous else each.copy() for each in self._outgoing]
        return rest, [
            each.get() if each.nbytes <= _INLINE_BYTES else (each.shape, each.dtype) for each in self._outgoing
        ]

    def _chunks_of(self, share: Share) -> Any:
        return self._slabs[share.slab][as_slice(share.places)]
