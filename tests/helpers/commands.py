"""Runs the `h5nc` command in a process of its own."""

import subprocess
import sys


def run_h5nc(*args, **options):
    command = [sys.executable, "-m", "explorer", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=options.pop("text", True), timeout=120, **options)
