"""Turns what a user gives into sources: a path, a URL or a file object, and the files of a folder or a glob."""

import contextlib
import functools
import glob
import io
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from explorer.errors import ExplorerError
from explorer.store import readers
from explorer.store.confinement import Confinement
from explorer.store.objects import is_plain_folder, is_store
from explorer.store.source import LocalSource, Source, StreamSource
from explorer.store.urls import is_url, redacted, without_secrets

_DIGITS = re.compile("([0-9]+)")
_WILDCARD = re.compile(r"[*?]|\[(\d-\d)+\]|\[(?!\w\]|[\d-]+\])")


def source_for(target: Any, storage_options: dict[str, Any] | None = None) -> Source:
    """The source of one file. Nothing is read yet."""
    if isinstance(target, str) and target.startswith("file://"):
        from urllib.request import url2pathname

        target = url2pathname(urlsplit(target).path)
    if isinstance(target, str) and is_url(target):
        from explorer.store.remote.source import RemoteSource

        return RemoteSource(target, storage_options or {})
    if isinstance(target, str | os.PathLike):
        return LocalSource(os.fsdecode(target))
    if isinstance(target, bytes | bytearray | memoryview):
        return StreamSource(io.BytesIO(target), "<bytes>")
    if isinstance(target, io.TextIOBase):
        raise ExplorerError("the file object is in text mode; open it with mode 'rb'")
    if hasattr(target, "read") and hasattr(target, "seek"):
        name = getattr(target, "name", None)
        return StreamSource(target, without_secrets(name) if isinstance(name, str) else "<file object>")
    raise ExplorerError(f"cannot open a {type(target).__name__}; give a path, a URL, bytes or a binary file object")


def is_folder_or_glob(target: object) -> bool:
    """A file whose own name has brackets or a star is that file.

    Brackets around one letter, a number or a date are no wildcard, so run[10].nc names a file even once that has gone.
    """
    if not isinstance(target, str | os.PathLike):
        return False
    path = os.path.expanduser(os.fsdecode(target))
    if is_url(path):
        return is_remote_glob(path)
    return is_plain_folder(path) or bool(_WILDCARD.search(path) and not os.path.lexists(path))


def is_remote_glob(target: object) -> bool:
    """A URL with a star in its path. One in its password or its query is no wildcard."""
    return isinstance(target, str) and is_url(target) and "*" in redacted(target)


def remote_matches(pattern: str, storage_options: dict[str, Any] | None) -> list[str]:
    """Beside files with usual names, others are judged by their content, as checksums and index pages may match too."""
    from explorer.store.remote.globs import matches

    if not (found := set(matches(pattern, storage_options or {}))):
        raise ExplorerError(f"{redacted(pattern)}: no file matches")
    odd = [url for url in found if not _has_usual_name(redacted(url.partition("::")[0]))]
    if len(odd) < len(found):
        with ThreadPoolExecutor(16) as executor:
            known = executor.map(_is_recognised, [source_for(url, storage_options) for url in odd])
            found -= {url for url, is_known in zip(odd, known, strict=True) if not is_known}
    return sorted(found, key=natural)


def expand(patterns: Iterable[str], confinement: Confinement | None = None, nearest: bool = False) -> list[str]:
    """Files, the HDF5 and netCDF files under folders, and what globs match, each once.

    With `nearest`, a folder that has such files of its own is not searched any deeper.
    """
    found: dict[Hashable, str] = {}
    real_folder = functools.cache(os.path.realpath)
    for pattern in patterns:
        path = os.path.expanduser(pattern)
        if is_url(pattern) or pattern.startswith("file://"):
            found[pattern] = pattern
            continue
        if os.path.isfile(path) or is_store(path):
            matches = [(path, os.path.islink(path))]
        elif os.path.exists(path) or _WILDCARD.search(path):
            tops = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True), key=natural)
            matches = [each for top in tops for each in _files_under(top, confinement or Confinement(), nearest)]
        else:
            matches = []
        if not matches:
            known = is_folder_or_glob(path)
            raise ExplorerError(f"{pattern}: {'no HDF5 or netCDF file is there' if known else 'no such file'}")
        for each, is_link in matches:
            folder, name = os.path.split(os.path.realpath(each) if is_link else each)
            found.setdefault((real_folder(folder), name), each)
    return list(found.values())


def natural(name: str) -> list[object]:
    """A sort key with which run_2 comes before run_10."""
    return [int(part) if position % 2 else part.casefold() for position, part in enumerate(_DIGITS.split(name))]


def _files_under(top: str, confinement: Confinement, nearest: bool) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is a symbolic link."""
    if not is_plain_folder(top):
        if _has_reader(top, confinement):
            yield top, os.path.islink(top)
        return
    files, folders = [], []
    # A folder's listing tells the kinds of its members, which spares asking for each.
    with contextlib.suppress(OSError), os.scandir(top) as listing:
        for each in listing if confinement.allows(top) else ():
            if each.name.startswith("."):
                continue
            if each.is_dir(follow_symlinks=False) and not is_store(each.path):
                folders.append(each)
            elif (each.is_file(follow_symlinks=False) and _has_usual_name(each.name)) or _has_reader(
                each.path, confinement
            ):
                files.append(each)
    yield from ((each.path, each.is_symlink()) for each in sorted(files, key=_by_name))
    for each in () if nearest and files else sorted(folders, key=_by_name):
        yield from _files_under(each.path, confinement, nearest)


def _by_name(entry: os.DirEntry[str]) -> list[object]:
    return natural(entry.name)


def _has_reader(path: str, confinement: Confinement) -> bool:
    """A usual name is enough, so that a broken download is reported. Other files are judged by their content."""
    if _has_usual_name(path):
        return os.path.isfile(path) or is_store(path)
    return confinement.allows(path) and _is_recognised(LocalSource(path))


def _has_usual_name(path: str) -> bool:
    return path.lower().endswith(readers.SUFFIXES)


def _is_recognised(source: Source) -> bool:
    try:
        return bool(readers.identify(readers.Content(source, source.version())))
    except ExplorerError:
        return False
