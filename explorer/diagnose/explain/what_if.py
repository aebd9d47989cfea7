"""What another encoding would do to a variable, tried on sampled chunks with the writer's own code."""

import math
import os
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.statistics import summary
from explorer.decode import codecs, pipeline
from explorer.decode.array import Array
from explorer.decode.threads import in_order
from explorer.diagnose.diff.metadata import filters_text
from explorer.diagnose.encoding import encoding_of
from explorer.diagnose.explain.samples import sample
from explorer.diagnose.rewrite_command import other_file, rewrite_command
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Filter
from explorer.write import chunk_shapes
from explorer.write.encoders import BY_ID, encode, round_bits
from explorer.write.settings import Settings
from explorer.write.targets import can_round, require_fitting_chunks, target_of
from explorer.write.transfer import is_written, whole_chunk


@dataclass(frozen=True)
class Estimate:
    """What a variable would be like in another encoding."""

    chunks: tuple[int, ...] | None
    """The sides of a chunk in cells, or None for contiguous storage."""
    filters: str
    """The filters, in words."""
    keep_bits: int | None
    """The bits of mantissa that rounding keeps, or None without rounding."""
    stored_bytes: int
    """The estimated size."""
    present_bytes: int
    """The variable's present size."""
    decode_bytes_per_s: float | None
    """Decoded bytes a second on one core; None with no filters, or with filters that only libhdf5 has."""
    largest_error: float
    """Among the sampled cells, in physical units. It is 0 without rounding."""
    sampled_share: float
    """The share of the variable that was encoded for the estimate, from 0 to 1."""
    command: str
    """The `h5nc rewrite` that applies these settings to this variable alone, with a line for each file of a series.
    It is empty for a file that has neither a path nor a URL."""


def what_if(array: Array, settings: Settings, job: Job | None = None) -> Estimate:
    """The samples are cached, so another codec for the same chunk shape reads nothing."""
    is_local_series = array.info.storage.layout == "series" and array.info.files
    estimate = (_of_series if is_local_series else _of_one_file)(array, settings, job or Job())
    return replace(estimate, command=rewrite_command(array, settings))


def _of_series(array: Array, settings: Settings, job: Job) -> Estimate:
    """Each file is rewritten by itself, so the first, the middle and the last are tried, and stand for all."""
    files = array.info.files
    tried = dict.fromkeys((files[0], files[len(files) // 2], files[-1]))
    parts = [_of_one_file(Array.at(other_file(array.snapshot, each), array.path), settings, job) for each in tried]
    scale = sum(map(_weight, files)) / sum(map(_weight, tried))
    return replace(
        parts[0],
        stored_bytes=round(scale * sum(each.stored_bytes for each in parts)),
        present_bytes=round(scale * sum(each.present_bytes for each in parts)),
        largest_error=max(each.largest_error for each in parts),
        sampled_share=sum(each.sampled_share for each in parts) / len(files),
    )


def _weight(path: str) -> int:
    """A store that is a folder has no size to go by."""
    return 1 if os.path.isdir(path) else os.path.getsize(path)


def _of_one_file(array: Array, settings: Settings, job: Job) -> Estimate:
    raw, info = array.sibling(array.path, raw=True), array.info
    if info.dtype.hasobject or info.null or not info.shape or not all(info.storage.shape):
        raise ExplorerError(f"{array.label}: only an array with cells of a fixed size can be compressed")
    if settings.keep_bits and not can_round(info):
        raise ExplorerError(f"{array.label}: only floats that are not coordinates can be rounded")
    require_fitting_chunks(settings, [info])
    target, present = target_of(info, settings, info.netcdf), encoding_of(raw)["stored_bytes"]
    names = filters_text(replace(info, storage=replace(info.storage, filters=target.filters)))
    estimate = Estimate(target.chunks, names, target.keep_bits, present, present, None, 0.0, 1.0, "")
    if target.kept and not all(each.id in (codecs.SHUFFLE, codecs.FLETCHER32, *BY_ID) for each in target.filters):
        return estimate
    sides = target.chunks or chunk_shapes.general(info.storage.shape, info.dtype.itemsize)
    samples = summary(raw, ("samples", sides), lambda: sample(raw, sides, job))
    recipe, size = array.sibling(array.path).recipe, math.prod(samples.sides) * info.dtype.itemsize

    def trial(values: np.ndarray) -> tuple[int, float, float]:
        job.check()
        error = 0.0
        if target.keep_bits:
            exact, values = values, round_bits(values, target.keep_bits, recipe)
            with np.errstate(invalid="ignore"):
                error = float(np.fmax.reduce(np.abs(values - exact), axis=None, initial=0)) * abs(
                    float(recipe.scale or 1)
                )
        stored = encode(whole_chunk(values, samples.sides, info.storage.fill), target.filters)
        return len(stored), _decode_seconds(stored, target.filters, size), error

    trials = list(in_order(trial, samples.values))
    if not trials or not is_written(raw):
        return replace(estimate, stored_bytes=0)
    stored, seconds, errors = zip(*trials, strict=True)
    total = (
        sum(stored) / len(stored) * samples.population
        if target.chunks
        else math.prod(info.storage.shape) * info.dtype.itemsize
    )
    return replace(
        estimate,
        stored_bytes=present if target.kept else round(total),
        decode_bytes_per_s=size * len(trials) / sum(seconds) if target.filters and sum(seconds) else None,
        largest_error=max(errors),
        sampled_share=len(trials) / samples.population,
    )


def usual_trials(array: Array) -> list[Settings]:
    """The present encoding, then those that most often beat it."""
    trials = [Settings(), *(Settings(codec="deflate", level=level, shuffle=True) for level in (1, 6))]
    trials.append(Settings(codec="zstd", shuffle=True))
    if len(array.shape) > 2:
        trials += [Settings("maps"), Settings("series")]
    return trials + [Settings(keep_bits=bits) for bits in (12, 7) if can_round(array.info)]


def _decode_seconds(stored: Any, filters: tuple[Filter, ...], size: int) -> float:
    out = np.zeros((1, size), np.uint8)
    out[:, ::4096] = 1  # Touching each page first keeps the system's work out of the time.
    started = time.thread_time()
    if filters and pipeline.can_decode(filters, size):
        pipeline.decode_chunks(filters, [stored], [0], out)
        return time.thread_time() - started
    for each in reversed(filters):
        if each.id in BY_ID:
            stored = BY_ID[each.id].expand(stored, np.empty(size + 4, np.uint8))
        else:
            stored = codecs.CODECS[each.id].undo(stored, each.options, None)
    return time.thread_time() - started
