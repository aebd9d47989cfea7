"""Turns the compiled kernels on and off, which otherwise arrive whenever they are ready."""

import pytest

from explorer.decode.kernels import calls
from explorer.decode.kernels.library import Library, library


@pytest.fixture(scope="session")
def compiled():
    own = Library()
    own.problem = None
    assert own.wait(), own.problem
    return own.functions


def use(patch, functions):
    patch.setattr(library, "problem", "a test has chosen")
    library.wait()  # For a load that is under way.
    patch.setattr(library, "functions", functions)
    for name in ("_FEW_CELLS", "_FEW_UNPACKED_CELLS"):
        patch.setattr(calls, name, 1)
