"""The benchmarks still import, and write their own files in the layouts that docs/performance.md gives."""

import importlib
from pathlib import Path

import h5py
import pytest

from benchmarks import files, reading


@pytest.mark.parametrize("path", sorted(Path(files.__file__).parent.glob("*.py")), ids=lambda path: path.stem)
def test_a_benchmark_imports(path):
    assert importlib.import_module(f"benchmarks.{path.stem}").__doc__


@pytest.mark.parametrize(
    ("name", "scale", "shape", "chunks", "dtype"),
    [
        ("reanalysis.nc", 0.02, (2, 721, 1440), (1, 721, 1440), "i2"),
        ("daily.nc", 0.002, (22, 96, 192), (1, 96, 192), "f4"),
        ("trace.h5", 0.001, (50_000,), (2000,), "f4"),
    ],
)
def test_a_missing_file_is_written_and_then_read_as_h5py_reads_it(tmp_path, name, scale, shape, chunks, dtype):
    path, variable = files.path_of(tmp_path / "new", name, scale=scale), files.VARIABLES[name]
    assert list(path.parent.iterdir()) == [path]
    with h5py.File(path) as file:
        found = file[variable]
        assert (found.shape, found.chunks, found.dtype, found.compression) == (shape, chunks, dtype, "gzip")
    assert reading.agree(reading.with_explorer(path, variable, None), reading.with_h5py(path, variable, None))
