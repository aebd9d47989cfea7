"""The `h5nc rewrite` that advice and estimates offer. It changes one variable, and runs from any folder."""

import itertools
import os
import shlex
from urllib.parse import urlsplit

from explorer.decode.array import Array
from explorer.store.file import File, Snapshot
from explorer.store.source import LocalSource
from explorer.store.tree import every_node
from explorer.store.urls import is_url
from explorer.write.settings import Settings


def rewrite_command(array: Array, settings: Settings) -> str:
    """It is quoted for a POSIX shell, and has a line for each file of a series.

    The copy holds everything else as it is stored, and gets a name that is not taken. With no file to name, the
    command is empty.
    """
    info, snapshot, mark = array.info, array.snapshot, settings.purpose or "rewritten"

    def line(source: str, target: str, path: str = info.path) -> str:
        scope = ["--apply-to", path] if settings.options() else []
        return shlex.join(["h5nc", "rewrite", source, target, *settings.options(), *scope])

    if info.storage.layout == "series":
        if not info.files:
            return ""
        # Copies among the files, or below them, would become part of the series.
        top = os.path.commonpath([os.path.dirname(each) for each in info.files])
        folder = _free_name(top, mark, "")
        targets = [os.path.join(folder, os.path.relpath(each, top)) for each in info.files]
        folders = dict.fromkeys(map(os.path.dirname, targets))
        return "\n".join([shlex.join(["mkdir", "-p", *folders]), *map(line, info.files, targets)])
    if source := info.storage.file or snapshot.source.path:
        stem, extension = _split(source, snapshot)
        return line(source, _free_name(stem, mark, extension), _path_in_own_file(array))
    if is_url(snapshot.name):
        stem, extension = _split(os.path.basename(urlsplit(snapshot.name).path.rstrip("/")), snapshot)
        return line(snapshot.name, f"./{stem}-{mark}{extension}")
    return ""


def other_file(snapshot: Snapshot, path: str) -> Snapshot:
    """Opens a file that this one is made of, or links to, under the same confinement."""
    return File(LocalSource(path), snapshot.origin.confinement if snapshot.origin else None).snapshot()


def _path_in_own_file(array: Array) -> str:
    """A rewrite keeps an external link as a link, so the command names the file that the link leads to."""
    info = array.info
    if not (info.storage.file and info.address):
        return info.path
    nodes = every_node(other_file(array.snapshot, info.storage.file), external=False)
    own = (node for node in nodes if node.address and not node.link)
    return next((node.path for node in own if node.address and node.address[1] == info.address[1]), info.path)


def _split(name: str, snapshot: Snapshot) -> tuple[str, str]:
    """The stem, and the extension that gives a copy of the same format."""
    if snapshot.keyed_chunks:
        return name.removesuffix(".zip").removesuffix(".zarr"), ".zarr"
    return os.path.splitext(name)


def _free_name(stem: str, mark: str, extension: str) -> str:
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return next(name for number in numbers if not os.path.lexists(name := f"{stem}-{mark}{number}{extension}"))
