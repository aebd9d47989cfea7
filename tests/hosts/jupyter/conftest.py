import shutil

import pytest

from explorer.hosts.demo import write_demo
from tests.helpers.browsing import chromium, watched_page
from tests.helpers.lab import Lab, running_lab


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def server(demo, tmp_path_factory):
    # The proxy would read braces as a format's fields.
    root = tmp_path_factory.mktemp("lab") / "my {data}"
    shutil.copytree(demo[0].parent, root)
    with running_lab(root) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def lab(server, browser):
    """Not yet visited, and with a workspace of its own."""
    with watched_page(browser, viewport={"width": 1600, "height": 1000}) as page:
        yield Lab(page, server)
