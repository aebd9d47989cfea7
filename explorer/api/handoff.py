"""Values as one buffer, on the host or a GPU, for libraries that know nothing of masks."""

from typing import Any

import numpy as np

from explorer.decode.array import Array, Errors
from explorer.decode.device import reading
from explorer.decode.gpu.device import INSTALL
from explorer.decode.masks import NoBufferError, filled
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.job import Job


def to_numpy(array: Array, dtype: Any, errors: Errors) -> np.ndarray:
    values = array.read(array.select(), errors)
    if not np.ma.is_masked(values):
        return np.asarray(np.ma.getdata(values), dtype)
    _require_nan(array, dtype, "np.asarray(variable, dtype=float)")
    return np.ma.filled(values.astype(dtype), np.nan)


def to_buffer(array: Array, errors: Errors) -> np.ndarray:
    _require_buffer(array)
    return to_numpy(array, array.dtype.newbyteorder("="), errors)


def to_cupy(array: Array, selection: Selection, dtype: Any, errors: Errors, job: Job | None) -> Any:
    _require_buffer(array)
    try:
        import cupy
    except ImportError:
        raise ExplorerError(f"to_cupy needs CuPy ({INSTALL})") from None
    try:
        values = selection.arrange(_gather(cupy, array, selection, dtype, errors, job))
        return values if values.flags.c_contiguous else values.copy()
    except MemoryError:
        raise ExplorerError(f"{array.label}: the selection does not fit in the GPU's memory; select less") from None
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise ExplorerError(f"the GPU cannot be used: {error}") from None


def _gather(cupy: Any, array: Array, selection: Selection, dtype: Any, errors: Errors, job: Job | None) -> Any:
    out = cupy.empty(selection.picked_shape, np.dtype(dtype or array.recipe.dtype).newbyteorder("="))
    work: Any = reading(array.recipe, stays_on_card=True)
    if not array.numeric:  # Complex numbers, which have no recipe.
        whole = Selection(selection.picks, (slice(None),) * len(selection.picks))
        return cupy.asarray(np.asarray(array.numbers(whole, errors, job), out.dtype))
    for (where, values, missing), _ in array.scan(array.chunks.plan(selection.picks), work, errors, job):
        if isinstance(values, np.ndarray):
            values = values.astype(out.dtype, copy=False)  # On the host, where subnormal floats survive it.
        values = cupy.asarray(values).astype(out.dtype, copy=False)
        if missing is not None and missing.view(np.uint8).max():  # CuPy would compile `any` for each size.
            _require_nan(array, out.dtype, "to_cupy(dtype=float)")
            values = filled(values, cupy.asarray(missing), np.nan)
        out[(*where, ...)] = values
        cupy.cuda.get_current_stream().synchronize()  # The piece's memory belongs to another thread's stream.
    return out


def _require_nan(array: Array, dtype: Any, conversion: str) -> None:
    if dtype is None or np.dtype(dtype).kind not in "fc" or not array.numeric:
        raise NoBufferError(
            f"{array.label}: its missing values would lose their mask; use {conversion} for NaN, "
            "variable[...] for a masked array, or variable.raw for the stored values"
        )


def _require_buffer(array: Array) -> None:
    dtype = array.dtype
    if dtype.kind in "iufcb" and dtype.itemsize <= (16 if dtype.kind == "c" else 8):
        return
    if array.time:
        what, way = "dates", "variable.raw for the stored numbers"
    elif dtype.kind in "fc":
        what, way = "extended floats", "variable[...].astype(float)"
    elif dtype.names:
        what, way = "records", "to_pandas() or to_arrow() for columns, or variable[...][FIELD] for one"
    else:
        what, way = "text, ragged rows or other objects", "to_arrow() or to_pandas()"
    raise NoBufferError(f"{array.label}: {what} have no form as a buffer of numbers; use {way}")
