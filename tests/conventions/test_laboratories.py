"""NWB, NeXus scans, detector blocks, EMD, Imaris and encoded frames, against their specifications."""

import io
import json

import h5py
import netCDF4
import numpy as np
import pytest
from PIL import Image

import explorer
from explorer.conventions.main_variable import main_variable
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array
from explorer.errors import DamagedDataError, ExplorerError
from tests.helpers.laboratory_files import eiger, nwb, nxdata

RANDOM = np.random.default_rng(0)
SERIES = "acquisition/series/data"


def along(variable, axis):
    return variable.coords[variable.dims[axis]][...]


def meaning(path, name):
    return Meaning.of(Array.at(explorer.open(path).file.snapshot(), f"/{name}"))


def opens_on(path):
    return main_variable(explorer.open(path).file.snapshot())


def test_nwb_times_follow_from_the_rate_or_the_timestamps(tmp_path, h5nc):
    values, attrs = np.arange(12.0).reshape(6, 2), {"conversion": 2.0, "unit": "volts"}
    regular = nwb(tmp_path / "a.nwb", values, attrs, rate=[250.0], start=3.5)
    np.testing.assert_allclose(along(explorer.open(regular)[SERIES], 0), 3.5 + np.arange(6) / 250)
    h5nc("export", regular, SERIES, "--select", "2:", "-o", tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        np.testing.assert_allclose(file["time"][...], 3.5 + np.arange(2, 6) / 250)
    h5nc("rewrite", regular, tmp_path / "part.nwb", "--variables", SERIES)
    assert along(explorer.open(tmp_path / "part.nwb")[SERIES], 0)[0] == 3.5
    stamped = nwb(tmp_path / "b.nwb", values, attrs, timestamps=np.arange(6.0) ** 2)
    np.testing.assert_array_equal(along(explorer.open(stamped)[SERIES], 0), np.arange(6) ** 2)
    assert (explorer.open(stamped)[SERIES] * 2).sel(time=slice(4, 9))[:, 0].tolist() == [16, 24]


@pytest.mark.parametrize("broken", [{"rate": 0.0}, {"rate": np.nan}, {"rate": "fast"}, {"timestamps": np.arange(7.0)}])
def test_broken_nwb_times_give_a_note(tmp_path, broken):
    found = meaning(nwb(tmp_path / "a.nwb", np.arange(6), {"unit": "volts"}, **broken), SERIES)
    assert not found.coords.on_axes
    assert "No time axis" in found.notes[0]


MOVED, COUNTS = np.linspace(1, 2, 40), RANDOM.integers(0, 99, 40)


@pytest.mark.parametrize("still", [np.full(40, 5.0), 5 + RANDOM.normal(0, 1e-4, 40)])
@pytest.mark.parametrize(
    ("marks", "attrs"),
    [
        ({}, {"axes": "still:moved"}),
        ({}, {"axes": "still", "moved_indices": 0}),
        ({}, {"axes": "still"}),
        ({"still": {"axis": "1", "primary": 1}, "moved": {"axis": "1"}}, {}),
    ],
)
def test_a_scan_is_against_the_motor_that_moved(tmp_path, still, marks, attrs):
    fields = {"counts": COUNTS, "still": still, "moved": MOVED, "Epoch": np.arange(40.0)}
    signal = explorer.open(nxdata(tmp_path / "a.nxs", fields, marks, signal="counts", **attrs))["entry/data/counts"]
    np.testing.assert_array_equal(along(signal, 0), MOVED)


def test_a_scan_keeps_a_default_motor_that_moved_and_never_guesses_between_others(tmp_path):
    fields = {"counts": COUNTS, "still": np.zeros(40), "a": MOVED, "energy": 7000 + MOVED}
    kept = meaning(nxdata(tmp_path / "a.nxs", fields, signal="counts", axes="energy", a_indices=0), "entry/data/counts")
    assert [each.array.info.name for each in kept.coords.every] == ["energy", "a"]
    unsure = meaning(nxdata(tmp_path / "b.nxs", fields, signal="counts", axes="still"), "entry/data/counts")
    assert not unsure.coords.on_axes
    assert "still stood still" in unsure.notes[0]


def test_a_scan_whose_signal_is_absent_opens_on_a_counter(tmp_path):
    fields = {"a_motor": MOVED, "b_still": np.ones(40), "monitor": COUNTS, "data": h5py.ExternalLink("gone.h5", "/x")}
    path = nxdata(tmp_path / "a.nxs", fields, signal="data", axes="a_motor")
    assert opens_on(path) == "/entry/data/monitor"
    np.testing.assert_array_equal(along(explorer.open(path)["entry/data/monitor"], 0), MOVED)


FRAMES = RANDOM.integers(0, 99, (8, 6, 5)).astype("u4")


def test_detector_blocks_are_one_stack(tmp_path, h5nc):
    mask = np.zeros((6, 5), "u4")
    mask[1, 2] = 2
    master = eiger(tmp_path, [FRAMES[:3], FRAMES[3:6], FRAMES[6:], None], {"pixel_mask": mask})
    expected, stack = np.ma.array(FRAMES, mask=np.broadcast_to(mask, FRAMES.shape)), explorer.open(master)["entry/data"]
    for key in (..., 4, np.s_[::-3, 1], np.s_[[7, 0, 5], :, 2], np.s_[3:3]):
        assert stack[key].tolist() == expected[key].tolist()
    np.testing.assert_array_equal(stack.raw[...], FRAMES)
    assert stack.sum("frame")[0].tolist() == expected.sum(axis=0)[0].tolist()
    assert json.loads(h5nc("stats", master, "/entry/data", "--json")[1])["count"] == expected.count()
    assert opens_on(master) == "/entry/data"


def test_a_stack_with_a_lost_block_is_refused_and_its_blocks_still_open(tmp_path):
    master = eiger(tmp_path, [FRAMES[:3], None, FRAMES[6:]])
    with pytest.raises(ExplorerError, match="data_000002 cannot be read"):
        explorer.open(master).compute("/entry/data")
    assert opens_on(master) == "/entry/data/data_000001"


@pytest.mark.parametrize(("kind", "first"), [(1, 1), ("array", 0)])
def test_berkeley_emd_extends_two_values_and_keeps_a_whole_axis(tmp_path, kind, first):
    with h5py.File(tmp_path / "a.emd", "w") as file:
        group = file.create_group("data/cube")
        group.attrs["emd_group_type"], group["data"] = kind, FRAMES
        for axis, values in enumerate([[2.0, 2.5], np.arange(6.0) ** 2, np.arange(5.0)[:, None] * 3]):
            group.create_dataset(f"dim{axis + first}", data=values).attrs.update(name="xyz"[axis], units="[n_m]")
    cube = explorer.open(tmp_path / "a.emd")["data/cube/data"]
    for axis, expected in enumerate([2 + np.arange(8) / 2, np.arange(6) ** 2, np.arange(5) * 3]):
        np.testing.assert_array_equal(along(cube, axis), expected)
        assert cube.coords[cube.dims[axis]].attrs["units"] == "nm"


def test_an_emd_stack_has_its_labels_first_though_their_dim_is_last(tmp_path):
    with h5py.File(tmp_path / "a.emd", "w") as file:
        group = file.create_group("root/stack")
        group.attrs["emd_group_type"], group["data"] = "array", np.arange(24).reshape(2, 3, 4)
        for number, (name, values) in enumerate({"x": [0, 5], "y": [1, 3], "_labels_": [b"a", b"b"]}.items()):
            group.create_dataset(f"dim{number}", data=values).attrs["name"] = name
    stack = explorer.open(tmp_path / "a.emd")["root/stack/data"]
    assert (stack.sel(labels="b", x=10, y=3)[...], along(stack, 2).tolist()) == (21, [1, 3, 5, 7])


def velox(path, metadata):
    with h5py.File(path, "w") as file:
        file["Version"] = ['{"version": "8", "format": "Velox"}']
        file["Data/Image/ab/Data"] = FRAMES
        file["Data/Image/ab/Metadata"] = np.frombuffer(metadata.encode().ljust(6000, b"\0"), "u1")[:, None].repeat(5, 1)
    return path


def test_velox_images_have_calibrated_axes_and_their_frames_last(tmp_path):
    result = {"PixelSize": {"width": "2e-9", "height": "3e-9"}, "Offset": {"x": "-1e-8", "y": "0"}, "PixelUnitX": "m"}
    path = velox(tmp_path / "a.emd", json.dumps({"BinaryResult": result}))
    image = explorer.open(path)[opens_on(path)]
    np.testing.assert_allclose(along(image, 0), np.arange(8) * 3e-9)
    np.testing.assert_allclose(along(image, 1), -1e-8 + np.arange(6) * 2e-9, atol=1e-20)
    broken = meaning(velox(tmp_path / "b.emd", "{"), "Data/Image/ab/Data")
    assert (broken.hints.plane, broken.coords.on_axes, len(broken.notes)) == ((0, 1), {}, 1)


def test_imaris_volumes_are_cropped_calibrated_and_joined(tmp_path):
    def characters(node, **attrs):
        node.attrs.update({name: np.frombuffer(str(value).encode(), "S1") for name, value in attrs.items()})

    volumes = RANDOM.integers(1, 99, (2, 3, 4, 5, 6)).astype("u2")
    with h5py.File(tmp_path / "a.ims", "w") as file:
        characters(file, ImarisDataSet="ImarisDataSet")
        extents = {"ExtMin0": 10, "ExtMax0": 13, "ExtMin1": 0, "ExtMax1": 5, "ExtMin2": -8, "ExtMax2": 0}
        characters(file.create_group("DataSetInfo/Image"), Unit="um", **extents)
        times = {"TimePoint1": "2020-01-02 03:04:05.000", "TimePoint2": "2020-01-02 03:04:06.500"}
        characters(file.create_group("DataSetInfo/TimeInfo"), **times)
        for time, channel in np.ndindex(2, 3):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time}/Channel {channel}")
            group.create_dataset("Data", (8, 8, 8), "u2", chunks=(4, 4, 4))[:4, :5, :6] = volumes[time, channel]
            characters(group, ImageSizeZ=4, ImageSizeY=5, ImageSizeX=6)
            characters(file.require_group(f"DataSetInfo/Channel {channel}"), Name=f"dye {channel}")
    store = explorer.open(tmp_path / "a.ims")
    volume, level = store["DataSet/ResolutionLevel 0/TimePoint 1/Channel 2/Data"], store[opens_on(tmp_path / "a.ims")]
    np.testing.assert_array_equal(volume[...], volumes[1, 2])
    assert volume.raw.shape == (8, 8, 8)
    np.testing.assert_allclose(along(volume, 2), 10.25 + np.arange(6) / 2)
    np.testing.assert_allclose(along(level, 2), [-7, -5, -3, -1])
    np.testing.assert_array_equal(level[:, ::2, 1], volumes[:, ::2, 1])
    assert along(level, 0)[1] == np.datetime64("2020-01-02T03:04:06.500")
    assert along(level, 1).tolist() == ["dye 0", "dye 1", "dye 2"]


def encoded(pixels, format="PNG"):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format)
    return stream.getvalue()


def store_frames(path, files, layout):
    longest = max(map(len, files))
    with h5py.File(path, "w") as file:
        if layout == "ragged":
            frames = file.create_dataset("frames", len(files), h5py.vlen_dtype("u1"))
            for number, each in enumerate(files):
                frames[number] = np.frombuffer(each, "u1")
        else:
            padded = np.array(files, f"S{longest}")
            file["frames"] = (
                padded.view("u1").reshape(-1, longest) if layout == "rows" else padded.view(layout + str(longest))
            )
    return explorer.open(path)["frames"]


@pytest.mark.parametrize("layout", ["ragged", "rows", "V", "S"])
@pytest.mark.parametrize(("shape", "dtype", "format"), [((3,), "u1", "JPEG"), ((4,), "u1", "PNG"), ((), "u2", "PNG")])
def test_encoded_frames_are_pictures(tmp_path, layout, shape, dtype, format):
    files = [encoded(each, format) for each in RANDOM.integers(0, np.iinfo(dtype).max, (3, 9, 12, *shape), dtype)]
    frames, expected = store_frames(tmp_path / "a.h5", files, layout), [Image.open(io.BytesIO(each)) for each in files]
    np.testing.assert_array_equal(frames[...], np.array(expected))
    np.testing.assert_array_equal(frames[2, 1:4], np.array(expected)[2, 1:4])
    assert frames.raw[1].tobytes().startswith(files[1])


def test_a_corrupt_frame_is_damage_and_pictures_of_several_sizes_stay_bytes(tmp_path):
    pictures = RANDOM.integers(0, 255, (3, 20, 20), "u1")
    frames = store_frames(tmp_path / "a.h5", [encoded(pictures[0]), b"torn", encoded(pictures[2])[:200]], "ragged")
    np.testing.assert_array_equal(frames[0], pictures[0])
    for number in (1, 2):
        with pytest.raises(DamagedDataError):
            frames[number]
    assert store_frames(tmp_path / "b.h5", [encoded(pictures[0]), encoded(pictures[1, :9])], "ragged").shape == (2,)


def test_the_description_tells_what_a_group_is_read_as_and_check_knows_the_gaps(tmp_path, h5nc):
    frames = RANDOM.integers(0, 99, (4, 30, 30)).astype("u4")
    frames[:, 10:15] = 2**32 - 1
    master = eiger(tmp_path, [frames[:3], frames[3:], None])
    described = h5nc("info", master, "/entry/data")[1].decode()
    assert "4 × 30 × 30" in described
    assert "data_000003 cannot be read" in described
    assert b"undeclared-fill" not in h5nc("check", master)[1]


def test_stacks_and_frames_are_exported_as_netcdf(tmp_path, h5nc):
    h5nc("export", eiger(tmp_path, [FRAMES[:3], FRAMES[3:]]), "/entry/data", "-o", tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        np.testing.assert_array_equal(file["data"][...], FRAMES)


def test_files_open_on_their_recording_or_their_camera_and_not_on_larger_settings(tmp_path):
    with h5py.File(nwb(tmp_path / "a.nwb", COUNTS, {"unit": "volts"}, rate=1.0), "a") as file:
        file["general/calibration"] = FRAMES
    assert opens_on(tmp_path / "a.nwb") == f"/{SERIES}"
    store_frames(tmp_path / "a.h5", [encoded(each) for each in RANDOM.integers(0, 255, (8, 40, 40), "u1")], "ragged")
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["action"] = RANDOM.normal(size=(8, 14))
    assert opens_on(tmp_path / "a.h5") == "/frames"
