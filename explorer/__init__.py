"""An explorer for HDF5 and netCDF files.

`open` gives a lazy store, and `explore` the app. Names load on first use, so importing this is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from explorer import collector
from explorer.errors import (
    CancelledError,
    ClusterError,
    DamagedDataError,
    ExplorerError,
    FileChangedError,
    FormulaError,
    LibraryError,
    NodeNotFoundError,
    SelectionError,
    SeriesWarning,
    UndecodedWarning,
)
from explorer.job import Job

if TYPE_CHECKING:
    from explorer.api.check import check
    from explorer.api.diff import diff
    from explorer.api.nodes import Group, Node
    from explorer.api.rewrite import rewrite
    from explorer.api.store import Store, open
    from explorer.api.variable import Variable
    from explorer.hosts.notebook import explore

__version__ = "0.1.0"
__all__ = [
    "CancelledError",
    "ClusterError",
    "DamagedDataError",
    "ExplorerError",
    "FileChangedError",
    "FormulaError",
    "Group",
    "Job",
    "LibraryError",
    "Node",
    "NodeNotFoundError",
    "SelectionError",
    "SeriesWarning",
    "Store",
    "UndecodedWarning",
    "Variable",
    "check",
    "diff",
    "explore",
    "open",
    "rewrite",
]

_HOMES = {
    "Group": "api.nodes",
    "Node": "api.nodes",
    "Store": "api.store",
    "Variable": "api.variable",
    "check": "api.check",
    "diff": "api.diff",
    "rewrite": "api.rewrite",
    "explore": "hosts.notebook",
    "open": "api.store",
}
_MODULES = {"explain": "api.explain", "formats": "formats", "training": "training"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            with collector.paused():
                return importlib.import_module(f"explorer.{_MODULES[name]}")
        if name not in _HOMES:
            raise AttributeError(f"module 'explorer' has no attribute {name!r}")
        if name in ("open", "explore"):
            # The child that runs libhdf5 starts up while the rest is imported.
            importlib.import_module("explorer.workers.hdf5").pool.warm_up()
        with collector.paused():
            globals()[name] = getattr(importlib.import_module(f"explorer.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *_MODULES]
