"""Turns the kernels into machine code, and that into functions. The second step needs only llvmlite."""

import contextlib
import ctypes
import hashlib
import importlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

Functions = dict[str, Callable[..., int]]
_C_FUNCTIONS = {
    "_deflate": ("libdeflate_alloc_decompressor", "libdeflate_free_decompressor", "libdeflate_zlib_decompress"),
    "_lz4": ("LZ4_decompress_safe",),
}
"""C functions of the libraries behind these modules of imagecodecs. Its wheels for Windows export none of them."""
_engines: list[Any] = []
"""The code lives as long as its engine."""


def target() -> str:
    """A name for the processor and the C functions at hand. One home folder may serve many machines and setups."""
    return hashlib.sha256(repr((llvmlite.__version__, _host(), list(c_functions()))).encode()).hexdigest()[:12]


def build(compiled: Callable[[], dict[str, Any]]) -> bytes:
    """`compiled` gives numba's cfuncs by name. It is called once the C functions that they use are known to LLVM."""
    _register_c_functions()
    objects = []
    for name, kernel in compiled().items():
        module = llvm.parse_assembly(kernel.inspect_llvm())
        _drop_error_handling(module, kernel.native_name)
        objects.append((name, kernel.native_name, len(kernel.ctypes.argtypes), _machine().emit_object(module)))
    return pickle.dumps(objects)


def link(code: bytes) -> Functions:
    """Every argument is a 64-bit integer or an address. A call releases the GIL."""
    _register_c_functions()
    objects, engine = pickle.loads(code), llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    for *_, data in objects:
        engine.add_object_file(llvm.ObjectFileRef.from_data(data))
    engine.finalize_object()
    _engines.append(engine)
    return {
        name: ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + count))(engine.get_function_address(symbol))
        for name, symbol, count, _ in objects
    }


def _drop_error_handling(module: Any, entry: str) -> None:
    """numba's wrapper calls into Python if the kernel raises. Once that is inlined, LLVM sees that it cannot."""
    for each in (*module.functions, *module.global_variables):
        if each.name != entry and not each.is_declaration:
            each.linkage = "internal"
    builder = llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    needed = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    if foreign := [name for name in needed if not name.startswith(("h5nc_", "llvm."))]:
        raise RuntimeError(f"a kernel needs {foreign[0]}, which only numba's own process has")


def _host() -> tuple[str, str, str]:
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def c_functions() -> dict[str, int | None]:
    """The addresses of the C functions that the kernels call, as far as imagecodecs exports them."""
    addresses: dict[str, int | None] = {}
    for module, names in _C_FUNCTIONS.items():
        with contextlib.suppress(AttributeError):
            library = ctypes.CDLL(importlib.import_module(f"imagecodecs.{module}").__file__)
            addresses |= {name: ctypes.cast(getattr(library, name), ctypes.c_void_p).value for name in names}
    return addresses


def _register_c_functions() -> None:
    for name, address in c_functions().items():
        llvm.add_symbol(f"h5nc_{name}", address)


def serve() -> None:
    """The compiler's process. Code that LLVM could not link crashes at its first call, so that happens here."""
    sys.modules["scipy"] = None  # type: ignore[assignment]  # numba would load it for linear algebra.
    from explorer.decode.kernels.source import compiled

    code = build(lambda: compiled(c_functions()))
    link(code)["unshuffle"](0, 0, 0, 0, 0)
    sys.stdout.buffer.write(code)
