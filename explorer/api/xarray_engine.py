"""Opens groups for xarray's engine "explorer", with the options and results of its engine "h5netcdf"."""

import contextlib
import gc
import inspect
import posixpath
from collections.abc import Iterable, Iterator
from typing import Any

import xarray as xr

from explorer.api.store import open
from explorer.api.to_xarray.datasets import Builder
from explorer.api.to_xarray.decoding import Decoding
from explorer.decode.array import Array, Errors
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, join

_IGNORED_OPTIONS = ("format", "lock", "invalid_netcdf", "driver", "driver_kwds", "open_kwargs")
"""These options of "h5netcdf" say how libhdf5 reaches the bytes, which changes no result."""
_XARRAY_MAKES_INDEXES = "create_default_indexes" in inspect.signature(xr.open_dataset).parameters
"""Before version 2025.7.1, that was left to each engine."""


class NoSuchFileError(ExplorerError, FileNotFoundError):
    """Code that was written for another engine expects a `FileNotFoundError`."""


class NoSuchGroupError(ExplorerError, OSError):
    """Code that was written for another engine expects an `OSError`."""


def open_groups(
    source: Any,
    below: bool,
    *,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    phony_dims: str | None = None,
    storage_options: dict[str, Any] | None = None,
    device: str = "auto",
    errors: Errors = "raise",
    **options: Any,
) -> dict[str, xr.Dataset]:
    """The group, and with `below` all that are under it, by the paths that xarray gives them."""
    if phony_dims not in (None, "access", "sort"):
        raise ValueError(f"phony_dims must be 'access' or 'sort', not {phony_dims!r}")
    decoding = Decoding(**{name: value for name, value in options.items() if name not in _IGNORED_OPTIONS})
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    try:
        store = open(source, device=device, errors=errors, storage_options=storage_options)
    except ExplorerError as error:
        raise NoSuchFileError(str(error)) if str(error).endswith(": no such file") else error from None
    with store:
        top, sort = join("/", str(group or "/")), phony_dims == "sort"
        if top not in store or store[top].kind != "group":
            raise NoSuchGroupError(f"{store.name}: there is no group {top}")

        @_collector_paused()
        def build(snapshot: Snapshot) -> dict[str, xr.Dataset]:
            builder, found = Builder(store.file, store.device, store.errors, decoding), {}
            groups = list(_groups(builder, builder.snapshot.node("/"), top, below, sort))
            dims = (dim for _, arrays in groups for array in arrays for dim in array.info.dims if dim.named)
            builder.dimensions.number = len({dim.scale or dim.name for dim in dims}) if sort else 0
            for node, arrays in groups:
                if node.path == top or (below and _is_under(node.path, top)):
                    name = posixpath.relpath(node.path, top) if group else node.path
                    found[name] = builder.dataset(arrays, node.attrs, dropped)
                else:  # Its phony dimensions count too.
                    builder.dimensions.for_group([(array.info, array.info.shape) for array in arrays])
            return found

        datasets = store.file.consistently(build)
        return datasets if _XARRAY_MAKES_INDEXES else {name: _indexed(each) for name, each in datasets.items()}


def _indexed(dataset: xr.Dataset) -> xr.Dataset:
    axes = {name: each for name, each in dataset.variables.items() if each.dims == (name,)}
    return dataset.assign_coords(xr.Coordinates(axes))


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Each variable makes some forty objects that all stay alive, so collections would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _groups(
    builder: Builder, group: NodeInfo, top: str, below: bool, everything: bool, above: tuple[Any, ...] = ()
) -> Iterator[tuple[NodeInfo, list[Array]]]:
    """Depth first, with their variables: the groups on the way to `top`, and those that are wanted."""
    arrays, groups = builder.members(group.path)
    yield group, arrays
    above = (*above, group.address or group.path)
    for node in groups:
        leads_there = node.path == top or _is_under(top, node.path)
        if leads_there or ((everything or (below and _is_under(node.path, top))) and node.address not in above):
            yield from _groups(builder, node, top, below, everything, above)


def _is_under(path: str, group: str) -> bool:
    return path.startswith(group.rstrip("/") + "/")
