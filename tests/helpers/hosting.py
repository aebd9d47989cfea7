"""A network that can be cut, and the check that the app must pass in every host."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.helpers.lab import expect_position, shown_value, step
from tests.helpers.processes import until
from tests.helpers.samples import LAT, LON, temperature

CELL_INDEX, CELL_PLACE = (2, 36), (LON[36], LAT[2])
"""A cell far from any coast, which stays within the first frame's colour limits for three steps."""


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.target)) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            while relay.is_up:
                for end in select.select(list(peers), [], [], 0.05)[0]:
                    if not (data := end.recv(2**16)):
                        return
                    peers[end].sendall(data)


class _Relay(socketserver.ThreadingTCPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target, self.port = target, self.server_address[1]
        self.is_up = True

    def verify_request(self, request, client_address):
        return self.is_up

    @contextmanager
    def cut(self):
        """Drops every connection, and refuses new ones until the block ends."""
        self.is_up = False
        try:
            yield
        finally:
            self.is_up = True


@contextmanager
def relay_to(port):
    """The network between a browser and a server on loopback, which a test can cut while both keep running."""
    with _Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,)).start()
        try:
            yield relay
        finally:
            relay.is_up = False
            relay.shutdown()


@contextmanager
def cell_grows_warmer(colour_of_cell):
    """Checks that the cell is painted before the block, and has a higher colour of viridis after it."""

    def level():
        red, green, blue = colour_of_cell()
        return green if abs(blue - red) > 10 else 0  # An empty plot is white or grey.

    before = until(level, "the cell is painted")
    yield
    until(lambda: level() > before + 15, "the cell has a new colour")


def check_picture_and_slider(app, position=0, shift=0):
    """The app shows `samples.weather` at this position. One step on, a cell has a new colour and NumPy's number."""
    expect_position(app.wait_for_picture(), position)
    app.get_by_role("slider").scroll_into_view_if_needed()
    with cell_grows_warmer(lambda: app.colour_at(*CELL_PLACE)):
        step(app, 1)
    expect_position(app, position + 1)
    assert shown_value(app, *CELL_PLACE) == pytest.approx(temperature()[position + 1, *CELL_INDEX] + shift, abs=1e-3)
