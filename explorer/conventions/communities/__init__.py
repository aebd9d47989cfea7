"""What each community's attributes say of a variable, beyond CF."""

from explorer.conventions.communities import argo, images, matlab, nexus, swaths, wrf
from explorer.conventions.hints import Hints
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError

_COMMUNITIES = (argo, images, matlab, nexus, swaths, wrf)
"""Each has `applies(array)` and `refine(array, hints)`."""


def hints_for(array: Array) -> Hints:
    hints = Hints(coordinates={axis: dim.scale for axis, dim in enumerate(array.dims) if dim.scale})
    for community in _COMMUNITIES:
        try:
            if community.applies(array):
                community.refine(array, hints)
        except (CancelledError, FileChangedError):
            raise
        except (ExplorerError, ValueError, TypeError, IndexError):
            continue  # Wrong metadata costs the hints, never the picture.
    return hints
