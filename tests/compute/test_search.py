"""A search finds what NumPy finds, and decodes only the chunks that can match."""

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.compute import ranges
from explorer.errors import ExplorerError
from explorer.store.source import LocalSource
from tests.helpers.clock import settle
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.saving import disk  # noqa: F401

SIDE = 512
CONDITIONS = [
    "a > {0}",
    "{0} >= a",
    "a == {0}",
    "a != {0}",
    "~(a < {0})",
    "(a > {0}) & (a < {1})",
    "~((a < {0}) | (a > {1}))",
    "(a > {0}) & (b > {1})",
    "~((a > {0}) & (b > {1}))",
    "(a > {0}) | (b > {1})",
    "(a > {0}) | a.isnull()",
    "abs(a - {0}) < {1}",
    "a * {0} > {1}",
    "a / {0} <= {1}",
    "{0} / a > {1}",
    "-a + {0} > {1}",
    "a > b",
    "a.fillna({0}) == {0}",
    "a - {0}",
]
KEYS = [..., np.s_[1:, ::2], np.s_[::-1, 3], np.s_[[4, 0, 2], :], np.s_[2, 2], np.s_[:0]]


@pytest.fixture
def small_pieces(monkeypatch):
    """Each chunk then has a range of its own, as a large one does."""
    monkeypatch.setattr("explorer.decode.plan.BLOCK_BYTES", 1)
    monkeypatch.setattr("explorer.decode.plan.Plan.coarser", lambda self, *args, **options: self)


@st.composite
def variables(draw):
    """Stored values that rise with their position, whose chunks are partly missing or unwritten, and attributes."""
    dtype = np.dtype(draw(st.sampled_from(["i1", "u1", ">i2", "i8", "f4", "f8"])))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = (np.arange(-15, 15).reshape(5, 6) * draw(st.sampled_from([1, 8])) + rng.integers(0, 3, (5, 6))).astype(
        dtype
    )
    values[rng.random((5, 6)) < 0.2] = values[:2, :2] = 7
    if dtype.kind == "f":
        values[4, 5], values[3, 0] = draw(st.sampled_from([(np.inf, -np.inf), (np.nan, 0)]))
    attrs = draw(st.sampled_from([{}, {"scale_factor": np.float32(-0.1), "add_offset": np.float32(1)}]))
    return values, attrs | draw(st.sampled_from([{}, {"_FillValue": dtype.type(7)}])), draw(st.sampled_from([4, 5]))


def selected(key):
    chosen = np.zeros((5, 6), bool)
    chosen[key] = True
    return chosen


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=settings().max_examples // 6)
@pytest.mark.usefixtures("small_pieces")
@given(variables(), variables(), st.sampled_from(KEYS), st.lists(st.sampled_from([-3, 0, 0.5, 7, 100]), min_size=2))
def test_skipping_changes_no_answer(fresh, first, second, key, numbers):  # noqa: F811
    with h5py.File(path := fresh(), "w") as file:
        for name, (values, attrs, rows) in {"a": first, "b": second}.items():
            file.create_dataset(name, (5, 6), values.dtype, chunks=(2, 2), fillvalue=7, fletcher32=True)
            file[name][:rows] = values[:rows]
            file[name].attrs.update(attrs)
    with explorer.open(path) as store:
        for text in CONDITIONS:
            try:
                condition = store.compute(text.format(*numbers))
                expected = np.argwhere(
                    np.ma.filled(np.ma.masked_invalid(np.sign(condition[...] * 1)), 0) * selected(key)
                )
            except ExplorerError:  # The numbers do not fit the integers.
                continue
            np.testing.assert_array_equal(condition.find(key), expected, text)
            np.testing.assert_array_equal(condition.find(key, limit=2), expected[:2], text)
        values = np.ma.array(store["a"][...])
        values = np.ma.masked_where(~selected(key) | (values != values), values)
        for extreme in ("min", "max") if values.count() else ():
            at = np.argwhere((values == getattr(values, extreme)()).filled(False))[0]
            assert store["a"].locate(extreme, key) == tuple(at)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    path, values = tmp_path_factory.mktemp("search") / "frames.h5", np.zeros((12, SIDE, SIDE), "f4")
    values[3, 7, 9], values[10, 500, 1], values[8, 0, 0] = 50, 99, -4
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=(1, SIDE, SIDE), compression="gzip", compression_opts=1)
        file["empty"] = np.full(3, np.nan)
        file["words"] = [b"a"]
        offsets = [file["x"].id.get_chunk_info(number).byte_offset for number in range(12)]
    settle()
    return path, offsets


@pytest.mark.parametrize(
    ("search", "answer", "decoded"),
    [
        (lambda x: x.locate("max"), [10, 500, 1], {10}),
        (lambda x: x.locate("min"), [8, 0, 0], {8}),
        (lambda x: (x > 20).find(), [[3, 7, 9], [10, 500, 1]], {3, 10}),
        (lambda x: (x > 20).find(limit=1), [[3, 7, 9]], {3}),
        (lambda x: ((x + 1 < 0) | (x == 99)).find(), [[8, 0, 0], [10, 500, 1]], {8, 10}),
        (lambda x: (x > 99).find(), [], set()),
    ],
)
def test_after_the_statistics_only_chunks_that_can_match_are_read(disk, frames, monkeypatch, search, answer, decoded):  # noqa: F811
    (path, offsets), read_into, read = frames, LocalSource.read_into, set()

    def spy(self, version, starts, buffers):
        spans = [range(start, start + len(each)) for start, each in zip(starts, buffers, strict=True)]
        read.update(number for number, at in enumerate(offsets) if any(at + 100 in span for span in spans))
        return read_into(self, version, starts, buffers)

    disk.restart()
    explorer.open(path)["x"].stats()
    disk.restart()
    variable = explorer.open(path)["x"]
    monkeypatch.setattr(LocalSource, "read_into", spy)
    assert np.array(search(variable)).tolist() == answer
    assert read == decoded


@pytest.mark.usefixtures("small_pieces")
def test_joined_ranges_still_hold_every_value(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "_MOST_ROWS", 8)
    values = np.random.default_rng(0).normal(size=(30, 30))
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(4, 4), fletcher32=True)
    np.testing.assert_array_equal((explorer.open(path)["x"] > 2.5).find(), np.argwhere(values > 2.5))


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda store: store["x"].locate("mean"), "must be 'min' or 'max'"),
        (lambda store: store["empty"].locate("max"), "no cell has a value"),
        (lambda store: store["words"].locate("max"), "real numbers"),
        (lambda store: store["words"].find(), "real numbers"),
        (lambda store: store["empty"].find(limit=0), "limit"),
        (lambda store: store["empty"].find(errors="ignore"), "errors must be"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(frames, search, message):
    with pytest.raises(ExplorerError, match=message):
        search(explorer.open(frames[0]))
