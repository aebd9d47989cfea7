"""The GPU's child process, with a server that needs no GPU."""

import subprocess
import sys
import threading
import time

import psutil
import pytest

from explorer.workers.gpu import Fault, GpuProcess

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the GPU device needs Linux")


def test_the_child_shares_the_staging_memory():
    child = GpuProcess("builtins:memoryview", 4)
    child.staging[:] = b"ours"
    assert child.call("tobytes") == b"ours"
    child.call("__setitem__", 0, ord("O"), channel="uploads")
    assert child.staging[:] == b"Ours"
    child.stop()


def test_one_channel_does_not_wait_for_the_other():
    child, found = GpuProcess("queue:Queue", 1), []
    child.call("__setattr__", "maxsize", 0)  # It was given the staging memory for its size.
    waiting = threading.Thread(target=lambda: found.append(child.call("get")))
    waiting.start()
    child.call("put", 7, channel="uploads")
    waiting.join()
    child.stop()
    assert found == [7]


def test_the_first_failure_ends_the_child_and_is_the_answer_to_all_later_calls():
    child = GpuProcess("no_such_module:Server", 1)
    for channel in ("main", "uploads"):
        with pytest.raises(Fault, match="no_such_module"):
            child.call("start", channel=channel)
    assert child.process.poll() is not None


def test_the_child_ends_with_its_parent_though_a_fork_lives_on():
    script = """import os, sys
from explorer.workers.gpu import GpuProcess
child = GpuProcess("builtins:memoryview", 1)
child.call("tobytes")
if os.fork():
    print(child.process.pid, flush=True)
else:
    sys.stdin.read()
os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        for _ in range(200):
            try:
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    return
            except psutil.NoSuchProcess:
                return
            time.sleep(0.05)
    pytest.fail("the child outlived its parent")
