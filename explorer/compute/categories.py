"""Text as categories, which can colour points or place them."""

import math
from dataclasses import replace

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.namespace import Namespace
from explorer.decode.selection import Pick, Selection
from explorer.errors import ExplorerError
from explorer.job import Job

_MOST_CATEGORIES, _BATCH_CELLS = 10_000, 2**18


def text_fields(array: Array) -> list[str]:
    """Those of a compound that hold text of a fixed length."""
    return [name for name in array.dtype.names or () if array.dtype[name].kind == "S"]


def categories_of(array: Array, job: Job, field: str | None = None) -> Array:
    """It reads all the text once, for the names. They are numbered in sorted order, and empty text is missing."""

    def read(picks: tuple[Pick, ...], job: Job | None) -> list[str]:
        found = np.ma.getdata(array.read(Selection.in_storage_order(picks), "mask", job and job.silent())).ravel()
        return list((np.strings.decode(found[field], errors="replace") if field else found).tolist())

    names, whole = set[str](), tuple(map(range, array.shape))
    step = max(1, _BATCH_CELLS // math.prod(array.shape[1:]))
    for start in range(0, math.prod(array.shape[:1]), step):
        job.check()
        names.update(read((*(rows[start : start + step] for rows in whole[:1]), *whole[1:]), job))
        if len(names) > _MOST_CATEGORIES:
            raise ExplorerError(
                f"{field or array.path} has over {_MOST_CATEGORIES:,} different texts, too many for categories"
            )
    codes = {name: code for code, name in enumerate(sorted(filter(None, names)))}

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        found = np.array([codes.get(each, -1) for each in read(picks, job)], np.int16)
        return Decoded(found.reshape(tuple(map(len, picks))))

    chunk = tuple(min(step, length) if axis == 0 else length for axis, length in enumerate(array.shape))
    info = computed_info(array.path, array.shape, array.dims, np.int16, chunk, None, {"_FillValue": np.int16(-1)})
    info = replace(info, enum=codes, type_name="categorical")
    chunks = ComputedChunks(info, compute, ("categories", field), [array.chunks])
    return Array(chunks, namespace=Namespace((chunks,), {}))
