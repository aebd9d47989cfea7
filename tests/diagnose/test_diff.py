"""Diff finds any one changed cell, and nothing where nothing changed."""

import json
import shutil
from unittest import mock

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.api.diff import diff
from explorer.api.rewrite import rewrite
from explorer.diagnose.diff import values as diff_values
from explorer.diagnose.diff.files import merged_tree
from tests.helpers import strategies


def pair(folder, first, second, attrs=({}, {}), **options):
    paths = folder / "a.h5", folder / "b.h5"
    for path, values, named in zip(paths, (first, second), attrs, strict=True):
        with h5py.File(path, "w") as file:
            file.create_dataset("v", data=values, **options).attrs.update(named)
    return paths


@given(st.data(), strategies.shapes, st.sampled_from(strategies.NUMBER_TYPES))
def test_any_one_changed_cell_is_found(tmp_path_factory, data, shape, dtype):
    folder, values = tmp_path_factory.mktemp("diff"), strategies.noise(shape, dtype, data.draw(st.integers(0, 3)))
    layouts = st.none() | st.tuples(
        strategies.chunk_shapes(shape), st.sampled_from([*strategies.OUR_PIPELINES, ("lzf",)])
    )
    layout, stop = data.draw(layouts), data.draw(st.integers(0, 2 * shape[0]))
    for name, each in (("a.h5", layout), ("b.h5", data.draw(st.just(layout) | layouts))):
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("v", shape, dtype, dcpl=each and strategies.creation_list(*each))[:stop] = values[:stop]
    assert diff(folder / "a.h5", folder / "b.h5", ignore="encoding") == []
    index = data.draw(st.tuples(*(st.integers(0, length - 1) for length in shape)))
    with h5py.File(folder / "b.h5", "r+") as file:
        old = file["v"][index]
        new = file["v"][index] = np.nextafter(old, old.dtype.type(np.inf)) if old.dtype.kind == "f" else old ^ 1
    (found,) = diff(folder / "a.h5", folder / "b.h5", ignore="encoding")
    assert (found.path, found.count, found.index, found.largest) == ("/v", 1, index, abs(new.item() - old.item()))


def test_identical_chunks_are_not_decoded(tmp_path, monkeypatch):
    values, boxes = strategies.noise((40, 50), "f4"), []
    changed = values.copy()
    changed[25, 7] += 1
    read_box = diff_values.read_box
    monkeypatch.setattr(diff_values, "read_box", lambda array, box, job: boxes.append(box) or read_box(array, box, job))
    assert diff(*pair(tmp_path, values, changed, chunks=(10, 10), compression="gzip"))[0].index == (25, 7)
    assert boxes == [np.s_[20:30, 0:10]] * 2


def test_tolerances_and_missing_values_follow_numpy(tmp_path):
    a = np.array([1.0, 100, np.nan, -9, np.inf, 5, np.inf, 0.0])
    b = np.array([1.5, 101, -9, np.nan, np.inf, np.nan, 3, -0.0])
    paths = pair(tmp_path, a, b, ({"_FillValue": -9.0},) * 2)
    for rtol, atol in ((0, 0), (0.02, 0), (0, 0.5), (1, 1)):
        expected = ~np.isclose(np.where(a == -9, np.nan, a), np.where(b == -9, np.nan, b), rtol, atol, equal_nan=True)
        (found,) = diff(*paths, rtol=rtol, atol=atol)
        assert (found.count, found.index, found.largest) == (expected.sum(), (6,), np.inf)
    with pytest.raises(explorer.ExplorerError, match="rtol"):
        diff(*paths, rtol=-1)


@pytest.mark.parametrize(
    ("first", "second", "attrs", "count"),
    [
        (np.array([2, 4], "i2"), np.array([1, 2], "f4"), ({"scale_factor": 0.5}, {}), 0),
        (np.array([2, 4], "i2"), np.array([2, 4], "i2"), ({"scale_factor": 0.5}, {}), 2),
        ([1, 2], [0, 24], ({"units": "days since 2000-01-01"}, {"units": "hours since 2000-01-02"}), 0),
        ([1, 2], [1, 2], ({"units": "days since 2000-01-01"}, {"units": "days since 2000-01-02"}), 2),
        (np.array([b"a", b"\xff"]), np.array([b"a", b"\xfe"]), ({}, {}), 1),
        (np.array(["a", "b"], h5py.string_dtype()), np.array([b"a", b"b"]), ({}, {}), 0),
        (np.array([(1, np.nan), (2, 3)], "i4,f8"), np.array([(1, np.nan), (2, 4)], "i4,f8"), ({}, {}), 1),
        (np.array([1j, 2]), np.array([1j, 2j]), ({}, {}), 1),
        ([True, False], [True, True], ({}, {}), 1),
        (1.0, 2.0, ({}, {}), 1),
        ("one", "two", ({}, {}), 1),
        ([1, 2], [b"1", b"2"], ({}, {}), 2),
    ],
)
def test_physical_values_of_each_kind(tmp_path, first, second, attrs, count):
    found = diff(*pair(tmp_path, first, second, attrs, chunks=True if np.ndim(first) else None))
    assert sum(each.count for each in found if each.kind == "values") == count


def test_command_and_merged_tree(h5nc, tmp_path):
    a, b = tmp_path / "a.nc", tmp_path / "b.nc"
    with netCDF4.Dataset(a, "w") as file:
        file.createDimension("x", 3)
        file.createVariable("same", "S1", ("x",))[:] = [b"a", b"b", b"c"]
        file.createGroup("run").createVariable("v", "f4", ("x",))[:] = [1, 2, 3]
        file.count = np.int16(1)
    shutil.copy(a, b)
    assert h5nc("diff", a, b)[:2] == (0, b"")
    with netCDF4.Dataset(b, "a") as file:
        file["run/v"][1:] = [2.5, 7]
        file.createGroup("new").createGroup("deeper")
        file.count = np.int32(1)
    status, output, _ = h5nc("diff", a, b, "--json")
    found = json.loads(output)
    assert status == 1
    assert [(each["path"], each["kind"]) for each in found] == [
        ("/", "attribute"),
        ("/new", "tree"),
        ("/run/v", "values"),
    ]
    assert (found[2]["count"], found[2]["largest"], found[2]["index"]) == (2, 4, [2])
    assert h5nc("diff", a, tmp_path / "absent.nc")[0] == 2
    rows = merged_tree(*(explorer.open(each).file.snapshot() for each in (a, b)), diff(a, b))
    assert [(row.path, row.sides, row.inside) for row in rows] == [
        ("/run", "both", True),
        ("/new", "second", False),
        ("/same", "both", False),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "cases/hdf5_types.h5",
        "cases/dimensions.nc",
        "cases/text.nc",
        "cases/links.h5",
        "corpus/argo/13857_prof.nc",
        "corpus/hdfview/tattr2.h5",
    ],
)
def test_a_rewrite_differs_in_encoding_only(shared, tmp_path, name):
    rewrite(shared / name, tmp_path / "out", level=1)
    assert {each.kind for each in diff(shared / name, tmp_path / "out")} <= {"encoding"}


def test_copies_of_one_file_can_differ_in_the_files_that_they_link_to(tmp_path):
    for folder, text in (("a", b"\xe9"), ("b", b"\xe8")):
        (tmp_path / folder).mkdir()
        with h5py.File(tmp_path / folder / "data.h5", "w") as file:
            file.create_group("g/inner").attrs["site"] = np.bytes_(text)
    with h5py.File(tmp_path / "a/master.h5", "w") as file:
        file["g"] = h5py.ExternalLink("data.h5", "/g")
    shutil.copy(tmp_path / "a/master.h5", tmp_path / "b")
    (found,) = diff(tmp_path / "a/master.h5", tmp_path / "b/master.h5")
    assert (found.path, found.kind, found.name) == ("/g/inner", "attribute", "site")


def test_a_hard_link_that_points_elsewhere_is_followed(tmp_path):
    for name, target in (("a.h5", "run1"), ("b.h5", "run2")):
        with h5py.File(tmp_path / name, "w") as file:
            file["run1/x"], file["run2/x"] = [1, 2], [1, 9]
            file["selected"], file["run1/loop"] = file[target], file["/"]
    found = diff(tmp_path / "a.h5", tmp_path / "b.h5")
    assert [(each.path, each.kind, each.first, each.second) for each in found if "loop" not in each.path] == [
        ("/selected", "tree", "/run1", "/run2"),
        ("/selected/x", "values", "2", "9"),
    ]


@pytest.mark.parametrize("fill", [0, 5])
@pytest.mark.parametrize("chunks", [(None, None), (None, (64, 64)), ((100, 30), (64, 64))])
def test_storage_that_was_never_written_is_not_read(tmp_path, monkeypatch, chunks, fill):
    shape, cells, read_box = (2**17, 2**17), [], diff_values.read_box
    for name, sides, value in zip(("a.h5", "b.h5"), chunks, (0, fill), strict=True):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("v", shape, "i2", chunks=sides, fillvalue=value)
    if chunks[1]:
        with h5py.File(tmp_path / "b.h5", "r+") as file:
            file["v"][70_000, 5] = 9

    def counting(array, box, job):
        cells.append(np.prod([part.stop - part.start for part in box]))
        assert sum(cells) < 2**27
        return read_box(array, box, job)

    monkeypatch.setattr(diff_values, "read_box", counting)
    found = [(each.count, each.index) for each in diff(tmp_path / "a.h5", tmp_path / "b.h5", ignore="encoding")]
    count = 2**34 if fill else 1 if chunks[1] else 0
    assert found == ([(count, (70_000, 5) if chunks[1] else (0, 0))] if count else [])


@given(st.data(), strategies.shapes)
def test_partly_written_variables_differ_where_h5py_says(tmp_path_factory, data, shape):
    folder, values = tmp_path_factory.mktemp("diff"), []
    for name in ("a.h5", "b.h5"):
        chunks, fill = data.draw(st.none() | strategies.chunk_shapes(shape)), data.draw(st.integers(0, 1))
        box = tuple(slice(*sorted(data.draw(st.tuples(*[st.integers(0, length)] * 2)))) for length in shape)
        with h5py.File(folder / name, "w") as file:
            layout = chunks and strategies.creation_list(chunks, ())
            file.create_dataset("v", shape, "i2", dcpl=layout, fillvalue=fill)[box] = 1
            values.append(file["v"][...])
    with mock.patch.object(diff_values, "_TILE_BYTES", data.draw(st.sampled_from([64, 2**20]))):
        found = [(each.count, each.index) for each in diff(folder / "a.h5", folder / "b.h5", ignore="encoding")]
    unequal = np.argwhere(values[0] != values[1]).tolist()
    assert found == ([(len(unequal), tuple(unequal[0]))] if unequal else [])


@pytest.mark.parametrize("name", ["cases/text.nc", "cases/dimensions.nc", "cases/hdf5_types.h5"])
def test_a_copy_that_changes_nothing_is_the_same(shared, tmp_path, name):
    rewrite(shared / name, tmp_path / "out")
    assert diff(shared / name, tmp_path / "out") == []


def test_a_byte_that_is_no_text_differs_from_its_escape(tmp_path):
    assert [each.kind for each in diff(*pair(tmp_path, np.array([b"\xff"], "S4"), np.array([b"\\xff"])))] == ["values"]


def test_the_sign_of_a_zero_in_a_ragged_row(tmp_path):
    paths = tmp_path / "a.h5", tmp_path / "b.h5"
    for path, zero in zip(paths, (0.0, -0.0), strict=True):
        with h5py.File(path, "w") as file:
            file.create_dataset("v", (2,), h5py.vlen_dtype("f4"))[0] = [1, zero]
    assert [each.name for each in diff(*paths)] == ["stored values"]
