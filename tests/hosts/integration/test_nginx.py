"""`h5nc view` behind nginx, with TLS and a prefix, and configured as the manual says."""

import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer, served, watched_page
from tests.helpers.hosting import check_picture_and_slider
from tests.helpers.panel_serve import free_port
from tests.helpers.processes import running
from tests.helpers.programs import find_program

pytestmark = pytest.mark.slow
MANUAL = Path(__file__).parents[3] / "docs" / "hosting.md"


@contextmanager
def nginx_before(upstream_port, home):
    """Only the manual's ports and certificate are replaced."""
    port, certificate = free_port(), trustme.CA().issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(home / "h5nc.crt")
    certificate.private_key_pem.write_to_path(home / "h5nc.key")
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":5006", f":{upstream_port}")
    server = re.sub(r"/etc/ssl/\w+", str(home), server)
    folders = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = "daemon off; master_process off; pid nginx.pid; events {}"
    (home / "nginx.conf").write_text(f"{settings} http {{ access_log off; {folders} {server} }}")
    with running([find_program("nginx"), "-e", "stderr", "-p", home, "-c", "nginx.conf"], port):
        yield f"https://127.0.0.1:{port}"


def test_the_app_its_token_and_its_links_work_through_it(browser, root, tmp_path):
    with (
        served(root, "--prefix", "/h5nc") as (printed, _),
        nginx_before(urlsplit(printed).port, tmp_path) as public,
        watched_page(browser, ignore_https_errors=True) as page,
    ):
        assert page.goto(f"{public}/h5nc/").status == 403
        addresses, failed = [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda websocket: addresses.append(websocket.url.replace("wss:", "https:", 1)))
        page.on("response", lambda answer: answer.status >= 400 and failed.append(answer.url))
        page.goto(f"{public}/h5nc?{urlsplit(printed).query}")
        check_picture_and_slider(app := Explorer(page))
        assert not failed
        assert not [each for each in addresses if not each.startswith((f"{public}/h5nc", "blob:", "data:"))]
        assert [(each["path"], each["secure"]) for each in page.context.cookies()] == [("/h5nc/", True)]

        app.menu("Share")
        app.get_by_label("Copy link").click()
        expect(app.get_by_text("The link is copied.")).to_be_visible()
        link = page.evaluate("navigator.clipboard.readText()")
        assert link.startswith(f"{public}/h5nc/?file=air.nc&") and "token" not in link + page.url
        page.goto("about:blank")
        page.goto(link)
        check_picture_and_slider(app, position=1)
