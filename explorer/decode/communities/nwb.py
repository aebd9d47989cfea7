"""The values of a time series in Neurodata Without Borders (nwb-schema, TimeSeries)."""

from explorer.decode.packing import Metadata, Packing
from explorer.store.model import VariableInfo, parent


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    if "conversion" not in info.attrs or "neurodata_type" not in metadata.attrs(parent(info.path)):
        return None
    return Packing(
        "NWB",
        scale=metadata.attribute("conversion", info.path),
        offset=metadata.attribute("offset", info.path),
        units=metadata.attribute("unit", info.path),
        replaces=("conversion", "offset", "unit"),
    )
