"""The list of commands."""

import re

import pytest

COMMANDS = {"cache", "check", "diff", "doctor", "explain", "export", "info", "plot", "rewrite", "stats", "view"}


@pytest.mark.parametrize(("arguments", "expected"), [((), 2), (("--help",), 0)])
def test_help_lists_the_commands(h5nc, arguments, expected):
    status, output, errors = h5nc(*arguments)
    listed = (errors if expected else output.decode()).partition("Commands:")[2]
    assert (status, set(re.findall(r"^  (\w+)", listed, re.MULTILINE))) == (expected, COMMANDS)
