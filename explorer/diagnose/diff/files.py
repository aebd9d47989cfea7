"""Compares two files: tree, attributes, encoding and values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.diagnose.diff.cells import Tolerance
from explorer.diagnose.diff.definitions import compare_definitions, definitions_of, format_of, is_bookkeeping
from explorer.diagnose.diff.difference import KINDS, Difference, Kind
from explorer.diagnose.diff.metadata import changed, compare_nodes
from explorer.diagnose.diff.pairs import Pair, matched_nodes
from explorer.diagnose.diff.values import compare_values
from explorer.errors import CancelledError, ClusterError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.definition import Definition
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, lineage
from explorer.store.source import read_bytes
from explorer.store.tree import share

_PAIRS_AT_ONCE = 1000
_BLOCK_BYTES = 2**20
_BYTES_PER_DEFINITION = 2**17
"""Comparing this many bytes takes less time than fetching one pair of definitions."""


@dataclass(frozen=True)
class Row:
    """One name in the merged tree."""

    path: str
    kind: str
    sides: str
    """Which files have it: "both", "first" or "second"."""
    differs: tuple[Kind, ...]
    inside: bool
    """Whether something under it differs."""


def diff(
    first: Snapshot,
    second: Snapshot,
    tolerance: Tolerance | None = None,
    ignore: Iterable[str] = (),
    device: Device = CPU,
    job: Job | None = None,
) -> list[Difference]:
    """Empty if the files are the same. `ignore` names kinds of difference to leave out."""
    job, ignored = job or Job(), set(ignore)
    if unknown := ignored - set(KINDS):
        raise ExplorerError(f"{unknown.pop()!r} cannot be ignored; choose from {', '.join(KINDS)}")
    first, second = first.first_hand(), second.first_hand()
    tolerance, pairs = tolerance or Tolerance(), matched_nodes(first, second, job)
    is_exact = tolerance == Tolerance() and "values" not in ignored
    formats = format_of(first), format_of(second)
    found: list[Difference] = []
    done, total = 0, sum(map(_cells, pairs))
    for pair, definitions in _with_definitions(first, second, pairs, job):
        a, b, here = pair.first, pair.second, list(_headers(first, second, pair))
        if isinstance(a, VariableInfo) and isinstance(b, VariableInfo) and "values" not in ignored:
            arrays = Array.of(first, a, False, device), Array.of(second, b, False, device)
            here += _values(*arrays, tolerance, share(job, done, _cells(pair), total))
        ours, theirs = definitions or (None, None)
        if ours and theirs:
            here += list(compare_definitions(pair, ours, theirs, here, formats))
            sizes = ours.stored_bytes, theirs.stored_bytes
            if is_exact and not here and None not in sizes and sizes[0] != sizes[1]:
                here.append(changed(pair.path, "encoding", "stored bytes", *(f"{each:,}" for each in sizes)))
        elif definitions and first.hdf5 and second.hdf5:
            here.append(Difference(pair.path, "tree", "its header cannot be read in full", "unreadable"))
        found += sorted(here, key=lambda each: KINDS.index(each.kind))
        done += _cells(pair)
    found = [each for each in found if not is_bookkeeping(each)] or found
    return [each for each in found if each.kind not in ignored]


def _cells(pair: Pair) -> int:
    """A pair's share of the work."""
    return 1 + math.prod(pair.first.shape) if isinstance(pair.first, VariableInfo) else 0


def _with_definitions(
    first: Snapshot, second: Snapshot, pairs: list[Pair], job: Job
) -> Iterator[tuple[Pair, tuple[Definition | None, Definition | None] | None]]:
    """Each pair with its two definitions, or with None where there is no need to compare them."""
    # For a file of many small variables, comparing its bytes is much quicker than writing out each header.
    is_copy = first.version.size < len(pairs) * _BYTES_PER_DEFINITION and _have_same_bytes(first, second, job)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        job.check()
        page = pairs[start : start + _PAIRS_AT_ONCE]
        paths = [pair.path for pair in page if _needs_definitions(pair, is_copy)]
        both = zip(definitions_of(first, paths), definitions_of(second, paths), strict=True)
        found = dict(zip(paths, both, strict=True))
        yield from ((pair, found.get(pair.path)) for pair in page)


def _needs_definitions(pair: Pair, is_copy: bool) -> bool:
    a, b = pair.first, pair.second
    return bool(a and b and a.kind == b.kind != "link" and (a.files or b.files or not is_copy))


def _have_same_bytes(first: Snapshot, second: Snapshot, job: Job) -> bool:
    if not (first.source.path and second.source.path and first.version.size == second.version.size):
        return False
    for offset in range(0, first.version.size, _BLOCK_BYTES):
        job.check()
        ours, theirs = (read_bytes(each.source, each.version, offset, _BLOCK_BYTES) for each in (first, second))
        if ours != theirs:
            return False
    return True


def _headers(first: Snapshot, second: Snapshot, pair: Pair) -> Iterator[Difference]:
    path, a, b = pair.path, pair.first, pair.second
    if not (a and b):
        kinds = (a.kind if a else None, b.kind if b else None)
        yield Difference(path, "tree", f"only in {(first if a else second).name}", "presence", *kinds)
        return
    formats = format_of(first), format_of(second)
    if path == "/" and formats[0] != formats[1] and all(each.startswith(("HDF5", "netCDF")) for each in formats):
        yield changed(path, "encoding", "format", *formats)
    if pair.same_as[0] != pair.same_as[1] and a.link == b.link:
        yield changed(path, "tree", "hard link to", *pair.same_as)
    yield from compare_nodes(a, b)
    if a.kind == b.kind == "link" and not (a.link and b.link):
        yield Difference(path, "tree", f"it cannot be compared: {a.problem}", "unreadable")


def _node_or_none(snapshot: Snapshot, path: str) -> NodeInfo | None:
    try:
        return snapshot.node(path)
    except ExplorerError:
        return None


def _values(first: Array, second: Array, tolerance: Tolerance, job: Job) -> Iterator[Difference]:
    if first.shape != second.shape:
        return  # That is reported as a difference in the tree.
    try:
        if problem := first.info.problem or second.info.problem:
            raise ExplorerError(problem)
        chars = [len(each.shape) < len(each.info.shape) for each in (first, second)]
        if any(chars) and not (first.encoding and second.encoding):
            raise ExplorerError("one holds text, and the other does not")
        if difference := compare_values(first, second, tolerance, job):
            yield difference
    except (CancelledError, ClusterError, FileChangedError):
        raise
    except ExplorerError as error:
        yield Difference(first.path, "values", f"the values cannot be compared: {error}", "unreadable")


def merged_tree(
    first: Snapshot,
    second: Snapshot,
    differences: Sequence[Difference],
    group: str = "/",
    start: int = 0,
    stop: int = 200,
) -> list[Row]:
    """A page of one group's names from both files, with those that differ first."""
    kinds: dict[str, dict[Kind, None]] = {}
    for each in differences:
        kinds.setdefault(each.path, {})[each.kind] = None
    above = {path for each in kinds for path in lineage(each)[1:]}
    listings = []
    for snapshot in (first, second):
        node = _node_or_none(snapshot, group)
        names = snapshot.reader.names(group, 0, None) if node and node.kind == "group" else []
        listings.append(dict.fromkeys(f"{group.rstrip('/')}/{name}" for name in names))
    rows = []
    for path in sorted(listings[0] | listings[1], key=lambda each: each not in kinds and each not in above)[start:stop]:
        sides = "second" if path not in listings[0] else "both" if path in listings[1] else "first"
        node = _node_or_none(second if sides == "second" else first, path)
        rows.append(Row(path, node.kind if node else "link", sides, tuple(kinds.get(path, ())), path in above))
    return rows
