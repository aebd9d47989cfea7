"""The inspector's figures against what h5py says of the same file."""

import json
import math

import h5py
import numpy as np
import pytest
from hypothesis import given, settings

import explorer
from explorer.api import explain
from explorer.api.rewrite import rewrite
from tests.helpers import strategies


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("explain") / "sample.h5", np.random.default_rng(0)
    field = rng.standard_normal((30, 200, 300)).cumsum(axis=2).astype("f4")
    field[:, :70, :120] = 0
    with h5py.File(path, "w") as file:
        file.create_dataset("run/field", data=field, chunks=(1, 200, 300), compression="gzip", compression_opts=1)
        packed = file.create_dataset("packed", (50, 70), ">i2", chunks=(8, 16), shuffle=True, compression="gzip")
        packed[:30] = strategies.noise((30, 70), "i2")
        packed[3, 4:6] = [258, -1]
        packed.attrs.update(scale_factor=0.5, add_offset=10.0, _FillValue=np.int16(-1), units="K")
        file["plain"] = np.arange(1000, dtype="<i4")
        file["deleted"] = np.zeros(50_000, "u1")
        file["last"] = np.zeros(9000, "u1")
        del file["deleted"]
    return path


def test_sizes_add_up_and_tile_the_picture(sample):
    top = explain.sizes(explorer.open(sample))
    leaves = list(top.leaves())
    assert sum(each.stored_bytes for each in leaves) == sample.stat().st_size
    with h5py.File(sample) as file:
        found = {each.path: each.stored_bytes for each in leaves if each.kind == "variable"}
        assert found == {
            path: file[path].id.get_storage_size() for path in ("/run/field", "/packed", "/plain", "/last")
        }
    assert 50_000 <= next(each.stored_bytes for each in leaves if each.kind == "unused") < 55_000
    for each in leaves:
        assert math.prod(each.rectangle[2:]) == pytest.approx(each.stored_bytes / top.stored_bytes)


def test_chunk_map_and_its_reduction(sample, tmp_path):
    expected = np.full((7, 5), np.nan)
    with h5py.File(sample) as file:
        file["packed"].id.chunk_iter(
            lambda chunk: expected.__setitem__((chunk[0][0] // 8, chunk[0][1] // 16), chunk.size)
        )
        offset = file["packed"].id.get_chunk_info_by_coord((8, 32)).byte_offset
    data = bytearray(sample.read_bytes())
    data[offset + 9] ^= 255
    variable = explorer.open(bytes(data))["packed"]
    found = explain.chunk_map(variable, verify=True)
    np.testing.assert_array_equal(found.stored_bytes, expected)
    np.testing.assert_array_equal(found.unwritten, np.isnan(expected))
    assert (np.argwhere(found.damaged).tolist(), found.edges[1].tolist()) == ([[1, 2]], [0, 16, 32, 48, 64, 70])
    reduced = explain.chunk_map(variable, shape=(2, 1))
    assert (reduced.written.tolist(), reduced.unwritten.tolist()) == ([[20], [0]], [[0], [15]])
    assert explain.chunk_map(variable, np.s_[9, 20:40]).stored_bytes.tolist() == [expected[1, 1:3].tolist()]


def test_chunk_map_of_a_vast_grid_is_small(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", (10**6, 10**6), "u1", chunks=(10, 10))[999_999, 0] = 1
    found = explain.chunk_map(explorer.open(tmp_path / "a.h5")["v"], shape=(100, 100))
    assert (np.argwhere(found.written).tolist(), found.unwritten.sum()) == ([[99, 0]], 10**10 - 1)


@settings(max_examples=30)
@given(strategies.keys((50, 70)))
def test_read_cost_counts_the_chunks_of_the_selected_cells(sample, key):
    rows, columns = (strategies.outer(each, key).ravel().tolist() for each in np.indices((50, 70)))
    origins = {(row // 8 * 8, column // 16 * 16) for row, column in zip(rows, columns, strict=True)}
    with h5py.File(sample) as file:
        stored = sum(file["packed"].id.get_chunk_info_by_coord(origin).size for origin in origins)
    cost = explain.read_costs(explorer.open(sample)["packed"], key)[0]
    assert (cost.chunks, cost.read_bytes, cost.wanted_bytes) == (
        len(origins),
        stored,
        2 * len(set(zip(rows, columns, strict=True))),
    )


def test_journey(sample):
    store = explorer.open(sample)
    steps = [(each.name, each.value) for each in explain.journey(store["packed"], (3, 4))]
    assert [name for name, _ in steps[:3]] == ["Stored bytes", "Undo deflate", "Undo shuffle"]
    assert [value for _, value in steps[3:]] == ["01 02", "258", "258", "129.0", "139.0", "139.0"]
    assert [(each.name, each.value) for each in explain.journey(store["packed"], (3, 5))[-2:]] == [
        ("_FillValue", "missing"),
        ("Physical value", "missing"),
    ]
    assert explain.journey(store["packed"], (45, 0))[0].name == "Not written"
    with h5py.File(sample) as file:
        assert f"{file['plain'].id.get_offset() + 4 * 700:,}" in explain.journey(store["plain"], 700)[0].detail


@pytest.mark.parametrize(
    "options",
    [
        {"purpose": "series"},
        {"chunks": (2, 16, 16), "codec": "zstd"},
        {"keep_bits": 5, "shuffle": True},
        {"contiguous": True},
        {"codec": "lzf"},
    ],
)
def test_what_if_lands_near_the_real_rewrite(sample, tmp_path, options):
    estimate = explain.what_if(explorer.open(sample)["run/field"], **options)
    rewrite(sample, tmp_path / "out.h5", **options)
    with h5py.File(sample) as old, h5py.File(tmp_path / "out.h5") as new:
        assert estimate.chunks == new["run/field"].chunks
        assert estimate.stored_bytes == pytest.approx(new["run/field"].id.get_storage_size(), rel=0.15)
        assert estimate.largest_error == np.abs(new["run/field"][...] - old["run/field"][...]).max()


@pytest.mark.parametrize(
    "words", ["sizes", "chunks packed", "cost packed", "cell packed --select 3,4", "what-if packed"]
)
def test_commands(h5nc, sample, words):
    name, *rest = words.split()
    status, output, _ = h5nc("explain", name, sample, *rest)
    assert (status, len(output.splitlines()) > 3) == (0, True)
    assert json.loads(h5nc("explain", name, sample, *rest, "--json")[1])


def test_a_file_without_a_topic_gets_the_list_of_topics(h5nc, sample):
    status, _, errors = h5nc("explain", sample)
    assert status == 2
    assert "sizes, chunks, cost" in errors
