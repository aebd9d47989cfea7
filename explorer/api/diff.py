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
    """Compares the trees, attributes, encodings and physical values of two files.

    Two values match if |first − second| ≤ atol + rtol × |second|, or if both are missing.

    Args:
        first: A store, or anything that `open` takes.
        second: The one to compare it with.
        rtol: The relative tolerance.
        atol: The absolute tolerance, in each variable's units.
        ignore: The kinds of difference to leave out, of "tree", "attribute", "encoding" and "values".
        scheduler: The address, `Client` or cluster of Dask that does the work. By default, local threads do.
        job: A `Job`, for progress and cancelling.

    Returns:
        A list of `Difference`, which is empty if there is none.

    Example:
        >>> explorer.diff("climate.nc", store)
        []
    """
    tolerance, ignored = Tolerance(rtol, atol), [ignore] if isinstance(ignore, str) else ignore
    with as_store(first) as a, as_store(second) as b:
        return files.diff(
            a.file.snapshot(), b.file.snapshot(), tolerance, ignored, on_scheduler(scheduler, a.device), job
        )
