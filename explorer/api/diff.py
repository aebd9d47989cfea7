"""Comparing two files."""

from collections.abc import Iterable
from typing import Any

from explorer.api.store import as_store
from explorer.decode.cluster import on_scheduler
from explorer.diagnose.diff import files
from explorer.diagnose.diff.cells import Tolerance
from explorer.diagnose.diff.difference import Difference
from explorer.job import Job


def diff(
    first: Any,
    second: Any,
    *,
    rtol: float = 0,
    atol: float = 0,
    ignore: str | Iterable[str] = (),
    scheduler: Any = None,
    job: Job | None = None,
) -> list[Difference]:
    """The differences between two stores, or things that `open` takes. It is empty if there are none.

    Physical values match if |first − second| ≤ atol + rtol × |second|, or if both are missing. `ignore` takes
    "tree", "attribute", "encoding" and "values". With `scheduler`, that Dask cluster compares the values.
    """
    tolerance, ignored = Tolerance(rtol, atol), [ignore] if isinstance(ignore, str) else ignore
    with as_store(first) as a, as_store(second) as b:
        return files.diff(
            a.file.snapshot(), b.file.snapshot(), tolerance, ignored, on_scheduler(scheduler, a.device), job
        )
