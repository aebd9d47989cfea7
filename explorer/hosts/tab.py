"""The websocket behind one of JupyterLab's tabs. extension/src/connection.ts is the other end.

A tab runs the components in Lab's own page, which is three times as quick as loading Panel's page in a frame.
"""

import asyncio
import contextlib
import json
import logging

from tornado.ioloop import PeriodicCallback
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from explorer.errors import ExplorerError
from explorer.hosts.server import Site
from explorer.ui import messages
from explorer.ui.bridge import Bridge, send_bokeh
from explorer.ui.components.page import Page
from explorer.ui.session import Session
from explorer.views import links

_log = logging.getLogger("explorer")
_POLICY_VIOLATION = 1008
"""The websocket's closing code for a message that is refused."""
_PIECE_BYTES = 2**22
"""Jupyter's proxy drops a message over 10 MiB."""
_PING_MS = 30_000
"""A proxy closes a websocket that is silent for long: nginx does so after a minute."""


class TabSocket(WebSocketHandler):
    """The first message names a file and a view. With no such message it only hands over BokehJS."""

    def initialize(self, site: Site) -> None:
        self._site, self._loop = site, asyncio.get_running_loop()
        self._session: Session | None = None
        self._bridge: Bridge | None = None
        # Tornado's own pings would close the tab whenever a busy Jupyter answered late.
        self._pings = PeriodicCallback(self._keep_alive, _PING_MS)

    def check_origin(self, origin: str) -> bool:
        return True  # Jupyter has checked it, and only Jupyter has the token.

    def open(self, *args: str, **options: str) -> None:
        self._pings.start()

    def on_message(self, message: str | bytes) -> None:
        try:
            self._receive(json.loads(message))
        except (ExplorerError, json.JSONDecodeError) as error:
            _log.warning("a tab was closed: %s", error)
            self.close(_POLICY_VIOLATION)

    def on_close(self) -> None:
        self._pings.stop()
        if self._session:
            self._session.close()

    def _keep_alive(self) -> None:
        with contextlib.suppress(WebSocketClosedError):
            self.ping()

    def _receive(self, content: object) -> None:
        if self._bridge:
            self._bridge.receive(content)
        elif isinstance(content, dict) and "file" in content:
            request = messages.checked(content, messages.OpenTab)
            self._start(request["file"], request.get("view"), request.get("kept"))
        else:
            send_bokeh(self._send, messages.checked(content, messages.AskForBokeh)["loaded"])

    def _start(self, file: str, view: str | None, kept: str | None) -> None:
        self._session = session = Session(self._site.folder, self._site.device)
        if file and view:
            session.show(file, *links.from_text(view))
        elif file:
            session.open(file)
        else:
            session.open_first()
        page = Page(session)
        page.set_host("lab")
        if kept:
            page.receive({"action": "restore", "kept": kept})
        self._bridge = Bridge(page, self._send)

    def _send(self, content: messages.FromBridge, buffers: list[bytes]) -> None:
        """A line of JSON and then the buffers, in pieces whose first byte says whether more follow."""
        packet = b"".join([json.dumps([content, list(map(len, buffers))]).encode(), b"\n", *buffers])
        with contextlib.suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._write, packet)

    def _write(self, packet: bytes) -> None:
        with contextlib.suppress(WebSocketClosedError):
            for start in range(0, len(packet), _PIECE_BYTES):
                stop = start + _PIECE_BYTES
                written = self.write_message(bytes([stop < len(packet)]) + packet[start:stop], binary=True)
                written.add_done_callback(asyncio.Future.exception)  # A tab may close at any time.
