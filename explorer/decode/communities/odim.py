"""The values of weather radars in ODIM_H5 (OPERA's information model 2.4, sections 4.4 and 6)."""

import re

from explorer.decode.packing import Metadata, Packing, Stated
from explorer.store.model import VariableInfo, join, lineage, text_attribute

_ARRAY = re.compile(r"/dataset\d+(/data\d+)?(/quality\d+)?/data")
_OBJECTS = ("PVOL", "CVOL", "SCAN", "RAY", "AZIM", "ELEV", "IMAGE", "COMP", "XSEC", "VP", "PIC")
_UNITS = {
    r"T[HV]|U?DBZ[HV]?": "dBZ",
    r"U?ZDR|LDR|SNR[HV]?C?|CCOR[HV]?|PIA": "dB",
    r"U?VRADD?[HV]?|U?WRAD[HV]?|[UV]WND": "m s-1",
    r"U?PHIDP": "degrees",
    r"U?KDP": "degrees km-1",
    r"U?RHOHV|SQI[HV]?|QIND": "1",
    r"U?RATE": "mm h-1",
    r"ACRR": "mm",
    r"VIL": "kg m-2",
}


def is_odim(path: str, metadata: Metadata) -> bool:
    """Whether the path is that of an array in such a file. Many files lack `Conventions`."""
    if not _ARRAY.fullmatch(path):
        return False
    is_named = text_attribute(metadata.attrs("/"), "Conventions").startswith("ODIM_H5")
    return is_named or text_attribute(metadata.attrs("/what"), "object") in _OBJECTS


def levels(path: str) -> list[str]:
    """The groups below the root whose `what`, `where` and `how` describe an array, the nearest first."""
    return lineage(path)[1:-1]


def stated_text(stated: Stated | None) -> str:
    """Some producers write every attribute as an array of one element."""
    return text_attribute({"text": stated.value}, "text").strip() if stated else ""


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    if not is_odim(info.path, metadata):
        return None
    # The packing of a quantity does not hold for its quality.
    groups = levels(info.path)[: 1 if "/quality" in info.path else None]
    gain, offset, nodata, undetect, quantity = (
        metadata.attribute(name, *(join(group, "what") for group in groups))
        for name in ("gain", "offset", "nodata", "undetect", "quantity")
    )
    name = quantity or metadata.attribute("task", join(groups[0], "how"))
    name = Stated(text, name.source) if name and (text := stated_text(name)) else None
    units = next((units for form, units in _UNITS.items() if name and re.fullmatch(form, name.value)), None)
    return Packing(
        "ODIM",
        scale=gain,
        offset=offset,
        missing=(nodata, undetect),
        units=Stated(units, name.source) if name and units else None,
        attrs={"long_name": name},
    )
