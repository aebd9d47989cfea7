import asyncio

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application
from websocket import ABNF, create_connection

from explorer.hosts import tab


def test_an_idle_tab_is_pinged_so_that_a_proxy_keeps_it_open(monkeypatch):
    monkeypatch.setattr(tab, "_PING_MS", 10)
    (listener,) = bind_sockets(0, "127.0.0.1")

    def first_frame():
        client = create_connection(f"ws://127.0.0.1:{listener.getsockname()[1]}/tab", timeout=60)
        try:
            return client.recv_frame().opcode
        finally:
            client.close()

    async def serve_one():
        server = HTTPServer(Application([("/tab", tab.TabSocket, {"site": None, "host": "lab"})]))
        server.add_socket(listener)
        try:
            return await asyncio.to_thread(first_frame)
        finally:
            server.stop()

    assert asyncio.run(serve_one()) == ABNF.OPCODE_PING
