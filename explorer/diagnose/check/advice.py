"""Advice on one variable: on its attributes, its chunks and its values."""

import math
from collections.abc import Iterator

import numpy as np

from explorer.decode.array import Array
from explorer.decode.recipe import NUMERIC_ATTRIBUTES
from explorer.diagnose.check.findings import Finding
from explorer.diagnose.check.value_scan import ValueScan, type_ends
from explorer.diagnose.explain.read_cost import stored_selection, typical_selections
from explorer.diagnose.rewrite_command import rewrite_command
from explorer.job import Job
from explorer.store.chunk_index import chunk_grid
from explorer.wording import shape_text, size_text
from explorer.write import chunk_shapes
from explorer.write.settings import Settings

_SMALL_CHUNK_BYTES, _MANY_CHUNKS, _LARGE_CHUNK_BYTES = 2**12, 1000, 2**26
_WASTEFUL, _SLOW_BYTES = 20, 2**26
"""A read is worth advice if it decodes this many times what suitable chunks would, and this much."""
_STEP = 2**22
_READS = {"map": "maps", "series": "series"}


def _advice(array: Array, code: str, message: str, fix: Settings | None = None) -> Finding:
    command = (fix and rewrite_command(array, fix)) or None
    return Finding(array.snapshot.name, array.path, code, f"{message} {command}" if command else message, None, command)


def on_attributes(array: Array) -> Iterator[Finding]:
    if array.info.dtype.kind not in "iuf":
        return
    stored, recipe = array.info.dtype, array.recipe
    agreeing = {stored.name, recipe.stored.name}
    if stored == np.int8 and recipe.stored == np.uint8:
        agreeing |= {"int16", "int32"}  # CF 2.2 marks unsigned bytes by limits of a wider type.
    for name in NUMERIC_ATTRIBUTES:
        if name not in array.attrs:
            continue
        given = np.asarray(array.attrs[name]).dtype
        if given.kind not in "iuf":
            yield _advice(
                array, "attribute-type", f"{name} is text or the like, and most readers fail on it. Store a number."
            )
        elif name not in ("scale_factor", "add_offset") and given.name not in agreeing:
            message = f"{name} is {given.name}, but the values are {stored.name}. Store it in their type and units."
            yield _advice(array, "attribute-type", message)
    for note in array.notes:
        if any(words in note for words in ("applied to unpacked", "read as unsigned", "is a divisor")):
            yield _advice(array, "readers-differ", f"{note}; xarray and netCDF4 do not do so. State it as CF does.")
        elif "not a number" not in note:
            yield _advice(array, "attribute-ignored", f"{note}. Correct the attribute, or remove it.")


def on_chunks(array: Array) -> Iterator[Finding]:
    info, storage, size = array.info, array.info.storage, array.chunks.nbytes
    if not storage.chunks or info.dtype.hasobject or info.problem or not all(storage.shape):
        return
    count, shape = math.prod(chunk_grid(storage.shape, storage.chunks)), shape_text(storage.chunks)
    sides = chunk_shapes.general(storage.shape, info.dtype.itemsize)
    names = [dim.name for dim in info.dims]
    nameable = all(dim.named for dim in info.dims) and len(set(names)) == len(names)
    general = Settings.of(dict(zip(names, sides, strict=True)) if nameable else sides)
    if size < _SMALL_CHUNK_BYTES and count > _MANY_CHUNKS:
        cause = f"its {count:,} chunks of {shape} hold {size_text(size)} each, so they read slowly and compress badly."
        yield _advice(array, "chunks-small", f"{cause} For larger ones:", general)
    elif size > _LARGE_CHUNK_BYTES and storage.filters:
        cause = f"a chunk of {shape} holds {size_text(size)}, all of which is decoded to read one cell."
        yield _advice(array, "chunks-large", f"{cause} For smaller ones:", general)
    elif len(array.shape) > 1:
        for name, selection in typical_selections(array).items():
            # A map of two dimensions is the whole variable.
            if name not in _READS or len(selection.shape) == len(array.shape):
                continue
            stored = stored_selection(array, selection)
            decoded = array.chunks.plan(stored.picks).decoded_bytes
            better = chunk_shapes.for_purpose(
                _READS[name], storage.shape, info.dtype.itemsize, chunk_shapes.time_axis(info)
            )
            touched = math.prod(chunk_grid(stored.picked_shape, better))
            if decoded > max(_SLOW_BYTES, _WASTEFUL * touched * math.prod(better) * info.dtype.itemsize):
                wanted = size_text(stored.size * info.dtype.itemsize)
                cause = f"with chunks of {shape}, one {name} decodes {size_text(decoded)} to give {wanted}."
                yield _advice(array, "chunks-shape", f"{cause} If you read {_READS[name]}:", Settings(_READS[name]))


def on_values(array: Array, found: ValueScan) -> Iterator[Finding]:
    recipe = array.recipe
    packed_integers = recipe.packed and recipe.stored.kind != "f"
    for value, count in sorted(found.suspects.items()):
        if found.lowest is None:
            apart = found.count > 1 and len(found.suspects) == 1 and not packed_integers
        else:
            apart = max(found.lowest - value, value - found.highest) > max(found.highest - found.lowest, 10)
        if apart and not (packed_integers and count == 1):
            cause = f"{recipe.stored.type(value)!s} fills {_cells(count)} and lies far from the other values."
            yield _advice(array, "undeclared-fill", f"{cause} If it means missing, declare it as missing_value.")
        elif packed_integers and value in type_ends(recipe) and count >= max(10, found.count / 1000):
            physical = recipe.unpack(value)
            # Rain and the like pile up at zero by nature.
            if abs(physical) > 2 * abs(recipe.scale or 1):
                cause = f"{_cells(count)} sit at {physical!s}, the end of the packed range, and were probably clipped."
                yield _advice(array, "packing-clips", f"{cause} Pack them again from their source with a wider range.")
    if packed_integers and recipe.scale not in (None, 1) and found.count >= 1000 and found.lowest is not None:
        used, held = int(found.highest - found.lowest).bit_length(), 8 * recipe.stored.itemsize
        if not found.suspects and 0 < used <= held // 2:
            cause = f"the packed values span {used} of their {held} bits."
            yield _advice(array, "packing-wastes", f"{cause} Use a finer scale_factor, or a narrower type.")
    for name, count in found.hidden.items():
        if name == "netCDF default fill":
            cause = f"netCDF's default fill is in {_cells(count)}, which xarray shows as numbers. Declare _FillValue."
            yield _advice(array, "readers-differ", cause)
        elif name.startswith("valid_"):
            cause = f"outside {name}: {_cells(count)}, which xarray shows as numbers."
            yield _advice(array, "readers-differ", f"{cause} Widen the limits, or store the fill value there.")
    wide = recipe.needs_mask and recipe.stored.itemsize == 8 and found.lowest is not None
    if wide and max(-found.lowest, found.highest) > 2**53 and "_FillValue" in array.attrs and not array.time:
        cause = "xarray rounds these 64-bit integers to doubles, because they can be missing."
        yield _advice(array, "readers-differ", f"{cause} Open them there with mask_and_scale=False.")


def on_order(array: Array, job: Job) -> Iterator[Finding]:
    if len(array.info.shape) != 1 or array.info.dtype.kind not in "iuf" or not chunk_shapes.is_coordinate(array.info):
        return
    rising = None
    for start in range(0, array.shape[0] - 1, _STEP):
        values = np.ma.masked_invalid(
            array.numbers(array.select(slice(start, start + _STEP + 1)), "raise", job.silent())
        )
        rising = bool(np.ma.filled(values[1] > values[0], True)) if rising is None else rising
        ordered = np.ma.filled(values[1:] > values[:-1] if rising else values[1:] < values[:-1], False)
        if not ordered.all():
            cause = (
                f"it is not monotonic: it repeats, turns back or is missing at index {start + ordered.argmin() + 1}."
            )
            yield _advice(
                array, "coordinate-order", f"{cause} Sort it and drop repeats, or selecting by value will fail."
            )
            return


def _cells(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"
