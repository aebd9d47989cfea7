"""The time series of Neurodata Without Borders (nwb-schema, TimeSeries)."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from explorer.conventions.communities import nwb_tables
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.packing import Stated, one_number
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, join, parent, text_attribute

_TIME = {"units": "s", "long_name": "time", "axis": "T"}
"""The schema fixes the unit. Times count from the file's `timestamps_reference_time`."""
_HOMES = ("/acquisition", "/processing")
_MOST_MEMBERS, _MOST_SERIES, _DEEPEST = 32, 16, 3


def applies(array: Array) -> bool:
    is_series = array.info.name in ("data", "control") and array.is_stored and bool(array.shape)
    return is_series and "neurodata_type" in array.snapshot.node(parent(array.path)).attrs


def refine(array: Array, hints: Hints) -> None:
    home = parent(array.path)
    if stamps := variable_at(array, join(home, "timestamps")):
        if stamps.shape != array.shape[:1] or not stamps.numeric:
            raise MetadataError(f"No time axis: {stamps.path} is not one number for each of {array.shape[0]:,} samples")
        hints.implied.append(Implied("time", (0,), stamps, _TIME))
        hints.stated_in += (stamps.path,)
    elif start := variable_at(array, join(home, "starting_time")):
        _imply_times(start, hints)
    else:
        return
    kind = text_attribute(array.snapshot.node(home).attrs, "neurodata_type")
    if array.info.name == "data" and home != "/":
        hints.describe(array.path, long_name=text_attribute(array.attrs, "long_name") or home.rpartition("/")[2])
    if len(array.shape) > 1 and variable_at(array, join(home, "electrodes")):
        hints.implied.append(Implied("channel", (1,), lambda index: index, dtype=np.int64))
    if len(array.shape) == 4 and kind.endswith("PhotonSeries"):  # A volume is (time, x, y, z).
        hints.plane = 1, 2


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    """The largest of the first recorded series, or else of the processed ones, or else the sorted spikes."""
    if group != "/" or "nwb_version" not in snapshot.node("/").attrs:
        return None
    for home in _HOMES:
        if series := list(itertools.islice(_series_in(snapshot, home), _MOST_SERIES)):
            return max(series, key=lambda each: math.prod(each.shape)).path
    has_units = "units" in snapshot.reader.names("/", 0, _MOST_MEMBERS)
    return "/units" if has_units and nwb_tables.assemble(snapshot, snapshot.node("/units")) else None


def _series_in(snapshot: Snapshot, group: str, depth: int = 0) -> Iterator[VariableInfo]:
    for node in snapshot.children(group, 0, _MOST_MEMBERS):
        if isinstance(node, VariableInfo):
            if node.name == "data" and node.dtype.kind in "iuf" and math.prod(node.shape) > 1 and not node.problem:
                yield node
        elif node.kind == "group" and not node.link and depth < _DEEPEST:
            yield from _series_in(snapshot, node.path, depth + 1)


def _imply_times(start: Array, hints: Hints) -> None:
    first = one_number(Stated(start.read(start.select()), start.path)) if start.shape in ((), (1,)) else None
    rate = one_number(Stated(start.attrs.get("rate", ""), start.path))
    if first is None or rate is None or rate <= 0:
        raise MetadataError(f"No time axis: {start.path} is not a number with a positive rate")
    hints.implied.append(Implied("time", (0,), lambda index: float(first) + index / float(rate), _TIME))
    hints.stated_in += (start.path,)
