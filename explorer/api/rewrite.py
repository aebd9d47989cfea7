"""Copying a file with another encoding."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from explorer.api.store import as_store
from explorer.job import Job
from explorer.write import copying
from explorer.write.copying import Rewritten
from explorer.write.settings import Settings


def rewrite(
    source: Any,
    target: str | os.PathLike[str],
    *,
    purpose: str | None = None,
    chunks: Mapping[str, int] | Sequence[int] | str | None = None,
    codec: str | None = None,
    level: int | None = None,
    shuffle: bool | None = None,
    fletcher32: bool | None = None,
    contiguous: bool | None = None,
    keep_bits: int | None = None,
    variables: str | Iterable[str] | None = None,
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    force: bool = False,
    memory_mb: float | None = None,
    job: Job | None = None,
) -> Rewritten:
    """Copies `source`, a store or anything that `open` takes, to `target`. What is not named stays as it is.

    `purpose` is "maps", "series" or "samples". In `chunks`, dimensions that are not named stay whole. `encoding`
    maps variables to xarray's dictionaries, and takes precedence. `variables` copies only those, with their
    coordinates. Stored values stay bit for bit unless `keep_bits` asks for floats to be rounded.
    """
    settings = Settings.of(
        chunks, codec, level, keep_bits, purpose=purpose, shuffle=shuffle, fletcher32=fletcher32, contiguous=contiguous
    )
    with as_store(source) as store:
        return copying.rewrite(
            store.file.snapshot(),
            target,
            settings,
            encoding=encoding,
            variables=[variables] if isinstance(variables, str) else variables,
            force=force,
            memory_mb=memory_mb,
            device=store.device,
            job=job,
        )
