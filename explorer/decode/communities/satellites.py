"""The values of satellite products that do not use CF's attributes: HDF-EOS5, GPM and SMAP."""

import re

import numpy as np

from explorer.decode.packing import Metadata, Packing, Stated
from explorer.store.model import VariableInfo, text_attribute

_EOS_GROUPS = ("/HDFEOS/GRIDS/", "/HDFEOS/SWATHS/", "/HDFEOS/ZAS/")
_SMAP_POSITION = re.compile(r"/Soil_Moisture_Retrieval_Data\w*/(lat|long)itude(_centroid)?(_pm)?")
_SMAP_FILL = -9999


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    def stated(name: str) -> Stated | None:
        return metadata.attribute(name, info.path) if name in info.attrs else None

    if info.path.startswith(_EOS_GROUPS):
        is_pure = text_attribute(info.attrs, "Units") == "NoUnits"
        return Packing(
            "HDF-EOS5",
            scale=stated("ScaleFactor"),
            offset=stated("Offset"),
            missing=(stated("MissingValue"),),
            units=Stated("1", f"{info.path}@Units") if is_pure else None,
            attrs={"long_name": stated("Title")},
            replaces=("ScaleFactor", "Offset"),
        )
    if "CodeMissingValue" in info.attrs and "_FillValue" not in info.attrs and "DimensionNames" in info.attrs:
        code = np.array(float(text_attribute(info.attrs, "CodeMissingValue")), info.dtype)
        return Packing("GPM", missing=(Stated(code, f"{info.path}@CodeMissingValue"),))
    if "_FillValue" not in info.attrs and _SMAP_POSITION.fullmatch(info.path):
        return Packing("SMAP", missing=(Stated(np.float32(_SMAP_FILL), "the product's specification"),))
    return None
