"""Runs the programs that the tests check against."""

import os
import shutil
import subprocess

import pytest


def run_program(name, *arguments, **options):
    """Returns its output. Without the program, the test is skipped, or in CI it fails."""
    if not shutil.which(name):
        reason = f"{name} is not installed"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    command = [name, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, encoding="latin-1", timeout=60, **options).stdout
