"""Checks that a chunk which libhdf5 decodes comes out at its full size.

libhdf5 does not check that: if a damaged chunk decodes short, the rest is whatever lay in memory. So each chunk is
copied into a dataset in memory that has the same filters, and one more of ours that fails unless the size is right.
"""

import ctypes
import functools
import itertools
import math
from typing import Any

from h5py import h5d, h5f, h5p, h5s, h5z

from explorer.store.hdf5.values import stored_type
from explorer.store.model import Box

_SIZE_CHECK = 511
"""Filter ids from 256 to 511 are for private use."""
_BITSHUFFLE = 32008
_serial = itertools.count()
_size = ctypes.c_size_t
_Filter = ctypes.CFUNCTYPE(_size, ctypes.c_uint, _size, ctypes.POINTER(ctypes.c_uint), _size, *[ctypes.c_void_p] * 2)


class _FilterClass(ctypes.Structure):
    """H5Z_class2_t"""

    _fields_ = (
        ("version", ctypes.c_int),
        ("id", ctypes.c_int),
        ("encoder_present", ctypes.c_uint),
        ("decoder_present", ctypes.c_uint),
        ("name", ctypes.c_char_p),
        ("can_apply", ctypes.c_void_p),
        ("set_local", ctypes.c_void_p),
        ("filter", _Filter),
    )


@functools.cache
def _register() -> _FilterClass:
    check = _Filter(lambda flags, count, options, size, *buffer: size if size == options[0] else 0)
    definition = _FilterClass(1, _SIZE_CHECK, 1, 1, b"size check", None, None, check)
    h5z.register_filter(ctypes.addressof(definition))
    return definition


class SizeCheckedChunks:
    def __init__(self, dataset: Any) -> None:
        self._dataset, self._copy = dataset, None
        creation = dataset.get_create_plist()
        filters, dtype = _pipeline(creation), stored_type(dataset.get_type()).dtype
        # libhdf5's own filters carry checksums or fixed lengths; what refers to the file's heap cannot be copied.
        if all(code < h5z.FILTER_RESERVED for code, _ in filters) or dtype is None or dtype.hasobject:
            return
        self._chunks = creation.get_chunk()
        self._bytes = math.prod(self._chunks) * dataset.get_type().get_size()
        if self._bytes < 2**32 and all(h5z.filter_avail(code) for code, _ in filters):
            self._copy = self._copy_in_memory(creation, filters)

    def locate(self, box: Box) -> tuple[Any, Box]:
        """The dataset to read a box from, and where the box is in it."""
        if self._copy is None:
            return self._dataset, box
        sides = list(zip(box, self._chunks, strict=False))
        origin = tuple(part.start - part.start % side for part, side in sides)
        inside = tuple(slice(part.start - at, part.stop - at) for part, at in zip(box, origin, strict=False))
        if any(part.stop > side for part, side in zip(inside, self._chunks, strict=True)):
            return self._dataset, box
        try:
            skipped, stored = self._dataset.read_direct_chunk(origin)
        except RuntimeError:  # It was never written.
            return self._dataset, box
        if skipped or len(stored) == self._bytes:  # Not every filter ran, or perhaps none did.
            return self._dataset, box
        self._copy.write_direct_chunk((0,) * len(origin), stored)
        return self._copy, inside + box[len(origin) :]

    def _copy_in_memory(self, creation: Any, filters: list[tuple[int, tuple[int, ...]]]) -> Any:
        _register()
        access, wanted = h5p.create(h5p.FILE_ACCESS), creation.copy()
        access.set_fapl_core(backing_store=False)
        file = h5f.create(b"size-check-%d" % next(_serial), fapl=access)
        try:
            wanted.remove_filter(h5z.FILTER_ALL)
            wanted.set_alloc_time(h5d.ALLOC_TIME_INCR)
            for code, options in [(_SIZE_CHECK, (self._bytes,)), *filters]:
                wanted.set_filter(code, h5z.FLAG_OPTIONAL, options)
            stored_type = self._dataset.get_type().copy()
            copy = h5d.create(file, None, stored_type, h5s.create_simple(self._chunks), wanted)
        except (OSError, RuntimeError, ValueError):
            return None
        # Some filters rewrite their options when a dataset is made, and would then decode differently.
        return copy if _pipeline(copy.get_create_plist())[1:] == filters else None


def _pipeline(creation: Any) -> list[tuple[int, tuple[int, ...]]]:
    found = (creation.get_filter(number) for number in range(creation.get_nfilters()))
    # Bitshuffle puts its version and the element size in front of the options that it was given.
    return [(code, tuple(options[3:] if code == _BITSHUFFLE else options)) for code, _, options, _ in found]
