"""Commands freeze the garbage collector to start sooner."""

import subprocess
import sys

_PROGRAM = """
import gc, sys, weakref
from explorer.hosts.cli import main

class Cycle: ...
cycle = Cycle()
cycle.itself, alive = cycle, weakref.ref(cycle)
sys.argv = ["h5nc", "info", "--help"]
try:
    main()
except SystemExit:
    del cycle
gc.collect()
assert alive() is None and gc.isenabled()
"""


def test_a_program_that_runs_a_command_still_has_its_garbage_collected():
    subprocess.run([sys.executable, "-c", _PROGRAM], check=True, capture_output=True, timeout=120)
