"""Writing a file so that a failure leaves nothing behind."""

import contextlib
import itertools
import json
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.store.confinement import is_inside
from explorer.store.file import Snapshot
from explorer.store.objects import MARKERS, is_store


@contextlib.contextmanager
def written_whole(
    target: str | os.PathLike[str], force: bool, inputs: Iterable[str | None] = (), read: Sequence[Snapshot] = ()
) -> Iterator[Path]:
    """Gives a path beside `target`, and renames it to `target` if the block ends well.

    `inputs` are the files that must not be overwritten. It is iterated only if `target` exists.
    Nor is any file that the snapshots in `read` have led to by the end, such as one that holds a coordinate.
    """
    path = Path(target).expanduser()

    def spare(files: Iterable[str | None]) -> None:
        files = itertools.chain(files, *(each.local_files() for each in read))
        if any(each and os.path.exists(each) and (path.samefile(each) or is_inside(str(path), each)) for each in files):
            raise ExplorerError(f"{target} is the input or holds a part of it, so it is never overwritten")

    try:
        if path.exists():
            spare(inputs)
            if not path.is_file():
                raise ExplorerError(f"{target} is a folder or a device, not a file")
            if not force:
                raise ExplorerError(f"{target} exists; --force overwrites it")
        path = path.resolve()
        partial = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")
        try:
            partial.touch(0o600 if path.exists() else 0o666, exist_ok=False)
            yield partial
            if path.exists():
                if not force:
                    raise ExplorerError(f"{target} appeared while it was being written; --force overwrites it")
                spare(())
                _copy_permissions(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ExplorerError(f"{target} cannot be written: {error.strerror or error}") from None


@contextlib.contextmanager
def store_written_whole(target: str | os.PathLike[str], force: bool, inputs: Iterable[str | None]) -> Iterator[Path]:
    """Like `written_whole`, for a store that is a folder. It replaces no other folder than a store.

    The first of the `inputs` is the one that was opened.
    """
    path = Path(target).expanduser().resolve()
    files = [each for each in (inputs if path.exists() else itertools.islice(inputs, 1)) if each]

    def check() -> None:
        if any(_holds(path, Path(each)) or _holds(Path(each), path) for each in files):
            raise ExplorerError(f"{target} is the input, holds it or lies in it, so it is never written")
        if path.exists() and not is_store(str(path)):
            raise ExplorerError(f"{target} exists and is not a Zarr store, so it is never overwritten")
        if path.exists() and not force:
            raise ExplorerError(f"{target} exists; --force overwrites it")
        if path.exists() and (foreign := _foreign_entry(path)):
            raise ExplorerError(f"{target} holds {foreign}, which is no part of the store, so it is never overwritten")

    partial, old = (path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.{end}") for end in ("partial", "old"))
    try:
        check()
        try:
            partial.mkdir(0o700 if path.exists() else 0o777)
            yield partial
            check()
            if path.exists():
                _copy_permissions(path, partial)
                path.rename(old)  # No system renames a folder onto one that is not empty.
            partial.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            if not partial.exists():
                shutil.rmtree(old, ignore_errors=True)
            shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise ExplorerError(f"{target} cannot be written: {error.strerror or error}") from None


def _holds(outer: Path, inner: Path) -> bool:
    """Names cannot tell, because macOS takes them in any case."""
    inner = inner.resolve()
    return outer.exists() and any(each.exists() and each.samefile(outer) for each in (inner, *inner.parents))


def _foreign_entry(store: Path) -> Path | None:
    """The first file that is neither metadata nor named like a chunk, or the first store that is only kept here."""
    for folder, _, names in os.walk(store):
        here = Path(folder)
        if here != store and is_store(folder) and not _is_member(here):
            return here.relative_to(store)
        for name in set(names) - {*MARKERS, ".zattrs", ".DS_Store"}:
            file = Path(folder, name)
            node = next(each for each in file.parents if is_store(str(each)))
            if not (re.fullmatch(r"(c|\d+)([./]\d+)*", file.relative_to(node).as_posix()) and _is_array(node)):
                return file.relative_to(store)
    return None


def _is_member(node: Path) -> bool:
    """Whether it lies in a group of its own Zarr version. A name like a store's says that it was put there whole."""
    marker = "zarr.json" if (node / "zarr.json").exists() else ".zgroup"
    return (node.parent / marker).exists() and not _is_array(node.parent) and node.suffix.lower() != ".zarr"


def _is_array(node: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return (node / ".zarray").exists() or json.loads((node / "zarr.json").read_bytes()).get("node_type") == "array"
    return False


def _copy_permissions(old: Path, new: Path) -> None:
    """Lets the same people read the new file as could read the old one."""
    before = old.stat()
    if hasattr(os, "chown"):
        for owner, group in ((-1, before.st_gid), (before.st_uid, -1)):
            with contextlib.suppress(OSError):  # Only its members may choose a group, and only root an owner.
                os.chown(new, owner, group)
    with contextlib.suppress(OSError):  # Some file systems, such as FAT, have no permissions.
        shutil.copystat(old, new)  # Unlike copymode, this includes the access control list.
        os.utime(new)
        if new.stat().st_gid != before.st_gid:
            new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)
