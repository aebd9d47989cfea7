"""The network goes and comes back, while the server and the page keep running."""

from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer, served
from tests.helpers.hosting import check_picture_and_slider, relay_to
from tests.helpers.lab import Lab, running_lab
from tests.helpers.processes import until
from tests.helpers.samples import weather

pytestmark = pytest.mark.slow


@contextmanager
def relayed(url):
    port = urlsplit(url).port
    with relay_to(port) as relay:
        yield url.replace(f":{port}/", f":{relay.port}/"), relay


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_lab(weather(tmp_path_factory.mktemp("lab") / "air.nc").parent) as running:
        yield running


def drop(page, relay, notice):
    """Cuts the connection for longer than the page waits between two tries."""
    with relay.cut():
        expect(notice).to_contain_text("cannot be reached")
        page.wait_for_timeout(1500)
        expect(notice).to_be_visible()
    expect(notice).to_be_hidden()


def check_nothing_is_lost(page, app, relay, notice):
    """The second drop follows the first closely, as on a poor line."""
    app.wait_for_picture()
    for formula in ("t + 7", "t + 3"):
        with app.new_frame():
            app.get_by_label("Formula", exact=True).fill(formula)
            page.keyboard.press("Enter")
    app.get_by_label("Show or hide the inspector").click()
    app.drag("Drag to zoom", (10, -20), (200, 87))
    zoomed = app.plot()["x"]
    check_picture_and_slider(app, shift=3)
    for position in (1, 2):
        drop(page, relay, notice)
        check_picture_and_slider(app, position, shift=3)
        assert app.plot()["x"] == pytest.approx(zoomed, abs=3)
        expect(app.get_by_label("Encoding inspector")).to_be_hidden()
        expect(app.get_by_label("Store browser")).to_contain_text("t + 7")


def test_a_standalone_page_comes_back(page, root):
    with served(root) as (direct, _), relayed(direct) as (url, relay):
        page.goto(url)
        check_nothing_is_lost(page, Explorer(page), relay, page.get_by_role("alertdialog"))


def test_a_tab_comes_back(page, server):
    with relayed(server.url) as (url, relay):
        lab = Lab(page, replace(server, url=url)).visit()
        dismiss_labs_dialogs(page)
        check_nothing_is_lost(page, lab.double_click("air.nc"), relay, lab.front.locator(".h5nc-Panel-notice"))


def test_a_cell_comes_back_and_after_a_restart_gives_its_view(page, server):
    with relayed(server.url) as (url, relay):
        page.clock.install()
        lab = Lab(page, replace(server, url=url)).visit()
        dismiss_labs_dialogs(page)
        lab.notebook("air.ipynb", "import explorer\nexplorer.explore('air.nc', 't + 3', height=450)")
        check_picture_and_slider(app := lab.shown_by(0), shift=3)
        notice = lab.output(0).get_by_role("alert").filter(has_text="kernel")
        with relay.cut():
            expect(notice).to_contain_text("cannot be reached")
        # Lab waits up to 30 seconds before it tries the kernel again.
        until(lambda: page.clock.fast_forward(5000) or notice.is_hidden(), "Lab has connected again")
        check_picture_and_slider(app, position=1, shift=3)

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(notice).to_contain_text("The kernel has stopped")
        link = notice.inner_text().partition("add ")[2]
        app = lab.shown_by(0, f"import explorer\nexplorer.explore('air.nc', height=450, {link})")
        check_picture_and_slider(app, position=2, shift=3)


def dismiss_labs_dialogs(page):
    """Lab has one of its own for a lost connection, which comes only if it happens to ask its server meanwhile."""
    page.add_locator_handler(page.locator(".jp-Dialog"), lambda dialog: dialog.locator(".jp-mod-reject").click())
