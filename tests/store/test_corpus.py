"""Every public file in ../shared/corpus against h5py, netCDF4 and h5netcdf."""

import json
import math
import warnings

import h5netcdf
import h5py
import hdf5plugin  # noqa: F401
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.formats import plain_json
from explorer.store.tree import walk
from tests.helpers.public_files import CLASSIC, CORPUS, FILES
from tests.helpers.strategies import assert_stored_equal

each_file = pytest.mark.parametrize("name", FILES)


def variables(store):
    return [store[node.path] for node in walk(store.file.snapshot()) if node.kind == "variable"]


def corner(shape):
    """All of a variable, unless it is huge."""
    if math.prod(shape) < 3e7:
        return ...
    return tuple(slice(0, 1 if axis < len(shape) - 2 else 500) for axis in range(len(shape)))


def is_bare_dimension(node):
    return "not a netCDF variable" in str(node.attrs.get("NAME", ""))


def h5py_dataset(file, variable):
    if "\\x" in variable.path:  # Not UTF-8.
        return file[variable.path.encode().decode("unicode_escape").encode("latin-1")]
    renamed = f"{variable.path.rpartition('/')[0]}/_nc4_non_coord_{variable.name}"
    return file[renamed if renamed in file else variable.path]


def h5py_values(dataset, key):
    if dataset.id.get_type().get_class() != h5py.h5t.OPAQUE:
        return dataset[key]
    values = np.empty(dataset.shape, dataset.dtype)
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, dataset.id.get_type())  # h5py needs telling about the tag.
    return values


def assert_equals_h5py(variable, file):
    theirs = h5py_dataset(file, variable)
    key = corner(theirs.shape or ())
    try:
        expected = h5py_values(theirs, key)
    except (OSError, TypeError, ValueError):
        with pytest.raises(explorer.ExplorerError, match=r"filter|type"):
            variable.raw[...]
        return
    if theirs.shape is None:
        assert variable.raw[...].size == 0
    elif theirs.is_virtual and "Therm_6_2" in file.filename:  # Published without its frames.
        with pytest.raises(explorer.DamagedDataError, match="Therm_6_2_000001"):
            variable.raw[key]
    elif variable.raw.shape:
        # We pad a variable to its unlimited dimension, and h5py does not.
        assert_stored_equal(variable.raw[key][tuple(map(slice, expected.shape))], expected, file)
    else:
        found = np.empty((), variable.raw.dtype)
        found[()] = variable.raw[key]
        assert_stored_equal(found, expected, file)


@pytest.mark.parametrize("name", [name for name in FILES if name not in CLASSIC])
def test_stored_values_equal_h5py(shared, name):
    with explorer.open(CORPUS / name) as store, h5py.File(CORPUS / name) as file:
        listed, paths = {node.address for node in walk(store.file.snapshot())}, []
        file.visit(paths.append)
        for node in map(file.get, paths):
            assert ("", h5py.h5o.get_info(node.id).addr) in listed or is_bare_dimension(node)
        for variable in variables(store):
            assert_equals_h5py(variable, file)


def netcdf_variables(group):
    yield from group.variables.values()
    for each in group.groups.values():
        yield from netcdf_variables(each)


@pytest.mark.parametrize("name", [name for name in FILES if name in CLASSIC or name.endswith((".nc", ".nc4"))])
def test_netcdf_variables_equal_netcdf4(shared, name):
    with (
        warnings.catch_warnings(action="ignore"),
        netCDF4.Dataset(CORPUS / name) as file,
        explorer.open(CORPUS / name) as store,
    ):
        assert set(file.variables) | set(file.groups) <= set(store.children)
        for theirs in netcdf_variables(file):
            ours = store[f"{theirs.group().path}/{theirs.name}"]
            assert (ours.raw.shape, ours.raw.dims) == (theirs.shape, theirs.dimensions)
            assert list(ours.attrs) == theirs.ncattrs()
            if isinstance(theirs.datatype, np.dtype):
                theirs.set_auto_chartostring(False)
                if theirs.dtype.kind in "if" and ours.dtype.kind == "f" and not ours.encoding["notes"]:
                    expected = np.ma.array(theirs[...], dtype="f8").filled(np.nan)
                    np.testing.assert_allclose(ours[...], expected, rtol=1e-6)
                theirs.set_auto_maskandscale(False)
                np.testing.assert_array_equal(ours.raw[...], theirs[...])


@pytest.mark.parametrize(
    "name",
    ["geocat/nc4uvt.nc", "xclim/daily_surface_cancities_1990-1993.nc", "open-radar/example_plot_ppi_single_sweep.nc"],
)
def test_dimensions_equal_h5netcdf(shared, name):
    with h5netcdf.File(CORPUS / name) as file, explorer.open(CORPUS / name) as store:
        for theirs in netcdf_variables(file):
            assert (store[theirs.name].raw.dims, store[theirs.name].raw.shape) == (theirs.dimensions, theirs.shape)


@each_file
def test_every_node_describes_itself_and_gives_physical_values(shared, h5nc, name):
    assert h5nc("info", CORPUS / name)[0] == 0
    with explorer.open(CORPUS / name) as store:
        json.loads(plain_json.dumps([node.attrs for node in walk(store.file.snapshot())]))
        for variable in variables(store)[:300]:
            json.loads(plain_json.dumps(variable.encoding))
            try:
                values = variable[tuple(slice(0, 4) for _ in variable.shape)]
            except explorer.ExplorerError as error:
                assert any(cause in str(error) for cause in ("filter", "type", "virtual source"))
            else:
                json.loads(plain_json.dumps(values))
                assert not variable.shape or values.dtype == variable.dtype
