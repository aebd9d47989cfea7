"""NumPy's NPY format, never pickled."""

import io
import tokenize
from typing import IO

import numpy as np

from explorer.conventions.tables import is_table
from explorer.errors import ExplorerError
from explorer.formats.slabs import Slabs


def write(values: Slabs, stream: IO[bytes]) -> None:
    values = values.without_masks("NPY")
    dtype = _storable_type(values)
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": values.shape}
    started = False
    for _, slab in values.read():
        if slab.dtype.hasobject and dtype.kind == "M":
            raise values.refusal("NPY", "Julian dates")
        if not started:  # After the first read, so that most failures come before any output.
            long = len(repr(header)) > 60_000
            (np.lib.format.write_array_header_2_0 if long else np.lib.format.write_array_header_1_0)(stream, header)
            started = True
        stream.write(np.ascontiguousarray(slab, dtype).reshape(-1).view(np.uint8).data)


def _storable_type(values: Slabs) -> np.dtype:
    """Strings take a pass of their own, because the header comes first."""
    dtype = values.dtype
    if dtype.names and not (dtype.hasobject or repr(dtype).isascii()):
        raise values.refusal("NPY", "field names that are not ASCII")
    if is_table(dtype):
        if dtype.hasobject:
            raise values.refusal("NPY", "a table's text, categories or lists without pickling", "CSV, JSON or netCDF")
        return np.dtype([(name, dtype[name]) for name in dtype.names or ()])
    if not dtype.hasobject:
        return dtype if dtype.names else np.dtype(dtype.str)  # NumPy warns of the metadata that h5py adds.
    width, kind = 1, "S"
    for _, slab in values.read():
        items = slab.ravel().tolist()
        if not all(isinstance(each, str | bytes) for each in items):
            raise values.refusal("NPY", "ragged data, or dates of other calendars, without pickling")
        width = max([width, *map(len, items)])
        kind = kind if items and all(isinstance(each, bytes) for each in items) else "U"
    return np.dtype(f"{kind}{width}")


def read(data: bytes) -> np.ndarray:
    if not data.startswith(np.lib.format.MAGIC_PREFIX):
        what = "an .npz archive; save one array with np.save" if data.startswith(b"PK") else "not an NPY file"
        raise ExplorerError(f"this is {what}")
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError, OverflowError, MemoryError) as error:
        if "allow_pickle=False" in str(error):
            raise ExplorerError("the NPY file holds pickled objects, which are never loaded") from None
        raise ExplorerError(f"the NPY file is damaged or cut short: {' '.join(str(error).split()):.200}") from None
