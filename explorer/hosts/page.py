"""The page that a server builds for each visitor, from the link that they came by."""

from typing import TYPE_CHECKING

import panel as pn

from explorer.ui.page import Page
from explorer.ui.session import Session
from explorer.views import links

if TYPE_CHECKING:
    from explorer.hosts.server import Site


def build_page(site: "Site") -> Page:
    session = Session(site.folder, site.device)
    if not open_link(session, site.file):
        session.open(site.file) if site.file else session.open_first()
    page = Page(session, sizing_mode="stretch_both")
    page.viewer.host = site.host
    pn.state.on_session_destroyed(lambda context: session.close())
    return page


def open_link(session: Session, usual: object) -> bool:
    """Opens what the request's query names, if it names anything."""
    name, text = (pn.state.session_args.get(key, [b""])[0].decode(errors="replace") for key in ("file", "view"))
    file = name or usual
    if not (file and (name or text)):
        return False
    session.open(file, *(links.from_text(text) if text else (None, None)))  # type: ignore[arg-type]
    return True
