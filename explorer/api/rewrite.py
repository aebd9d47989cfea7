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
    apply_to: str | Iterable[str] | None = None,
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    zarr_format: int | None = None,
    shards: Mapping[str, int] | Sequence[int] | str | None = None,
    force: bool = False,
    memory_mb: float | None = None,
    job: Job | None = None,
) -> Rewritten:
    """Copies a file or a series with another encoding. Whatever is not named stays as it is.

    Raw values stay bit for bit, unless `keep_bits` asks for rounding.

    Args:
        source: A store, or anything that `open` takes.
        target: The path to write. A name that ends in ".zarr" or ".zarr.zip" gives a [Zarr store](formats.md#writing).
        purpose: Chooses chunks that suit reading "maps", "series" or "samples".
        chunks: The sides of a chunk in cells, by dimension or by position. Other dimensions stay whole.
        codec: "deflate", "zstd", "bzip2", "lzf" or "none".
        level: The codec's compression level.
        shuffle: Whether bytes are shuffled before compression.
        fletcher32: Whether each chunk gets a checksum.
        contiguous: Whether values are stored with no chunks or filters.
        keep_bits: Rounds floats to this many bits of mantissa, which loses precision.
        variables: Copies only these variables or groups, with their coordinates.
        apply_to: Applies the options above to these variables alone, and copies the others as they are.
        encoding: xarray's encoding dictionaries, by variable. They take precedence over the other options.
        zarr_format: 2 or 3. The default is that of a Zarr source, or else 3.
        shards: The sides of a Zarr 3 shard, given like `chunks`. Each is rounded up to whole chunks.
        force: Whether to overwrite `target`. The source is never overwritten.
        memory_mb: The budget for values that are being rechunked, in units of 2²⁰ bytes.
        job: A `Job`, for progress and cancelling.

    Returns:
        `Rewritten`.

    Example:
        >>> done = explorer.rewrite("climate.nc", "tiles.nc", chunks={"lat": 32, "lon": 32})
        >>> explorer.open(done.path)["t2m"].encoding["chunksizes"]
        (37, 32, 32)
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
            apply_to=[apply_to] if isinstance(apply_to, str) else apply_to,
            zarr_format=zarr_format,
            shards=shards,
            force=force,
            memory_mb=memory_mb,
            device=store.device,
            job=job,
        )
