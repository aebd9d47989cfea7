"""libhdf5 runs in a child: its hangs and crashes, and scripts, forks, threads and Ctrl-C around it."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import hdf5plugin
import numpy as np
import psutil
import pytest

import explorer
from explorer.workers.hdf5 import pool
from tests.helpers import child_faults
from tests.helpers.clock import settle
from tests.helpers.http_server import FolderServer
from tests.helpers.strategies import assert_same

VALUES = np.arange(4000.0).reshape(4, 1000) // 50


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=VALUES, chunks=(1, 1000), **hdf5plugin.LZ4())
    settle()
    return tmp_path / "a.h5"


def in_child(store, function):
    return store.file.snapshot().hdf5.caller.call(function)


def test_a_hang_or_crash_is_an_error_and_the_store_goes_on(path, monkeypatch):
    store = explorer.open(path)
    monkeypatch.setenv("H5NC_TIMEOUT_S", "0.4")
    assert in_child(store, child_faults.work_slowly) == "done"
    with pytest.raises(explorer.ExplorerError, match=r"a\.h5: libhdf5 gave no answer in 0\.4 s"):
        in_child(store, child_faults.hang)
    monkeypatch.delenv("H5NC_TIMEOUT_S")
    assert_same(store["v"][0], VALUES[0])
    with pytest.raises(explorer.ExplorerError, match="libhdf5 crashed"):
        in_child(store, child_faults.crash)
    assert_same(store["v"][:], VALUES)


def test_a_child_that_was_killed_while_idle_is_replaced(path):
    store = explorer.open(path)
    for child in pool.children:
        child.process.kill()
    assert_same(store["v"][:], VALUES)


def test_ctrl_c_stops_the_wait_and_spoils_no_later_answer(path):
    store = explorer.open(path)
    timer = threading.Timer(0.1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        in_child(store, child_faults.work_slowly)
    signal.signal(signal.SIGINT, before)
    assert_same(store["v"][:], VALUES)


def test_a_chunk_that_crashes_its_filter_costs_that_chunk_alone(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("v", data=VALUES, chunks=(1, 1000), **hdf5plugin.LZ4(nbytes=1000))
        stored = bytearray(dataset.id.read_direct_chunk((2, 0))[1])
        stored[8:16] = (2**30).to_bytes(4) * 2  # One uncompressed block of a gigabyte, in a chunk of a few bytes.
        stored[:8] = (2**30).to_bytes(8)
        dataset.id.write_direct_chunk((2, 0), bytes(stored))
    values = explorer.open(tmp_path / "a.h5", errors="mask")["v"][:]
    assert_same(values, np.where(np.arange(4)[:, None] == 2, np.nan, VALUES))


def test_threads_share_stores(path):
    with h5py.File(path.with_name("b.h5"), "w") as file:
        file.create_dataset("v", data=-VALUES, chunks=(1, 10), **hdf5plugin.LZ4())
    stores = [explorer.open(path), explorer.open(path.with_name("b.h5"))]

    def read(number):
        return stores[number % 2]["v"][number % 4, number * 10] * (-1) ** number

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, range(80))) == [VALUES[number % 4, number * 10] for number in range(80)]


SCRIPT = """
import multiprocessing, os, sys, explorer
local, remote = (explorer.open(each) for each in sys.argv[1:])
def last(row): return float(local["v"][row, -1] + remote["v"][row, -1])
first = last(0)
with multiprocessing.get_context("fork").Pool(1) as workers:
    print(first, *workers.map(last, [1, 2]), last(3))
print(*(child.process.pid for child in explorer.workers.hdf5.pool.children), "h5py" in sys.modules, flush=True)
os._exit(0)
"""


def test_a_script_with_no_main_guard_that_forks_and_leaves_nothing_behind(path):
    script = path.with_name("script.py")
    script.write_text(SCRIPT)
    with FolderServer(path.parent) as server:
        result = subprocess.run([sys.executable, script, path, f"{server.url}/a.h5"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    values, (*children, has_h5py) = map(str.split, result.stdout.splitlines())
    assert (list(map(float, values)), has_h5py) == (list(2 * VALUES[:, -1]), "False")

    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_interrupt_while_the_decode_threads_start_does_not_hang_the_exit():
    code = """if True:
        import threading
        from explorer.decode.threads import in_order
        real = threading.Thread.start
        def interrupted(thread):
            real(thread)
            if threading.current_thread() is threading.main_thread():
                raise KeyboardInterrupt
        threading.Thread.start = interrupted
        try:
            list(in_order(abs, range(9), threads=2))
        except KeyboardInterrupt:
            print("cancelled")
    """
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=30)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "cancelled\n", "")


def test_a_thread_can_still_read_after_the_main_one_has_ended(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=np.ones((4, 300, 300)), chunks=(1, 300, 300), compression="gzip")
    code = """if True:
        import sys, threading, explorer
        variable = explorer.open(sys.argv[1])["v"]
        threading.Thread(target=lambda: threading.main_thread().join() or print(variable[:].sum())).start()
    """
    ended = subprocess.run([sys.executable, "-c", code, tmp_path / "a.h5"], capture_output=True, text=True, timeout=60)
    assert (ended.stdout, ended.stderr) == ("360000.0\n", "")
