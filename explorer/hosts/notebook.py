"""`explorer.explore`: the app as a Python object."""

from typing import Any

import panel as pn

from explorer.errors import ExplorerError
from explorer.hosts.page import open_link
from explorer.ui.page import Page
from explorer.ui.session import Session
from explorer.ui.starting import session_for
from explorer.views import links
from explorer.views.on_screen import as_xarray
from explorer.views.view import View

_FIRST_PICTURE_S = 1.5


class App(pn.viewable.Viewer):
    """The store browser, the array viewer and the encoding inspector, on one session."""

    def __init__(self, session: Session, height: int) -> None:
        super().__init__()
        self.session, self._page = session, Page(session, sizing_mode="stretch_width", height=height)
        self.browser, self.viewer, self.inspector = self._page.browser, self._page.viewer, self._page.inspector

    @property
    def selection(self) -> Any:
        """The cells on screen, at full resolution, as an `xarray.DataArray`."""
        frame = self.session.current_frame()
        assert self.session.file
        return as_xarray(frame, self.session.file)

    @property
    def view(self) -> View:
        """The settings behind what is on screen."""
        self.session.worker.wait("frame")
        return self.session.view

    def show_view(self, **settings: Any) -> None:
        """Changes settings of the view, such as `path`, `index`, `kind` or `cmap`."""
        self.session.change(settings)

    def widget(self) -> Any:
        """The app as an ipywidget, whose `path`, `index` and `position` are traits."""
        from explorer.hosts.widget import widget_for

        self._wait_for_picture()
        return widget_for(self.session, self._page)

    def servable(self, title: str | None = "h5nc", *args: Any, **options: Any) -> Any:
        """Fills the page under `panel serve`, and keeps the view in its address."""
        if pn.state.curdoc and pn.state.curdoc.session_context:
            session = self.session
            self._page.param.update(sizing_mode="stretch_both", height=None)
            self.viewer.host = "standalone"
            open_link(session, session.file)
            pn.state.on_session_destroyed(lambda context: session.close())
            self._page.servable(title, *args, **options)
        return self

    def close(self) -> None:
        self.session.close()

    def __panel__(self) -> Page:
        return self._page

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        self._wait_for_picture()
        return self._page._repr_mimebundle_(include, exclude)

    def __repr__(self) -> str:
        return f"<explorer app on {self.session.file.name if self.session.file else 'a folder'}>"

    def _wait_for_picture(self) -> None:
        self.session.worker.wait("frame", "template", "contents", "details", timeout_s=_FIRST_PICTURE_S)


def explore(
    source: Any,
    path: str | None = None,
    *,
    link: str | None = None,
    height: int = 660,
    device: str | None = None,
    storage_options: dict[str, Any] | None = None,
    **settings: Any,
) -> App:
    """Opens the explorer on a path, folder, URL, bytes, file object, store, variable, xarray object or array.

    It starts on the main variable, or on `path`. `link` restores a link that was copied from the app, and
    `settings` are fields of the view, such as `index`, `kind`, `zoom` or `cmap`.
    """
    view, notes = links.view_in(link) if link else (View(), [])
    view = view.changed(**settings | ({"path": path} if path else {}))
    if not isinstance(height, int) or height < 200:
        raise ExplorerError(f"height must be at least 200 pixels, not {height!r}")
    return App(session_for(source, view, device=device, storage_options=storage_options, notes=notes), height)
