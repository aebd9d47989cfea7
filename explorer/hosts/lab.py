"""The one process behind JupyterLab's tabs, and how jupyter-server-proxy starts it.

Jupyter imports this module as it starts, so all else is imported only in that process.
"""

import os
import secrets
import socket
import sys
import threading
import time
from typing import Any

_TOKEN = "H5NC_LAB_TOKEN"


def proxy_settings() -> dict[str, Any]:
    """The `jupyter_serverproxy_servers` entry point."""
    # Windows has only TCP, where any user of the machine could connect. Elsewhere the token
    # still keeps the proxy's readiness check from building a page.
    token = secrets.token_urlsafe(24)
    return {
        "command": _command,
        "environment": {_TOKEN: token},
        "request_headers_override": {"X-H5nc-Token": token},
        "unix_socket": sys.platform != "win32",
        "timeout": 120,
        "launcher_entry": {"enabled": False},
    }


def _command() -> list[str]:
    from jupyter_server.serverapp import ServerApp

    jupyter = ServerApp.instance()
    root = getattr(jupyter.contents_manager, "root_dir", jupyter.root_dir)
    # -P, because a user's own explorer.py or numpy.py may lie in Jupyter's working folder.
    words = [sys.executable, "-P", "-m", __name__, os.path.abspath(root), str(os.getpid())]
    # The proxy fills in the last two with str.format.
    return [*(word.replace("{", "{{").replace("}", "}}") for word in words), "{unix_socket}", "{port}"]


def main(root: str, jupyter_pid: str, socket_path: str, port: str) -> None:
    # Listening comes first, because the proxy asks ever more seldom whether it can connect.
    if sys.platform != "win32" and socket_path:
        if os.path.exists(socket_path):
            os.remove(socket_path)  # Left by a process that died.
        listener = socket.create_server(socket_path, family=socket.AF_UNIX)
    else:
        listener = socket.create_server(("127.0.0.1", int(port)))
    listener.setblocking(False)
    token = os.environ.pop(_TOKEN)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from explorer.workers.hdf5 import pool

    pool.warm_up()

    from explorer.decode.devices import resolve
    from explorer.hosts.server import serve
    from explorer.hosts.site import Site
    from explorer.hosts.tab import TabSocket
    from explorer.ui.folder import Folder

    threading.Thread(target=_stop_with, args=(int(jupyter_pid),), daemon=True).start()
    site = Site(Folder(root), None, resolve("auto"), token=token, origins=None)
    serve(site, [listener], routes=[("/tab", TabSocket, {"site": site, "host": "lab"})])
    # The proxy starts it again only after a failure, and never once Jupyter itself has asked it to stop.
    sys.exit(1)


def _stop_with(jupyter_pid: int) -> None:
    """The proxy passes on Jupyter's signals, but not File > Shut Down, and nothing if Jupyter is killed."""
    import signal

    import psutil

    try:
        jupyter = psutil.Process(jupyter_pid)
        while jupyter.is_running() and jupyter.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    except psutil.NoSuchProcess:
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main(*sys.argv[1:])
