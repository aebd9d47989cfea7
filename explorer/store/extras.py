"""The optional packages. Unless their extra is asked for, pip leaves them as old as it found them."""

import importlib
import re
from types import ModuleType

from explorer.errors import ExplorerError

LOWEST = {
    "fast": {"numba": "0.61"},
    "zarr": {"zarr": "3.1.3", "google-crc32c": "1.6"},
    "grib": {"eccodes": "2.37"},
    "hdf4": {"pyhdf": "0.11.6"},
    "dap": {"pydap": "3.5.6"},
}
"""The packages of each extra, as pyproject.toml has them."""
INSTALL = "pip install 'h5nc-explorer"
"""Every error about a missing extra holds this."""
_met: set[str] = set()


def require(module: str, extra: str, what: str) -> ModuleType:
    """Imports a module of an extra. `what` begins the error, as in "a.zarr: reading Zarr"."""
    check(extra, what)
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ExplorerError(f"{what} needs {module} {_command(extra)}") from None


def check(extra: str, what: str) -> None:
    """Raises if a package of the extra is missing or too old. It imports none of them."""
    if extra in _met:
        return
    from importlib import metadata

    for package, lowest in LOWEST[extra].items():
        try:
            installed = metadata.version(package)
        except metadata.PackageNotFoundError:
            raise ExplorerError(f"{what} needs {package} {_command(extra)}") from None
        if _numbers(installed) < _numbers(lowest):
            raise ExplorerError(f"{what} needs {package} {lowest} or later, not {installed} {_command(extra)}")
    _met.add(extra)


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)]


def _command(extra: str) -> str:
    return f"({INSTALL}[{extra}]')"
