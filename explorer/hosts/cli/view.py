"""h5nc view"""

import ipaddress
import os
import re
import secrets
import socket
import tempfile
import threading
import webbrowser
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote

import click

from explorer.decode.devices import resolve
from explorer.errors import ExplorerError
from explorer.hosts.cli import options
from explorer.hosts.server import serve
from explorer.hosts.site import Site
from explorer.series.file import series_file
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.finding import is_folder_or_glob, is_remote_glob, source_for
from explorer.store.objects import is_plain_folder
from explorer.ui.folder import Folder
from explorer.ui.named_files import NamedFiles

_USUAL_PORT = 5006


@click.command("view")
@click.argument("target", metavar="[FILE|FOLDER|GLOB|URL]", required=False)
@click.option("--demo", is_flag=True, help="Write sample files, into FOLDER if one is given, and open them.")
@click.option("--port", type=click.IntRange(0, 65535), help=f"Default: {_USUAL_PORT}, or any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--root", metavar="FOLDER", help="Serve this folder. Default: the one given, or only to you, the file's.")
@click.option("--address", default="127.0.0.1", help="Listen here, to serve colleagues.")
@click.option("--prefix", default="", metavar="/PATH", help="The path that a reverse proxy serves it under.")
@click.option(
    "--allow-origin", multiple=True, metavar="HOST[:PORT]", help="The public name, if a proxy does not pass it on."
)
@click.option("--no-token", is_flag=True, help="Let in anyone who can connect. H5NC_TOKEN sets a token of your own.")
@options.device
@options.storage_options
def command(
    target: str | None,
    demo: bool,
    port: int | None,
    no_browser: bool,
    root: str | None,
    address: str,
    prefix: str,
    allow_origin: tuple[str, ...],
    no_token: bool,
    device: str,
    storage_options: dict[str, Any],
) -> None:
    """Serve the app, and print its address."""
    prefix = f"/{prefix.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w.~@-]+)*", prefix, re.ASCII):
        raise ExplorerError(f"the prefix {prefix!r} may hold only letters, digits and . _ ~ @ -")
    with ExitStack() as stack:
        if demo:
            from explorer.hosts.demo import write_demo

            target = str(write_demo(target or stack.enter_context(tempfile.TemporaryDirectory(prefix="h5nc-demo-")))[0])
        folder, file = _served(target or ".", root, storage_options)
        sockets = _listen(address, port)
        host, port = sockets[0].getsockname()[:2]
        token = None if no_token else os.environ.get("H5NC_TOKEN") or secrets.token_urlsafe(24)
        origins = tuple(each.rpartition("://")[2].strip("/").lower() for each in allow_origin)
        bound = ipaddress.ip_address(host)
        is_shared = no_token or origins or prefix or not bound.is_loopback
        if is_shared and folder and file and not (root or demo):
            path = file.source.path
            folder = NamedFiles(folder.top, folder.confinement, (folder.name_of(path),)) if path else None
        site = Site(folder, file, resolve(device), prefix, token, origins, f"h5nc-{port}", bound.is_loopback)
        name = socket.gethostname() if bound.is_unspecified else f"[{address}]" if ":" in address else address
        url = f"http://{name}:{port}{prefix}/" + (f"?token={quote(token, safe='')}" if token else "")
        click.echo(url)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        serve(site, sockets)


def _served(target: str, root: str | None, storage_options: dict[str, Any]) -> tuple[Folder | None, File | None]:
    if root and not os.path.isdir(os.path.expanduser(root)):
        raise ExplorerError(f"{root}: no such folder")
    if is_plain_folder(path := os.path.abspath(os.path.expanduser(target))):
        confinement = Confinement(os.path.abspath(os.path.expanduser(root or path)))
        confinement.check(path, target)
        return Folder(path, confinement), None
    if is_remote_glob(target):
        remote = series_file(target, lenient=True, storage_options=storage_options)
        remote.snapshot()
        return None, remote
    if is_folder_or_glob(target):
        # The served folder is the deepest that holds every match.
        top = os.path.abspath(os.path.expanduser(root)) if root else os.path.dirname(re.split(r"[*?[]", path)[0])
        series = Folder(top, Confinement(top)).open(path, at_once=True)
        series.snapshot()
        return Folder(top, Confinement(top)), series
    source = source_for(target, storage_options)
    if source.path is None:
        folder, file = None, File(source)
    else:
        source.version()
        # Naming a symbolic link on the command line serves the file that it leads to.
        path = (
            source.path
            if Confinement(root or os.path.dirname(source.path)).allows(source.path)
            else os.path.realpath(source.path)
        )
        top = os.path.abspath(os.path.expanduser(root)) if root else os.path.dirname(path)
        folder = Folder(top, Confinement(top))
        file = folder.open(path)
    file.snapshot()
    return folder, file


def _listen(address: str, port: int | None) -> list[socket.socket]:
    from tornado.netutil import bind_sockets

    try:
        return bind_sockets(_USUAL_PORT if port is None else port, address)
    except OSError as error:
        if port is None:
            return _listen(address, 0)
        raise ExplorerError(f"cannot listen on {address}, port {port}: {error.strerror}") from None
