"""The page that a server builds for each visitor, from the link that they came by."""

import panel as pn

from explorer.decode.device import Device
from explorer.store.file import File
from explorer.ui.folder import Folder
from explorer.ui.page import PanelPage
from explorer.ui.session import Session
from explorer.views import links


def build_page(folder: Folder | None, file: File | None, device: Device) -> PanelPage:
    """If the link names no file, it opens `file`, or else the folder's first."""
    session = Session(folder, device)
    if not open_link(session, file):
        if file:
            session.open(file)
        else:
            session.open_first()
    page = PanelPage(session, sizing_mode="stretch_both")
    page.set_host("standalone")
    pn.state.on_session_destroyed(lambda context: session.close())
    return page


def open_link(session: Session, default_file: File | None) -> bool:
    """Opens the file and the view that the request's query names, and returns whether it names either."""
    name, text = (pn.state.session_args.get(key, [b""])[0].decode(errors="replace") for key in ("file", "view"))
    is_served_series = default_file and not default_file.source.path and name == default_file.name
    file = default_file if is_served_series else name or default_file
    if not (file and (name or text)):
        return False
    if text:
        session.show(file, *links.from_text(text))
    else:
        session.open(file)
    return True
