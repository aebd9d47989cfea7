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
from explorer.store.finding import expand, is_remote_glob, remote_matches, source_for


def check(
    *sources: Any,
    device: str = "auto",
    storage_options: dict[str, Any] | None = None,
    scheduler: Any = None,
    job: Job | None = None,
) -> list[Finding]:
    """Looks for faults and poor encodings. It decodes every chunk.

    Args:
        *sources: Files, folders, globs, stores, or anything else that `open` takes.
        device: As for `open`.
        storage_options: As for `open`.
        scheduler: The address, `Client` or cluster of Dask that does the work. By default, local threads do.
        job: A `Job`, for progress and cancelling.

    Returns:
        A list of `Finding`.

    Example:
        >>> [each for each in explorer.check("climate.nc") if each.severity == "fault"]
        []
    """
    flat = [each for source in sources for each in (source if isinstance(source, list | tuple) else [source])]
    flat = [url for each in flat for url in (remote_matches(each, storage_options) if is_remote_glob(each) else [each])]
    names = expand(os.fsdecode(each) for each in flat if isinstance(each, str | os.PathLike))
    others = [each for each in flat if not isinstance(each, str | os.PathLike)]
    files = [
        each.file if isinstance(each, Store) else File(source_for(each, storage_options)) for each in names + others
    ]
    return check_files(files, on_scheduler(scheduler, devices.resolve(device)), job)
