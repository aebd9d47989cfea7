"""The geostationary images of the Nowcasting SAF in its older HDF5 format, whose root attributes place them."""

import numpy as np

from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.decode.array import Array
from explorer.decode.recipe import numbers_in
from explorer.store.model import text_attribute


def applies(array: Array) -> bool:
    return "N_COLS" in array.attrs and text_attribute(array.namespace.node("/").attrs, "PACKAGE").startswith("SAFNWC")


def refine(array: Array, hints: Hints) -> None:
    import pyproj

    attrs = array.namespace.node("/").attrs
    if array.shape != (attrs.get("NL"), attrs.get("NC")) or "PROJECTION" not in attrs:
        return
    try:
        wkt = pyproj.CRS(text_attribute(attrs, "PROJECTION")).to_wkt()
    except pyproj.exceptions.ProjError:
        raise MetadataError("No map: PROJ refuses the file's PROJECTION") from None
    for axis, name in enumerate("yx"):
        corners = (f"{name.upper()}GEO_{corner}" for corner in ("UP_LEFT", "LOW_RIGHT"))
        ends = np.concatenate([numbers_in(each, attrs.get(each), []) for each in corners])
        if len(ends) != 2:
            raise MetadataError("No map: the file does not give its corner pixels")
        described = {"units": "m", "standard_name": f"projection_{name}_coordinate"}
        hints.implied.append(Implied(name, (axis,), np.linspace(ends[0], ends[1], array.shape[axis]), described))
    hints.implied.append(Implied("crs", (), np.int32(0), {"crs_wkt": wkt}, is_coordinate=False))
    hints.describe(array.path, grid_mapping="crs")
