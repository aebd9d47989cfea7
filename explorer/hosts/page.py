"""The page that a server builds for each visitor, from the link that they came by."""

from explorer.hosts.site import Site
from explorer.store.file import File
from explorer.ui import messages
from explorer.ui.bridge import Bridge, Send, send_bokeh
from explorer.ui.components.page import Page
from explorer.ui.plot_template import plot_template
from explorer.ui.session import Session
from explorer.views import links
from explorer.views.colours import COLOUR_MAPS, ramp
from explorer.views.kinds import kinds


def prepare() -> None:
    """Loads what the first picture would otherwise wait for."""
    kinds()
    ramp(COLOUR_MAPS["viridis"])
    plot_template()


class Visit:
    """The first message names a file and a view. With no such message it only hands over BokehJS."""

    def __init__(self, site: Site, host: messages.Host, send: Send) -> None:
        self._site, self._host, self._send = site, host, send
        self._session: Session | None = None
        self._bridge: Bridge | None = None
        self._expected: messages.OpenTab | None = None

    def expect(self, file: str) -> None:
        """Opens the file that the first message will name. A page that is busy sends that message late."""
        self._expected = {"file": file}
        self._start(self._expected)

    def receive(self, content: object) -> None:
        """Raises if the message does not belong here."""
        if self._expected and content == self._expected:
            self._expected = None
        elif self._bridge:
            self._bridge.receive(content)
        elif isinstance(content, dict) and "file" in content:
            self._start(messages.checked(content, messages.OpenTab))
        else:
            send_bokeh(self._send, messages.checked(content, messages.AskForBokeh)["loaded"])

    def close(self) -> None:
        if self._session:
            self._session.close()

    def _start(self, request: messages.OpenTab) -> None:
        """If the link names no file, it opens the site's, or else the folder's first."""
        site = self._site
        self._session = session = Session(site.folder, site.device)
        if not open_link(session, site.file, request["file"], request.get("view", "")):
            if site.file:
                session.open(site.file)
            else:
                session.open_first()
        page = Page(session)
        page.set_host(self._host)
        if kept := request.get("kept"):
            page.receive({"action": "restore", "kept": kept})
        self._bridge = Bridge(page, self._send)


def open_link(session: Session, default_file: File | None, name: str, view: str) -> bool:
    """Opens the file and the view that a link names, and returns whether it names either."""
    is_served_series = default_file and not default_file.source.path and name == default_file.name
    file = default_file if is_served_series else name or default_file
    if not (file and (name or view)):
        return False
    if view:
        session.show(file, *links.from_text(view))
    else:
        session.open(file)
    return True
