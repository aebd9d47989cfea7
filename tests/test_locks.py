"""A process that is forked while another thread is in the middle of something."""

import functools
import multiprocessing
import threading
import time

import pytest

import explorer
from explorer import locks
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array
from explorer.store.archive import Archive
from tests.helpers.clock import settle
from tests.helpers.series_files import field, write

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def succeeds_in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(30)
    child.kill()
    return child.exitcode == 0


def fork_while_stopped_in(monkeypatch, owner, name, work):
    """A thread runs `work` as far as the function `name`, and stays there until the child has run `work` too."""
    inside, forked, original = threading.Event(), threading.Event(), getattr(owner, name)

    def stop_once(*args, **kwargs):
        if not inside.is_set():
            inside.set()
            forked.wait()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, stop_once)
    thread = threading.Thread(target=work)
    thread.start()
    try:
        return inside.wait(30) and succeeds_in_a_fork(work)
    finally:
        forked.set()
        thread.join()


def reads_day_one(variable):
    assert variable[1, 0, 0] == field([1])[0, 0, 0]


def test_while_a_series_opens_a_file(tmp_path, monkeypatch):
    for day in range(2):
        write(tmp_path / f"{day}.nc", [day])
    settle()
    work = functools.partial(reads_day_one, explorer.open(tmp_path)["t"])
    assert fork_while_stopped_in(monkeypatch, Archive, "open", work)


def test_while_a_file_object_is_read(tmp_path, monkeypatch):
    with write(tmp_path / "a.nc", [0, 1]).open("rb") as stream:
        work = functools.partial(reads_day_one, explorer.open(stream)["t"])
        assert fork_while_stopped_in(monkeypatch, explorer.store.source, "_version_from", work)


def test_while_a_cached_property_is_computed(tmp_path, monkeypatch):
    array = Array.at(explorer.open(write(tmp_path / "a.nc", [0])).file.snapshot(), "/t")
    assert fork_while_stopped_in(monkeypatch, Meaning, "_axis", lambda: Meaning(array).axes)


def test_a_child_never_gets_half_a_change():
    halves, begun = [], threading.Event()

    def change():
        with locks.bookkeeping:
            halves.append(1)
            begun.set()
            time.sleep(0.1)
            halves.append(2)

    def look():
        with locks.bookkeeping:
            assert halves == [1, 2]

    threading.Thread(target=change).start()
    assert begun.wait(30) and succeeds_in_a_fork(look)
