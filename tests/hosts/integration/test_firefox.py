"""The app in Firefox: on its own page, in Lab's tab and in a notebook."""

import numpy as np
import pytest

from tests.helpers.browsing import served
from tests.helpers.firefox import running_firefox
from tests.helpers.hosting import CELL_INDEX, CELL_PLACE, cell_grows_warmer
from tests.helpers.lab import running_lab, write_notebook
from tests.helpers.processes import until
from tests.helpers.samples import temperature

pytestmark = pytest.mark.slow
ARROW_RIGHT = "\ue014"
VIEW = "find('.viewer .holder')?.view"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def started(profile):
    with running_firefox(profile) as running:
        yield running


@pytest.fixture
def firefox(started):
    """The last test's page may have complained that its server had gone."""
    started.goto("about:blank")
    started.errors.clear()
    return started


def cell_on_screen(firefox):
    lon, lat = CELL_PLACE
    corner = firefox.evaluate("find('.viewer .holder').getBoundingClientRect()")
    x, y = firefox.evaluate(f"[{VIEW}.frame.x_scale.compute({lon}), {VIEW}.frame.y_scale.compute({lat})]")
    return corner["x"] + x, corner["y"] + y


def check_picture_and_slider(firefox, position=0):
    """The same check as `hosting.check_picture_and_slider` makes through Playwright."""

    def value():
        x, y = cell_on_screen(firefox)
        firefox.move(x + 1, y)
        firefox.move(x, y)
        return firefox.evaluate("find('.readout b')?.textContent")

    firefox.wait_for(f"{VIEW}?.is_idle && find('[role=slider]')?.ariaValueNow === '{position}'")
    with cell_grows_warmer(lambda: firefox.screenshot().getpixel(cell_on_screen(firefox))):
        firefox.evaluate("find('[role=slider]').focus()")
        firefox.press(ARROW_RIGHT)
    expected = f"{temperature()[position + 1, *CELL_INDEX]:.2f} K"
    until(lambda: value() == expected, f"the readout is {expected}")
    assert not firefox.errors


def test_its_own_page_draws_saves_zooms_and_reloads(firefox, profile, root):
    with served(root) as (url, _):
        firefox.goto(url)
        check_picture_and_slider(firefox)
        firefox.click("[aria-label=Share]")
        firefox.click("[aria-label='Save as npy']")
        saved = until(lambda: [each for each in profile.glob("*.npy") if each.stat().st_size], "a file is saved")
        np.testing.assert_allclose(np.load(saved[0]), temperature()[1].filled(np.nan), atol=1e-3)
        firefox.click("[aria-label=Share]")

        before = firefox.evaluate("location.href")
        firefox.scroll(*cell_on_screen(firefox), -300)
        firefox.wait_for(f"location.href !== {before!r}")
        firefox.reload()
        check_picture_and_slider(firefox, position=1)
        assert firefox.evaluate(f"{VIEW}.model.x_range.end - {VIEW}.model.x_range.start") < 340


def test_a_tab_and_a_notebook_in_lab(firefox, root):
    write_notebook(root / "air.ipynb", "import explorer\nexplorer.explore('air.nc')")
    with running_lab(root) as server:
        firefox.goto(f"{server.url}lab?token={server.token}")
        firefox.wait_for("window.jupyterapp?.restored.then(() => !find('#jupyterlab-splash'))")
        firefox.click(".jp-DirListing-item[title*='air.nc']", times=2)
        check_picture_and_slider(firefox)

        firefox.click(".jp-DirListing-item[title*='air.ipynb']", times=2)
        firefox.wait_for("jupyterapp.shell.currentWidget.sessionContext?.session?.kernel?.status === 'idle'")
        firefox.evaluate("jupyterapp.commands.execute('notebook:run-cell').then(() => true)")
        check_picture_and_slider(firefox)
