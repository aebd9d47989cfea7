"""MATLAB 7.3's empties, handles, text, cells, structs and sparse matrices."""

import json

import h5py
import numpy as np
import pytest
from scipy import sparse

import explorer
from explorer.errors import ExplorerError
from explorer.ui.tree import Contents
from explorer.views.code import values_code
from tests.helpers.drawing import frame_of
from tests.helpers.table_files import Matlab

MATRIX = np.array([[1.0, 0, 3], [0, 0, 6]])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("matlab") / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        mat, stored = Matlab(file), sparse.csc_array(MATRIX)
        mat.add("nothing", np.uint64([0, 7]), empty=1)
        mat.add("handle", np.uint32([[0xDD000000, *[1] * 60]]), "datetime", object_decode=3)
        mat.text("word", "h😀é")
        mat.text("lines", "ab", "cd")
        mat.add("truth", np.uint8([[1, 0]]), "logical")
        mat.add("z", np.array([[(1, -2)]], [("real", "f4"), ("imag", "f4")]), "single")
        mat.add("dense", MATRIX)
        mat.add("thin", None, sparse=2).update(data=stored.data, ir=stored.indices, jc=stored.indptr)
        mat.add("zeros", None, sparse=2).update(jc=[0, 0, 0])
        point = mat.add(mat.hidden(), None, "struct")
        number, large = mat.add(f"{point.name}/x", np.array([[2.5]])), mat.add(mat.hidden(), np.ones((9, 4)))
        mat.add("cell", mat.row_of(file["word"], point, large, file["nothing"]), "cell")
        people = mat.add("people", None, "struct")
        people.update(name=mat.row_of(file["word"], file["lines"]).T, age=mat.row_of(number, file["truth"]).T)
        order = np.array([np.array(list(name), "S1") for name in ("name", "age")], object)
        people.attrs.create("MATLAB_fields", order, dtype=h5py.vlen_dtype("S1"))
        loop = mat.add("loop", mat.row_of(number), "cell")
        loop[0, 0] = loop.ref
    return path


def test_empties_and_handles_are_not_data(path):
    with explorer.open(path) as store:
        assert (store["nothing"].shape, store["nothing"].stats().count) == ((7, 0), 0)
        assert store["nothing"].raw[:].tolist() == [0, 7]
        with pytest.raises(ExplorerError, match="datetime object"):
            store["handle"].stats()
    assert frame_of(path, "/handle").drawn.text == "<MATLAB datetime object, not decoded>"
    assert frame_of(path).request.view.path in ("/dense", "/thin")


def test_text_truth_values_and_complex_numbers(path):
    with explorer.open(path) as store:
        assert (store["word"][...], store["lines"][:].tolist()) == ("h😀é", ["ab", "cd"])
        assert (store["truth"].dtype, store["truth"][:, 0].tolist()) == (bool, [True, False])
        assert (store["z"].dtype, store["z"][0, 0]) == (np.complex64, 1 - 2j)


def test_a_sparse_matrix_lies_as_the_dense_one_does(path):
    with explorer.open(path) as store:
        assert store["thin"][...].tolist() == store["dense"][...].tolist() == MATRIX.T.tolist()
        assert store["zeros"][...].tolist() == [[0, 0], [0, 0]]
    assert frame_of(path, "/thin", kind="table").drawn.rows[1] == ["0.0", "0.0", "6.0"]


def test_cells_and_structs_show_their_contents(path, h5nc):
    with explorer.open(path) as store:
        word, point, large, nothing = store["cell"][:, 0]
        assert (word, point, large.shape, nothing.size) == ("h😀é", {"x": 2.5}, (4, 9), 0)
        rows = {row["name"]: row for row in Contents(store.file.snapshot()).rows("/", 0, 30)}
        assert rows["cell"]["detail"].startswith("4 × 1 · cell · 'h😀é', (x: 2.5)")
        with pytest.raises(ExplorerError, match="hold themselves"):
            store["loop"][...]
    assert frame_of(path, "/cell").drawn.rows == [["'h😀é'", "(x: 2.5)", "9 × 4 double at /#refs#/r1", "[]"]]
    assert frame_of(path, "/people").drawn.columns == ["name", "age"]
    assert json.loads(h5nc("export", path, "people")[1]) == [
        {"name": "h😀é", "age": 2.5},
        {"name": ["ab", "cd"], "age": [True, False]},
    ]


def test_each_of_many_cells_has_its_own_contents(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w") as file:
        mat = Matlab(file)
        nodes = [mat.text(mat.hidden(), f"item {number}") for number in range(12)]
        file["again"] = nodes[9]
        cell = mat.add("cell", mat.row_of(*nodes), "cell")
        paths = [file[each].name for each in cell[:, 0]]
    with explorer.open(tmp_path / "a.mat") as store:
        assert store["cell"][:, 0].tolist() == [f"item {number}" for number in range(12)]
        assert store["cell"].raw[:, 0].tolist() == paths


def test_copied_code_gives_the_decoded_values(path):
    found = {}
    exec(values_code(frame_of(path, "/lines")), found)
    assert found["values"].tolist() == ["ab", "cd"]


@pytest.mark.parametrize(("version", "wanted"), [(4, [["a", "bé"], ["", "😀 five"]]), (9, None)])
def test_the_text_of_a_string_object(tmp_path, version, wanted):
    text = np.frombuffer("abé😀 five".encode("utf-16-le").ljust(24, b"\0"), "<u8")
    words = np.concatenate([np.uint64([1, 2, 2, 2, 1, 2, 2**64 - 1, 7]), text])
    # The header, an empty block and one of a single property, and then an empty object and the one that has it.
    table = np.array([version, 0, 40, 40, 64, 112, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, *[0] * 6, 1, 0, 0, 1, 0, 1], "<u4")
    with h5py.File(tmp_path / "a.mat", "w") as file:
        mat = Matlab(file)
        cells = (mat.add(mat.hidden(), each[None], each.dtype.name) for each in (table.view("u1"), words[:2], words))
        file["#subsystem#/MCOS"] = mat.row_of(*cells)
        mat.add("names", np.uint32([[0xDD000000, 2, 1, 1, 1, 1]]), "string", object_decode=3)
    names = explorer.open(tmp_path / "a.mat")["names"]
    if wanted:
        assert (names[...].tolist(), names[1, 1]) == (wanted, wanted[1][1])
    else:
        assert names[...] == "<MATLAB string object, not decoded>"


def test_info_lists_contents_and_not_what_stands_for_them(path, h5nc):
    listed = h5nc("info", path)[1].decode()
    assert "h😀é" in listed and "7 × 0" in listed and "sparse float64" in listed
    assert " r0" not in listed and " r0" in h5nc("info", path, "#refs#")[1].decode()
