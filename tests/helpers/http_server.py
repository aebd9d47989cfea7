"""An HTTP server on loopback that serves a folder by ranges, counts what it sends, and can be told to misbehave."""

import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


class FolderServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder, latency_s=0.0, name="127.0.0.1"):
        """`name` may be "localhost", which a client takes for another host."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.latency_s = Path(folder), latency_s
        self.url = f"http://{name}:{self.server_port}"
        self.ranges, self.etags, self.states_size, self.most_bytes = True, True, True, None
        self.has_folders = False
        """Otherwise only the last part of a path counts."""
        self.headers = dict
        """Gives headers to add to each answer that holds a file, or to replace its own."""
        self.intercept = lambda handler: False
        """Called first for each request. It returns True if it has answered."""
        self.requests, self.sent = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A client may hang up on a file that it does not want whole.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, headers=None, length=0):
        self.send_response_only(status)
        for name, value in {"Date": self.date_time_string(), "Content-Length": length, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return True

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        time.sleep(server.latency_s)
        if server.intercept(self):
            return
        asked_for = unquote(urlsplit(self.path).path).lstrip("/")
        path = server.folder / (asked_for if server.has_folders else Path(asked_for).name)
        if not path.is_file():
            self.answer(404)
            return
        with path.open("rb") as stream:
            status = os.fstat(stream.fileno())
            headers = {"ETag": f'"{status.st_ino}-{status.st_mtime_ns}"'} if server.etags else {}
            if server.etags and self.headers["If-None-Match"] == headers["ETag"]:
                self.answer(304, headers)
                return
            start, stop = 0, status.st_size
            asked = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            if asked:
                start = int(asked[1])
                stop = min(stop, int(asked[2] or stop) + 1, start + (server.most_bytes or stop))
                if start >= stop:
                    self.answer(416)
                    return
                headers["Content-Range"] = f"bytes {start}-{stop - 1}/{status.st_size if server.states_size else '*'}"
            self.answer(206 if asked else 200, headers | {"Accept-Ranges": "bytes"} | server.headers(), stop - start)
            if self.command == "GET":
                server.sent.append(stop - start)
                self.connection.sendfile(stream, start, stop - start or None)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass
