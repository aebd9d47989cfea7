"""Writing a file so that a failure leaves nothing behind."""

import contextlib
import itertools
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.store.file import Snapshot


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
        if any(each and os.path.exists(each) and path.samefile(each) for each in files):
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
