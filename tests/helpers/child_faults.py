"""What the tests have the libhdf5 child do."""

import os
import signal
import time

from explorer.workers.hdf5_child import still_working


def hang():
    time.sleep(60)


def crash():
    os.kill(os.getpid(), signal.SIGSEGV)


def work_slowly():
    for _ in range(10):
        time.sleep(0.06)
        still_working()
    return "done"
