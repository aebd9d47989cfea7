"""Runs the programs that the tests check against, or run under."""

import os
import shutil
import subprocess
import sysconfig

import pytest


def find_program(*names):
    """The path of the first that is installed. Without any, the test is skipped, or in CI it fails."""
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path(), "/usr/sbin"]
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join(folders)):
            return path
    reason = f"{names[0]} is not installed"
    pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


def run_program(name, *arguments, **options):
    """Returns its output."""
    command = [find_program(name), *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, encoding="latin-1", timeout=60, **options).stdout
