"""The app as a web server. It needs no Panel, whose import alone would double the wait for a picture."""

import asyncio
import contextlib
import hmac
import importlib
import logging
import re
import secrets
import signal
import socket
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from tornado.httpserver import HTTPServer
from tornado.web import Application, OutputTransform, RedirectHandler, RequestHandler, StaticFileHandler

from explorer import background, collector
from explorer.hosts.site import Site
from explorer.hosts.tab import TabSocket
from explorer.ui import assets

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_NEEDS_TOKEN = (
    "This page needs a token, which changes each time that its server starts. Open the whole address that `h5nc view` "
    "printed, or ask whoever runs it for that address. Links to views then work in this browser."
)
_WRONG_NAME = (
    "This server does not answer to that name. Open the address that `h5nc view` printed, or have whoever runs it add "
    "the name with --allow-origin."
)


def serve(site: Site, sockets: list[socket.socket], routes: Sequence[Any] = ()) -> None:
    """Runs until Ctrl-C or SIGTERM."""
    # Tornado logs the address of a failed request, which may hold the token.
    logging.getLogger("tornado.access").disabled = True

    async def run() -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        for each in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # Windows raises KeyboardInterrupt instead.
                loop.add_signal_handler(each, stopped.set)
        HTTPServer(_application(site, routes)).add_sockets(sockets)
        background.start("loading", _load_app)
        await stopped.wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())


def _load_app() -> None:
    """Meanwhile the browser fetches the page and runs BokehJS."""
    with collector.paused():
        importlib.import_module("explorer.hosts.page").prepare()


class _Refusal(RequestHandler):
    def initialize(self, advice: str) -> None:
        self._advice = advice

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish(self._advice)


class _PageHandler(RequestHandler):
    """The page is the same for everyone. Its script reads the link."""

    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        # The script is written in, because JupyterHub refuses to fetch a module that comes with no XSRF token.
        self.finish(
            assets.static("standalone.html").replace(' src="standalone.js">', f">{assets.script('standalone.js')}")
        )

    head = get


class _ScriptHandler(StaticFileHandler):
    def get_content_type(self) -> str:
        return "text/javascript; charset=utf-8"  # On Windows, Python would take it from the registry.

    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "private, no-cache")  # The browser asks whether an upgrade has changed it.


def _application(site: Site, routes: Sequence[Any]) -> Application:
    run = secrets.token_hex(8)

    class Headers(OutputTransform):
        def __init__(self, request: Any) -> None:
            self._request = request

        def transform_first_chunk(self, status_code: int, headers: Any, chunk: bytes, finishing: bool) -> Any:
            headers["Referrer-Policy"] = "same-origin"
            headers["X-Content-Type-Options"] = "nosniff"
            headers["X-H5nc-Run"] = run  # By this, lost.js tells a restart from a fault of the network.
            if site.origins is not None:
                headers["Content-Security-Policy"] = " ".join(("frame-ancestors 'self'", *site.origins))
            if site.token and _matches(_query_token(self._request), site.token):
                # With this, the page can drop the token from its address, and links need none.
                cookie = f"{site.cookie}={_cookie_value(site.token)}; Path={site.prefix}/; HttpOnly; SameSite=Lax"
                has_tls = self._request.headers.get("X-Forwarded-Proto") == "https"
                headers.add("Set-Cookie", f"{cookie}; Secure" if has_tls else cookie)
            return status_code, headers, chunk

    class Guarded(Application):
        def find_handler(self, request: Any, **options: Any) -> Any:
            if not _knows_origin(site, request):
                return self.get_handler_delegate(request, _Refusal, {"advice": _WRONG_NAME})
            if not _has_token(site, request):
                return self.get_handler_delegate(request, _Refusal, {"advice": _NEEDS_TOKEN})
            return super().find_handler(request, **options)

    prefix = re.escape(site.prefix)
    own_routes: list[Any] = [
        (f"{prefix}/", _PageHandler),
        (prefix, RedirectHandler, {"url": f"{site.prefix}/", "permanent": False}),
        (f"{prefix}/ws", TabSocket, {"site": site, "host": "standalone"}),
        (rf"{prefix}/static/js/(bokeh\.min\.js)", _ScriptHandler, {"path": assets.bokeh_script().parent}),
    ]
    return Guarded([*own_routes, *routes], transforms=[Headers])


def _knows_origin(site: Site, request: Any) -> bool:
    if site.origins is None:
        return True
    origin = urlsplit(request.headers.get("Origin", "")).netloc.lower()
    if "Origin" in request.headers and origin not in (request.host.lower(), *site.origins):
        return False
    # With no token, another site could reach a loopback server by pointing its own name at it.
    named = request.host_name.strip("[]") in _LOOPBACK_NAMES or request.host.lower() in site.origins
    return named or bool(site.token) or not site.loopback


def _has_token(site: Site, request: Any) -> bool:
    if not site.token:
        return True
    cookie = request.cookies.get(site.cookie)
    given = _query_token(request), request.headers.get("X-H5nc-Token", "")
    return any(_matches(each, site.token) for each in given) or bool(
        cookie and _matches(cookie.value, _cookie_value(site.token))
    )


def _query_token(request: Any) -> str:
    return request.query_arguments.get("token", [b""])[0].decode(errors="replace")


def _cookie_value(token: str) -> str:
    return hmac.new(token.encode(), b"h5nc cookie", "sha256").hexdigest()


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
