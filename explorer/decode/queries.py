"""Reads from a server that takes queries, as OPeNDAP does. It is asked for the picked cells alone."""

import math
import time
from collections.abc import Sequence

import numpy as np

from explorer.decode.blocks import Decoded
from explorer.decode.cache import cache
from explorer.decode.plan import Plan
from explorer.decode.selection import Pick, as_array, outer_index
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo

REQUEST_BYTES = 2**23
"""THREDDS refuses answers over 500 MB by default, and some sites those over 50. DAP2 sends 16 bits as 32."""
_SPARE_CELLS = 4096
"""So many unwanted cells cost less than another request."""
_FRESH_S = 60
"""The protocol cannot tell whether values have changed, so they are cached for no longer."""


def is_queried(info: VariableInfo) -> bool:
    """Coordinates are read in many small pieces, so they are fetched and cached as chunks."""
    return info.storage.layout == "OPeNDAP" and not (len(info.dims) == 1 and info.dims[0].scale == info.path)


def are_queried(snapshots: Sequence[Snapshot]) -> bool:
    """Whether all these files are OPeNDAP datasets."""
    return bool(snapshots) and all(getattr(each.source, "dap", None) for each in snapshots)


def in_requests(plan: Plan, chunk_shape: Sequence[int], itemsize: int) -> Plan:
    """The same plan, with as many chunks in a block as one request may pick from."""
    picked = [
        min(len(pick), -(-side // pick.step) if isinstance(pick, range) else side)
        for pick, side in zip(plan.all_picks, chunk_shape, strict=True)
    ]
    return plan.fixed(max(1, REQUEST_BYTES // max(1, math.prod(picked) * max(itemsize, 4))))


def read_picks(snapshot: Snapshot, info: VariableInfo, picks: Sequence[Pick], keep: bool) -> np.ndarray:
    cells = tuple(pick if isinstance(pick, range) else pick.tobytes() for pick in picks)
    key = snapshot.identity(info), "query", cells, time.monotonic() // _FRESH_S
    if keep:
        return np.asarray(cache.get_or_load(key, lambda: Decoded(_ask(snapshot, info, picks))).values)
    return np.asarray(found.values) if (found := cache.get(key)) else _ask(snapshot, info, picks)


def _ask(snapshot: Snapshot, info: VariableInfo, picks: Sequence[Pick]) -> np.ndarray:
    """A query takes evenly spaced indices, so scattered ones are split at their widest gap until little is wasted."""
    spans = [_span(pick) for pick in picks]
    asked, wanted = math.prod(map(len, spans)), math.prod(map(len, picks))
    if asked > wanted and asked > min(4 * wanted + _SPARE_CELLS, REQUEST_BYTES // info.dtype.itemsize):
        axis = max(range(len(picks)), key=lambda each: len(spans[each]) / len(picks[each]))
        gaps = np.diff(indices := as_array(picks[axis]))
        widest = np.flatnonzero(gaps == gaps.max())
        halves = np.split(indices, [widest[len(widest) // 2] + 1])
        return np.concatenate(
            [_ask(snapshot, info, (*picks[:axis], half, *picks[axis + 1 :])) for half in halves], axis
        )
    (answer,) = snapshot.reader.read_boxes(info.path, [tuple(slice(s.start, s.stop, s.step) for s in spans)])
    assert answer.values is not None
    inner = (
        slice(None) if len(pick) == len(span) else (as_array(pick) - span.start) // span.step
        for pick, span in zip(picks, spans, strict=True)
    )
    values = outer_index(answer.values, tuple(inner)) if asked > wanted else answer.values
    values.flags.writeable = False
    return values


def _span(pick: Pick) -> range:
    if isinstance(pick, range):
        return pick
    return range(int(pick[0]), int(pick[-1]) + 1, max(1, int(np.gcd.reduce(np.diff(pick)))))
