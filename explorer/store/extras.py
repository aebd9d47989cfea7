"""The optional packages that some formats need."""

import importlib
from types import ModuleType

from explorer.errors import ExplorerError


def require(module: str, extra: str, what: str) -> ModuleType:
    """Imports a module of an extra. `what` begins the error, as in "a.zarr: reading Zarr"."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ExplorerError(f"{what} needs {module} (pip install 'h5nc-explorer[{extra}]')") from None
