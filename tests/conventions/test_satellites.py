"""HDF-EOS5, GPM and ICESat-2 files, written as their documents describe them. Places come from pyproj."""

import h5py
import numpy as np
import pyproj
import pytest

import explorer
from tests.helpers.drawing import frame_of

FIELD = "/HDFEOS/GRIDS/g/Data Fields/v"
GEOGRAPHIC = {"Projection": "HE5_GCTP_GEO", "UpperLeftPointMtrs": "(-10030000,50000000)"}
GEOGRAPHIC["LowerRightMtrs"] = "(-2030000,44000000)"


def described(kind, name, dims):
    return f'OBJECT=F\n{kind}FieldName="{name}"\nDimList=("{dims}")\nEND_OBJECT=F\n'.replace(" ", '","')


def write(path, text, fields):
    with h5py.File(path, "w") as file:
        for number, start in enumerate(range(0, len(text), 100)):
            file[f"HDFEOS INFORMATION/StructMetadata.{number}"] = np.bytes_(text[start : start + 100])
        file.update(fields)
    return path


def grid(path, dims="YDim XDim", **values):
    lines = "".join(f"{name}={value}\n" for name, value in ({"XDim": 4, "YDim": 3} | values).items())
    text = f'GROUP=GRID_1\nGridName="g"\n{lines}{described("Data", "v", dims)}END_GROUP=GRID_1\n'
    return write(path, text, {FIELD: np.arange(12, dtype="i2").reshape((3, 4) if dims[0] == "Y" else (4, 3))})


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, (-7.5, 49)),
        ({"GridOrigin": "HE5_HDFE_GD_LL"}, (-7.5, 45)),
        ({"GridOrigin": "HE5_HDFE_GD_LR"}, (-5.5, 45)),
        ({"PixelRegistration": "HE5_HDFE_CORNER"}, (-8.5, 50)),
        ({"dims": "XDim YDim"}, (-9.5, 47)),
        ({"UpperLeftPointMtrs": "(-180000000,-90000000)", "LowerRightMtrs": "(180000000,90000000)"}, (-45, -60)),
    ],
)
def test_geographic_grids(tmp_path, more, expected):
    variable = explorer.open(grid(tmp_path / "a.he5", **GEOGRAPHIC | more))[FIELD]
    assert variable.lonlat((0, 1)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "more", "crs"),
    [
        ("SNSOID", {"ProjParams": "(6371007.181,0,0,0,0,0,0,0)", "SphereCode": -1}, "+proj=sinu +R=6371007.181"),
        ("PS", {"ProjParams": "(6378273,-0.006694,0,0,-45000000,70000000,0,0)"}, "EPSG:3411"),
        ("PS", {"ProjParams": "(0,0,0,0,0,-71000000,0,0)", "SphereCode": 12}, "EPSG:3031"),
        ("LAMAZ", {"ProjParams": "(6371228,0,0,0,0,90000000,0,0)"}, "+proj=laea +lat_0=90 +R=6371228"),
        ("CEA", {"ProjParams": "(0,0,0,0,0,30000000,0,0)", "SphereCode": 12}, "EPSG:6933"),
        ("ALBERS", {"ProjParams": "(0,0,29030000,45030000,-96000000,23000000,0,0)", "SphereCode": 8}, "EPSG:5070"),
        ("UTM", {"ZoneCode": -33, "SphereCode": 12}, "EPSG:32733"),
    ],
)
def test_projected_grids(tmp_path, name, more, crs):
    corners = {"UpperLeftPointMtrs": "(400000,2030000)", "LowerRightMtrs": "(440000,2000000)"}
    variable = explorer.open(grid(tmp_path / "a.he5", Projection=f"HE5_GCTP_{name}", **corners, **more))[FIELD]
    assert variable.lonlat((0, 1)) == pytest.approx(pyproj.Proj(crs)(415000, 2025000, inverse=True), abs=1e-4)


@pytest.mark.parametrize("broken", [{"XDim": 5}, {"LowerRightMtrs": "(1,x)"}, {"Projection": "HE5_GCTP_SOM"}])
def test_a_broken_grid_gives_an_image_and_a_note(tmp_path, broken):
    frame = frame_of(grid(tmp_path / "a.he5", **GEOGRAPHIC | broken))
    assert frame.request.view.kind == "image" and "StructMetadata" in frame.drawn.notes[0]


def test_scale_offset_and_missing_value(tmp_path):
    with h5py.File(grid(tmp_path / "a.he5", **GEOGRAPHIC), "a") as file:
        file[FIELD].attrs.update(ScaleFactor=[0.5], Offset=[100.0], MissingValue=np.int16([1]))
    np.testing.assert_array_equal(explorer.open(tmp_path / "a.he5")[FIELD][0, :3], [100, np.nan, 101])


def test_a_swath_is_matched_by_names_and_its_coarse_places_are_interpolated(tmp_path):
    text = 'GROUP=SWATH_1\nSwathName="s"\nOBJECT=M\nGeoDimension="coarse"\nDataDimension="across"\nOffset=1\n'
    text += "Increment=2\nEND_OBJECT=M\n" + described("Data", "v", "level along across")
    fields = {
        "Longitude": ("along coarse", [[179.9, -179.9]] * 4),
        "Latitude": ("along coarse", np.repeat([[0.0], [1], [2], [3]], 2, axis=1)),
        "Altitude": ("level", [5.0, 10, 15, 20]),
        "Time": ("along", 757382410.0 + np.arange(4)),  # 2017 began ten leap seconds after 1993.
    }
    text += "".join(described("Geo", name, dims) for name, (dims, _) in fields.items())
    stored = {f"HDFEOS/SWATHS/s/Geolocation Fields/{name}": values for name, (_, values) in fields.items()}
    path = write(tmp_path / "a.he5", text, stored | {"HDFEOS/SWATHS/s/Data Fields/v": np.zeros((4, 4, 4))})
    with h5py.File(path, "a") as file:
        file["HDFEOS/SWATHS/s/Geolocation Fields/Time"].attrs["Units"] = "s"
    variable = explorer.open(path)["HDFEOS/SWATHS/s/Data Fields/v"]
    lon, lat = variable.lonlat((0, 2))
    np.testing.assert_allclose([lon % 360, lat], [[179.8, 179.9, 180, 180.1], [2] * 4], atol=1e-4)
    assert variable.vertical((1, 2, 3)) == 10
    assert variable.coords["time"][0] == np.datetime64("2017-01-01")


def test_the_scans_of_gpm_have_times(shared):
    (path,) = (shared / "corpus/wradlib").glob("*GPM*")
    with h5py.File(path) as file:
        names = "Year", "Month", "DayOfMonth", "Hour", "Minute", "Second", "MilliSecond"
        parts = [file["NS/ScanTime"][name][80] for name in names]
    expected = np.datetime64("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}".format(*parts))
    assert explorer.open(path)["NS/SLV/zFactorCorrected"].coords["time"][80] == expected


def test_icesat_2_needs_no_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["short_name"] = "ATL03"
        for name, start in {"dist_ph_across": 9, "h_ph": 50, "lat_ph": 70, "lon_ph": -40, "delta_time": 86400}.items():
            file[f"gt2l/heights/{name}"] = start + np.arange(30) / 10
    variable = explorer.open(tmp_path / "a.h5")["gt2l/heights/h_ph"]
    assert variable.lonlat(10) == (-39, 71)
    assert variable.coords["delta_time"][10] == np.datetime64("2018-01-02T00:00:01")
    assert frame_of(tmp_path / "a.h5").request.view.path == variable.path


def test_an_image_of_the_nowcasting_saf_lies_where_its_scaling_factors_say(shared):
    (path,) = (shared / "corpus/wradlib").glob("SAFNWC*")
    with h5py.File(path) as file:
        attrs = dict(file.attrs)
    # CGMS's specification counts lines and columns from 1.
    angles = (301 - attrs["COFF"]) * 2**16 / attrs["CFAC"], (attrs["LOFF"] - 101) * 2**16 / attrs["LFAC"]
    expected = pyproj.Proj(attrs["PROJECTION"].decode())(*np.radians(angles) * 35785831, inverse=True)
    assert explorer.open(path)["CT"].lonlat((100, 300)) == pytest.approx(expected, abs=0.08)


def test_the_corners_of_an_ease_grid_are_in_degrees(tmp_path):
    corners = {"UpperLeftPointMtrs": "(-180000000,86043000)", "LowerRightMtrs": "(180000000,-86043000)"}
    more = {"ProjParams": "(6371228,6371228,0,0,0,30000000,0,0)", "SphereCode": -1}
    variable = explorer.open(grid(tmp_path / "a.he5", Projection="HE5_GCTP_BCEA", **corners, **more))[FIELD]
    lat = np.degrees(np.arcsin(np.sin(np.radians(86 + 43 / 60)) * 2 / 3))
    assert variable.lonlat((0, 1)) == pytest.approx((-45, lat), abs=1e-4)
