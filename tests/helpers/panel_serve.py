"""Runs `panel serve` on a script."""

import socket
import subprocess
import sys
from contextlib import contextmanager


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def panel_served(folder, *arguments):
    """Gives the server's address, to which each script adds its own name."""
    port = free_port()
    words = [sys.executable, "-m", "panel", "serve", *arguments, "--address", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert any("running at" in line for line in process.stdout)
            yield f"http://localhost:{port}"
        finally:
            process.kill()
