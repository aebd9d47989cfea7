"""Drives the real page in Chromium."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=float(os.environ.get("H5NC_TEST_PATIENCE_S", 30)) * 1000)


@contextmanager
def chromium():
    """The one named by H5NC_CHROMIUM or found on PATH, and otherwise Playwright's own."""
    names = (os.environ.get("H5NC_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, (name and shutil.which(name) for name in names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, **options):
    """A page on which an error in a script, or a request to another host, fails the test."""
    context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}, **options})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.set_default_timeout(60_000)
    page, faults = context.new_page(), []
    page.faults = faults

    def outside(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname not in ("127.0.0.1", "localhost")

    context.route(outside, lambda route: (faults.append(f"request to {route.request.url}"), route.abort()))
    page.on("pageerror", lambda error: faults.append(error.stack or str(error)))
    try:
        yield page
    finally:
        context.close()
    assert not faults, faults


@contextmanager
def served(*arguments, command=(sys.executable, "-m", "explorer"), port=0, **options):
    """Runs `h5nc view`, and gives the address that it prints and its process."""
    words = [*command, "view", *map(str, arguments), "--no-browser", "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://"), "the server did not start"
            yield url, process
        finally:
            process.terminate()


_PLOT = """(holder) => {
    const { view } = holder;
    if (!view) return null;
    const { bbox } = view.frame;
    const { x_range: x, y_range: y } = view.model;
    const { left, top, width, height } = bbox;
    return { left, top, width, height, x: [x.start, x.end], y: [y.start, y.end] };
}"""


class Explorer:
    """The app as a user meets it, on a page or in a frame."""

    def __init__(self, page, scope=None):
        self.page, self.scope = page, scope or page
        self.viewer = self.scope.locator(".root.viewer")

    def __getattr__(self, name):
        return getattr(self.scope, name)

    def holder(self, number=0):
        return self.viewer.locator(".holder").nth(number)

    def wait_for_picture(self):
        expect(self.holder().locator("canvas:not(.raster)").first).to_be_visible(timeout=90_000)
        return self.settle()

    def settle(self):
        """Until the frames have stopped coming and the last is painted."""
        last = None
        while (now := self.viewer.get_attribute("data-frame")) != last or now == "partial":
            last = now
            self.page.wait_for_timeout(300)
        return self

    @contextmanager
    def new_frame(self):
        before = self.viewer.get_attribute("data-frame")
        yield
        expect(self.viewer).not_to_have_attribute("data-frame", before)
        self.settle()

    def plot(self, number=0):
        found, corner = self.holder(number).evaluate(_PLOT), self.holder(number).bounding_box()
        return found | {"left": found["left"] + corner["x"], "top": found["top"] + corner["y"]}

    def screen(self, x, y, number=0):
        plot = self.plot(number)
        across, up = ((value - ends[0]) / (ends[1] - ends[0]) for value, ends in ((x, plot["x"]), (y, plot["y"])))
        return plot["left"] + across * plot["width"], plot["top"] + (1 - up) * plot["height"]

    def pixels(self, number=0):
        """What is inside the axes, as RGB."""
        plot = self.plot(number)
        clip = {"x": plot["left"], "y": plot["top"], "width": plot["width"], "height": plot["height"]}
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot(clip=clip))).convert("RGB")).astype(int)

    def colour_at(self, x, y, number=0):
        plot, (across, down) = self.plot(number), self.screen(x, y, number)
        return tuple(self.pixels(number)[int(down - plot["top"]), int(across - plot["left"])])

    def hover(self, x, y, number=0):
        self.page.mouse.move(*self.screen(x, y, number))
        return self.viewer.locator(".readout")

    def click(self, x, y):
        self.page.mouse.click(*self.screen(x, y))

    def drag(self, tool, start, end):
        self.get_by_label(tool).click()
        start, end = self.screen(*start), self.screen(*end)
        with self.new_frame():
            self.page.mouse.move(*start)
            self.page.mouse.down()
            self.page.mouse.move(*end, steps=4)
            self.page.mouse.up()

    def item(self, name, tree="Contents"):
        return self.get_by_role("tree", name=tree).locator(f'[title="{name}"], [title^="{name}\\a "]')

    def choose(self, path, tree="Contents"):
        with self.new_frame():
            self.item(path, tree).click()

    def press(self, label):
        with self.new_frame():
            self.get_by_label(label, exact=True).click()

    def pick(self, label, option):
        with self.new_frame():
            self.get_by_label(label, exact=True).select_option(label=option)

    def menu(self, label):
        self.get_by_role("button", name=label, exact=True).click()

    def compute(self, label):
        self.menu("Compute")
        with self.new_frame():
            self.locator(".compute").get_by_role("button", name=label, exact=True).click()


def link(file, **view):
    return urlencode({"file": file, "view": json.dumps({"v": 1, **view})})
