"""Who may connect, and what they can reach."""

import asyncio
import json
import os
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import h5py
import psutil
import pytest
from playwright.sync_api import expect
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from tests.helpers.browsing import Explorer, served
from tests.helpers.commands import run_h5nc
from tests.helpers.samples import weather


def fetch(url, **headers):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(url, headers=headers)
        ) as answer:
            return answer.status, answer.read().decode(), answer.headers
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(), error.headers


def websocket_status(url, **headers):
    answer = fetch(url)[2]
    parts, cookie = urlsplit(url), answer["Set-Cookie"].partition(";")[0]

    async def connect():
        request = HTTPRequest(f"ws://{parts.netloc}{parts.path}ws", headers={"Cookie": cookie} | headers)
        try:
            (await websocket_connect(request)).close()
        except HTTPClientError as error:
            return error.code
        return 101

    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
        return thread.submit(asyncio.run, connect()).result()


def test_everything_needs_the_token(url):
    base, token = url.split("?token=")
    assert base.startswith("http://127.0.0.1:") and len(token) >= 32
    for path in ("", "?token=wrong", "?token=", "?token=%ff", "static/js/bokeh.min.js", "ws"):
        assert fetch(base + path)[0] == 403
    status, _, headers = fetch(url)
    assert status == 200 and token not in headers["Set-Cookie"] and "HttpOnly" in headers["Set-Cookie"]
    cookie = headers["Set-Cookie"].partition(";")[0]
    assert fetch(base, Cookie=cookie)[0] == 200
    assert fetch(base + "air.nc", Cookie=cookie)[0] == 404


def test_the_websocket_checks_its_origin(url):
    assert websocket_status(url, Origin=f"http://{urlsplit(url).netloc}") == 101
    assert websocket_status(url, Origin="http://localhost:1") == 403
    assert websocket_status(url, Cookie="") == 403


def test_nothing_outside_the_root_is_served(page, tmp_path):
    root, secret = tmp_path / "root", tmp_path / "root-other" / "secret.nc"
    root.mkdir(), secret.parent.mkdir()
    weather(secret)
    (root / "alias.nc").symlink_to(secret)
    with h5py.File(root / "linker.h5", "w") as file:
        file["t"] = h5py.ExternalLink(str(secret), "/t")
    compare = json.dumps({"v": 1, "other": ["../root-other/secret.nc", "/t"]})
    with socket.create_server(("127.0.0.1", 0)) as listener, served(weather(root / "air.nc")) as (url, _):
        for query, cause in (
            ({"file": "../root-other/secret.nc"}, "--root widens it"),
            ({"file": str(secret)}, "--root widens it"),
            ({"file": "alias.nc"}, "--root widens it"),
            ({"file": "linker.h5", "view": '{"v":1,"path":"/t"}'}, "--root widens it"),
            ({"view": compare}, "--root widens it"),
            ({"file": f"http://127.0.0.1:{listener.getsockname()[1]}/a.nc"}, "not URLs"),
        ):
            page.goto(f"{url}&{urlencode(query)}")
            expect(page.locator(".root.viewer .stage")).to_contain_text(cause)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    with served(root / "linker.h5", "--root", tmp_path) as (url, _):
        page.goto(url)
        expect(Explorer(page).wait_for_picture().get_by_role("heading", level=1)).to_have_text("air temperature")


def test_the_demo_under_a_prefix_with_a_chosen_token(page, tmp_path):
    options = ("--demo", "--prefix", "team/data", "--allow-origin", "https://data.example")
    with served(*options, env=os.environ | {"H5NC_TOKEN": "open sesame", "TMPDIR": str(tmp_path)}) as (url, process):
        assert url.endswith("/team/data/?token=open%20sesame")
        assert websocket_status(url, Origin="https://data.example") == 101
        page.goto(url)
        app = Explorer(page).wait_for_picture()
        assert 285 < float(app.hover(0, 0).locator("b").text_content().split()[0]) < 315
        app.choose("/detector.nxs", "Files")
        expect(app.get_by_role("slider", name="temperature")).to_have_attribute("aria-valuetext", "300.0 K")
        children = psutil.Process(process.pid).children()
    assert process.returncode == 0 and not list(tmp_path.glob("h5nc-demo*"))
    assert children and not [
        each for each in psutil.wait_procs(children, 5)[1] if each.status() != psutil.STATUS_ZOMBIE
    ]


def test_with_no_token_a_loopback_server_answers_only_to_its_own_name(folder):
    with served(folder, "--no-token") as (url, _):
        assert fetch(url)[0] == 200
        assert fetch(url, Host="rebound.example")[0] == 403


def test_a_bad_file_or_port_is_one_line_and_status_2(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in (
            ([folder / "absent.nc"], "no such file"),
            ([folder / "login.nc"], "HTML"),
            ([folder, "--port", taken.getsockname()[1]], "cannot listen"),
        ):
            result = run_h5nc("view", *arguments, "--no-browser")
            assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
            assert cause in result.stderr
