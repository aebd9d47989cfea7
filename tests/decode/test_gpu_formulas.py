"""Selections and formulas on the GPU device, against NumPy on the values that were written."""
# ruff: noqa: F811

import h5py
import numpy as np
import pytest

import explorer
from explorer.compute.binning import bin_selection
from tests.helpers.cards import card  # noqa: F401
from tests.helpers.gpu_files import walk

SHAPE = (6, 40, 50)
A = np.where(walk(SHAPE, seed=1) == 3, np.nan, walk(SHAPE, "f4") / 7).astype("f4")
B = np.where(walk(SHAPE, seed=2) == 7, np.nan, walk(SHAPE, seed=2) * 0.5)
QC = walk(SHAPE, "i1", seed=3) % 4
with np.errstate(all="ignore"):
    RATIO = A / B


@pytest.fixture(scope="module")
def store(card, tmp_path_factory):
    with h5py.File(path := tmp_path_factory.mktemp("formulas") / "v.h5", "w") as file:
        options = {"compression": "gzip", "shuffle": True}
        file.create_dataset("a", data=A.astype(">f4"), chunks=(2, 20, 25), **options)
        file.create_dataset("b", data=walk(SHAPE, seed=2), chunks=(3, 7, 50), **options)
        file.create_dataset("qc", data=QC, chunks=(1, 40, 50), **options)
        file["b"].attrs.update(scale_factor=0.5, _FillValue=np.int16(7))
        file["qc"].attrs.update(_FillValue=np.int8(3), flag_masks=np.int8([1, 2]), flag_meanings="ice cloud")
        for variable in file.values():
            for dim, name in zip(variable.dims, "tyx", strict=True):
                dim.label = name
    return explorer.open(path, device="gpu")


def served_by(variable):
    return variable._with_array(lambda array: bin_selection(array, array.select(), (3,) * variable.ndim).device)


@pytest.mark.parametrize(
    ("formula", "expected", "device"),
    [
        ("b[::-2, [30, 5, 30], 7]", B[::-2, [30, 5, 30], 7], "GPU"),
        ("a * 1.8 + 32", A * 1.8 + 32, "GPU"),
        ("hypot(a, a[0])[1:, ::-1]", np.hypot(A, A[0])[1:, ::-1], "GPU"),
        ("(a / b).where(qc == 0)", np.where(QC == 0, RATIO, np.nan), "GPU"),
        ("where(qc.flag('cloud'), b, 0).fillna(-1)", np.nan_to_num(np.choose(QC, [0, 0, B, np.nan]), nan=-1), "GPU"),
        ("(a > 0) & (b < 2)", np.where(np.isnan(A + B), np.nan, (A > 0) & (B < 2)), "GPU"),
        ("(b - b.max('t')).astype('float32')", (B - np.fmax.reduce(B)).astype("f4"), "GPU"),
        ("qc * 100", np.where(QC == 3, np.nan, QC * 100.0), "CPU + GPU"),
        ("a.rolling(t=2).max()[1:]", np.maximum(A[1:], A[:-1]), "CPU + GPU"),
        ("a * 1e-20 * 1e-20", A * 1e-20 * 1e-20, "CPU + GPU"),
    ],
)
def test_a_formula_gives_numpy_s_values(store, formula, expected, device):
    variable = store.compute(formula)
    assert served_by(variable) == device
    found = variable[...]
    np.testing.assert_array_equal(np.ma.filled(found.astype(expected.dtype), np.nan), expected)
    np.testing.assert_array_equal(variable.astype("float64").min(0)[...], np.fmin.reduce(expected))


def test_functions_agree_to_rounding(store):
    variable = store.compute("exp(a) + sin(b) ** 2")
    assert served_by(variable) == "GPU"
    np.testing.assert_allclose(variable[...], np.exp(A) + np.sin(B) ** 2, rtol=1e-6)


def test_a_mistake_is_reported_as_on_the_cpu(store):
    with pytest.raises(explorer.ExplorerError, match="does not fit uint8"):
        store.compute("b.astype('uint8')").stats()
    assert not store.device.notice
