"""A selection as a netCDF-4 file, with its coordinates, attributes and packing."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from explorer.conventions.tables import column_of, table_of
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
    given = ((origin.array, origin.selection), *more)
    (array, selection), *others = ((each, cells) for whole, cells in given for each in _variables(whole))
    try:
        subset.write_subset(array, selection, target, more=others, force=force, errors=origin.errors, job=origin.job)
    except ExplorerError as error:
        if "netCDF has no type" in str(error):
            raise ExplorerError(f"{error}; JSON can hold them") from None
        raise


def _variables(array: Array) -> list[Array]:
    """A table has a variable for each column. Its index comes along as their coordinate."""
    if not (table := table_of(array)):
        return [array]
    names = [name for name, each in table.columns.items() if not (each.is_index and array.dims[0].scale)]
    return [column_of(array, name) for name in names or table.columns]
