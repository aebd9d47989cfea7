"""A host stand-in for the part of CuPy 14 that the GPU device uses.

It is as strict as CuPy where that matters: host and card arrays do not mix, float32 arithmetic flushes
subnormals and gives a NaN of its own, and new memory holds rubbish. Kernels are compiled from the device's
own CUDA source by the host's C++ compiler. It cannot show faults of real hardware, or most of
those of stream order.
"""

import contextlib
import ctypes
import hashlib
import mmap
import os
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = "stand-in"
FUNCTIONS = (
    "ascontiguousarray", "concatenate", "copyto", "tile", "where", "zeros_like",
)  # fmt: skip
METHODS = ("astype", "copy", "max", "min", "reshape", "transpose", "view")
"""CuPy compiles every other reduction anew for each size, so the device must not use one."""
_ARITHMETIC = (np.add, np.subtract, np.multiply, np.true_divide)
_SCALARS = (bool, int, float, complex)


def trouble(name):
    """Whether the test has asked for this kind of failure, which it does with a file that both processes see."""
    return Path(os.environ.get("STAND_IN_TROUBLE", "/nonexistent"), name).exists()


def note(event):
    """Tells a test that has asked for the log what the worker does."""
    if trouble("log"):
        with Path(os.environ["STAND_IN_TROUBLE"], "log").open("a") as log:
            print(event, file=log)


def _host(value, flush=False):
    if isinstance(value, ndarray):
        values = value._values
        if flush and values.dtype == np.float32:
            return np.where(np.abs(values) < np.finfo("f4").tiny, np.copysign(np.float32(0), values), values)
        return values
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(_host(each, flush) for each in value) if type(value) in (list, tuple) else value


def _card(values):
    values = np.asarray(values)
    if values.dtype.kind not in "iufcb" or not values.dtype.isnative:
        raise ValueError(f"Unsupported dtype {values.dtype}")
    array = object.__new__(ndarray)
    array._values = values
    return array


def _key(key):
    return tuple(each._values if isinstance(each, ndarray) else each for each in np.index_exp[key])


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    device = contextlib.nullcontext()

    def __init__(self, shape, dtype, memptr):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        assert size <= memptr.mem.size
        self._values = np.frombuffer((ctypes.c_char * size).from_address(memptr.ptr), dtype).reshape(shape)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "size", "ndim", "nbytes", "flags", "strides", "item", "__dlpack__"):
            return getattr(self._values, name)
        if name not in METHODS:
            raise AttributeError(name)

        def method(*args, **options):
            if name in ("min", "max"):
                assert self.flags.c_contiguous and not (args or options), "CuPy would compile this reduction"
            flush = name in ("min", "max") or (name == "astype" and np.dtype(args[0]) != self.dtype)
            return _card(getattr(_host(self, flush), name)(*args, **options))

        return method

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self._values.__array_interface__ | {"version": 3, "stream": 1}

    def __dlpack_device__(self):
        return 2, 0

    def get(self, out=None):
        if out is None:
            return self._values.copy()
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        out[...] = self._values
        return out

    def set(self, values, stream):
        assert (values.shape, values.dtype) == (self.shape, self.dtype) and self.flags.c_contiguous
        stream.queued.append((self._values, values))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __reduce__(self):
        raise TypeError("a card's array must not travel in a pickle")

    def __array_ufunc__(self, ufunc, method, *inputs, out=None):
        if method != "__call__" or not all(
            type(e) in _SCALARS or isinstance(e, ndarray | np.generic | np.ndarray) for e in inputs
        ):
            return NotImplemented
        with np.errstate(all="ignore"):
            result = ufunc(*_host(inputs, flush=True), **({"out": _host(out)} if out else {}))
        note(f"kernel {ufunc.__name__} {[each.dtype.name for each in inputs if isinstance(each, ndarray)]}")
        result = out[0] if out else _card(result)
        if ufunc in _ARITHMETIC and result.dtype == np.float32:
            result._values.view("u4")[np.isnan(result._values)] = 0x7FFFFFFF
        return result

    def __array_function__(self, function, types, args, options):
        return globals()[function.__name__](*args, **options) if function.__name__ in globals() else NotImplemented

    def __getitem__(self, key):
        return _card(self._values[_key(key)])

    def __setitem__(self, key, value):
        self._values[_key(key)] = _host(value)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __bool__(self):
        return bool(self._values)

    def __int__(self):
        return int(self._values)

    def __float__(self):
        return float(self._values)


def _wrapped(name):
    def function(*args, **options):
        result = getattr(np, name)(*_host(args), **{key: _host(value) for key, value in options.items()})
        return None if result is None else _card(result)

    return function


globals().update({name: _wrapped(name) for name in FUNCTIONS})


def empty(shape, dtype):
    if trouble("full"):
        raise MemoryError("Out of memory allocating")
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return _card(np.full(size, 0xA5, np.uint8).view(dtype).reshape(shape))


def empty_like(prototype, dtype, order):
    return empty(prototype.shape, dtype)


def zeros(shape, dtype):
    return _card(np.zeros(shape, dtype))


def asarray(values):
    if isinstance(values, ndarray):
        return values
    if hasattr(values, "__cuda_array_interface__"):
        return _card(np.asarray(SimpleNamespace(__array_interface__=values.__cuda_array_interface__, owner=values)))
    return _card(np.array(values, order="C"))


def from_dlpack(values):
    return _card(np.from_dlpack(values))


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


class RawModule:
    """One thread runs each kernel's whole loop."""

    _PRELUDE = (
        "#define __global__\nstatic const struct { unsigned x; } blockIdx{0}, threadIdx{0}, blockDim{1}, gridDim{1};\n"
    )

    def __init__(self, *, code):
        folder = Path(os.environ.get("STAND_IN_TROUBLE") or tempfile.mkdtemp())
        library = folder / f"{hashlib.sha256(code.encode()).hexdigest()}.so"
        if not library.exists():
            command = ["c++", "-O1", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
            subprocess.run(command, input=self._PRELUDE + code, text=True, check=True)
        self._library = ctypes.CDLL(str(library))

    def get_function(self, name):
        def kernel(grid, block, args):
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 1024
            if trouble("hang"):
                time.sleep(600)
            if trouble("crash"):
                os._exit(1)
            if trouble("fault"):
                raise _CudaError("cudaErrorIllegalAddress: an illegal memory access was encountered")
            assert all(type(each) is np.int64 or each.flags.c_contiguous for each in args)
            values = [each.data.ptr if isinstance(each, ndarray) else int(each) for each in args]
            getattr(self._library, name)(*map(ctypes.c_int64, values))

        return kernel


class Stream(contextlib.AbstractContextManager):
    """A copy arrives only when it is waited for, so code that does not wait finds rubbish."""

    def __init__(self, *, non_blocking):
        assert non_blocking, "the default stream's kernels would hold up this stream"
        self.queued = []

    def __exit__(self, *error):
        return None

    def synchronize(self):
        for target, values in self.queued:
            target[...] = values
            if trouble("slow"):  # It would otherwise race with the start of the decompression that it overlaps.
                time.sleep(0.04)
            note("upload")
        self.queued.clear()


class _CudaError(RuntimeError):
    pass


class _Memory:
    """An allocation that another process can open: a file in the test's folder."""

    def __init__(self, size):
        descriptor, self.path = tempfile.mkstemp(dir=os.environ.get("STAND_IN_TROUBLE"))
        os.ftruncate(descriptor, size)
        os.close(descriptor)
        self.size, self.ptr = size, _open(self.path)

    def __del__(self):
        _mapped.pop(self.ptr)
        os.unlink(self.path)


_mapped = {}


def _open(path):
    with open(path, "r+b") as file:
        memory = np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)
    _mapped[memory.ctypes.data] = path, memory
    return memory.ctypes.data


def _get_handle(ptr):
    if trouble("no-export"):
        raise _CudaError("cudaErrorNotSupported: operation not supported")
    return _mapped[ptr][0].encode()


def _open_handle(handle):
    if trouble("no-import"):
        raise _CudaError("cudaErrorInvalidResourceHandle: invalid resource handle")
    return _open(handle.decode())


def _properties(device):
    if trouble("absent"):
        raise _CudaError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return {"name": b"Host stand-in"}


cuda = SimpleNamespace(
    Memory=_Memory,
    Stream=Stream,
    MemoryPointer=lambda mem, offset: SimpleNamespace(mem=mem, ptr=mem.ptr + offset),
    UnownedMemory=lambda ptr, size, owner: SimpleNamespace(ptr=ptr, size=size),
    get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=lambda: None),
    runtime=SimpleNamespace(
        CUDARuntimeError=_CudaError,
        getDevice=lambda: 0,
        getDeviceProperties=_properties,
        hostRegister=lambda ptr, size, flags: None,
        ipcCloseMemHandle=lambda ptr: _mapped.pop(ptr),
        ipcGetMemHandle=_get_handle,
        ipcOpenMemHandle=_open_handle,
        memGetInfo=lambda: (2**31, 2**31),
    ),
)
