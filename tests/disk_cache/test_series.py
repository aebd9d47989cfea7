"""A later process looks only at the files of a series that are new to it."""

import os
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import explorer
from explorer.disk_cache import folder
from explorer.errors import ExplorerError
from explorer.series import saved_survey
from explorer.series.reader import SeriesReader
from explorer.series.survey import Survey
from tests.helpers.clock import settle
from tests.helpers.series_files import write

DAYS = 10
JOBS = {
    "statistics": (lambda v: [v.stats().max, v.stats().std, v.stats().count], lambda x: [x.max(), x.std(), x.count()]),
    "time mean": (lambda v: v.mean("time")[...], lambda x: x.mean("time")),
    "climatology": (lambda v: v.groupby("time.month").std()[...], lambda x: x.groupby("time.month").std()),
    "months": (lambda v: v.resample(time="MS").max()[...], lambda x: x.resample(time="MS").max()),
    "each step": (lambda v: v.min(("lat", "lon"))[...], lambda x: x.min(("lat", "lon"))),
    "maximum": (lambda v: v.locate("max"), lambda x: [each.item() for each in x.argmax(...).values()]),
}


class Archive:
    """Four files with room for others before, between and after them, and a record of those that are looked at."""

    def __init__(self, path):
        self.path, self.surveyed, self.read = path, set(), set()
        path.mkdir()

    def add(self, *numbers, **options):
        for number in numbers:
            write(self.path / f"{number}.nc", range(number * DAYS, (number + 1) * DAYS), **options)
        settle()

    def expected(self):
        return xr.concat([xr.load_dataset(each).t for each in sorted(self.path.iterdir())], "time")

    def open(self, disk, **options):
        disk.restart()
        self.surveyed.clear()
        self.read.clear()
        return explorer.open(self.path, **options)


@pytest.fixture
def archive(disk, tmp_path, monkeypatch):
    found, files, piece = Archive(tmp_path / "archive"), Survey.files, SeriesReader._from_piece

    def survey(self, sources):
        found.surveyed.update(int(Path(each.name).stem) for each in sources)
        return files(self, sources)

    def read(self, number, whole, key):
        if whole.path == "/t":
            found.read.add(int(Path(self._stretches[number].file.name).stem))
        return piece(self, number, whole, key)

    monkeypatch.setattr(Survey, "files", survey)
    monkeypatch.setattr(SeriesReader, "_from_piece", read)
    monkeypatch.setattr(saved_survey, "LEAST_FILES", 2)
    found.add(1, 2, 4, 5)
    return found


def check_jobs(archive, store, names=JOBS):
    expected = archive.expected()
    for name in names:
        ours, theirs = JOBS[name]
        np.testing.assert_allclose(ours(store["t"]), theirs(expected), rtol=1e-5, err_msg=name)
    np.testing.assert_array_equal(store["time"][...], expected.time)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
def test_an_archive_that_gains_a_file_costs_that_file(disk, archive):
    sums = list(JOBS)[:-1]
    for new in ([1, 2, 4, 5], [], [7], [3, 8]):
        archive.add(*new)
        check_jobs(archive, store := archive.open(disk), sums)
        assert archive.surveyed == archive.read == set(new)
        check_jobs(archive, store, ["maximum"])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.slow
@pytest.mark.parametrize("change", ["earlier file", "other packing", "removal", "values", "times"])
def test_any_other_change_gives_the_new_answers(disk, archive, change):
    store = archive.open(disk)
    for ours, _ in JOBS.values():
        ours(store["t"])
    if change == "earlier file":
        archive.add(0)
    elif change == "other packing":
        archive.add(6, packing=(0.125, 250.0))
    elif change == "removal":
        (archive.path / "2.nc").unlink()
    else:
        with netCDF4.Dataset(archive.path / "2.nc", "a") as file:
            file["t" if change == "values" else "time"][:] += 24 * DAYS
        settle()
    check_jobs(archive, archive.open(disk))


def test_a_saved_survey_still_refuses_what_does_not_fit(disk, archive):
    archive.add(6, units="degC")
    for surveyed in ({1, 2, 4, 5, 6}, set()):
        with pytest.raises(ExplorerError, match=r"6\.nc has mismatched units"):
            archive.open(disk)
        assert archive.surveyed == surveyed


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_is_opened_before_its_times_are_trusted(disk, archive, monkeypatch):
    """An NFS client answers `stat` from memory until then."""
    path, stat = str(archive.path / "2.nc"), os.stat
    archive.open(disk)
    remembered = stat(path)
    archive.add(2)
    monkeypatch.setattr(os, "stat", lambda each, **options: remembered if each == path else stat(each, **options))
    archive.open(disk, errors="mask")
    assert archive.surveyed == {2}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_passing_fault_leaves_no_wrong_result(disk, archive, monkeypatch):
    files = Survey.files

    def failing(self, sources):
        found = files(self, sources)
        for each in found:
            each.problem = "Input/output error" if each.name.endswith("2.nc") else each.problem
        return found

    with monkeypatch.context() as patch:
        patch.setattr(Survey, "files", failing)
        assert archive.open(disk, errors="mask")["t"].stats().count == 3 * DAYS * 34
    found = archive.open(disk, errors="mask")["t"].stats(np.s_[: 3 * DAYS])
    assert found.max == archive.expected()[: 3 * DAYS].max()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_check_and_diff_never_ask_the_cache(disk, archive, h5nc, monkeypatch):
    store = archive.open(disk)
    store["t"].stats()
    archive.surveyed.clear()
    with monkeypatch.context() as patch:
        patch.setattr(folder, "load", lambda name: pytest.fail("the cache was asked"))
        assert "time-gap" in [each.code for each in explorer.check(store)]
        assert archive.surveyed == {1, 2, 4, 5}
        assert not explorer.diff(store, store)
        assert b"time-gap" in h5nc("check", archive.path)[1]
        assert h5nc("diff", archive.path / "1.nc", archive.path / "2.nc")[0] == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_diff_finds_times_that_an_entry_has_wrong(disk, archive):
    archive.open(disk)
    (entry,) = disk.entries()
    saved = folder.load(entry.name)
    times = saved["times"].view("i8")
    times[times > 10**15] += 1_000_000
    folder.save(entry.name, saved)
    misled = archive.open(disk)
    assert (misled["time"][...] != archive.expected().time).all()
    entry.unlink()
    copy = archive.path.parent / "copy"
    copy.mkdir()
    for each in archive.path.iterdir():
        (copy / each.name).write_bytes(each.read_bytes())
    assert not explorer.diff(misled, explorer.open(copy))
