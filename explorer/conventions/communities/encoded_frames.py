"""Pictures that are stored as the bytes of JPEG or PNG files, as cameras and robots' logs have them.

A picture is one element of a ragged, opaque or text type, or else one row of bytes, which may be padded.
"""

import io
import itertools
import math
from typing import Any

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.hints import MetadataError
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.selection import Pick, as_index, outer_index
from explorer.errors import DamagedDataError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Cell, Dimension, NodeInfo, VariableInfo

_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")
_LEAST_BYTES = 64
"""No file of either format is shorter."""
_MOST_PROBED_BYTES = 2**17
"""Compressed bytes in larger chunks are taken for numbers, since a look at each would slow the listing of a file."""
_SAMPLES = 5
_MODES = {"1": "L", "L": "L", "I": "I;16", "I;16": "I;16", "LA": "RGBA", "RGBA": "RGBA"}
"""Pillow's mode of the result for each mode of a file. Any other gives RGB."""


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    if not (isinstance(node, VariableInfo) and _may_hold_files(node)):
        return None
    stored = Array.at(snapshot, node.path, raw=True)
    counts = stored.shape[: len(stored.shape) - (stored.dtype == np.uint8)]
    if not _begins_like_a_picture(stored, len(counts)):
        return None
    mode, (width, height) = form = _common_form(stored, counts)
    frame = (height, width, len(mode)) if mode.startswith("RGB") else (height, width)
    dims = (*stored.dims[: len(counts)], *map(Dimension, ("y", "x", "colour")[: len(frame)]))
    if len(counts) == 1 and not dims[0].named:
        dims = (Dimension("frame"), *dims[1:])
    dtype, shape = np.dtype(np.uint16 if mode == "I;16" else np.uint8), (*counts, *frame)
    dims = tuple(Dimension(dim.name, named=dim.named) for dim in dims)
    info = computed_info(node.path, shape, dims, dtype, (*[1] * len(counts), *frame), node.attrs)

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        values, cells, damage = np.zeros(tuple(map(len, picks)), dtype), None, []
        for steps in itertools.product(*map(enumerate, picks[: len(counts)])):
            where, index = tuple(at for at, _ in steps), tuple(int(step) for _, step in steps)
            try:
                values[where] = outer_index(_pixels(stored, index, form), tuple(map(as_index, picks[len(counts) :])))
            except (MetadataError, DamagedDataError) as error:
                cells = np.zeros(values.shape, np.uint8) if cells is None else cells
                cells[where] = Cell.DAMAGED
                damage.append(Damage((*index, *[0] * len(frame)), str(error)))
            if job:
                job.check()
        return Decoded(values, cells, tuple(damage))

    return Assembly(ComputedChunks(info, compute, "decoded pictures", [stored.chunks], whole_chunks=True))


def _may_hold_files(node: VariableInfo) -> bool:
    dtype, storage = node.dtype, node.storage
    if node.null or not all(node.shape) or node.netcdf or storage.layout == "memory":
        return False
    if node.type_name == "variable-length":
        return True
    if dtype == np.uint8:
        fits = len(node.shape) in (1, 2) and node.shape[-1] >= _LEAST_BYTES and not node.enum
    else:
        fits = dtype.kind in "SV" and not dtype.names and dtype.itemsize >= _LEAST_BYTES
    return fits and not (storage.filters and math.prod(storage.chunks or ()) * dtype.itemsize > _MOST_PROBED_BYTES)


def _begins_like_a_picture(stored: Array, rank: int) -> bool:
    key = (0,) * rank + (slice(8),) * (len(stored.shape) - rank)
    try:
        return _bytes_at(stored, key).startswith(_SIGNATURES)
    except DamagedDataError:
        return False


def _bytes_at(stored: Array, key: tuple[Any, ...]) -> bytes:
    values = stored.read(stored.select(key))
    held = values[()] if values.dtype.hasobject else values
    return held.tobytes() if isinstance(held, np.ndarray) and not held.dtype.hasobject else b""


def _common_form(stored: Array, counts: tuple[int, ...]) -> tuple[str, tuple[int, int]]:
    """The mode and size of a few pictures from first to last. Pictures of several sizes are not one array."""
    forms = []
    for number in sorted(set(np.linspace(0, math.prod(counts) - 1, _SAMPLES, dtype=np.int64).tolist())):
        try:
            forms.append(_form(_opened(stored, tuple(map(int, np.unravel_index(number, counts))))))
        except (MetadataError, DamagedDataError):
            if not number:
                raise
    if len(set(forms)) > 1:
        raise MetadataError("its pictures differ in size or in colours")
    return forms[0]


def _form(image: Any) -> tuple[str, tuple[int, int]]:
    has_clear_colour = image.mode == "P" and "transparency" in image.info
    return "RGBA" if has_clear_colour else _MODES.get(image.mode, "RGB"), image.size


def _opened(stored: Array, index: tuple[int, ...]) -> Any:
    from PIL import Image

    try:
        return Image.open(io.BytesIO(_bytes_at(stored, index)), formats=("JPEG", "PNG"))
    except (OSError, ValueError, Image.DecompressionBombError):
        raise MetadataError("it is not a JPEG or PNG file that can be read") from None


def _pixels(stored: Array, index: tuple[int, ...], form: tuple[str, tuple[int, int]]) -> np.ndarray:
    image = _opened(stored, index)
    if _form(image) != form:
        raise MetadataError("its picture differs from the first in size or in colours")
    try:
        return np.asarray(image if form[0] in (image.mode, "I;16") else image.convert(form[0]))
    except (OSError, ValueError, SyntaxError) as error:
        raise MetadataError(f"its picture is corrupt: {error}") from None
