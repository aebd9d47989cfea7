"""pydap's server on loopback. It cannot send DAP4's values, so those are added here as the specification has them."""

import contextlib
import re
import threading
import zlib
from socketserver import ThreadingMixIn
from urllib.parse import parse_qs, unquote
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import numpy as np


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


@contextlib.contextmanager
def served(application):
    """Gives the server's URL, and the list of the requests that it gets."""
    requests = []

    def recording(environ, start_response):
        requests.append(f"{environ['PATH_INFO']}?{unquote(environ['QUERY_STRING'])}")
        return application(environ, start_response)

    with make_server("127.0.0.1", 0, recording, _Server, _Quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def dmr(body):
    start = '<Dataset xmlns="http://xml.opendap.org/ns/DAP/4.0#" name="a" dapVersion="4.0" dmrVersion="1.0">'
    return f"{start}{body}</Dataset>"


def dap4_application(description, arrays):
    def application(environ, start_response):
        if environ["PATH_INFO"].endswith(".dmr"):
            start_response("200 OK", [])
            return [dmr(description).encode()]
        if not environ["PATH_INFO"].endswith(".dap"):
            start_response("404 Not Found", [])
            return []
        constraint = parse_qs(environ["QUERY_STRING"])["dap4.ce"][0]
        path, ranges = constraint.partition("[")[0], re.findall(r"\[(\d+):(\d+):(\d+)\]", constraint)
        values = np.asarray(arrays[path][tuple(slice(int(a), int(z) + 1, int(by)) for a, by, z in ranges)])
        *groups, name = path[1:].split("/")
        kind = values.dtype.name.title()
        text = f'<{kind} name="{name}">' + "".join(f'<Dim size="{n}"/>' for n in values.shape) + f"</{kind}>"
        for group in reversed(groups):
            text = f'<Group name="{group}">{text}</Group>'
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        chunks = (4, dmr(text).encode() + b"\r\n"), (5, data + zlib.crc32(data).to_bytes(4, "little"))
        start_response("200 OK", [])
        return [bytes([flags]) + len(chunk).to_bytes(3) + chunk for flags, chunk in chunks]

    return application
