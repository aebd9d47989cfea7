"""A host stand-in for nvCOMP 6's batched C API, with the prototypes of its headers.

The structs have the sizes and offsets of those headers, and owe nothing to the binding that they test. The
alignments are those that the real library reports. As there, a stream's checksum is not looked at.
"""

import ctypes
import time
import zlib
from ctypes import CFUNCTYPE, POINTER, Structure, c_char, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import cupy
import imagecodecs

__version__ = "6.0.0.12"
ALIGNMENTS = {"Deflate": (4, 1, 1), "LZ4": (1, 1, 1), "Zstd": (1, 1, 8)}
_DECODERS = {
    "Deflate": lambda data, size: zlib.decompress(data, wbits=-15),
    "LZ4": lambda data, size: imagecodecs.lz4_decode(data, out=size),
    "Zstd": lambda data, size: imagecodecs.zstd_decode(data, out=size),
}
_CANNOT_DECOMPRESS, _ALIGNMENT, _INVALID = 12, 17, 10
_SCRATCH_PER_CHUNK = 2**20
_CUDA_BACKEND = 2
_sizes = POINTER(c_size_t)


class Alignments(Structure):
    _fields_ = (("input", c_size_t), ("output", c_size_t), ("temp", c_size_t))


def _options(*names):
    """Four-byte fields, and then reserved bytes up to 64."""
    fields = [(name, c_int) for name in names] + [("reserved", c_char * (64 - 4 * len(names)))]
    return type("Options", (Structure,), {"_fields_": fields})


OPTIONS = {
    "Deflate": _options("backend", "sort_before_hw_decompress"),
    "LZ4": _options("backend", "sort_before_hw_decompress", "data_type", "bitshuffle_mode"),
    "Zstd": _options("backend"),
}


def _are_plain(options):
    """The CUDA backend, since the hardware's reports no errors, and zero for everything else."""
    return options.backend == _CUDA_BACKEND and not any(bytes(options)[type(options).backend.size :])


def _log_decompression():
    """Logs both ends. A test can have it take so long that an upload which can overlap it does."""
    cupy.note("decompression begins")
    time.sleep(0.1 if cupy.trouble("slow") else 0)
    cupy.note("decompression ends")


def _functions(name):
    needs, Options = Alignments(*ALIGNMENTS[name]), OPTIONS[name]
    scratch = _SCRATCH_PER_CHUNK if name == "Zstd" else 0

    @CFUNCTYPE(c_int, Options, POINTER(Alignments))
    def alignments(options, out):
        out[0] = needs
        return 0 if _are_plain(options) else _INVALID

    @CFUNCTYPE(c_int, c_size_t, c_size_t, Options, _sizes, c_size_t, c_void_p)
    def temp_size(count, largest, options, out, total, stream):
        out[0] = count * scratch
        return 0 if _are_plain(options) and total == count * largest else _INVALID

    @CFUNCTYPE(c_int, *[_sizes] * 4, c_size_t, c_void_p, c_size_t, _sizes, Options, POINTER(c_int), c_void_p)
    def decompress(sources, lengths, rooms, actual, count, temp, temp_bytes, targets, options, statuses, stream):
        if temp_bytes < count * scratch or not _are_plain(options):
            return _INVALID
        if temp % needs.temp or any(sources[i] % needs.input or targets[i] % needs.output for i in range(count)):
            return _ALIGNMENT
        if cupy.trouble("log"):
            _log_decompression()
        wrong = cupy.trouble(f"wrong-{name}")
        for i in range(count):
            try:
                data = bytes(_DECODERS[name](ctypes.string_at(sources[i], lengths[i]), rooms[i]))
            except Exception:
                data = bytes(rooms[i]) if name == "Zstd" else None  # nvCOMP need not notice a corrupt zstd stream.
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
