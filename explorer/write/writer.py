"""The parent's side of writing a file: it has the libhdf5 child create the objects, and sends values in batches."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from explorer import limits
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.workers.hdf5 import Caller
from explorer.write.hdf5 import calls
from explorer.write.hdf5.blueprint import NewNetcdf, NewVariable, Parts
from explorer.write.transfer import Transfer

_BATCH_BYTES = 2**22
_ITEM_BYTES = 512
"""What a part costs besides its values."""


def memory_bytes(megabytes: float | None) -> int:
    """The most that the values being rechunked may take."""
    if megabytes is not None and not (isinstance(megabytes, int | float) and 0 < megabytes < math.inf):
        raise ExplorerError(f"the memory budget must be a positive number of megabytes, not {megabytes!r}")
    return int((megabytes or limits.setting("H5NC_REWRITE_MB", 256)) * 2**20)


class Writer:
    def __init__(self, partial: Path, name: str | os.PathLike[str]) -> None:
        self.path = partial
        self._caller = Caller(os.fspath(name))

    def create_netcdf(self, layout: NewNetcdf, attributes_from: IsolatedReader | None = None) -> dict[str, bytes]:
        """Creates all but the values, and returns the stored name of each variable.

        With `attributes_from`, each node also takes the attributes of the same path in that file.
        """
        if attributes_from is None:
            return self._caller.call(calls.create_netcdf, str(self.path), layout, None)
        return attributes_from.caller.call(calls.create_netcdf, str(self.path), layout, attributes_from.request)

    def clone(self, source: IsolatedReader, variables: list[NewVariable], only: set[str] | None) -> dict[str, bytes]:
        """Recreates the objects of an HDF5 file, or the paths in `only`. Returns the stored name of each variable."""
        return source.caller.call(calls.clone, source.request, str(self.path), variables, only)

    def fill(self, transfers: Sequence[Transfer], names: dict[str, bytes], budget_bytes: int, job: Job) -> None:
        """Writes the values. `names` is what `create_netcdf` or `clone` returned."""
        sizes = [math.prod(each.variable.shape) for each in transfers]
        total, finished = max(1, sum(sizes)), 0
        batch: Parts = defaultdict(list)
        waiting = 0
        for transfer, size in zip(transfers, sizes, strict=True):
            job.report(finished, total)
            done = 0
            for part, cells in transfer.parts(budget_bytes, self.path.parent, job):
                batch[names[transfer.variable.path]].append(part)
                data: Any = part[2]
                waiting += _ITEM_BYTES + (len(data) if isinstance(data, bytes) else data.nbytes)
                done += cells
                job.report(finished + min(done, size), total)
                if waiting >= _BATCH_BYTES:
                    self._caller.call(calls.write_parts, str(self.path), batch)
                    batch, waiting = defaultdict(list), 0
            finished += size
        if batch:
            self._caller.call(calls.write_parts, str(self.path), batch)
        job.report(total, total)
