"""Compares a card with the CPU, bit for bit, before anything trusts it."""

import numpy as np

from explorer.decode.cpu import CPU
from explorer.decode.device import Served, reading
from explorer.decode.gpu.card import Card
from explorer.decode.gpu.samples import sample
from explorer.decode.recipe import resolve
from explorer.store.model import Attributes
from explorer.workers.gpu import Fault

PIPELINES = (
    ("shuffle", "deflate"),
    ("fletcher32", "shuffle", "deflate"),
    ("shuffle", "zstd", "fletcher32"),
    ("bitshuffle",),
)
_PACKED = {"scale_factor": np.float32(0.0137), "add_offset": np.float32(271.3), "_FillValue": np.int16(7)}


def self_check(card: Card) -> None:
    """Raises a `Fault` that names what differs."""
    steps = np.random.default_rng(0).integers(-3, 4, (3, 9001)).cumsum(axis=1)
    floats = np.where(steps % 5, steps / 8, np.nan).astype(">f4")
    cases: list[tuple[np.ndarray, tuple[str, ...], Attributes]] = [
        (steps.astype("i2"), names, _PACKED) for names in PIPELINES
    ]
    for rows, names, attrs in [*cases, (floats, PIPELINES[0], {"valid_max": np.float32(3)})]:
        chunks, work = sample(rows, names), reading(resolve(rows.dtype, attrs, netcdf=False))
        plan = chunks.plan(tuple(map(range, rows.shape))).coarser(1)
        found = list(card.map(chunks, plan, work, keep=False, route="card", stay=False))
        if any(step.device != "GPU" for step in found):
            raise Fault(f"it cannot undo {' + '.join(names)}")
        if _bytes_of(found) != _bytes_of(list(CPU.map(chunks, plan, work, keep=False))):
            raise Fault(f"its values of {' + '.join(names)} differ from the CPU's")


def _bytes_of(steps: list[Served]) -> bytes:
    return b"".join(step.result[0].values.tobytes() for step in steps)
