"""h5nc export"""

import os
import sys

import click
import numpy as np

from explorer.api.store import Store
from explorer.decode.array import Array
from explorer.decode.blockwise import runs_on_device
from explorer.decode.cluster import Cluster
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.formats import netcdf, recordio, table
from explorer.formats.slabs import Slabs
from explorer.hosts.cli import options, terminal
from explorer.write.output import written_whole


@click.command("export")
@options.with_store
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.select
@options.raw
@options.scheduler
@click.option(
    "--format",
    "format_name",
    metavar="|".join(each.name for each in table.FORMATS),
    help="Default: by OUT's extension, or json.",
)
@click.option("--tidy", is_flag=True, help="CSV with a header, coordinates and a row for each cell.")
@click.option("--labels", metavar="PATH", help="For recordio: the variable with a label for each row.")
@click.option(
    "--dtype",
    type=click.Choice(list(recordio.TENSOR_TYPES)),
    help="For recordio: the type of features and labels. Linear Learner needs float32. Default: one that is exact.",
)
@click.option("-o", "--output", metavar="OUT", help="Default: standard output.")
@options.force
def command(
    store: Store,
    paths: tuple[str, ...],
    select: str,
    raw: bool,
    format_name: str | None,
    tidy: bool,
    labels: str | None,
    dtype: str | None,
    output: str | None,
    force: bool,
) -> None:
    """Write the values of the variable at PATH, or of a formula. A netCDF file can take several."""
    output = None if output == "-" else output
    chosen = table.find(format_name or os.path.splitext(output or "")[1] or ("csv" if tidy else "json"))
    given = chosen.given(tidy=tidy, labels=labels, dtype=dtype)
    if len(paths) > 1 and not (output and chosen.write is netcdf.write):
        raise ExplorerError("several variables go only into a netCDF file; give -o OUT.nc")
    (array, selection), *more = (options.selected(store, path, select, raw) for path in paths)
    arrays = [array, *(each for each, _ in more)]
    if isinstance(store.device, Cluster) and all(each.is_stored or not runs_on_device(each.chunks) for each in arrays):
        raise ExplorerError("--scheduler is for formulas of stored variables; this export gives Dask nothing to do")
    with terminal.progress(array.path) as job:
        values = Slabs.of_selection(array, selection, store.errors, job)
        read = [*array.chunks.snapshots]
        if labels:
            given["labels"] = _labels(store, labels, array, selection)
            read += given["labels"].origin().array.chunks.snapshots
        if output and chosen.write is netcdf.write:
            netcdf.save(values, output, force, more)
        elif output:
            with written_whole(output, force, read=read) as partial, partial.open("wb") as stream:
                chosen.write(values, stream, **given)
        elif sys.stdout.isatty() and chosen.content_type not in ("application/json", "text/csv"):
            raise ExplorerError(f"{chosen.name} is binary; give -o OUT, or send it to a pipe")
        else:
            chosen.write(values, sys.stdout.buffer, **given)
            sys.stdout.buffer.flush()


def _labels(store: Store, path: str, array: Array, selection: Selection) -> Slabs:
    """The labels of the selected rows. If one row is selected, its index picks the label."""
    labels, _ = options.selected(store, path, "", array.raw)
    axis = selection.kept_axes[0] if len(selection.shape) > 1 else 0
    if not labels.shape or labels.shape[:1] != array.shape[axis : axis + 1]:
        raise ExplorerError(f"{labels.label}: its shape {labels.shape} gives no label for each row of {array.path}")
    return Slabs.of_selection(labels, labels.select(np.asarray(selection.indices(axis), int)), store.errors)
