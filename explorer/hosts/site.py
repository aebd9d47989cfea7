"""What a server shows, and to whom."""

from dataclasses import dataclass, field

from explorer.decode.device import Device
from explorer.store.file import File
from explorer.ui.folder import Folder


@dataclass(frozen=True)
class Site:
    folder: Folder | None
    file: File | None
    device: Device
    prefix: str = ""
    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] | None = ()
    """The hosts besides its own whose pages may connect. None leaves that to a proxy on a private socket."""
    cookie: str = "h5nc"
    loopback: bool = True
