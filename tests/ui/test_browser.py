"""The store browser: its list of files, its offers of series, and its search."""

import re

import h5py
import netCDF4
import pytest
from playwright.sync_api import expect

from explorer.ui.folder import Folder
from explorer.views.layout import Layout
from explorer.views.view import View
from explorer.views.workspace import Workspace
from tests.helpers import series_files
from tests.helpers.browsing import Explorer, link, served


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A served folder that has only subfolders."""
    top = tmp_path_factory.mktemp("archive")
    for name in ("era [5]", "other", "many"):
        (top / name).mkdir()
    for day in (0, 2, 4):
        series_files.write(top / "other" / f"day{day}.nc", [day + 10])
        series_files.write(top / "era [5]" / f"t2m_{day}.nc", [day, day + 1])
        with netCDF4.Dataset(series_files.write(top / "era [5]" / f"u10_{day}.nc", [day, day + 1]), "a") as file:
            file.renameVariable("t", "u10")
    for number in range(30):
        (top / "many" / f"{number}.nc").touch()
    with served(top) as (address, _):
        yield top, address


def test_a_folder_of_subfolders_offers_what_is_in_the_one_that_is_open(page, archive):
    page.goto(archive[1])
    app = Explorer(page)
    expect(app.locator(".hint")).to_have_text("Choose a file.")
    expect(app.locator(".series button")).to_have_count(0)
    app.item("/other", "Files").dblclick(delay=60)
    expect(app.item("/other/day0.nc", "Files")).to_be_visible()
    app.get_by_role("button", name="Open as one series").click()
    expect(app.get_by_role("slider")).to_have_attribute("max", "2")
    expect(app.item("/other", "Files")).to_have_attribute("aria-expanded", "true")
    app.item("/era [5]", "Files").click()
    expect(app.locator(".runs button")).to_have_text(["t2m_*.nc", "u10_*.nc"])
    app.get_by_role("button", name="u10_*.nc").click()
    expect(app.item("/u10")).to_be_visible()
    expect(app.get_by_role("slider")).to_have_attribute("max", "5")


def test_the_list_follows_the_folder_and_uses_the_height(page, archive):
    top, address = archive
    page.goto(address)
    app = Explorer(page)
    app.item("/many", "Files").click()
    expect(app.item("/many/15.nc", "Files")).to_be_in_viewport()
    (top / "many" / "2.nc").unlink()
    series_files.write(top / "many" / "1a.nc", [0])
    expect(app.item("/many/2.nc", "Files")).to_have_count(0)
    app.choose("/many/1a.nc", "Files")
    expect(app.item("/t")).to_be_visible()
    expect(app.item("/many/8.nc", "Files")).to_be_in_viewport()


def test_a_workspace_opens_before_anything_is_drawn(page, archive, tmp_path):
    (tmp_path / "saved.json").write_text(Workspace("other/day2.nc", Layout.of(View(path="/height"))).dumps())
    page.goto(archive[1])
    app = Explorer(page)
    app.menu("Share")
    expect(app.locator(".share button")).to_have_text(["Open…"])
    app.get_by_label("Open…").set_input_files(tmp_path / "saved.json")
    expect(app.get_by_role("heading", level=1)).to_have_text("height")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a.nc", []),
        ("day1.nc day2.nc notes.nc", ["."]),
        ("u10_2020-01.nc u10_2020-02.nc u100_2020-01.nc u100_2020-02.nc", [".", "u10_*.nc", "u100_*.nc"]),
        ("t_1.nc t_2.nc t_max_1.nc t_max_2.nc", [".", "t_[0-9]*.nc", "t_max_*.nc"]),
    ],
)
def test_runs_of_files_are_told_apart(tmp_path, names, expected):
    for name in names.split():
        (tmp_path / name).touch()
    assert Folder(str(tmp_path)).series_in("") == expected


def test_search_shows_only_the_matches_of_what_is_typed(visit, folder):
    with h5py.File(folder / "runs" / "slow.h5", "w") as file:
        file["alpha"], file["beta"] = [1, 2], [3, 4]
        first = file.create_dataset("runs/0", data=[0])
        first.attrs.update({f"note {number}": "text" for number in range(20)})
        for number in range(1, 30_000):
            file["runs"][str(number)] = first
    app = visit(link("runs/slow.h5", path="/alpha")).wait_for_picture()
    status, matches = app.locator(".browser .status"), app.get_by_role("tree", name="Search results")
    app.page.keyboard.press("/")
    app.page.keyboard.type("alpha", delay=60)
    expect(matches).to_contain_text("/alpha")
    app.get_by_label("Search", exact=True).fill("absent")
    assert (status.inner_text(), matches.inner_text()) == ("Searching…", "")
    app.get_by_role("button", name="Cancel").click()
    expect(status).to_have_text("The search was cancelled.")
    app.get_by_label("Search", exact=True).fill("beta")
    app.page.keyboard.press("Enter")
    expect(app.get_by_role("heading", level=1)).to_have_text("beta")
    app.get_by_role("button", name="Cancel").click()
    expect(status).to_have_text(re.compile("cancelled, with 1 match so far"))
