"""Copies a whole file, or chosen variables of it, with another encoding."""

import contextlib
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.conventions.subset import grid_variables
from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store import extras
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, join, parent
from explorer.store.netcdf3 import default_fill
from explorer.store.source import read_bytes
from explorer.store.tree import every_node
from explorer.write import contents, converting, netcdf_layout
from explorer.write.hdf5.blueprint import NewNetcdf, NewVariable
from explorer.write.output import store_written_whole, written_whole
from explorer.write.settings import Settings, from_encoding
from explorer.write.targets import require_fitting_chunks, target_of
from explorer.write.transfer import Transfer, library_boxes
from explorer.write.writer import Writer, memory_bytes

_ROUNDING_ATTRIBUTE = "_QuantizeBitRoundNumberOfSignificantBits"
_ONLY_READ = (".gz", ".grib", ".grib1", ".grib2", ".grb", ".grb2", ".hdf4", ".h4")
_SMALL_BYTES = 2**16
"""libhdf5 copies a contiguous variable below this size faster than it can be sent."""
_Copies = dict[Any, VariableInfo]
"""The variables being copied, by address, or by path where they have none."""


@dataclass(frozen=True)
class Rewritten:
    """What `rewrite` did."""

    path: str
    """The new file."""
    input_bytes: int
    """The size of the source."""
    output_bytes: int
    """The size of the new file."""
    encoded: int
    """The number of variables whose values were encoded anew."""
    copied: int
    """The number whose stored bytes were copied as they are."""
    notes: tuple[str, ...] = ()
    """What to know about the copy, such as external links that it depends on."""


def rewrite(
    snapshot: Snapshot,
    target: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    variables: Iterable[str] | None = None,
    apply_to: Iterable[str] | None = None,
    zarr_format: int | None = None,
    shards: Any = None,
    force: bool = False,
    memory_mb: float | None = None,
    device: Device = CPU,
    job: Job | None = None,
) -> Rewritten:
    """`encoding` maps paths to xarray's dictionaries, which take precedence over `settings`.

    With `apply_to`, the settings are for those variables alone.
    """
    settings, job, started, budget = settings or Settings(), job or Job(), time.monotonic(), memory_bytes(memory_mb)
    kind = snapshot.remember("format", snapshot.reader.format)
    name = os.path.normpath(target).lower()
    from_zarr, to_zarr = bool(snapshot.keyed_chunks), name.endswith((".zarr", ".zarr.zip"))
    is_foreign = from_zarr or bool(snapshot.library) or kind.startswith("series")
    if not (is_foreign or kind.startswith(("HDF5", "netCDF"))):
        raise ExplorerError(f"{snapshot.name}: only files can be rewritten; export writes a variable of anything else")
    if name.endswith(_ONLY_READ):
        raise ExplorerError(f"{target}: that format is only read; give a name that ends in .nc, .h5 or .zarr")
    if to_zarr:
        extras.require("zarr", "zarr", f"{target}: writing Zarr")
        from explorer.write import zarr_writer

        usual = 2 if kind in ("Zarr 2", "NCZarr") and shards is None else 3
        layout = zarr_writer.Layout(usual if zarr_format is None else zarr_format, Settings.of(shards).chunks)
    elif zarr_format is not None or shards is not None:
        raise ExplorerError(f"{target}: --zarr-format and --shards need a name that ends in .zarr or .zarr.zip")
    everything = list(every_node(snapshot, job, external=to_zarr))
    nodes = everything if variables is None else contents.chosen_nodes(snapshot, everything, variables)
    copies = _distinct_variables(snapshot, nodes)
    # Zarr has no links, so each name of a variable gets the values.
    infos = [node for node in nodes if isinstance(node, VariableInfo)] if to_zarr else list(copies.values())
    dims = converting.named_dimensions(infos) if is_foreign or to_zarr else {}
    own = _settings_by_variable(snapshot, encoding or {}, copies)
    if apply_to is not None:
        own, settings = _applied_to(snapshot, apply_to, settings, own, copies), Settings()
    require_fitting_chunks(settings, infos)
    require_fitting_chunks(Settings.of(shards), infos)
    spared = grid_variables(Array.at(snapshot, info.path) for info in infos) if settings.keep_bits else set()
    transfers = []
    for info in infos:
        general = replace(settings, keep_bits=None) if info.path in spared else settings
        chosen = own[info.path].over(general) if info.path in own else general
        array = Array.of(snapshot, info, True, device)
        if to_zarr:
            stays_unnamed = from_zarr and not any(dim.named for dim in info.dims)
            transfer = zarr_writer.transfer_to_zarr(
                array, chosen, () if stays_unnamed else dims[info.path], layout.version
            )
        elif is_foreign:
            transfer = converting.transfer_to_netcdf(array, chosen, dims[info.path], job)
        else:
            transfer = _transfer(array, chosen, kind != "HDF5")
        transfers.append(_with_rounding_stated(transfer))
    if settings.keep_bits and not any(each.keep_bits for each in transfers):
        raise ExplorerError(f"{snapshot.name}: there is nothing to round: only floats that are not coordinates can be")

    is_folder = name.endswith(".zarr")
    output = store_written_whole if is_folder else written_whole
    with output(target, force, _input_files(snapshot, everything, job)) as partial:
        if to_zarr:
            groups = [node for node in nodes if node.kind == "group"]
            with contextlib.nullcontext(partial) if is_folder else zarr_writer.zipped(partial, job) as folder:
                zarr_writer.write(folder, groups, transfers, layout, budget, job)
        else:
            writer = Writer(partial, target)
            create = _create_from_classic if kind.startswith("netCDF-3") else _create_from_hdf5
            create = _create_from_foreign if is_foreign else create
            transfers, names = create(snapshot, writer, nodes, transfers, variables is not None)
            writer.fill(transfers, names, budget, job)
        for info in {each.files: each for each in infos}.values():
            snapshot.verify(info, started)
        size = sum(each.stat().st_size for each in (partial.rglob("*") if is_folder else [partial]) if each.is_file())
    copied = sum(each.variable.kept for each in transfers)
    notes = _zarr_notes(nodes) if to_zarr else _notes(snapshot, nodes, os.path.dirname(partial), kind)
    before = snapshot.version.size or sum(snapshot.reader.stored_bytes(info.path) for info in infos)
    return Rewritten(os.fspath(target), before, size, len(transfers) - copied, copied, notes)


def _with_rounding_stated(transfer: Transfer) -> Transfer:
    if not transfer.keep_bits:
        return transfer
    attrs = transfer.variable.attrs | {_ROUNDING_ATTRIBUTE: np.int32(transfer.keep_bits)}
    return replace(transfer, variable=replace(transfer.variable, attrs=attrs))


def _input_files(snapshot: Snapshot, own_nodes: list[NodeInfo], job: Job) -> Iterator[str | None]:
    """The file, and each one that it reaches through links of any kind, virtual datasets or external storage."""
    yield from snapshot.local_files()
    if snapshot.version.is_folder and (top := snapshot.source.path):
        entries = (os.path.join(folder, name) for folder, *kinds in os.walk(top) for names in kinds for name in names)
        yield from filter(os.path.islink, entries)
    has_linked_groups = any(node.kind == "group" and node.files for node in own_nodes)
    for node in every_node(snapshot, job) if has_linked_groups else own_nodes:
        yield from node.files


def _distinct_variables(snapshot: Snapshot, nodes: list[NodeInfo]) -> _Copies:
    found: _Copies = {}
    for node in nodes:
        # libhdf5 copies a type that NumPy lacks, and a link that dangles is kept as it is.
        if node.problem and not node.link and not node.problem.startswith("its type"):
            raise ExplorerError(f"{snapshot.name}: {node.path} cannot be carried over: {node.problem}")
        if isinstance(node, VariableInfo) and not node.link:
            found.setdefault(node.address or node.path, node)
    return found


def _settings_by_variable(
    snapshot: Snapshot, encoding: Mapping[str, Mapping[str, Any]], copies: _Copies
) -> dict[str, Settings]:
    found = {}
    for name, entries in encoding.items():
        with _copied_variable(snapshot, name, copies) as info:
            found[info.path] = _fitting(from_encoding(entries, info), info)
    return found


def _applied_to(
    snapshot: Snapshot, names: Iterable[str], settings: Settings, own: dict[str, Settings], copies: _Copies
) -> dict[str, Settings]:
    """Each variable's `own` settings, completed with the general ones for those that are named."""
    if settings == Settings():
        raise ExplorerError("--apply-to needs an encoding option to apply")
    found = dict(own)
    for name in names:
        with _copied_variable(snapshot, name, copies) as info:
            found[info.path] = _fitting(own.get(info.path, Settings()).over(settings), info)
    return found


@contextlib.contextmanager
def _copied_variable(snapshot: Snapshot, name: str, copies: _Copies) -> Iterator[VariableInfo]:
    """Finds it under any of its paths, and names it in each error from the block."""
    named = Array.at(snapshot, join("/", str(name)), raw=True).info
    try:
        if (info := copies.get(named.address or named.path)) is None:
            raise ExplorerError("it is not among the variables being copied")
        yield info
    except ExplorerError as error:
        raise ExplorerError(f"the encoding of {name}: {error}") from None


def _fitting(settings: Settings, info: VariableInfo) -> Settings:
    if info.dims:
        require_fitting_chunks(settings, [info])
    if settings.keep_bits and not target_of(info, settings, False).keep_bits:
        raise ExplorerError("only floats that are not coordinates can be rounded")
    return settings


def _transfer(array: Array, settings: Settings, netcdf: bool) -> Transfer:
    info, storage = array.info, array.info.storage
    target = target_of(info, settings, netcdf)
    if target.kept and not info.problem and _may_have_unfiltered_edges(array):
        target = target_of(info, settings, netcdf, anew=True)
    variable = NewVariable(
        info.path,
        storage.shape,
        info.dtype,
        tuple(dim.name for dim in info.dims),
        target.chunks,
        target.filters,
        storage.fill,
        target.kept,
        info.address[1] if info.address else None,
    )
    return Transfer(array, variable, target.keep_bits)


def _may_have_unfiltered_edges(array: Array) -> bool:
    """A layout flag that h5py can neither show nor set leaves partial chunks as they are."""
    storage = array.info.storage
    if not (storage.filters and storage.chunks and np.remainder(storage.shape, storage.chunks).any()):
        return False
    index = array.stored.index()
    whole = (index.locations.sizes == array.chunks.nbytes) & (index.locations.filter_masks == 0)
    return bool(whole.any() and ((index.coords()[whole] + 1) * storage.chunks > storage.shape).any())


def _create_from_foreign(
    snapshot: Snapshot, writer: Writer, nodes: list[NodeInfo], transfers: list[Transfer], is_subset: bool
) -> tuple[list[Transfer], dict[str, bytes]]:
    groups = [node for node in nodes if node.kind == "group"]
    return transfers, writer.create_netcdf(converting.netcdf_layout(groups, transfers))


def _create_from_classic(
    snapshot: Snapshot, writer: Writer, nodes: list[NodeInfo], transfers: list[Transfer], is_subset: bool
) -> tuple[list[Transfer], dict[str, bytes]]:
    dimensions, attrs = netcdf_layout.classic_header(snapshot)

    def in_netcdf4(old: NewVariable) -> NewVariable:
        declared, dtype = attrs[old.path].get("_FillValue"), old.dtype.newbyteorder("=")
        usable: Any = declared if isinstance(declared, bytes) == (dtype.kind == "S") and declared is not None else ()
        fill = default_fill(dtype) if not len(usable) else usable[:1] if dtype.kind == "S" else usable.astype(dtype)[0]
        return replace(old, dtype=dtype, fill=fill, attrs=attrs[old.path] | old.attrs)

    transfers = [replace(each, variable=in_netcdf4(each.variable)) for each in transfers]
    dimensions = netcdf_layout.used_dimensions(dimensions, nodes) if is_subset else dimensions
    layout = NewNetcdf({"/": attrs["/"]}, dimensions, [each.variable for each in transfers])
    return transfers, writer.create_netcdf(layout)


def _create_from_hdf5(
    snapshot: Snapshot, writer: Writer, nodes: list[NodeInfo], transfers: list[Transfer], is_subset: bool
) -> tuple[list[Transfer], dict[str, bytes]]:
    source = snapshot.hdf5
    assert source
    user_block = source.user_block_bytes()
    is_netcdf = snapshot.remember("format", snapshot.reader.format) != "HDF5"
    is_plain_copy = not is_subset and all(each.variable.kept for each in transfers)
    dimensions = None
    if is_netcdf and not user_block and not is_plain_copy:
        dimensions = netcdf_layout.expressible_dimensions(source, nodes)
    if dimensions is not None:
        groups: dict[str, Any] = {node.path: {} for node in nodes if node.kind == "group"}
        dimensions = netcdf_layout.used_dimensions(dimensions, nodes) if is_subset else dimensions
        layout = NewNetcdf(groups, dimensions, [each.variable for each in transfers])
        return transfers, writer.create_netcdf(layout, attributes_from=source)

    transfers = [_left_to_library(each) if _needs_library(each) else each for each in transfers]
    only = {node.path for node in nodes} if is_subset else None
    names = writer.clone(source, [each.variable for each in transfers], only)
    with writer.path.open("r+b") as stream:
        stream.write(read_bytes(*snapshot.content, 0, user_block))
    return transfers, names


def _needs_library(transfer: Transfer) -> bool:
    """Whether libhdf5 copies the values itself, as it must where their bytes are not NumPy's."""
    info, variable = transfer.array.info, transfer.variable
    if info.dtype.hasobject or info.problem:
        return True
    if variable.kept:
        small = math.prod(variable.shape) * info.dtype.itemsize <= _SMALL_BYTES
        return not variable.chunks and (small or not info.storage.direct)
    elsewhere = info.storage.layout in ("virtual", "external") and info.type_name == info.dtype.name
    return not (info.storage.direct or elsewhere)


def _left_to_library(transfer: Transfer) -> Transfer:
    variable = transfer.variable
    attrs = {name: value for name, value in variable.attrs.items() if name != _ROUNDING_ATTRIBUTE}
    return Transfer(
        transfer.array, replace(variable, attrs=attrs, boxes=library_boxes(transfer.array, variable.chunks))
    )


def _zarr_notes(nodes: list[NodeInfo]) -> tuple[str, ...]:
    holders = {parent(node.path) for node in nodes}
    groups = [node for node in nodes if node.kind == "group"]
    firsts = {node.address: node.path for node in reversed(groups)}
    lost = [node.path for node in nodes if node.kind == "link"]
    lost += [
        n.path for n in groups if n.path not in holders and (n.link or (n.address and firsts[n.address] != n.path))
    ]
    return (f"Zarr has no links, so nothing is under {', '.join(lost[:5])}",) if lost else ()


def _notes(snapshot: Snapshot, nodes: list[NodeInfo], folder: str, kind: str) -> tuple[str, ...]:
    notes = []
    if kind.startswith("netCDF-3"):
        notes.append("the copy is netCDF-4, because netCDF-3 has no chunks or filters")
    gathered = [
        node.path for node in nodes if isinstance(node, VariableInfo) and node.storage.sources and not node.link
    ]
    if gathered:
        notes.append(f"the copy holds the values that {', '.join(gathered[:5])} kept in other files")
    linked = {file for node in nodes if node.link and not node.problem for file in node.files}
    if linked and os.path.realpath(os.path.dirname(snapshot.source.path or "")) != folder:
        names = ", ".join(sorted(map(os.path.basename, linked))[:5])
        notes.append(f"external links are kept as they are written, so {names} may need to go beside the copy")
    return tuple(notes)
