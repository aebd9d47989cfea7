"""A fixture that gives each example a file name of its own."""

import itertools

import pytest

numbers = itertools.count()


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    return lambda: folder / f"{next(numbers)}.data"
