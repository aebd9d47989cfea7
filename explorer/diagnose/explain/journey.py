"""The steps that turn one cell's stored bytes into its physical value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from explorer.decode.array import Array
from explorer.decode.selection import Selection
from explorer.decode.value_text import value_text
from explorer.diagnose.describe import rule_text
from explorer.diagnose.explain.read_cost import stored_selection
from explorer.errors import DamagedDataError, SelectionError
from explorer.store.chunk_index import UNWRITTEN
from explorer.store.model import ChannelFactors, Recoding, text_attribute
from explorer.wording import size_text

_SHOWN_BYTES = 32


@dataclass(frozen=True)
class Step:
    """One step in decoding a cell."""

    name: str
    """The step's name."""
    detail: str
    """What it does, in words."""
    value: str = ""
    """The cell after this step, as text."""


def journey(array: Array, selection: Selection) -> tuple[Step, ...]:
    """Reads the one chunk that holds the cell. The last step is the physical value, or the damage."""
    if selection.size != 1:
        example = ",".join("0" * len(array.shape))
        raise SelectionError(f"{array.label}: a journey is one cell's; give an index for each axis, such as {example}")
    array, stored = array.sibling(array.path), array.sibling(array.path, raw=True)
    cell = array.select(tuple(pick[0] for pick in selection.picks[: len(array.shape)]))
    whole = stored_selection(array, cell)
    steps = list(_storage(array, np.array([pick[0] if len(pick) else 0 for pick in whole.picks], np.int64)))
    try:
        raw = stored.read(whole)
    except DamagedDataError as error:
        return (*steps, Step("Damaged", str(error).removeprefix(f"{array.label}: "), "missing"))
    if array.info.storage.direct:
        order = {"<": ", little-endian", ">": ", big-endian"}.get(raw.dtype.str[0], "")
        steps.append(Step("Bytes", stored.info.type_name + order, _hex(raw.tobytes())))
    steps.append(Step("Raw value", stored.info.type_name, value_text(raw[()], 200)))
    if array.info.translation and (correction := array.info.translation.correction):
        raw = array.undecoded().read(whole)
        action = "× its channel's factor, and unpacked" if isinstance(correction, ChannelFactors) else "as a mask"
        action = f"as {correction.attrs['units']}" if isinstance(correction, Recoding) else action
        steps.append(Step(correction.source, action, value_text(raw[()])))
    if raw.dtype.kind in "iuf":
        steps += _rules(array, raw)
    physical = array.read(cell)[()]
    missing = isinstance(physical, np.floating) and np.isnan(physical)
    units = "" if array.time else text_attribute(array.attrs, "units")
    return (*steps, Step("Physical value", units, "missing" if missing else value_text(physical, 200)))


def _storage(array: Array, index: np.ndarray) -> Iterator[Step]:
    chunks, storage = array.stored, array.info.storage
    coords = (index // np.array(chunks.shape, np.int64))[None]
    origin = chunks.origins(coords)[0]
    if (index >= storage.shape).any():
        yield Step("Not written", "the variable is shorter than its unlimited dimension, so the cell reads as fill")
        return
    where = chunks.locate(coords, chunks.index_for(chunks.plan(tuple(range(n, n + 1) for n in index.tolist()))))
    offset, size = int(where.offsets[0]), int(where.sizes[0])
    if offset == UNWRITTEN:
        yield Step("Not written", "nothing is stored for this cell, so it reads as the fill value")
    elif storage.chunks:
        data = chunks.fetch(where).data[0]
        key, start = chunks.keyed.place_of(offset) if chunks.keyed else ("", offset)
        place = f"byte {start:,} of {key}" if key else f"byte {start:,}"
        detail = f"the chunk at {origin.tolist()}: {size_text(max(0, size))} from {place}"
        yield Step("Stored bytes", detail, "" if data is None else _hex(data))
        for number, each in reversed(list(enumerate(storage.filters))):
            skipped = where.filter_masks[0] >> number & 1
            yield Step(f"Undo {each.name}", "skipped: it was not applied to this chunk" if skipped else "")
    elif storage.direct:
        position = int(np.ravel_multi_index(tuple(index - origin), chunks.shape)) if len(index) else 0
        yield Step("Stored bytes", f"{storage.layout}, at byte {offset + position * chunks.dtype.itemsize:,}")
    else:
        yield Step("Stored bytes", f"{storage.layout}, which the library reads")


def _rules(array: Array, raw: np.ndarray) -> Iterator[Step]:
    recipe, sources = array.recipe, array.info.translation.sources if array.info.translation else {}
    value = recipe.native(raw)[()]
    if recipe.stored.kind != raw.dtype.kind:
        yield Step("Unsigned", f"read as {recipe.stored.name}", value_text(value))
    for rule in recipe.rules:
        hidden = bool(rule.hides(value))
        yield Step(rule.label, f"missing if {rule_text(rule)}", "missing" if hidden else value_text(value))
        if hidden:
            return
    if recipe.scale is not None:
        yield Step(
            sources.get("scale_factor", "scale_factor"),
            f"× {recipe.scale!s}",
            value_text(replace(recipe, offset=None).unpack(value)),
        )
    if recipe.offset is not None:
        yield Step(sources.get("add_offset", "add_offset"), f"+ {recipe.offset!s}", value_text(recipe.unpack(value)))
    if array.time:
        yield Step("Time", f"{text_attribute(array.attrs, 'units')}, in the {array.time.calendar} calendar")
    for name, code in (array.info.enum or {}).items():
        if code == value:
            yield Step("Enum", f"member {code}", name)


def _hex(data: bytes) -> str:
    shown = bytes(data[:_SHOWN_BYTES]).hex(" ")
    return f"{shown} …" if len(data) > _SHOWN_BYTES else shown
