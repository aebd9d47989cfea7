"""Pages that Panel builds: what they publish, and how they survive a reload and a server that stops."""

import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from tests.helpers.browsing import Explorer, link, served
from tests.helpers.lab import expect_position, step
from tests.helpers.panel_serve import panel_served
from tests.helpers.samples import weather

NOT_SERVED = "is not served"
SCRIPTS = {
    "one.py": "explorer.explore('air.nc').servable('Our weather')",
    "layout.py": "pn.Column(explorer.explore('air.nc')).servable()",
    "folder.py": "explorer.explore('.').servable()",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    top = tmp_path_factory.mktemp("home")
    (top / "below").mkdir()
    for name in ("air.nc", "private.nc", "below/private.nc"):
        weather(top / name)
    with h5py.File(top / "linker.h5", "w") as file:
        file["t"] = h5py.ExternalLink("below/private.nc", "/t")
    for name, line in SCRIPTS.items():
        (top / name).write_text(f"import explorer, panel as pn\n{line}\n")
    return top


@pytest.fixture(scope="module")
def panel_url(home):
    with panel_served(home, *SCRIPTS) as address:
        yield address


def expect_only(page, name):
    app = Explorer(page).wait_for_picture()
    expect(app.get_by_role("tree", name="Files").get_by_role("treeitem")).to_contain_text([name])
    assert "private" not in app.get_by_role("tree", name="Files").text_content()
    assert not [each for each in page.locator("option").all_text_contents() if "private.nc" in each]


def expect_refusals(page, address):
    for query in ("file=private.nc", "file=below/private.nc", "file=.", "file=*.nc"):
        page.goto(address + query)
        expect(page.locator(".root.viewer .stage")).to_contain_text(NOT_SERVED)


def test_panel_serve_publishes_a_folder_only_if_it_is_named(page, panel_url):
    for script in ("one", "layout"):
        page.goto(f"{panel_url}/{script}")
        expect_only(page, "air.nc")
    expect_refusals(page, f"{panel_url}/one?")
    page.goto(f"{panel_url}/one?{link('air.nc', other=['private.nc', '/t'])}")
    expect(page.locator(".root.viewer .stage")).to_contain_text(NOT_SERVED)
    Explorer(page).wait_for_picture()
    assert page.title() == "Our weather"

    page.goto(f"{panel_url}/folder?file=private.nc")
    Explorer(page).wait_for_picture()
    expect(page).to_have_title("private.nc · h5nc")


def test_an_app_that_was_made_before_its_server_withholds_its_folder_too(page, home):
    code = """if True:
        import explorer, panel as pn
        app = explorer.explore("air.nc")
        app.session.worker.wait()
        server = pn.serve(app, address="127.0.0.1", start=False, show=False, verbose=False)
        print(f"http://localhost:{server.port}", flush=True)
        server.start()
        server.io_loop.start()
    """
    with served(command=(sys.executable, "-c", code), cwd=home) as (url, _):
        page.goto(url)
        expect_only(page, "air.nc")


def test_a_shared_server_on_one_file_offers_that_file_and_its_links(page, home):
    with served(home / "linker.h5", "--no-token") as (url, _):
        page.goto(f"{url}?{link('linker.h5', path='/t')}")
        expect_only(page, "linker.h5")
        expect_refusals(page, f"{url}?")
    with served(home / "air.nc", "--no-token", "--root", home) as (url, _):
        page.goto(f"{url}?file=below/private.nc")
        Explorer(page).wait_for_picture()


def test_a_page_that_connects_after_its_session_has_expired_asks_no_other_host(page, home):
    def late(route):
        page.wait_for_timeout(2500)
        route.continue_()

    with panel_served(home, "one.py", "--unused-session-lifetime", "500", "--check-unused-sessions", "100") as url:
        page.route("**/bokeh.min.js*", late)
        page.goto(f"{url}/one")
        Explorer(page).wait_for_picture()
    assert not page.faults


def test_a_page_says_that_its_server_has_stopped_and_comes_back_on_the_same_view(page, home):
    notice = page.get_by_role("alertdialog")
    with served(home) as (url, _):
        page.goto(url)
        step(app := Explorer(page).wait_for_picture(), 2)
        app.get_by_label("Show or hide the inspector").click()
        app.settle()
    expect(notice).to_contain_text("The server cannot be reached")

    with served(home, port=urlsplit(url).port) as (url, _):
        expect(notice).to_contain_text("new token")
        other = page.context.new_page()
        other.goto(url.partition("?")[0])
        expect(other.locator("body")).to_contain_text("Open the whole address that `h5nc view` printed")
        other.goto(url)
        expect(notice).to_have_count(0)
        expect_position(app.wait_for_picture(), 2)
        expect(app.get_by_label("Encoding inspector")).to_be_hidden()


def test_a_reload_keeps_a_curve_follow_and_the_hidden_panels(page, visit, folder):
    with h5py.File(folder / "growing.h5", "w") as file:
        file.create_dataset("counts", data=np.arange(40.0).reshape(4, 10), maxshape=(None, 10))
    app = visit(link("growing.h5", path="/counts", kind="line", x=1)).wait_for_picture()
    with app.new_frame():
        upload = {"name": "model.csv", "mimeType": "text/csv", "buffer": b"0,5\n9,6\n"}
        app.locator("input[type=file]:not([accept='.json'])").set_input_files(upload)
    app.get_by_label("Follow").check()
    app.get_by_label("Show or hide the browser").click()
    app.settle()

    page.reload()
    expect(app.viewer.locator(".keys")).to_contain_text("model.csv")
    expect(app.get_by_label("Follow")).to_be_checked()
    expect(app.get_by_label("Store browser")).to_be_hidden()

    visit(link("growing.h5", path="/counts", kind="line", x=1)).wait_for_picture()
    expect(app.get_by_label("Follow")).not_to_be_checked()


def test_the_address_names_a_file_that_fails_to_open(page, visit):
    visit("file=air.nc").wait_for_picture().item("/login.nc", "Files").click()
    page.wait_for_url(lambda url: "file=login.nc" in url)
    expect(page).to_have_title("login.nc · h5nc")


def test_a_deleted_file_with_brackets_is_not_read_as_a_glob(page, visit, folder):
    weather(folder / "run1.nc")
    for name in ("run[1].nc", "run[10].nc", "run[2020-01].nc"):
        expect(visit(f"file={name}").get_by_role("alert").first).to_contain_text(f"{name}: no such file")
        with pytest.raises(explorer.ExplorerError, match="no such file"):
            explorer.check(folder / name)
    assert "t" in explorer.open(folder / "run[0-1].nc")


def test_the_panel_example_is_served_and_keeps_its_view_in_the_address(page, tmp_path):
    shutil.copy(Path(__file__).resolve().parents[2] / "examples/app.py", tmp_path)
    with panel_served(tmp_path, "app.py") as url:
        page.goto(f"{url}/app")
        app = Explorer(page).wait_for_picture()
        step(app, 2)
        page.wait_for_url(lambda url: "robinson" in url and "index%22%3A%5B2" in url)
        page.reload()
        expect_position(app.wait_for_picture(), 2)
