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
    """Where the bytes of a store or a group go. Reads metadata only."""
    return group.store.file.consistently(lambda snapshot: _sizes.sizes(snapshot, group.path, most, job=job))


def chunk_map(
    variable: Variable,
    key: Any = None,
    *,
    shape: tuple[int, int] = (128, 256),
    verify: bool = False,
    job: Job | None = None,
) -> _chunk_map.ChunkMap:
    """The chunk grid in at most `shape` bins. Reads the index only, unless `verify` decodes the chunks."""
    return _on(
        variable,
        lambda array: _chunk_map.chunk_map(array, None if key is None else array.select(key), shape, verify, job),
    )


def read_costs(variable: Variable, key: Any = None) -> list[_read_cost.ReadCost]:
    """What `variable[key]`, a map, a series and a sample would cost. Reads no values."""
    return _on(variable, lambda array: _read_cost.read_costs(array, None if key is None else array.select(key)))


def journey(variable: Variable, key: Any = ()) -> tuple[_journey.Step, ...]:
    """Each step from one cell's stored bytes to its physical value."""
    return _on(variable, lambda array: _journey.journey(array, array.select(key)))


def what_if(variable: Variable, *, job: Job | None = None, **settings: Any) -> _what_if.Estimate:
    """Size, decode speed and largest error under the encoding options of `rewrite`, from sampled chunks."""
    return _on(variable, lambda array: _what_if.what_if(array, Settings.of(**settings), job))


def _on(variable: Variable, work: Callable[[Array], T]) -> T:
    if not isinstance(variable, Variable):
        raise ExplorerError(f"this takes a variable, such as store['/t2m'], not {variable!r:.80}")
    store = variable.store
    return store.file.consistently(
        lambda snapshot: work(Array.at(snapshot, variable.path, variable.is_raw, store.device))
    )
