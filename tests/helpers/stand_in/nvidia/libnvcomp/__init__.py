"""A host stand-in for nvCOMP 6's batched C API, with the prototypes of its headers.

The alignments are those that the real library reports. As there, a stream's checksum is not looked at.
"""

import ctypes
import zlib
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import cupy
import imagecodecs

from explorer.decode.gpu.nvcomp import Alignments, Options

__version__ = "6.0.0.12"
ALIGNMENTS = {"Deflate": (4, 1, 1), "LZ4": (1, 1, 1), "Zstd": (1, 1, 8)}
_DECODERS = {
    "Deflate": lambda data, size: zlib.decompress(data, wbits=-15),
    "LZ4": lambda data, size: imagecodecs.lz4_decode(data, out=size),
    "Zstd": lambda data, size: imagecodecs.zstd_decode(data, out=size),
}
_CANNOT_DECOMPRESS, _ALIGNMENT, _INVALID = 12, 17, 10
_SCRATCH_PER_CHUNK = 2**20
_sizes = POINTER(c_size_t)


def _functions(name):
    needs = Alignments(*ALIGNMENTS[name])

    @CFUNCTYPE(c_int, Options, POINTER(Alignments))
    def alignments(options, out):
        out[0] = needs
        return 0

    @CFUNCTYPE(c_int, c_size_t, c_size_t, Options, _sizes, c_size_t, c_void_p)
    def temp_size(count, largest, options, out, total, stream):
        out[0] = count * _SCRATCH_PER_CHUNK * (name == "Zstd")
        return 0

    @CFUNCTYPE(c_int, *[_sizes] * 4, c_size_t, c_void_p, c_size_t, _sizes, Options, POINTER(c_int), c_void_p)
    def decompress(sources, lengths, rooms, actual, count, temp, temp_bytes, targets, options, statuses, stream):
        if temp_bytes < count * _SCRATCH_PER_CHUNK * (name == "Zstd"):
            return _INVALID
        if temp % needs.temp or any(sources[i] % needs.input or targets[i] % needs.output for i in range(count)):
            return _ALIGNMENT
        wrong = cupy.trouble(f"wrong-{name}")
        for i in range(count):
            try:
                data = bytes(_DECODERS[name](ctypes.string_at(sources[i], lengths[i]), rooms[i]))
            except Exception:
                data = None
            if data is None or len(data) > rooms[i]:
                statuses[i] = _CANNOT_DECOMPRESS
            else:
                ctypes.memmove(targets[i], data[::-1] if wrong else data, len(data))
                actual[i], statuses[i] = len(data), 0
        return 0

    found = {"GetRequiredAlignments": alignments, "GetTempSize": temp_size, "Async": decompress}
    return {f"nvcompBatched{name}Decompress{verb}": function for verb, function in found.items()}


def load_library():
    return SimpleNamespace(**{key: each for name in ALIGNMENTS for key, each in _functions(name).items()})
