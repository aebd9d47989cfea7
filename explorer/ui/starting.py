"""A session on whatever the user hands over."""

import os
from typing import Any

from explorer.api.nodes import Node
from explorer.decode.devices import resolve
from explorer.series.file import series_file
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.finding import is_folder_or_glob, source_for
from explorer.store.memory import is_array, memory_file
from explorer.ui.folder import Folder
from explorer.ui.session import Session
from explorer.views.view import View


def session_for(
    source: Any,
    view: View | None = None,
    *,
    device: str | None = None,
    storage_options: dict[str, Any] | None = None,
    notes: list[str] | None = None,
) -> Session:
    """Raises at once for a file that is missing or foreign."""
    view, chosen = view or View(), resolve(device or "auto")
    if isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source)):
        session = Session(Folder(os.path.abspath(os.path.expanduser(source))), chosen)
        session.open_first()
        return session
    if isinstance(source, Node):
        # A file of its own, so that the app outlives the `with` block that closes the store.
        file = source.store.file.twin()
        view = view.changed(path=view.path or source.path, raw=view.raw or getattr(source, "is_raw", False))
        chosen = chosen if device else source.store.device
    elif isinstance(source, list | tuple) or is_folder_or_glob(source):
        file = series_file(source, lenient=True, progressive=not any(view.index), storage_options=storage_options)
    elif is_array(source) and not isinstance(source, bytes | bytearray | memoryview):
        file = memory_file(source)
    else:
        file = File(source_for(source, storage_options), Confinement())
    snapshot = file.snapshot()
    if view.path and not notes:
        snapshot.find("/" + view.path.strip("/"))
    session = Session(Folder(os.path.dirname(file.source.path)) if file.source.path else None, chosen)
    session.open(file, view, notes)
    return session
