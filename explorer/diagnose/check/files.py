"""Checks one file, or many in parallel."""

import contextlib
import copy
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from explorer.conventions.time_axis import is_time_axis
from explorer.decode.array import Array
from explorer.decode.cluster import Cluster, can_travel
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.decode.threads import thread_count
from explorer.diagnose.check import advice
from explorer.diagnose.check.findings import Finding, damage_findings, fault
from explorer.diagnose.check.siblings import Traits, compare_siblings, gaps_in, series_findings, traits_of
from explorer.diagnose.check.value_scan import scan_values
from explorer.errors import CancelledError, ClusterError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.series.pieces import SeriesSnapshot
from explorer.store.file import File, Snapshot
from explorer.store.model import VariableInfo
from explorer.store.tree import every_node, share
from explorer.write.chunk_shapes import is_coordinate

_MOST_COMPARED = 500
"""Of each file's variables, this many are compared with its siblings'."""
_TICKS = 1000


def check(
    snapshot: Snapshot, device: Device = CPU, job: Job | None = None, traits: list[Traits] | None = None
) -> list[Finding]:
    """Decodes every chunk. It appends to `traits` what is needed to compare the file with others in its folder."""
    snapshot = snapshot.first_hand()
    job, found = job or Job(), list(series_findings(snapshot))
    variables: dict[object, VariableInfo] = {}
    for node in every_node(snapshot, job):
        if node.problem:
            dangles = node.kind == "link" and node.link
            reason = f"the link to {node.link} leads nowhere: {node.problem}" if dangles else node.problem
            found.append(fault(snapshot.name, node.path, reason, "dangling-link" if dangles else None))
        elif isinstance(node, VariableInfo):
            known = variables.setdefault(node.address or node.path, node)
            if known.link and not node.link:
                variables[node.address or node.path] = node
    sizes = [1 + math.prod(info.shape) for info in variables.values()]
    done, total = 0, sum(sizes)
    for number, (info, size) in enumerate(zip(variables.values(), sizes, strict=True)):
        job.report(done, total)
        part = share(job, done, size, total)
        # A community's markers are declared ones. The stored values are what is checked, so no mask applies.
        array = Array.of(snapshot, Array.translated(snapshot, info, raw=True).info, False, device)
        try:
            found.extend(_check_variable(array, part))
        except (CancelledError, ClusterError, FileChangedError):
            raise
        except ExplorerError as error:
            found.append(fault(snapshot.name, info.path, str(error)))
        if traits is not None and number < _MOST_COMPARED and not is_coordinate(info):
            with contextlib.suppress(ExplorerError):  # What is wrong with a coordinate is reported under its own name.
                traits.append(traits_of(array))
        elif traits is None and is_time_axis(array) and not isinstance(snapshot, SeriesSnapshot):
            with contextlib.suppress(ExplorerError):  # Times that cannot be read have been reported above.
                found.extend(gaps_in(array))
        done += size
    return sorted(found, key=lambda each: each.severity != "fault")


def _check_variable(array: Array, job: Job) -> Iterator[Finding]:
    snapshot = array.snapshot
    yield from advice.on_attributes(array)
    yield from advice.on_chunks(array)
    if snapshot.hdf5 and array.info.storage.layout == "virtual":
        absent = snapshot.hdf5.absent_sources(array.path)
        yield from (fault(snapshot.name, array.path, reason, "missing-source") for reason in absent)
        if absent:
            return
    found = scan_values(array, job)
    yield from damage_findings(array, found.damage, found.damaged)
    yield from advice.on_values(array, found)
    if not found.damaged:
        yield from advice.on_order(array, job)


def check_files(files: Sequence[File], device: Device = CPU, job: Job | None = None) -> list[Finding]:
    """A file that cannot be opened is a finding. Files in the same folder are also compared with each other."""
    job, results = job or Job(), []
    # With files enough for every worker, each takes whole ones. Otherwise they share the chunks of each.
    if isinstance(device, Cluster) and len(files) >= max(2, device.threads) and all(map(can_travel, files)):
        for result in device.run(_check_file, (CPU, None, True), files):
            results.append(result)
            job.report(len(results), len(files))
    else:
        results = _on_threads(files, device, job)
    order = {file.name: number for number, file in enumerate(files)}
    traits = [each for _, of_file in results for each in of_file]
    siblings = compare_siblings(traits, {file.name: file for file in files})
    return sorted([*(each for found, _ in results for each in found), *siblings], key=lambda each: order[each.file])


def _on_threads(files: Sequence[File], device: Device, job: Job) -> list[tuple[list[Finding], list[Traits]]]:
    lock, ticks, stopping = threading.Lock(), [0] * len(files), threading.Event()

    def report(number: int, done: int, total: int) -> None:
        if stopping.is_set():
            raise CancelledError("cancelled")
        with lock:
            ticks[number] = _TICKS * done // max(1, total)
            job.report(sum(ticks), _TICKS * len(files))

    def one(number: int) -> tuple[list[Finding], list[Traits]]:
        result = _check_file(device, Job(functools.partial(report, number)), len(files) > 1, files[number])
        report(number, 1, 1)
        return result

    # These threads mostly wait for the decode threads and the child.
    with ThreadPoolExecutor(min(4, thread_count())) as executor:
        try:
            return list((executor.map if len(files) > 1 else map)(one, range(len(files))))
        finally:
            stopping.set()
            executor.shutdown(cancel_futures=True)


def _check_file(device: Device, job: Job | None, has_siblings: bool, file: File) -> tuple[list[Finding], list[Traits]]:
    # The copy and its snapshot are dropped afterwards, so memory does not grow with the number of files.
    file = copy.copy(file.first_hand())
    traits: list[Traits] = []

    def attempt(snapshot: Snapshot) -> list[Finding]:
        traits.clear()
        return check(snapshot, device, job, traits if has_siblings and file.source.path else None)

    try:
        return file.consistently(attempt), traits
    except (CancelledError, ClusterError, FileChangedError):
        raise
    except ExplorerError as error:
        file.source.version()  # A file that cannot be reached is an error, not a finding.
        return [fault(file.name, "/", str(error))], traits
