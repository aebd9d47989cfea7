"""Whatever we read from the bytes of an archive's file is what libhdf5 reads."""

import contextlib
import dataclasses
import itertools

import h5netcdf.legacyapi
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from explorer.errors import NodeNotFoundError
from explorer.series import direct
from explorer.store.archive import Archive
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.headers import PARSING_ERRORS
from explorer.store.source import LocalSource
from explorer.store.tree import every_node
from tests.helpers.public_files import CLASSIC, CORPUS, FILES

PATHS = ["/time", "/lat", "/t", "/crs", "/below/u"]
TEXTS = ["", "°C", "trailing ", ["one", "two"], np.float32([1, 2]), np.int8(3), np.uint64([7]), np.float64([])]


def write(path, library=netCDF4, steps=3, history="", extra=0, scale=0.5, order=("lat", "x")):
    """`extra` counts further variables and attributes. From nine on, HDF5 keeps them in heaps."""
    with library.Dataset(path, "w") as file:
        file.history = history
        for name, length in {"time": None, "lat": 2, "x": 2}.items():
            file.createDimension(name, length)
        time = file.createVariable("time", "f8", ("time",))
        time.units = f"hours since 2020-01-01{' 00:00' if len(history) % 2 else ''}"
        time[:steps] = np.arange(steps) + len(history)
        file.createVariable("lat", "f4", ("lat",))[:] = [1, 2]
        file.createVariable("crs", "i4", ()).grid_mapping_name = "latitude_longitude"
        field = file.createVariable("t", "i2", ("time", *order), zlib=True, chunksizes=(2, 1, 2), fill_value=-1)
        field[:steps] = np.arange(4 * steps).reshape(-1, 2, 2) + len(history)
        field.scale_factor = scale
        file.createGroup("below").createVariable("u", "f4", ("lat", "x"))[:] = scale
        for number in range(extra):
            for each in (file, field):
                each.setncattr(f"a{number}", TEXTS[number % len(TEXTS)])
            file.createVariable(f"v{number}", "u1", ("time",) if number < 3 else ("x",))
    return path


def write_plain(path, scale=0.5):
    """HDF5 at its oldest, which has no checksums."""
    with h5py.File(path, "w") as file:
        file["time"], file["lat"], file["crs"], file["below/u"] = np.arange(3.0), [1, 2], 0, np.full((2, 2), scale)
        file["time"].attrs["units"] = "hours since 2020-01-01"
        file["time"].make_scale()
        field = file.create_dataset("t", data=np.arange(6).reshape(3, 2), chunks=(2, 1), compression="gzip")
        field.dims[0].attach_scale(file["time"])
        field.attrs.update(scale_factor=scale, name=np.bytes_("t"))
    return path


def proven(archive, path, names):
    """The description of each variable that the bytes prove, and its values if they can be read directly."""
    source, found = LocalSource(str(path)), {}
    for name in names:
        try:
            file = archive.open(source, source.version())
            each = file.variable(name)
            info = each and each.info
            if info and info.storage.layout == "contiguous" and all(info.shape):
                info = dataclasses.replace(info, storage=dataclasses.replace(info.storage, offset=each.data))
            found[name] = info, None
            if each:
                found[name] = info, direct.read_box(file, each, [slice(0, n) for n in each.info.shape])
        except PARSING_ERRORS:
            continue
    return found


def text_of(info, values):
    return repr((info and dataclasses.asdict(info), values))


def assert_as_libhdf5(path, found):
    library = File(LocalSource(str(path))).snapshot().hdf5
    for name, (info, values) in found.items():
        if info is None:
            with pytest.raises(NodeNotFoundError):
                library.node(name)
            continue
        assert text_of(info, None) == text_of(library.node(name), None)
        if values is not None and values.size:
            theirs = library.read_boxes(name, [tuple(slice(0, n) for n in info.shape)])[0]
            assert not theirs.damage and values.tobytes() == theirs.values.tobytes()


@pytest.mark.parametrize("library", [netCDF4, h5netcdf.legacyapi])
def test_one_description_serves_files_that_differ(tmp_path, library):
    archive = Archive(Confinement())
    assert_as_libhdf5(tmp_path / "0.nc", proven(archive, write(tmp_path / "0.nc", library), PATHS))
    changes = {"steps": 70, "history": "made " * 999, "extra": 9, "scale": np.float32(2)}
    for number, options in enumerate([*({name: each} for name, each in changes.items()), {"extra": 50}], 1):
        path = write(tmp_path / f"{number}.nc", library, **options)
        found = proven(archive, path, [*PATHS, "/x", "/absent", "/absent/t"])
        assert len(found) == len(PATHS) + 3 and all(found[name][1] is not None for name in PATHS)
        assert_as_libhdf5(path, found)
        with h5py.File(path) as file:
            np.testing.assert_array_equal(found["/t"][1], file["t"])


def test_a_description_outlasts_changes_that_do_not_bear_on_it(tmp_path):
    archive, rng, found = Archive(Confinement()), np.random.default_rng(0), []
    for day in range(3):
        field = ("time", "x"), rng.integers(0, 9**day + 1, (2, 99)), {"units": "K"}
        time = "time", [0, 1], {"units": f"hours since 2020-01-0{day + 1}"}
        data = xr.Dataset({"t": field}, {"time": time, "x": np.arange(99)}, {"history": f"run {day}"})
        data.to_netcdf(path := tmp_path / f"{day}.nc", encoding={"t": {"zlib": True}}, unlimited_dims=["time"])
        assert_as_libhdf5(path, proven(archive, path, ["/t", "/x", "/time"]))
        file = archive.open(source := LocalSource(str(path)), source.version())
        found.append([file.variable(name) for name in ("/t", "/x", "/time")])
    assert [len({each.info for each in versions}) for versions in zip(*found, strict=True)] == [1, 1, 3]
    assert len({x.data for _, x, _ in found}) == 3


def test_other_dimensions_are_not_taken_for_the_same(tmp_path):
    archive = Archive(Confinement())
    paths = [write(tmp_path / "a.nc"), write(tmp_path / "b.nc", order=("x", "lat")), write(tmp_path / "c.nc")]
    with netCDF4.Dataset(paths[2], "a") as file:
        file.renameDimension("x", "y")
    dims = [[dim.name for dim in proven(archive, path, ["/t"])["/t"][0].dims] for path in paths]
    assert dims == [["time", "lat", "x"], ["time", "x", "lat"], ["time", "lat", "y"]]


def test_a_variable_that_netcdf_pads_is_left_to_libhdf5(tmp_path):
    archive, path = Archive(Confinement()), write(tmp_path / "a.nc", extra=1)
    assert len(proven(archive, path, PATHS)) == len(PATHS)
    with netCDF4.Dataset(path, "a") as file:
        file["v0"][5] = 1
    assert list(proven(archive, path, PATHS)) == ["/lat", "/crs", "/below/u"]


def test_a_chunk_is_not_taken_for_an_unwritten_one_before_it(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("t", (3, 2), "i4", chunks=(1, 2))[1:] = 7
    file = Archive(Confinement()).open(source := LocalSource(str(tmp_path / "a.h5")), source.version())
    with pytest.raises(headers.UnusualError):
        direct.read_box(file, file.variable("/t"), [slice(0, 1), slice(0, 2)])


@pytest.mark.slow
def test_corpus(shared):
    archive, count = Archive(Confinement()), 0
    for name in sorted(set(FILES) - set(CLASSIC)):
        nodes = itertools.islice(every_node(File(LocalSource(str(CORPUS / name))).snapshot()), 30)
        found = proven(archive, CORPUS / name, [each.path for each in nodes if each.kind == "variable"])
        assert_as_libhdf5(CORPUS / name, found)
        count += len(found)
    assert count > 100


def listed(archive, path):
    """The format, and each group with its members' names, as far as the bytes prove them."""
    source, found = LocalSource(str(path)), {}
    for group in ("/", "/below"):
        with contextlib.suppress(NodeNotFoundError, *PARSING_ERRORS):
            file = archive.open(source, source.version())
            found[group] = file.format(), text_of(file.node(group), None), list(file.names(group, None, 99))
    return found


@pytest.fixture(scope="module", params=[(netCDF4, 0), (netCDF4, 30), (h5netcdf.legacyapi, 0), (h5py, 0)])
def sound(request, tmp_path_factory):
    """A file, an archive that knows it, the places of the bytes that are parsed, and those of the summed structures."""
    library, extra = request.param
    path, archive, summed = tmp_path_factory.mktemp("fuzz") / "a.nc", Archive(Confinement()), []
    path = write_plain(path) if library is h5py else write(path, library, extra=extra)
    checked = headers.checked
    with pytest.MonkeyPatch.context() as patch:
        for module in (headers, heaps):
            patch.setattr(module, "checked", lambda *args: summed.append(args[1:3]) or checked(*args))
        assert len(proven(archive, path, PATHS)) == len(PATHS) and len(listed(archive, path)) == 2
    answers = archive._answers.latest.values()
    reads = {(at, len(data)) for each in answers for at, data in zip(each.offsets, each.reads, strict=True) if data}
    return path, archive, sorted({(0, 96), *reads}), set(summed)


@given(data=st.data())
def test_damage_gives_libhdf5s_answer_or_none(sound, data):
    original, archive, reads, summed = sound
    content = bytearray(original.read_bytes())
    start, size = data.draw(st.sampled_from(reads))
    at = start + data.draw(st.integers(0, min(size, 600) - 1))
    content[at] ^= data.draw(st.sampled_from([1, 2, 4, 8, 16, 32, 64, 128, 255]))
    if is_forged := data.draw(st.booleans()):
        for start, size in summed:
            end = start + size - 4
            content[end : end + 4] = headers.checksum(bytes(content[start:end])).to_bytes(4, "little")
    path = original.with_name("damaged.nc")
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    before, groups_before = proven(archive, original, PATHS), listed(archive, original)
    found, groups = proven(archive, path, PATHS), listed(archive, path)
    if is_forged:  # libhdf5 may object to a field that we have no use for, and which changes nothing.
        found = {name: each for name, each in found.items() if text_of(*each) != text_of(*before[name])}
        groups = {name: each for name, each in groups.items() if each != groups_before[name]}
    if found:
        assert_as_libhdf5(path, found)
    for name, each in groups.items():
        library = File(LocalSource(str(path))).snapshot().hdf5
        assert each == (library.format(), text_of(library.node(name), None), library.names(name, 0, None))
