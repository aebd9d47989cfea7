"""The values of a time series in Neurodata Without Borders (nwb-schema: TimeSeries and ElectricalSeries)."""

from dataclasses import replace

import numpy as np

from explorer.decode.packing import Metadata, Packing
from explorer.store.model import ChannelFactors, VariableInfo, join, parent

_ATTRIBUTES = ("conversion", "offset", "unit")


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    """The value is stored × `conversion` × `channel_conversion` + `offset`."""
    has_attributes = "conversion" in info.attrs or (info.name == "data" and "unit" in info.attrs)
    if not has_attributes or "neurodata_type" not in metadata.attrs(parent(info.path)):
        return None
    scale, offset, units = (metadata.attribute(name, info.path) for name in _ATTRIBUTES)
    found = Packing("NWB", scale, offset, units=units, replaces=_ATTRIBUTES)
    channels = metadata.dataset(join(parent(info.path), "channel_conversion")) if info.name == "data" else None
    if channels is None:
        return found
    factors, count = np.ravel(channels.value), info.shape[1] if len(info.shape) > 1 else 1
    if factors.dtype.kind not in "iuf" or len(factors) != count or not np.isfinite(factors).all():
        note = f"the values are left as stored, because {channels.source} is not a number for each of {count} channels"
        return Packing("NWB", replaces=_ATTRIBUTES, notes=(note,))
    if (factors == 1).all() or not info.shape:
        return found
    axis = min(1, len(info.shape) - 1)  # A single channel has no axis.
    factors = np.broadcast_to(factors.astype(np.float64), info.shape[axis])
    return replace(found, correction=ChannelFactors(channels.source, axis, factors))
