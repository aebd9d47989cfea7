"""A disk cache of the test's own, which keeps the results of the shortest passes."""

import math
import os

import pytest

from explorer.compute import saved
from explorer.decode.cache import cache
from explorer.decode.stored import StoredChunks
from explorer.disk_cache import folder, keys
from explorer.store import source


class DiskCache:
    def __init__(self, path):
        self.path = path
        self.planned = []
        """The path of the variable and the picks, for each read of a stored variable that needed a plan."""

    def entries(self):
        return sorted(self.path.iterdir()) if self.path.exists() else []

    def restart(self):
        """Leaves only what a new process would find."""
        cache.clear()
        self.planned.clear()

    def reads_of(self, path):
        return [picks for each, picks in self.planned if each == path]


@pytest.fixture
def disk(tmp_path, monkeypatch):
    found, plan = DiskCache(tmp_path / "cache"), StoredChunks.plan

    def spy(self, picks, *args, **options):
        found.planned.append((self.info.path, picks))
        return plan(self, picks, *args, **options)

    monkeypatch.delitem(os.environ, "H5NC_DISK_CACHE_MB")
    monkeypatch.setattr(StoredChunks, "plan", spy)
    monkeypatch.setattr(folder, "location", lambda: str(found.path))
    monkeypatch.setattr(folder, "_counted", (-math.inf, 0))
    monkeypatch.setattr(keys, "_digest_of_code", lambda: b"tests")  # An edit during a run would turn the cache off.
    monkeypatch.setattr(source, "_WRITE_S", 0)
    for name, value in {"LEAST_BYTES": 0, "LEAST_S": 0, "BYTES_PER_S": math.inf}.items():
        monkeypatch.setattr(saved, name, value)
    return found
