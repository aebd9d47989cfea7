"""Limits on what one file or request may ask for, and the memory and cores that this process may use."""

import functools
import math
import os
from pathlib import Path, PurePosixPath

from explorer.errors import ExplorerError

CHUNK_BYTES = 4 * 2**30
HEADER_BYTES = 2**30
LINK_DEPTH = 32
CELLS = 2**62
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def setting(name: str, default: float, may_be_zero: bool = False) -> float:
    """A positive number from the environment."""
    text = os.environ.get(name)
    if not text:
        return default
    try:
        if 0 < float(text) < float("inf") or (may_be_zero and float(text) == 0):
            return float(text)
    except ValueError:
        pass
    raise ExplorerError(f"{name} must be a positive number, {'or 0, ' * may_be_zero}not {text!r}")


def cache_bytes() -> int:
    return int(setting("H5NC_CACHE_MB", min(256, _cgroup_bytes() / 8 / 2**20)) * 2**20)


def disk_cache_bytes() -> int:
    """For the results that are saved in the user's cache folder. With 0, none is saved or used."""
    return int(setting("H5NC_DISK_CACHE_MB", 10**9 / 2**20, may_be_zero=True) * 2**20)


def mesh_bytes() -> int:
    """For the searches that find places on large meshes."""
    return int(setting("H5NC_MESH_MB", min(4096, min(_machine_bytes(), _cgroup_bytes()) / 4 / 2**20)) * 2**20)


def read_bytes() -> int:
    """The most that one read may return. Statistics, overviews and exports stream instead."""
    return int(setting("H5NC_READ_LIMIT_MB", 0) * 2**20 or _room_for_a_read())


def _room_for_a_read() -> float:
    import psutil

    machine, allowed = _machine_bytes(), _cgroup_bytes()
    if allowed >= machine:
        return machine
    # A cgroup kills the process at its limit. A quarter is left for the cache, the children and a Jupyter server.
    return max(allowed / 16, allowed * 3 / 4 - int(psutil.Process().memory_info().rss))


@functools.cache
def _machine_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


@functools.cache
def _cgroup_bytes() -> float:
    stated = (_numbers(folder, "memory.max", "memory.limit_in_bytes") for folder in _cgroup_folders("memory"))
    return min((each[0] for each in stated if each), default=math.inf)


def cores() -> int:
    """Those that this process may run on, or fewer if its cgroup rations their time."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (_numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in _cgroup_folders("cpu"))
    return min([usable, *(math.ceil(each[0] / each[1]) for each in quotas if len(each) == 2)])


def _cgroup_folders(controller: str) -> list[Path]:
    """This process's cgroup and those above it, whose limits all apply. A container sees its own as the topmost."""
    folders = []
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 names no controllers.
            top, own = _CGROUPS / controller if controllers else _CGROUPS, PurePosixPath(name.lstrip("/"))
            folders += [top / each for each in (own, *own.parents)]
    return folders


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in those of the files that exist, without the "max" and -1 that stand for no limit."""
    return [int(word) for name in names for word in _text(folder / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def attribute_bytes() -> int:
    return int(setting("H5NC_ATTRIBUTE_LIMIT_MB", 256) * 2**20)


def download_bytes() -> int:
    """The most that is fetched whole from a server that ignores ranges."""
    return int(setting("H5NC_DOWNLOAD_LIMIT_MB", 16 * 1024) * 2**20)


def gunzip_bytes() -> int:
    """The most that a gzipped file may expand to. It is kept in the temporary folder while the file is open."""
    return int(setting("H5NC_GUNZIP_LIMIT_MB", 4096) * 2**20)


def server_wait_s() -> float:
    """How long one request may wait in all, where a server asks for that with Retry-After."""
    return setting("H5NC_SERVER_WAIT_S", 60)


def library_timeout_s() -> float:
    """How long libhdf5, ecCodes or HDF4 may stay silent before it counts as hung."""
    return setting("H5NC_TIMEOUT_S", 15)
