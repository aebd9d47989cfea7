"""One field of each date, such as its month, as a lazy variable."""

import functools
from dataclasses import replace

import numpy as np

from explorer.compute.labels import ABOUT_THE_GRID, Labels
from explorer.compute.methods import single_cell, with_shape
from explorer.compute.periods import FIELDS, SEASONS, Dates
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import BlockwiseChunks, offsets_of, physical_task
from explorer.decode.selection import Pick, Selection
from explorer.decode.tasks import Step
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError
from explorer.job import Job

_MISSING = np.int32(np.iinfo(np.int32).min)


def date_field(array: Array, field: str) -> Array:
    """`field` is one of `FIELDS`. Seasons are flags, which can be compared with their names."""
    if not (coding := array.time):
        raise ExplorerError(f"{array.label} does not hold dates, so it has no {field}")

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Step:
        dates = physical_task(array, Selection.in_storage_order(picks), keep, job)
        return Step(functools.partial(_field_of, coding, field), (dates,))

    labels = Labels.of(array)
    info = with_shape(single_cell(np.int32, {"_FillValue": _MISSING}), labels.dims, array.shape, array.chunks.shape)
    if field == "season":
        info = replace(info, attrs={"flag_values": np.arange(4, dtype=np.int32), "flag_meanings": " ".join(SEASONS)})
    chunks = BlockwiseChunks(info, task_for, (field, repr(coding)), [array.chunks], offsets_of(array.chunks))
    attrs = {name: value for name, value in labels.attrs.items() if name in ("coordinates", *ABOUT_THE_GRID)}
    return replace(labels, attrs=attrs).attach(Array(chunks, False, array.device), labels.dims, field)


def _field_of(coding: TimeCoding, field: str, found: Decoded) -> Decoded:
    dates = Dates(coding, found.values.ravel())
    values = np.full(found.values.size, _MISSING)
    own = FIELDS[field](dates)
    values[dates.present] = (own[:, None] == SEASONS).argmax(axis=1) if field == "season" else own
    return replace(found, values=values.reshape(found.values.shape))
