"""HDF4 files that pyhdf wrote."""

import gzip

import netCDF4
import numpy as np
import pyhdf.V
import pyhdf.VS  # noqa: F401
import pytest
from pyhdf.HDF import HC, HDF
from pyhdf.SD import SD, SDC

import explorer
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.source import LocalSource

STORED = np.arange(24, dtype=np.int16).reshape(4, 6) * 100
CORE = 'OBJECT = SHORTNAME\n NUM_VAL = 1\n VALUE = "{}"\nEND_OBJECT = SHORTNAME'
TILE = """GROUP=GridStructure
GROUP=GRID_1
GridName="Tile"
XDim=6
YDim=4
UpperLeftPointMtrs=(0.000000,5559752.598333)
LowerRightMtrs=(1111950.519667,4447802.078667)
Projection=GCTP_SNSOID
ProjParams=(6371007.181000,0,0,0,0,0,0,0,0,0,0,0,0)
SphereCode=-1
GROUP=DataField
OBJECT=DataField_1
DataFieldName="v"
DimList=("YDim","XDim")
END_OBJECT=DataField_1
END_GROUP=DataField
END_GROUP=GRID_1
END_GROUP=GridStructure
"""
SWATH = """GROUP=SWATH_1
SwathName="Pass"
OBJECT=Map_1\nGeoDimension="coarse"\nDataDimension="fine"\nOffset=0\nIncrement=2\nEND_OBJECT=Map_1
OBJECT=Geo_1\nGeoFieldName="Longitude"\nDimList=("scan","coarse")\nEND_OBJECT=Geo_1
OBJECT=Geo_2\nGeoFieldName="Latitude"\nDimList=("scan","coarse")\nEND_OBJECT=Geo_2
OBJECT=Data_1\nDataFieldName="v"\nDimList=("scan","fine")\nEND_OBJECT=Data_1
END_GROUP=SWATH_1
"""


def write(path, datasets, root=None, prepare=lambda dataset: None):
    file = SD(str(path), SDC.WRITE | SDC.CREATE)
    for name, text in (root or {}).items():
        setattr(file, name, text)
    for name, values, attrs in datasets:
        dataset = file.create(name, {"i": SDC.INT16, "f": SDC.FLOAT64}[values.dtype.kind], values.shape)
        prepare(dataset)
        dataset[:] = values
        for key, value in attrs.items():
            dataset.setfillvalue(value) if key == "_FillValue" else setattr(dataset, key, value)
        dataset.endaccess()
    file.end()
    return path


@pytest.mark.parametrize(
    ("product", "attrs", "expected"),
    [
        ("MOD04_L2", {"scale_factor": 0.01, "add_offset": -15000.0}, 0.01 * (STORED + 15000.0)),
        ("MOD13A2", {"scale_factor": 10000.0, "add_offset": 0.0}, STORED / 10000),
        ("MOD09GA", {"scale_factor": 25.0}, STORED * 25.0),
        ("MOD11A1", {"scale_factor": 0.002, "add_offset": 0.49}, STORED * 0.002 + 0.49),
        ("", {"scale_factor": 10000.0, "units": "reflectance"}, STORED / 10000),
        ("", {"scale_factor": 100.0, "units": "Pa"}, STORED * 100.0),
    ],
)
def test_physical_values_also_after_a_rewrite(tmp_path, h5nc, product, attrs, expected):
    path = write(
        tmp_path / "a.hdf", [("v", STORED, attrs | {"_FillValue": 300})], {"CoreMetadata.0": CORE.format(product)}
    )
    expected = np.where(STORED == 300, np.nan, expected)
    np.testing.assert_allclose(explorer.open(path)["v"][...], expected)
    np.testing.assert_allclose(explorer.open(path)["v"].to_xarray(), expected)
    assert h5nc("rewrite", path, tmp_path / "a.nc")[0] == 0
    assert b"cells differ" not in h5nc("diff", path, tmp_path / "a.nc")[1]
    with netCDF4.Dataset(tmp_path / "a.nc") as copy:
        np.testing.assert_allclose(copy["v"][:].filled(np.nan), expected)


def test_scales_tables_and_repeated_names(tmp_path):
    def prepare(dataset):
        dataset.setcompress(SDC.COMP_DEFLATE, 1)
        dataset.dim(0).setname("row")
        dataset.dim(0).setscale(SDC.FLOAT32, [1, 2, 4, 8])

    path = write(tmp_path / "a.hdf", [("v", STORED, {}), ("v", -STORED, {})], prepare=prepare)
    file = HDF(str(path), HC.WRITE)
    tables = file.vstart()
    table = tables.create("sites", [("name", HC.CHAR8, 5), ("at", HC.FLOAT32, 2)])
    table.write([["ab", [1, 2]], ["cdefg", [3, 4]]])
    table.detach(), tables.end(), file.close()
    for source in (path, gzip.compress(path.read_bytes())):
        store = explorer.open(source)
        np.testing.assert_array_equal([store["v"][...], store["v_2"][...]], [STORED, -STORED])
        assert store["v"].coords["row"][...].tolist() == [1, 2, 4, 8]
        assert store["sites/name"][...].tolist() == ["ab", "cdefg"]
        assert store["sites/at"][1].tolist() == [3, 4]


def test_the_tiles_of_a_compressed_dataset_in_any_order(tmp_path):
    values = (np.arange(5 * 1100 * 1000) // 1000).astype("i2").reshape(5, 1100, 1000)
    path = write(tmp_path / "a.hdf", [("v", values, {})], prepare=lambda each: each.setcompress(SDC.COMP_DEFLATE, 1))
    variable = explorer.open(path)["v"]
    for index in (2, 0, 4, 1, 3):
        np.testing.assert_array_equal(variable[index], values[index])


def test_an_eos_grid_is_placed(tmp_path):
    path = write(tmp_path / "a.hdf", [("v", STORED, {})], {"StructMetadata.0": TILE})
    lon, lat = explorer.open(path)["v"].lonlat((0, 5))
    # This tile spans 50°N to 40°N, and 10° of the equator's length eastwards.
    assert (lon, lat) == pytest.approx((10 * 5.5 / 6 / np.cos(np.radians(48.75)), 48.75))


def test_an_eos_swath_with_coarser_places(tmp_path):
    lat, lon = np.meshgrid([0.0, 0.1, 0.2, 0.3], [20.0, 22.0, 24.0], indexing="ij")
    datasets = [("v", STORED, {}), ("Longitude", lon, {}), ("Latitude", lat, {})]
    path = write(tmp_path / "a.hdf", datasets, {"StructMetadata.0": SWATH})
    assert explorer.open(path)["v"].lonlat((1, 3)) == pytest.approx((23, 0.1), abs=1e-3)


def test_external_data_stays_inside_the_served_folder(tmp_path):
    (served := tmp_path / "served").mkdir()
    outside = str(tmp_path / "outside.bin")
    path = write(served / "a.hdf", [("v", STORED, {})], prepare=lambda dataset: dataset.setexternalfile(outside))
    np.testing.assert_array_equal(explorer.open(path)["v"][...], STORED)
    with pytest.raises(explorer.ExplorerError, match="outside the served folder"):
        File(LocalSource(str(path)), Confinement(str(served))).snapshot()
    with pytest.raises(explorer.ExplorerError, match="only read for a plain local file"):
        explorer.open(path.read_bytes())


def test_tables_with_taken_names_and_the_attributes_of_a_swath(tmp_path):
    path = write(tmp_path / "a.hdf", [("v", STORED, {})])
    file = HDF(str(path), HC.WRITE)
    tables, groups = file.vstart(), file.vgstart()
    for rows in ([[1, 2]], [[3, 4], [5, 6]]):
        table = tables.create("v", [("p", HC.INT32, 1), ("q", HC.INT32, 1)])
        table.write(rows)
        table.detach()
    swath, factor = groups.create("Pass"), tables.create("v.factor", [("AttrValues", HC.FLOAT32, 1)])
    swath.attr("note").set(HC.CHAR8, "night")
    factor._class = "Attr0.0"
    factor.write([[100.0]])
    swath.insert(factor)
    factor.detach(), swath.detach(), groups.end(), tables.end(), file.close()
    store = explorer.open(path)
    assert list(store) == ["v", "v_2", "v_3"]
    assert (store["v_2/q"][...].tolist(), store["v_3/q"][...].tolist()) == ([2], [4, 6])
    assert dict(store.attrs) == {"Pass.note": "night", "Pass.v.factor": 100}


def test_a_table_takes_the_fill_value_that_its_swath_states(tmp_path):
    file = HDF(str(write(tmp_path / "a.hdf", [("v", STORED, {})])), HC.WRITE)
    tables, groups = file.vstart(), file.vgstart()
    swath = groups.create("Pass")
    for name, kind, rows in (("Time", "", [[5.0], [-9999.0]]), ("_FV_Time", "Attr0.0", [[-9999.0]])):
        table = tables.create(name, [("Time", HC.FLOAT64, 1)])
        table._class = kind
        table.write(rows)
        swath.insert(table), table.detach()
    swath.detach(), groups.end(), tables.end(), file.close()
    np.testing.assert_array_equal(explorer.open(tmp_path / "a.hdf")["Time"][...], [5, np.nan])


def granule(folder, day, tile=TILE):
    stated = {"RANGEBEGINNINGDATE": f"2024-01-0{day}", "RANGEBEGINNINGTIME": "10:35:00.000000"}
    core = "".join(
        f'OBJECT = {key}\n NUM_VAL = 1\n VALUE = "{text}"\nEND_OBJECT = {key}\n' for key, text in stated.items()
    )

    def prepare(dataset):
        dataset.dim(0).setname("YDim:Tile"), dataset.dim(1).setname("XDim:Tile")

    root = {"CoreMetadata.0": core, "StructMetadata.0": tile}
    return write(folder / f"{9 - day}.hdf", [("v", STORED + np.int16(day), {})], root, prepare)


def test_granules_join_by_the_time_in_their_metadata(tmp_path):
    paths = [granule(tmp_path, day) for day in (1, 2, 3)]
    variable = explorer.open(tmp_path)["v"]
    assert variable[:, 0, 0].tolist() == [1, 2, 3]
    assert variable.coords["time"][0] == np.datetime64("2024-01-01T10:35")
    np.testing.assert_array_equal(variable.lonlat(2), explorer.open(paths[0])["v"].lonlat())
    copy = explorer.open(explorer.rewrite(paths, tmp_path / "all.nc").path)["v"]
    np.testing.assert_array_equal(copy.lonlat(2), explorer.open(paths[0])["v"].lonlat())


def test_granules_of_other_tiles_do_not_join(tmp_path):
    granule(tmp_path, 1), granule(tmp_path, 2)
    granule(
        tmp_path, 3, TILE.replace("(0.000000,", "(1111950.519667,").replace("(1111950.519667,444", "(2223901.0,444")
    )
    with pytest.raises(explorer.ExplorerError, match="mismatched grid"):
        explorer.open(tmp_path)


def test_nothing_false_is_said_of_a_compressed_reflectance(tmp_path, h5nc):
    datasets = [("refl", STORED, {"scale_factor": 10000.0})]
    path = write(tmp_path / "a.hdf", datasets, prepare=lambda each: each.setcompress(SDC.COMP_DEFLATE, 1))
    described = h5nc("info", path, "refl")[1].decode()
    assert "Logical size" in described and "Stored size" not in described
    assert b"variables of unknown size" in h5nc("explain", "sizes", path)[1]
    assert b"readers-differ: its scale_factor" in h5nc("check", path)[1]


@pytest.mark.parametrize("name", ["b.hdf4", "b.nc.gz", "b.grib2"])
def test_a_copy_is_not_named_as_a_format_that_it_lacks(tmp_path, name):
    with pytest.raises(explorer.ExplorerError, match="only read"):
        explorer.rewrite(write(tmp_path / "a.hdf", [("v", STORED, {})]), tmp_path / name)
