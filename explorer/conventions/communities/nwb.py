"""The time axis of a series in Neurodata Without Borders (nwb-schema, TimeSeries)."""

from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.packing import Stated, one_number
from explorer.store.model import join, parent, text_attribute

_TIME = {"units": "s", "long_name": "time", "axis": "T"}
"""The schema fixes the unit. Times count from the file's `timestamps_reference_time`."""


def applies(array: Array) -> bool:
    is_series = array.info.name in ("data", "control") and array.is_stored and bool(array.shape)
    return is_series and "neurodata_type" in array.snapshot.node(parent(array.path)).attrs


def refine(array: Array, hints: Hints) -> None:
    home = parent(array.path)
    if stamps := variable_at(array, join(home, "timestamps")):
        if stamps.shape != array.shape[:1] or not stamps.numeric:
            raise MetadataError(f"No time axis: {stamps.path} is not one number for each of {array.shape[0]:,} samples")
        hints.coordinates[0], hints.names[0] = stamps.path, "time"
        hints.describe(stamps.path, **_TIME)
    elif start := variable_at(array, join(home, "starting_time")):
        _imply_times(start, hints)
    else:
        return
    kind = text_attribute(array.snapshot.node(home).attrs, "neurodata_type")
    if array.info.name == "data" and home != "/":
        hints.describe(array.path, long_name=text_attribute(array.attrs, "long_name") or home.rpartition("/")[2])
    if len(array.shape) > 1 and variable_at(array, join(home, "electrodes")):
        hints.names[1] = "channel"
    if len(array.shape) == 4 and kind.endswith("PhotonSeries"):  # A volume is (time, x, y, z).
        hints.plane = 1, 2


def _imply_times(start: Array, hints: Hints) -> None:
    first = one_number(Stated(start.read(start.select()), start.path)) if start.shape in ((), (1,)) else None
    rate = one_number(Stated(start.attrs.get("rate", ""), start.path))
    if first is None or rate is None or rate <= 0:
        raise MetadataError(f"No time axis: {start.path} is not a number with a positive rate")
    hints.implied.append(Implied("time", (0,), lambda index: float(first) + index / float(rate), _TIME))
    hints.stated_in += (start.path,)
