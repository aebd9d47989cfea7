"""Starts a real JupyterLab under a URL prefix, and drives it."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import bokeh
import nbformat
import netCDF4
import panel
import psutil
import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer
from tests.helpers.panel_serve import free_port
from tests.helpers.processes import is_alive, private_environment, stop_family

PREFIX = "/user/ann/"
TYPING_MS = 80
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # So that every cell's output is in the page, wherever it is scrolled to.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@dataclass
class Server:
    root: Path
    url: str
    token: str
    process: subprocess.Popen

    def request(self, path, method="GET", token=True, **headers):
        headers |= {"Authorization": f"token {self.token}"} if token else {}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(urllib.request.Request(self.url + path, headers=headers, method=method), timeout=60)

    def explorers(self):
        """The processes that Jupyter has started to serve tabs."""
        children = psutil.Process(self.process.pid).children()
        return [each for each in children if is_alive(each) and "explorer.hosts.lab" in each.cmdline()]


def write_lab_settings(config_folder):
    for name, settings in _SETTINGS.items():
        path = config_folder / "lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))


def write_notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


@contextmanager
def running_lab(root, *options, python=sys.executable):
    """With settings and workspaces of its own, so that it leaves the user's alone."""
    with tempfile.TemporaryDirectory() as home:
        write_lab_settings(Path(home, "config"))
        port, token = free_port(), secrets.token_hex(16)
        environment = private_environment(home) | {"JUPYTER_TOKEN": token}
        environment["PATH"] = f"{Path(python).parent}{os.pathsep}{environment['PATH']}"
        words = [python, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
        words += [f"--ServerApp.base_url={PREFIX}", f"--ServerApp.root_dir={root}", "--log-level=WARN"]
        words += ["--LanguageServerManager.autodetect=False", "--LabApp.log_level=WARN"]
        words += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True", *options]
        with subprocess.Popen(list(map(str, words)), env=environment, cwd=home) as process:
            server = Server(Path(root), f"http://127.0.0.1:{port}{PREFIX}", token, process)
            try:
                while not _answers(server):
                    assert process.poll() is None, "JupyterLab did not start"
                    time.sleep(0.1)
                yield server
            finally:
                stop_family(process, grace_s=5)


def _answers(server):
    try:
        return server.request("api/status").status == 200
    except OSError:
        return False


class Lab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.workspace = secrets.token_hex(4)
        self.current_tab = page.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current")
        self.tabs = page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel")

    @property
    def front(self):
        return self.page.locator(f'[id="{self.current_tab.get_attribute("data-id")}"]')

    def visit(self, path=""):
        tree = f"/tree/{quote(path)}" if path else ""
        self.page.goto(f"{self.server.url}lab/workspaces/{self.workspace}{tree}?token={self.server.token}")
        return self.started()

    def started(self):
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        return self

    def command(self, name, **arguments):
        self.page.evaluate("async ([n, a]) => void (await jupyterapp.commands.execute(n, a))", [name, arguments])

    def file(self, name):
        return self.page.locator(".jp-DirListing-item").filter(has=self.page.get_by_text(name, exact=True))

    def explorer(self):
        """The one in the front tab."""
        return Explorer(self.page, self.front)

    def only_explorer(self):
        """The one explorer that is open, in whichever tab it moves to."""
        return Explorer(self.page, self.page.locator(".h5nc-Panel"))

    def double_click(self, name):
        self.file(name).dblclick()
        expect(self.current_tab).to_have_text(name)
        return self.explorer()

    def tab_menu(self):
        """Right-clicks the front tab, and gives the menu's items."""
        self.current_tab.click(button="right")
        expect(self.page.locator(".lm-Menu")).to_be_visible()
        return self.page.locator(".lm-Menu-item:not(.lm-mod-hidden, .lm-mod-disabled)")

    def answer(self, text):
        """Types this into the open dialog, and accepts it."""
        field = self.page.locator(".jp-Dialog input[type=text], .jp-Dialog input:not([type])")
        field.select_text()
        field.press_sequentially(text, delay=TYPING_MS)
        self.page.locator(".jp-Dialog .jp-mod-accept").click()

    def notebook(self, name, *sources):
        """Writes one with these cells, and opens it."""
        write_notebook(self.server.root / name, *sources)
        return self.open_notebook(name)

    def open_notebook(self, name):
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget.sessionContext?.session?.kernel?.connectionStatus === 'connected'"
        )
        return self

    def output(self, number):
        return self.front.locator(".jp-Cell").nth(number).locator(".jp-OutputArea").first

    def run(self, number, source=None):
        """Runs a cell, with a new source if one is given, and gives its output."""
        self.page.evaluate(
            """([number, source]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = number;
                if (source) notebook.activeCell.model.sharedModel.setSource(source);
            }""",
            [number, source],
        )
        self.command("notebook:run-cell")
        errors = self.output(number).locator('[data-mime-type="application/vnd.jupyter.stderr"]')
        assert not errors.all_inner_texts()
        return self.output(number)

    def shown_by(self, number, source=None):
        """Runs a cell, and gives the explorer in its output once that has a picture."""
        self.run(number, source).scroll_into_view_if_needed()
        return Explorer(self.page, self.output(number)).wait_for_picture()


def answer_for_cdns(page):
    """The user's own Panel and HoloViews cells ask for scripts, and are given the installed copies."""

    def bokeh_script(route):
        name = route.request.url.rpartition("/")[2].replace(f"-{bokeh.__version__}", "")
        route.fulfill(path=Path(bokeh.__file__).parent / "server/static/js" / name)

    def panel_file(route):
        name = unquote(urlsplit(route.request.url).path).partition("/dist/")[2]
        route.fulfill(path=Path(panel.__file__).parent / "dist" / name)

    page.route("https://cdn.bokeh.org/**", bokeh_script)
    page.route("https://cdn.holoviz.org/**", panel_file)


def check_widgets_survive_reopening(lab):
    """A notebook with ipywidgets, Panel and HoloViews cells is closed and opened again, while its kernel lives."""
    widget = "import ipywidgets\nslider = ipywidgets.IntSlider(7)\nslider"
    setup = "import holoviews as hv, panel as pn\nhv.extension('bokeh')\npn.extension()"
    button = """button = pn.widgets.Button(label="Press")
button.on_click(lambda event: setattr(button, "label", "Pressed"))
button"""
    plot = """hv.DynamicMap(lambda n: hv.Curve([1, n]).opts(title=f"n is {n}"), kdims="n").redim.range(n=(1, 9))"""
    titles = "Bokeh.documents.flatMap((each) => [...each.all_models]).map((model) => model.text)"
    answer_for_cdns(lab.page)
    readout = lab.page.locator(".widget-readout")
    lab.notebook("reopened.ipynb", widget, setup, button, "", plot).run(0)
    expect(readout).to_have_text("7")
    lab.run(1)
    expect(lab.run(4).locator("canvas").first).to_be_visible()
    lab.command("docmanager:save")
    lab.command("application:close")
    expect(lab.tabs.filter(has_text="reopened.ipynb")).to_have_count(0)

    lab.open_notebook("reopened.ipynb")
    expect(readout).to_have_text("7")
    lab.run(3, "slider.value = 9")
    expect(readout).to_have_text("9")
    lab.run(0)
    expect(readout).to_have_text("7")
    lab.run(1)
    lab.run(2).get_by_role("button", name="Press").click()
    expect(lab.output(2).get_by_role("button")).to_have_text("Pressed")
    lab.run(4).get_by_role("slider").press("ArrowRight")
    lab.page.wait_for_function(f"{titles}.includes('n is 2')")


def step(app, count):
    for _ in range(count):
        with app.new_frame():
            app.get_by_role("slider").press("ArrowRight")


def expect_position(app, position):
    expect(app.get_by_role("slider")).to_have_attribute("aria-valuenow", str(position))


def shown_value(app, x, y):
    """A notebook may still scroll the picture from under the pointer, which then follows it as a person's would."""
    for _ in range(5):
        value = app.hover(x, y).locator("b")
        with suppress(AssertionError):
            expect(value).to_be_visible(timeout=3000)
            break
    expect(value).to_be_visible()
    return float(value.inner_text().replace("−", "-").split()[0])


def true_value(server, name, time, lon, lat):
    with netCDF4.Dataset(server.root / "climate.nc") as file:
        return pytest.approx(file[name][time, 90 - lat, lon + 180], abs=1e-3)
