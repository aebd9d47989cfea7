import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.public_files import SHARED

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# The tests talk only to servers on loopback, and must not use the proxy or the passwords of whoever runs them.
os.environ.update(no_proxy="*", NO_PROXY="*", NETRC=os.devnull)
# No test may be answered by what another has saved. Those of the disk cache turn it on, in a folder of their own.
os.environ["H5NC_DISK_CACHE_MB"] = "0"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        reason = "the public test files are not in ../shared"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    return SHARED


@pytest.fixture
def h5nc(capfdbinary, monkeypatch):
    """Runs the command in this process, which is quicker than `run_h5nc`. Gives (status, output, errors)."""
    from explorer.hosts import cli

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["h5nc", *map(str, args)])
        monkeypatch.setattr(cli.signal, "signal", lambda *args: None)
        with pytest.raises(SystemExit) as stop:
            cli.main()
        sys.stdout.flush()
        output, errors = capfdbinary.readouterr()
        return stop.value.code or 0, output, errors.decode()

    return run
