"""NumPy's NPY format, never pickled."""

from typing import IO

import numpy as np

from explorer.errors import ExplorerError
from explorer.formats.slabs import Slabs


def write(values: Slabs, stream: IO[bytes]) -> None:
    dtype = _storable_type(values)
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": values.shape}
    started = False
    for _, slab in values.read():
        if slab.dtype.hasobject and dtype.kind == "M":
            raise _refusal(values, "Julian dates")
        if not started:  # After the first read, so that most failures come before any output.
            long = len(repr(header)) > 60_000
            (np.lib.format.write_array_header_2_0 if long else np.lib.format.write_array_header_1_0)(stream, header)
            started = True
        plain = slab.astype(dtype, order="C", copy=False)
        stream.write(np.ma.filled(plain, np.nan if dtype.kind in "fc" else None).reshape(-1).view(np.uint8).data)


def _storable_type(values: Slabs) -> np.dtype:
    """Strings and masks take a pass of their own, because the header comes first."""
    dtype = values.dtype
    if dtype.names and not (dtype.hasobject or repr(dtype).isascii()):
        raise _refusal(values, "field names that are not ASCII")
    if dtype.hasobject:
        width = 1
        for _, slab in values.read():
            items = slab.ravel().tolist()
            if not all(isinstance(each, str | bytes) for each in items):
                raise _refusal(values, "ragged data, or dates of other calendars, without pickling")
            width = max([width, *map(len, items)])
            dtype = np.dtype(f"{'S' if items and isinstance(items[0], bytes) else 'U'}{width}")
        return dtype
    if values.may_be_masked and dtype.kind not in "fc" and any(np.ma.is_masked(slab) for _, slab in values.read()):
        if dtype.kind not in "iub" or dtype.itemsize == 8:
            raise _refusal(values, f"missing values among {dtype.name} ones")
        return np.result_type(dtype, np.float32)
    return dtype


def _refusal(values: Slabs, what: str) -> ExplorerError:
    return ExplorerError(f"{values.label}: NPY cannot hold {what}; JSON can")
