"""Checking files for faults."""

import os
from typing import Any

from explorer.api.store import Store
from explorer.decode import devices
from explorer.decode.cluster import on_scheduler
from explorer.diagnose.check.files import check_files
from explorer.diagnose.check.findings import Finding
from explorer.job import Job
from explorer.store.file import File
from explorer.store.finding import expand, source_for


def check(
    *sources: Any,
    device: str = "auto",
    storage_options: dict[str, Any] | None = None,
    scheduler: Any = None,
    job: Job | None = None,
) -> list[Finding]:
    """Decodes every chunk of each source: a file, a folder, a glob, a store, or anything else that `open` takes.

    A finding's `severity` is "fault" if something cannot be read, and "advice" otherwise. With `scheduler`, an
    address or a `distributed.Client`, that Dask cluster does the work.
    """
    flat = [each for source in sources for each in (source if isinstance(source, list | tuple) else [source])]
    names = expand(os.fsdecode(each) for each in flat if isinstance(each, str | os.PathLike))
    others = [each for each in flat if not isinstance(each, str | os.PathLike)]
    files = [
        each.file if isinstance(each, Store) else File(source_for(each, storage_options)) for each in names + others
    ]
    return check_files(files, on_scheduler(scheduler, devices.resolve(device)), job)
