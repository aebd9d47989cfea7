"""Runs servers, and leaves none of their processes behind."""

import os
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE_S = 90


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def private_environment(home):
    """With it, a program neither reads nor changes the settings of whoever runs the tests."""
    folders = {f"JUPYTER_{name.upper()}_DIR": f"{home}/{name}" for name in ("config", "data", "runtime")}
    folders |= {f"XDG_{name.upper()}_HOME": f"{home}/{name}" for name in ("config", "state")}
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return {**os.environ, **folders, "IPYTHONDIR": f"{home}/ipython", "PATH": path}


def until(condition, description):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never true: {description}"
        time.sleep(0.1)
    return result


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(words, port, **options):
    """Starts a server and waits until it listens. Afterwards it stops the server, and all that the server started."""
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            while not _listens(port):
                assert process.poll() is None, f"{words[0]} did not start"
                time.sleep(0.1)
            yield
        finally:
            stop_family(process)


def stop_family(process, grace_s=1):
    """Gives the process a moment to end, and then kills whatever is left of it and its descendants."""
    if process.poll() is not None:
        return
    parent = psutil.Process(process.pid)
    family = [parent, *parent.children(recursive=True)]
    parent.terminate()
    deadline = time.monotonic() + grace_s
    while is_alive(parent) and time.monotonic() < deadline:
        time.sleep(0.05)
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.kill()
