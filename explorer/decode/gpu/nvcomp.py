"""nvCOMP 6's batched C API, which unlike its Python wrapper gives a status for each stream."""

import functools
from ctypes import POINTER, Structure, c_char, c_int, c_size_t, c_void_p, pointer
from typing import Any

import cupy
import numpy as np

_CUDA_BACKEND = 2
"""The hardware engine reports success whatever it is fed."""
_MOST_SCRATCH_BYTES = 2**31


class Options(Structure):
    """The decompression options of all three formats: 64 bytes, where zero is each other field's default."""

    _fields_ = (("backend", c_int), ("others", c_char * 60))


class Alignments(Structure):
    _fields_ = (("input", c_size_t), ("output", c_size_t), ("temp", c_size_t))


SIGNATURES = {
    "GetRequiredAlignments": (Options, POINTER(Alignments)),
    "GetTempSize": (c_size_t, c_size_t, Options, POINTER(c_size_t), c_size_t, c_void_p),
    "Async": (*[c_void_p] * 4, c_size_t, c_void_p, c_size_t, c_void_p, Options, c_void_p, c_void_p),
}


@functools.cache
def library() -> Any:
    from nvidia import libnvcomp

    if libnvcomp.__version__.partition(".")[0] != "6":
        raise RuntimeError(f"nvCOMP 6 is needed, and {libnvcomp.__version__} is installed")
    if (loaded := libnvcomp.load_library()) is None:
        raise RuntimeError("nvCOMP's library cannot be loaded")
    return loaded


class Decompressor:
    """`name` is "Deflate", "LZ4" or "Zstd"."""

    def __init__(self, name: str) -> None:
        self._name, self._options = name, Options(_CUDA_BACKEND)
        self.alignments = Alignments()
        self._call("GetRequiredAlignments", self._options, pointer(self.alignments))

    def scratch_bytes(self, count: int, largest: int, stream: int) -> int:
        size = c_size_t()
        self._call("GetTempSize", count, largest, self._options, pointer(size), count * largest, stream)
        return size.value

    def decompress(self, sources: Any, lengths: Any, targets: Any, sizes: Any, largest: int) -> bool:
        """Each array is on the card, and holds a 64-bit address or byte count for each stream.

        Returns whether every stream was sound and gave exactly its size.
        """
        stream, count = cupy.cuda.get_current_stream().ptr, len(sources)
        room = min(_MOST_SCRATCH_BYTES, cupy.cuda.runtime.memGetInfo()[1] // 16)
        step = count
        while step > 1 and self.scratch_bytes(step, largest, stream) > room:
            step = -(-step // 2)
        needed = max(self.scratch_bytes(each, largest, stream) for each in (step, count % step or step))
        scratch = cupy.empty(max(1, needed), np.uint8)
        actual, statuses = cupy.zeros(count, np.int64), cupy.zeros(count, np.int32)
        for start in range(0, count, step):
            ins, in_sizes, out_sizes, got, outs, status = (
                each[start:].data.ptr for each in (sources, lengths, sizes, actual, targets, statuses)
            )
            many, temp = min(step, count - start), scratch.data.ptr
            self._call("Async", ins, in_sizes, out_sizes, got, many, temp, needed, outs, self._options, status, stream)
        return bool(((statuses == 0) & (actual == sizes)).get().all())

    def _call(self, verb: str, *args: Any) -> None:
        name = f"nvcompBatched{self._name}Decompress{verb}"
        function = getattr(library(), name)
        function.argtypes, function.restype = SIGNATURES[verb], c_int
        if status := function(*args):
            raise RuntimeError(f"{name} gave status {status}")


decompressor = functools.cache(Decompressor)
