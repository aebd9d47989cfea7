"""A selection as a netCDF-4 file, with its coordinates, attributes and packing."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from explorer.decode.array import Array
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.formats.slabs import Slabs


def write(values: Slabs, stream: IO[bytes]) -> None:
    """libhdf5 must seek, so a stream gets a copy of a temporary file."""
    with tempfile.TemporaryDirectory(prefix="h5nc-") as folder:
        path = Path(folder, "subset.nc")
        save(values, path, force=False)
        with path.open("rb") as written:
            shutil.copyfileobj(written, stream, 2**20)


def save(values: Slabs, target: str | Path, force: bool, more: Sequence[tuple[Array, Selection]] = ()) -> None:
    """`more` are further variables for the same file."""
    from explorer.write import subset  # Slow to import, and the other formats do without.

    origin = values.origin()
    try:
        subset.write_subset(
            origin.array, origin.selection, target, more=more, force=force, errors=origin.errors, job=origin.job
        )
    except ExplorerError as error:
        if "netCDF has no type" in str(error):
            raise ExplorerError(f"{error}; JSON can hold them") from None
        raise
