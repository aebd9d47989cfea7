"""What each community's attributes say of a variable, beyond CF."""

import copy
import functools
from dataclasses import dataclass
from typing import Any

from explorer import entry_points
from explorer.conventions.communities import (
    argo,
    cfradial,
    cmip,
    emd,
    geos,
    hdf_eos,
    icon,
    images,
    imaris,
    matlab,
    nexus,
    numbered_grids,
    nwb,
    nwb_tables,
    nwcsaf,
    odim,
    regridding,
    roms,
    sampling,
    single_cell,
    swaths,
    triangles,
    ugrid,
    wrf,
)
from explorer.conventions.hints import Hints, MetadataError
from explorer.decode.array import Array
from explorer.decode.namespace import Namespace
from explorer.errors import CancelledError, ExplorerError, FileChangedError

_GRIDS = (cmip, geos, icon, numbered_grids, regridding, triangles, ugrid)
_COMMUNITIES = (
    *_GRIDS,
    argo,
    cfradial,
    emd,
    hdf_eos,
    images,
    imaris,
    matlab,
    nexus,
    nwb,
    nwb_tables,
    nwcsaf,
    odim,
    single_cell,
    swaths,
    roms,
    wrf,
    sampling,
)
"""Each has `applies(array)` and `refine(array, hints)`."""
_NAMING = (emd, hdf_eos, imaris, matlab, nexus, nwb, nwcsaf, odim, single_cell, swaths)
"""These can name the axes that a file leaves unnamed."""
MAIN_VARIABLES = (
    nexus.default_signal,
    emd.main_variable,
    imaris.main_variable,
    nwb.main_variable,
    cfradial.main_variable,
    odim.main_variable,
    single_cell.main_variable,
    swaths.main_variable,
    argo.main_parameter,
)
"""Each takes a snapshot and a group, and gives the path to open on, or None if the file is not of its kind."""


@dataclass(frozen=True)
class _Plugin:
    """Another package's convention. A fault in it costs only its own hints."""

    name: str
    convention: Any

    def __post_init__(self) -> None:
        if not all(callable(getattr(self.convention, each, None)) for each in ("applies", "refine")):
            raise TypeError("it needs the functions `applies` and `refine`")

    def applies(self, array: Array) -> bool:
        return self._call("applies", array)

    def refine(self, array: Array, hints: Hints) -> None:
        self._call("refine", array, hints)
        implied = (axis for each in hints.implied for axis in each.axes)
        for axis in (*hints.coordinates, *hints.names, *(hints.plane or ()), *implied):
            if axis not in range(len(array.shape)):
                raise MetadataError(f"The plug-in {self.name} failed: {array.path} has no axis {axis!r}.")

    def _call(self, function: str, *arguments: Any) -> Any:
        try:
            return getattr(self.convention, function)(*arguments)
        except (CancelledError, FileChangedError, MetadataError):
            raise
        except Exception as error:
            raise MetadataError(f"The plug-in {self.name} failed: {entry_points.describe(error)}") from error


@functools.cache
def plugin_conventions() -> tuple[Any, ...]:
    return tuple(entry_points.load(entry_points.CONVENTIONS, _Plugin))


def may_name_axes(array: Array) -> bool:
    """It is much quicker than `hints_for`, which matters in a list of many variables."""
    try:
        return any(community.applies(array) for community in (*_NAMING, *plugin_conventions()))
    except (ExplorerError, ValueError, TypeError, IndexError):
        return True  # `hints_for` knows what to do about it.


def hints_for(array: Array) -> Hints:
    hints = Hints(coordinates={axis: dim.scale for axis, dim in enumerate(array.dims) if dim.scale})
    for community in (*_COMMUNITIES, *plugin_conventions()):
        before = hints
        try:
            if community.applies(array):
                hints = Hints(**{name: copy.copy(value) for name, value in vars(before).items()})
                community.refine(array, hints)
        except (CancelledError, FileChangedError):
            raise
        except MetadataError as error:
            hints = before
            hints.notes.append(str(error))
        except (ExplorerError, ValueError, TypeError, IndexError):
            continue  # Wrong metadata costs the hints, never the picture.
    if isinstance(array.namespace, Namespace) and not array.namespace.takes_hints:
        # A computed variable has brought along all that was implied for its input.
        hints.implied, hints.attrs, hints.notes, hints.sweeps = [], {}, [], None
    return hints
