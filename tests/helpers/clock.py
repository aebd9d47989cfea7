"""Waiting for the clock that stamps files."""

import time


def settle():
    """Waits out the tick of the last write. Until then a file may still be changing, so nothing of it is kept."""
    time.sleep(0.05)
