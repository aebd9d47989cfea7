"""The list of commands."""

import re

import pytest

COMMANDS = {"cache", "check", "diff", "doctor", "explain", "export", "info", "plot", "rewrite", "stats", "view"}


@pytest.mark.parametrize(("arguments", "expected"), [((), 2), (("--help",), 0)])
def test_help_lists_the_commands(h5nc, arguments, expected):
    status, output, errors = h5nc(*arguments)
    listed = (errors if expected else output.decode()).partition("Commands:")[2]
    assert (status, set(re.findall(r"^  (\w+)", listed, re.MULTILINE))) == (expected, COMMANDS)


def test_a_file_without_a_command_is_told_of_view(h5nc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a b.nc").touch()
    status, _, errors = h5nc("a b.nc")
    assert status == 2 and errors.endswith("h5nc view 'a b.nc'\n")
