"""Pickles are read without being run."""

import contextlib
import os
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.conventions.pickles import Named, as_label, read_pickle
from explorer.errors import ExplorerError

plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)
protocols = st.integers(0, pickle.HIGHEST_PROTOCOL)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@given(plain, protocols)
def test_plain_values_are_those_that_were_pickled(value, protocol):
    assert read_pickle(pickle.dumps(value, protocol)) == value


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_call_is_described_and_not_made(tmp_path, protocol):
    found = read_pickle(pickle.dumps(MakesFolder(tmp_path / "made"), protocol))
    assert (type(found), found.name, found.arguments) == (Named, "mkdir", (str(tmp_path / "made"),))
    assert not list(tmp_path.iterdir())


@settings(max_examples=max(300, settings().max_examples))
@given(protocols, st.lists(st.tuples(st.integers(0, 200), st.integers(0, 3), st.binary(max_size=4)), max_size=4))
def test_a_damaged_pickle_gives_a_value_or_a_clear_error(protocol, edits):
    data = bytearray(pickle.dumps([("é", 1), {"k": [2.5, None, True]}, MakesFolder("never"), 2**70], protocol))
    for at, removed, added in edits:
        data[at % len(data) : at % len(data) + removed] = added
    with contextlib.suppress(ExplorerError):
        as_label(read_pickle(bytes(data)))
    assert not os.path.exists("never")


def test_nesting_that_would_take_for_ever_is_never_walked():
    doubled = b"\x80\x02)" + b"q\x00h\x00\x86" * 200
    assert read_pickle(b"}" + doubled + b"Ns.") == {}
    for data in (doubled + b".", b"(lp0\ng0\na.", b")" + b"\x85" * 50_000 + b"."):
        with pytest.raises(ExplorerError, match="neither text nor a number"):
            as_label(read_pickle(data))


def test_a_long_text_cannot_be_repeated_without_end():
    assert read_pickle(pickle.dumps(["a label" * 10] * 50_000)) == ["a label" * 10] * 50_000
    for repeated in ("a" * 10**5, ("a" * 10**5, 1)):
        with pytest.raises(ExplorerError, match="too often"):
            read_pickle(pickle.dumps([repeated] * 10_000))
