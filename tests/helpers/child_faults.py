"""What the tests have the libhdf5 child do."""

import os
import signal
import time


def hang(navigator, still_working):
    time.sleep(60)


def crash(navigator, still_working):
    os.kill(os.getpid(), signal.SIGSEGV)


def work_slowly(navigator, still_working):
    for _ in range(10):
        time.sleep(0.06)
        still_working()
    return "done"
