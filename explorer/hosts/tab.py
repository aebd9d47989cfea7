"""The websocket behind a tab of the browser or of JupyterLab. ui/static/connection.js is the other end."""

import asyncio
import contextlib
import json
import logging
from typing import TYPE_CHECKING

from tornado.ioloop import PeriodicCallback
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from explorer.errors import ExplorerError
from explorer.hosts.site import Site

if TYPE_CHECKING:
    from explorer.ui import messages

_log = logging.getLogger("explorer")
_POLICY_VIOLATION = 1008
"""The websocket's closing code for a message that is refused."""
_PIECE_BYTES = 2**22
"""Jupyter's proxy drops a message over 10 MiB."""
_PING_MS = 30_000
"""A proxy closes a websocket that is silent for long: nginx does so after a minute."""


class TabSocket(WebSocketHandler):
    def initialize(self, site: Site, host: "messages.Host") -> None:
        from explorer.hosts.page import Visit  # The server sends its page while this is being imported.

        self._visit, self._loop = Visit(site, host, self._send), asyncio.get_running_loop()
        # Tornado's own pings would close the tab whenever a busy Jupyter answered late.
        self._pings = PeriodicCallback(self._keep_alive, _PING_MS)

    def check_origin(self, origin: str) -> bool:
        return True  # The server has checked it, or else Jupyter, which alone has the token.

    def open(self, *args: str, **options: str) -> None:
        self._pings.start()
        if file := self.get_query_argument("file", "", strip=False):
            self._visit.expect(file)

    def on_message(self, message: str | bytes) -> None:
        try:
            self._visit.receive(json.loads(message))
        except (ExplorerError, json.JSONDecodeError) as error:
            _log.warning("a tab was closed: %s", error)
            self.close(_POLICY_VIOLATION)

    def on_close(self) -> None:
        self._pings.stop()
        self._visit.close()

    def _keep_alive(self) -> None:
        with contextlib.suppress(WebSocketClosedError):
            self.ping()

    def _send(self, content: "messages.FromBridge", buffers: list[bytes]) -> None:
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
