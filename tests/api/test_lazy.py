"""A lazy variable does all that a stored one does."""

import io
import pickle

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import explorer
from explorer import formats
from explorer.compute.labels import Labels, held
from explorer.decode.array import Array
from explorer.hosts.demo import write_demo
from explorer.views.scene import Scene
from tests.helpers import grids


@pytest.fixture(scope="module")
def climate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lazy")
    write_demo(folder)
    return folder / "climate.nc"


def formula(of):
    return (np.hypot(of["u10"], of["v10"]) * of["t2m"]).isel(time=[5, 2, 3], lat=slice(100, 20, -3), lon=slice(7, 50))


def test_it_is_read_measured_and_handed_on(climate):
    with explorer.open(climate) as store, xr.open_dataset(climate) as dataset:
        ours, theirs = formula(store), formula(dataset).load()
        assert (ours.dims, ours.shape, ours.dtype) == (theirs.dims, theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours[1, ::2], theirs[1, ::2], 1e-6)
        assert ours.stats().mean == pytest.approx(float(theirs.mean()), 1e-5)
        np.testing.assert_array_equal(ours.coords["time"][...], theirs["time"])
        np.testing.assert_array_equal(ours.lonlat((0, slice(None), 0))[1], theirs["lat"])
        handed = [ours.to_xarray(), ours.to_dask()]
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours))[...], ours[...])
    xr.testing.assert_allclose(pickle.loads(pickle.dumps(handed[0])), theirs)
    np.testing.assert_allclose(handed[1].compute(), theirs, 1e-6)


def test_it_is_exported(climate, tmp_path):
    with explorer.open(climate) as store, xr.open_dataset(climate) as dataset:
        ours, theirs = formula(store), formula(dataset).load()
        np.testing.assert_allclose(np.load(io.BytesIO(formats.encode(ours, "npy"))), theirs, 1e-6)
        assert formats.encode(ours, "csv", tidy=True).splitlines()[0] == b"time,lat,lon,product"
        (tmp_path / "out.nc").write_bytes(formats.encode(ours, "netcdf"))
    with xr.open_dataset(tmp_path / "out.nc") as written:
        xr.testing.assert_allclose(written["product"], theirs)
        assert ours.formula in written.attrs["history"]


def test_it_is_explored(climate):
    with explorer.open(climate) as store:
        celsius = store["t2m"].isel(time=3).to_units("degC")
        app = explorer.explore(celsius)
        assert app.view.kind == "map"
        np.testing.assert_array_equal(app.selection, celsius[...])
        app.session.close()


@pytest.mark.parametrize("kind", grids.GRIDS)
def test_its_cells_keep_their_places(kind, tmp_path):
    file, path, values, lon, lat = vars(grids.write_grid(tmp_path / "grid.nc", kind)).values()
    with explorer.open(file) as store:
        stored = store[path]
        part = (stored + stored).isel({stored.dims[-1]: slice(1, None)})
        np.testing.assert_array_equal(part[...], 2 * values[..., 1:])
        np.testing.assert_allclose(part.lonlat(), (lon[..., 1:], lat[..., 1:]), atol=0.02)
        assert part._with_array(lambda array: Scene.of(array).geometry)


def write(path, values):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", len(values))
        file.createVariable("v", "f8", ("x",))[:] = values


def test_it_follows_its_file(tmp_path):
    write(tmp_path / "a.nc", [1, 2])
    with explorer.open(tmp_path / "a.nc") as store:
        doubled = store["v"] * 2
        before = doubled.to_xarray()
        assert doubled[...].tolist() == [2, 4]
        write(tmp_path / "b.nc", [3, 4, 5])
        (tmp_path / "b.nc").replace(tmp_path / "a.nc")
        assert doubled[...].tolist() == [6, 8, 10]
        with pytest.raises(explorer.ExplorerError, match="has changed"):
            before.load()


def test_the_edges_of_bins_become_centres(tmp_path):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file.update({"data/counts": [5, 7], "data/energy": [0.0, 2.0, 4.0]})
        file["data"].attrs.update(NX_class="NXdata", signal="counts", axes="energy")
    with explorer.open(tmp_path / "a.nxs") as store:
        found = (store["data/counts"].sel(energy=slice(2, 4)) * 2).to_xarray()
    assert (found.values.tolist(), found["energy"].values.tolist()) == ([14], [3])


def test_dimensions_can_be_dropped_and_replaced(climate):
    with explorer.open(climate) as store:
        labels = Labels.of(Array.at(store.file.snapshot(), "/t2m")).without("time", "lon")
        labels = labels.with_coordinate("season", ["DJF", "JJA"], ("season",))
        scene = Scene.of(labels.attach(held(np.zeros((2, 181))), ("season", "lat")))
        assert [axis.text(1) for axis in scene.axes] == ["JJA", "89.0"]
        assert (scene.units, len(scene.coords.every)) == ("K", 2)


def test_numpy_and_containers_treat_it_as_before(climate):
    with explorer.open(climate) as store:
        lat, lon = store["lat"], store["lon"]
        assert (np.mean(lat), np.max(lat * 2), np.clip(lat, 0, 1).sum()) == (0, 180, 90)
        assert isinstance(np.ones(181) * lat, np.ndarray)
        assert isinstance(xr.DataArray(lat).data, np.ndarray)
        assert {lat: 1, lon: 2}[lon] == 2
        assert lat
        assert lat not in (None, [])
        with pytest.raises(explorer.ExplorerError, match="neither true nor false"):
            bool(lat > 0)
