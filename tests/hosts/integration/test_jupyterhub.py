"""JupyterHub with two users. Both run under the tests' own account, so only Jupyter and the app keep them apart."""

import json
import os
import secrets
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer, link, watched_page
from tests.helpers.hosting import check_picture_and_slider, relay_to
from tests.helpers.lab import Lab, expect_position, write_lab_settings
from tests.helpers.panel_serve import free_port
from tests.helpers.processes import private_environment, running
from tests.helpers.programs import find_program
from tests.helpers.samples import weather

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]
SHIFTS = {"ann": 0, "bob": 50}
_OPEN_SOCKET = """(address) => new Promise((resolve) => {
    const socket = new WebSocket(address);
    socket.onopen = () => resolve("open");
    socket.onclose = () => resolve("refused");
})"""


@pytest.fixture
def hub(tmp_path):
    program, proxy = find_program("jupyterhub"), find_program("configurable-http-proxy")
    for user, shift in SHIFTS.items():
        write_lab_settings(tmp_path / user / ".jupyter")
        weather(tmp_path / user / f"{user}.nc", shift)
    port, hub_port, password = free_port(), free_port(), secrets.token_hex(16)
    settings = {
        "JupyterHub": {
            "bind_url": f"http://127.0.0.1:{port}",
            "hub_bind_url": f"http://127.0.0.1:{hub_port}",
            "authenticator_class": "dummy",
            "spawner_class": "simple",
            "log_level": "WARN",
        },
        "ConfigurableHTTPProxy": {
            "command": [proxy],
            "api_url": f"http://127.0.0.1:{free_port()}",
            "log_level": "error",
        },
        "DummyAuthenticator": {"allow_all": False, "allowed_users": list(SHIFTS), "password": password},
        "SimpleLocalProcessSpawner": {
            "home_dir_template": f"{tmp_path}/{{username}}",
            "args": [
                "--allow-root",
                "--log-level=WARN",
                "--LabApp.expose_app_in_browser=True",
                "--LanguageServerManager.autodetect=False",
                "--LabApp.extension_manager=readonly",
            ],
            "env_keep": ["PATH", "PYTHONPATH", "LANG", "no_proxy"],
            "environment": {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))},
            "start_timeout": 120,
            "http_timeout": 120,
        },
    }
    (tmp_path / "hub.json").write_text(json.dumps(settings))
    with (
        running([program, "--config", "hub.json"], port, cwd=tmp_path, env=private_environment(tmp_path)),
        relay_to(port) as relay,
    ):
        yield SimpleNamespace(url=f"http://127.0.0.1:{relay.port}", password=password, relay=relay)


def log_in(page, hub, user):
    # The proxy listens before the hub has given it a route.
    while page.goto(f"{hub.url}/hub/login").status != 200:
        page.wait_for_timeout(200)
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill(hub.password)
    page.get_by_role("button", name="Sign in").click()


def test_each_user_sees_only_their_own_files(browser, hub, tmp_path):
    with watched_page(browser) as ann, watched_page(browser) as bob:
        pages = {"ann": ann, "bob": bob}
        for user, page in pages.items():
            log_in(page, hub, user)
        for user, page in pages.items():
            page.wait_for_url(f"{hub.url}/user/{user}/lab*", timeout=150_000)
            app = Lab(page, None).started().double_click(f"{user}.nc")
            check_picture_and_slider(app, shift=SHIFTS[user])
            expect(app.get_by_role("tree", name="Files").get_by_text(".nc")).to_have_text([f"{user}.nc"])

        tab = Lab(ann, None).explorer()
        tab.menu("Share")
        tab.get_by_label("Copy link").click()
        anns_link = tab.get_by_label("The link").input_value()
        assert anns_link.startswith(f"{hub.url}/user/ann/h5nc/?file=ann.nc&")
        ann.goto(anns_link)
        check_picture_and_slider(Explorer(ann), position=1)

        # Bob's own server does not open her file, in a tab or as the app.
        relative, absolute = "../ann/ann.nc", str(tmp_path / "ann" / "ann.nc")
        lab = Lab(bob, None)
        lab.command("h5nc:restore", key="stray", path="", file=relative)
        expect(lab.explorer().viewer).to_contain_text(f"{relative} is outside the served folder")
        for query in (link(absolute), link("bob.nc", path="/t", other=[relative, "/t"])):
            bob.goto(f"{hub.url}/user/bob/h5nc/?{query}")
            expect(Explorer(bob).viewer).to_contain_text("ann.nc is outside the served folder")

        # Her server does not take his cookies, even when they are sent to it.
        cookies = bob.context.cookies(f"{hub.url}/user/bob/")
        bob.context.add_cookies(
            [each | {"name": each["name"].replace("bob", "ann"), "path": "/user/ann/"} for each in cookies]
        )
        sockets = hub.url.replace("http", "ws")
        assert bob.evaluate(_OPEN_SOCKET, f"{sockets}/user/bob/h5nc/tab") == "open"
        assert bob.evaluate(_OPEN_SOCKET, f"{sockets}/user/ann/h5nc/tab") == "refused"
        assert bob.goto(anns_link).status == 403

        # The hub lets her page ask whether its server is back.
        with hub.relay.cut():
            expect(ann.get_by_role("alertdialog")).to_contain_text("cannot be reached")
        expect(ann.get_by_role("alertdialog")).to_have_count(0)
        expect_position(Explorer(ann).wait_for_picture(), 2)
