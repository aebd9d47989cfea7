"""A selection as a netCDF-4 file, with its coordinates, attributes and packing."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

from explorer.errors import ExplorerError
from explorer.formats.slabs import Origin, Slabs


def write(values: Slabs, stream: IO[bytes]) -> None:
    """libhdf5 must seek, so a stream gets a copy of a temporary file."""
    with tempfile.TemporaryDirectory(prefix="h5nc-") as folder:
        path = Path(folder, "subset.nc")
        save(values, path, force=False)
        with path.open("rb") as written:
            shutil.copyfileobj(written, stream, 2**20)


def save(values: Slabs, target: str | Path, force: bool) -> None:
    from explorer.analysis.rewrite import subset  # Slow to import, and the other formats do without.

    origin = values.origin()
    if origin.array.snapshot.reader.format() == "derived":
        origin = _detached(origin)
    selections = subset.with_coordinates(origin.array, origin.selection)
    try:
        subset.write_subset(origin.array, selections, target, force=force, errors=origin.errors, job=origin.job)
    except ExplorerError as error:
        if "netCDF has no type" in str(error):
            raise ExplorerError(f"{error}; JSON can hold them") from None
        raise


def _detached(origin: Origin) -> Origin:
    """A derived array has its source's attributes, whose packing would garble it, and none of its coordinates."""
    import xarray

    array, selection = origin.array, origin.selection
    names = [array.dims[axis].name for axis in selection.kept_axes]
    dims = [name + f"_{axis}" * (name in names[:axis]) for axis, name in enumerate(names)]
    values = xarray.DataArray(array.read(selection, origin.errors, origin.job), dims=dims, name=array.info.name)
    return replace(Slabs.of_values(values).origin(), job=origin.job)
