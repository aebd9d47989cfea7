"""Our own walk of a chunk B-tree finds what libhdf5 finds."""

import contextlib
import io
import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.source import LocalSource


def written(shape, chunks, share=1.0, seed=0, shrunk=None, **options):
    """A file whose chunks were written in a random order, and what libhdf5 lists of them."""
    rng, grid = np.random.default_rng(seed), -(-np.array(shape) // chunks)
    with h5py.File(stream := io.BytesIO(), "w") as file:
        dataset = file.create_dataset("v", shape, "u1", chunks=chunks, maxshape=(None,) * len(shape), **options)
        for number in range(9):  # These make the header continue elsewhere.
            dataset.attrs[f"a{number}"] = np.arange(30)
        for coord in rng.permutation(np.argwhere(rng.random(grid) < share)):
            dataset.id.write_direct_chunk(coord * chunks, rng.bytes(int(np.prod(chunks))), int(rng.integers(2)))
        dataset.resize(shrunk or shape)
        found = []
        dataset.id.chunk_iter(found.append)
    listed = {tuple(np.array(c.chunk_offset) // chunks): (c.byte_offset, c.size, c.filter_mask) for c in found}
    return stream.getvalue(), listed


def index_of(source, coords=None):
    snapshot = explorer.open(source).file.snapshot()
    return snapshot.chunk_index(snapshot.node("/v"), coords)


@pytest.fixture
def without_libhdf5(monkeypatch):
    monkeypatch.setattr(IsolatedReader, "chunk_index", None, raising=False)


@given(
    data=st.data(), shape=st.sampled_from([(7,), (900,), (40, 33), (9, 1, 300), (5, 6, 7, 8)]), seed=st.integers(0, 9)
)
def test_it_finds_the_chunks_that_libhdf5_lists(without_libhdf5, data, shape, seed):
    chunks = data.draw(st.tuples(*(st.integers(1, 3) for _ in shape)))
    shrunk = data.draw(st.none() | st.tuples(*(st.integers(1, length) for length in shape)))
    content, listed = written(
        shape, chunks, data.draw(st.sampled_from([0, 0.3, 1])), seed, shrunk, track_order=seed > 4
    )
    whole = index_of(content)
    assert {tuple(coord): whole.find(coord) for coord in whole.coords().tolist()} == listed
    coords = np.random.default_rng(seed).integers(0, np.array(whole.grid) + 1, (4, len(shape)))
    some = index_of(content, coords)
    assert [some.find(coord) for coord in coords.tolist()] == [listed.get(tuple(coord)) for coord in coords]


def test_one_chunk_of_a_deep_tree_costs_only_the_path_to_it(without_libhdf5, tmp_path, monkeypatch):
    content, listed = written((90, 90), (1, 1))
    (path := tmp_path / "deep.h5").write_bytes(content)
    assert content.count(b"TREE\x01\x02") == 1
    snapshot = explorer.open(path).file.snapshot()
    info, sizes, real = snapshot.node("/v"), [], LocalSource.read_into
    monkeypatch.setattr(LocalSource, "read_into", lambda *args: sizes.extend(map(len, args[3])) or real(*args))
    assert snapshot.chunk_index(info, np.array([[61, 7]])).find([61, 7]) == listed[61, 7]
    assert sum(sizes) < 12_000 < len(content) / 20


@pytest.mark.parametrize(("at", "new"), [(0, b"FREE"), (5, b"\x07"), (6, b"\xff\xff"), (48, b"\xfe" * 8), (48, None)])
def test_a_damaged_root_is_an_error_and_not_a_hole(at, new):
    content, _ = written((900,), (2,))
    root = content.index(b"TREE\x01\x01")
    at, new = root + at, new or root.to_bytes(8, "little")  # None makes it its own child.
    with pytest.raises(explorer.ExplorerError, match=r"/v|probably damaged"):
        explorer.open(content[:at] + new + content[at + len(new) :])["v"][:]


@given(
    leaf=st.integers(0, 4), entry=st.integers(0, 30), at=st.integers(0, 15), new=st.integers(0, 255), few=st.booleans()
)
def test_a_damaged_key_costs_a_few_chunks_and_never_passes_as_the_fill_value(leaf, entry, at, new, few):
    values = np.arange(1, 3001, dtype="i2").reshape(60, 50)
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("v", data=values, chunks=(3, 3), compression="gzip" if entry % 2 else None)
    content = bytearray(stream.getvalue())
    start = [each.start() for each in re.finditer(b"TREE\x01\x00", content)][leaf] + 24 + 40 * entry + 8
    cell = tuple(np.frombuffer(content, "<u8", 2, start).tolist())
    changed, content[start + at] = content[start + at] != new, new
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("explorer.decode.chunks._SMALL_INDEX", 0 if few else 4096)
        variable = explorer.open(content)["v"]
        with pytest.raises(explorer.DamagedDataError, match="chunk index") if changed else contextlib.nullcontext():
            assert variable[cell] == values[cell]
    found = variable.read(errors="mask")
    assert np.ma.allequal(found, values)
    assert np.ma.count_masked(found) <= 2 * 9
