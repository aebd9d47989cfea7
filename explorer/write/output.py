"""Writing a file so that a failure leaves nothing behind."""

import contextlib
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from explorer.errors import ExplorerError


@contextlib.contextmanager
def written_whole(target: str | os.PathLike[str], force: bool, inputs: Iterable[str | None] = ()) -> Iterator[Path]:
    """Gives a path beside `target`, and renames it to `target` if the block ends well."""
    path = Path(target).expanduser()
    try:
        if path.exists():
            if any(each and os.path.exists(each) and path.samefile(each) for each in inputs):
                raise ExplorerError(f"{target} is the file being read, which is never overwritten")
            if not path.is_file():
                raise ExplorerError(f"{target} is a folder or a device, not a file")
            if not force:
                raise ExplorerError(f"{target} exists; --force overwrites it")
        path = path.resolve()
        partial = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")
        partial.touch(exist_ok=False)
        try:
            yield partial
            if not force and path.exists():
                raise ExplorerError(f"{target} appeared while it was being written; --force overwrites it")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ExplorerError(f"{target} cannot be written: {error.strerror or error}") from None
