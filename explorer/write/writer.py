"""Sends values to the child that writes the output, in batches."""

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
from explorer.store.reach import Reach
from explorer.store.source import LocalSource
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
        source = LocalSource(str(partial))
        source.name = os.fspath(name)
        self._child = IsolatedReader(source, source.version(), Reach(), swmr=False)

    def run(self, function: str, *args: Any) -> Any:
        """Calls a function of explorer.write.hdf5 that needs the output, and nothing of the input."""
        return self._child.run(f"explorer.write.hdf5.{function}", str(self.path), *args)

    def fill(self, transfers: Sequence[Transfer], names: dict[str, bytes], budget_bytes: int, job: Job) -> None:
        sizes = [math.prod(each.variable.shape) for each in transfers]
        total, finished = max(1, sum(sizes)), 0
        batch: dict[bytes, list[Any]] = defaultdict(list)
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
                    self.run("sink:write", batch)
                    batch, waiting = defaultdict(list), 0
            finished += size
        if batch:
            self.run("sink:write", batch)
        job.report(total, total)
