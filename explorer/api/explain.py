"""Why a file is as large or as slow as it is. `key` is an index as in `variable[key]`."""

from collections.abc import Callable
from typing import Any, TypeVar

from explorer.api.nodes import Group
from explorer.api.variable import Variable
from explorer.decode.array import Array
from explorer.diagnose.explain import chunk_map as _chunk_map
from explorer.diagnose.explain import journey as _journey
from explorer.diagnose.explain import read_cost as _read_cost
from explorer.diagnose.explain import sizes as _sizes
from explorer.diagnose.explain import what_if as _what_if
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.write.settings import Settings

T = TypeVar("T")


def sizes(group: Group, *, most: int = 300, job: Job | None = None) -> _sizes.Share:
    """Tells where the bytes of a file go. It reads only metadata.

    Args:
        group: A store, or one of its groups.
        most: Nodes with less than 1 / `most` of the bytes are merged into one share.
        job: A `Job`, for progress and cancelling.

    Returns:
        A tree of `Share`.

    Example:
        >>> import os
        >>> explain.sizes(store).stored_bytes == os.path.getsize("climate.nc")
        True
    """
    return group.store.file.consistently(lambda snapshot: _sizes.sizes(snapshot, group.path, most, job=job))


def chunk_map(
    variable: Variable,
    key: Any = None,
    *,
    shape: tuple[int, int] = (128, 256),
    verify: bool = False,
    job: Job | None = None,
) -> _chunk_map.ChunkMap:
    """Maps a variable's chunks, with their stored sizes. It reads only the chunk index, unless it must verify.

    Args:
        variable: A variable of a store.
        key: The cells whose chunks are mapped, as in indexing. By default, all.
        shape: The most rows and columns of the map.
        verify: Whether to decode the chunks, which finds damage inside them.
        job: A `Job`, for progress and cancelling.

    Returns:
        `ChunkMap`.

    Example:
        >>> int(explain.chunk_map(t2m).written.sum())
        37
    """
    return _on(
        variable,
        lambda array: _chunk_map.chunk_map(array, None if key is None else array.select(key), shape, verify, job),
    )


def read_costs(variable: Variable, key: Any = None) -> list[_read_cost.ReadCost]:
    """Tells what it would cost to read a selection, a map, a series and a sample. It reads no values.

    Args:
        variable: A variable of a store.
        key: The selection, as in indexing. Without it, only the other three are given.

    Returns:
        A list of `ReadCost`.

    Example:
        >>> explain.read_costs(t2m, np.s_[:5, 0, 0])[0].chunks
        5
    """
    return _on(variable, lambda array: _read_cost.read_costs(array, None if key is None else array.select(key)))


def journey(variable: Variable, key: Any = ()) -> tuple[_journey.Step, ...]:
    """Tells how one cell is decoded, from its stored bytes to its physical value. It reads one chunk.

    Args:
        variable: A variable of a store.
        key: The cell's index.

    Returns:
        The steps, in order.

    Example:
        >>> explain.journey(store["lat"], 0)[-1].value
        '90...'
    """
    return _on(variable, lambda array: _journey.journey(array, array.select(key)))


def what_if(variable: Variable, *, job: Job | None = None, **settings: Any) -> _what_if.Estimate:
    """Estimates the size, decoding speed and error of another encoding, by encoding a sample of the chunks.

    Args:
        variable: A variable of a store.
        job: A `Job`, for progress and cancelling.
        **settings: `purpose`, `chunks`, `codec`, `level`, `shuffle`, `fletcher32`, `contiguous` or `keep_bits`, as for
            `explorer.rewrite`.

    Returns:
        `Estimate`.

    Example:
        >>> explain.what_if(t2m, codec="zstd").largest_error
        0.0
    """
    return _on(variable, lambda array: _what_if.what_if(array, Settings.of(**settings), job))


def _on(variable: Variable, work: Callable[[Array], T]) -> T:
    if not isinstance(variable, Variable):
        raise ExplorerError(f"this takes a variable, such as store['/t2m'], not {variable!r:.80}")
    if variable.is_computed:
        raise ExplorerError(f"{variable.formula:.80} is computed, and this needs a variable that a file stores")
    return variable.store.file.consistently(
        lambda snapshot: work(Array.at(snapshot, variable.path, variable.is_raw, variable.store.device))
    )
