"""Fixtures for a served folder of sample files, and a page on it."""

import h5py
import numpy as np
import pytest

from tests.helpers.browsing import Explorer, chromium, served, watched_page
from tests.helpers.samples import MARKUP, holes, weather


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("served")
    (top / "runs").mkdir()
    weather(top / "air.nc")
    weather(top / "é #1.nc", shift=1)
    holes(top / "holes.h5")
    (top / "login.nc").write_text("<html><body>Sign in</body></html>")
    with h5py.File(top / "runs" / "wide.h5", "w") as file:
        first = file.create_dataset("runs/run_00000", data=np.arange(8.0))
        for number in range(1, 20_000):
            file["runs"][f"run_{number:05}"] = first
    with h5py.File(top / "zoo.h5", "w") as file:
        signal = file.create_dataset("signal", data=np.zeros(3_000_000, "f4"), chunks=(20_000,), compression="gzip")
        signal[1_234_567] = 42.5
        file["big"] = np.arange(1500 * 2000, dtype="i4").reshape(1500, 2000)
        file.create_dataset(MARKUP, data=np.eye(3)).attrs.update({"units": MARKUP, MARKUP: MARKUP})
        file["photo"] = np.tile(np.uint8([[[255, 0, 0]]] * 5 + [[[0, 0, 255]]] * 5), (1, 10, 1))
        file["gone"] = h5py.SoftLink("/nowhere")
    return top


@pytest.fixture(scope="module")
def url(folder):
    with served(folder) as (address, _):
        yield address


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def visit(page, url):
    def go(query=""):
        page.goto(f"{url}&{query}")
        return Explorer(page)

    return go
