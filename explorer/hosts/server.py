"""The app as a web server. It listens before Panel is imported, so that nobody waits to connect."""

import asyncio
import contextlib
import hmac
import logging
import secrets
import signal
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from explorer import background
from explorer.decode.device import Device
from explorer.store.file import File
from explorer.ui.folder import Folder

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_NEEDS_TOKEN = (
    "This page needs a token, which changes each time that its server starts. Open the whole address that `h5nc view` "
    "printed, or ask whoever runs it for that address. Links to views then work in this browser."
)
_WRONG_NAME = (
    "This server does not answer to that name. Open the address that `h5nc view` printed, or have whoever runs it add "
    "the name with --allow-origin."
)


@dataclass(frozen=True)
class Site:
    """What a server shows, and to whom."""

    folder: Folder | None
    file: File | None
    device: Device
    prefix: str = ""
    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] | None = ()
    """The hosts besides its own whose pages may connect. None leaves that to a proxy on a private socket."""
    cookie: str = "h5nc"
    loopback: bool = True


def serve(
    site: Site, sockets: list[socket.socket], on_ready: Callable[[], None] | None = None, routes: Sequence[Any] = ()
) -> None:
    """Runs until Ctrl-C or SIGTERM."""
    from tornado.httpserver import HTTPServer

    # Tornado logs the address of a failed request, which may hold the token.
    logging.getLogger("tornado.access").disabled = True
    logging.getLogger("bokeh").setLevel(logging.ERROR)

    async def run() -> None:
        from tornado.ioloop import IOLoop

        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        for each in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # Windows raises KeyboardInterrupt instead.
                loop.add_signal_handler(each, stopped.set)
        application = _application(site, routes)
        application.initialize(IOLoop.current())
        HTTPServer(application).add_sockets(sockets)
        application.start()
        from explorer.ui.plot_template import plot_template

        background.start("plot", plot_template)
        if on_ready:
            on_ready()
        await stopped.wait()
        application.stop()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())


def _application(site: Site, routes: Sequence[Any]) -> Any:
    from bokeh.server.tornado import BokehTornado
    from bokeh.util.token import generate_secret_key
    from panel.io.application import build_applications
    from panel.io.server import get_static_routes
    from tornado.web import OutputTransform, RequestHandler

    from explorer.hosts.page import build_page

    run = secrets.token_hex(8)

    class Refusal(RequestHandler):
        def initialize(self, advice: str) -> None:
            self._advice = advice

        def prepare(self) -> None:
            self.set_status(403)
            self.set_header("Content-Type", "text/plain")
            self.finish(self._advice)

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

    class Guarded(BokehTornado):
        def find_handler(self, request: Any, **options: Any) -> Any:
            if not _knows_origin(site, request):
                return self.get_handler_delegate(request, Refusal, {"advice": _WRONG_NAME})
            if not _has_token(site, request):
                return self.get_handler_delegate(request, Refusal, {"advice": _NEEDS_TOKEN})
            return super().find_handler(request, **options)

    application = Guarded(
        build_applications(
            {"/": lambda: build_page(site.folder, site.file, site.device)}, title="h5nc", location=False
        ),
        prefix=site.prefix,
        extra_patterns=[*routes, *get_static_routes({})],
        extra_websocket_origins=["*"],  # `_knows_origin` has checked the origin.
        use_index=False,
        include_headers=[],
        include_cookies=[],
        sign_sessions=True,
        secret_key=generate_secret_key().encode(),
        check_unused_sessions_milliseconds=2000,
        session_token_expiration=3600,
    )
    application.add_transform(Headers)
    return application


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
