"""The part of each community's conventions that is needed before decoding: what its stored numbers mean.

A module has `packing(info, metadata)`, which gives a `Packing` if the file claims its convention for that variable,
and None otherwise. It runs for every numeric variable of every file, so it must first look at what costs nothing:
the variable's own path and attributes.
"""

from explorer.decode.communities import cdo, hdf4, nexus, nwb, odim, satellites
from explorer.decode.packing import Metadata, Packing, translate
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import VariableInfo

_COMMUNITIES = (hdf4, nwb, nexus, odim, satellites, cdo)


def in_cf_terms(info: VariableInfo, metadata: Metadata) -> VariableInfo:
    """The variable as its community means it, or `info` itself if it has none."""
    if info.dtype.kind not in "iuf" or info.enum or info.translation or info.coding is not None:
        return info
    for community in _COMMUNITIES:
        try:
            packing = community.packing(info, metadata)
        except (CancelledError, FileChangedError):
            raise
        except (ExplorerError, ValueError, TypeError, IndexError) as error:
            note = f"the values are left as stored, because their metadata cannot be read: {error}"
            packing = Packing("unknown", notes=(note,))
        if packing:
            return translate(info, packing, tuple(metadata.used))
    return info
