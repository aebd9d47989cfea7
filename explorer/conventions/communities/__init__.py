"""What communities' attributes say of how to show a variable.

Each module here has `applies(array)` and `refine(array, hints)`, and is found by being here.
"""

import contextlib
import importlib
import pkgutil
from dataclasses import dataclass, field

from explorer.decode.array import Array
from explorer.errors import ExplorerError


@dataclass
class Hints:
    coordinates: dict[int, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    plane: tuple[int, int] | None = None
    """The axes up and across."""
    series_axis: int | None = None
    """Set where a curve along this axis is the view to open on."""
    scale: str | None = None
    errors: str | None = None
    companions: tuple[str, ...] = ()
    categories: dict[int, str] = field(default_factory=dict)
    flags: list[tuple[int, int, str]] = field(default_factory=list)
    """Mask, value and meaning."""
    palette: str | None = None
    colour_axis: int | None = None
    characters: bool = False
    """The numbers are UTF-16 text."""


_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]


def hints_for(array: Array) -> Hints:
    hints = Hints(coordinates={axis: dim.scale for axis, dim in enumerate(array.dims) if dim.scale})
    for module in _MODULES:
        # Wrong metadata costs the hints, never the picture.
        with contextlib.suppress(ExplorerError, ValueError, TypeError, IndexError):
            if module.applies(array):
                module.refine(array, hints)
    return hints
