"""`explorer.explore`: the app as a Python object."""

import os
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import panel as pn

from explorer.errors import ExplorerError
from explorer.hosts.page import open_link
from explorer.job import Job
from explorer.ui.figure_sheet import figure_requests
from explorer.ui.page import PanelPage
from explorer.ui.plot_template import plot_template
from explorer.ui.session import Session
from explorer.ui.set_view import comparison_of, set_view
from explorer.ui.starting import session_for
from explorer.views import figure, links
from explorer.views.layout import Layout
from explorer.views.on_screen import as_xarray
from explorer.views.probe_results import probe_values
from explorer.views.view import View
from explorer.views.workspace import Workspace
from explorer.write.output import written_whole


class App(pn.viewable.Viewer):
    """The app, as `explorer.explore` returns it. It shows as the last line of a notebook cell, and in Panel layouts.

    Attributes:
        browser: Its `StoreBrowser`.
        viewer: Its `ArrayViewer`.
        inspector: Its `EncodingInspector`.
        session: What the three share. Pass it to another component to keep that one in step.
    """

    def __init__(self, session: Session, height: int) -> None:
        super().__init__()
        self.session, self._page = session, PanelPage(session, sizing_mode="stretch_width", height=height)
        self.browser, self.viewer, self.inspector = self._page.browser, self._page.viewer, self._page.inspector
        self._widget: Any = None

    @property
    def selection(self) -> Any:
        """The active pane's cells on screen, at full resolution, as an `xarray.DataArray`."""
        frame = self.session.pane.current_frame()
        assert self.session.file
        return as_xarray(frame, self.session.file)

    @property
    def curves(self) -> Any:
        """The active pane's pinned series, its profile, or its box's series or image, as an `xarray.DataArray`."""
        frame = self.session.pane.current_frame()
        assert self.session.file
        return probe_values(frame, self.session.file)

    @property
    def view(self) -> View:
        """The active pane's `View`. Asking for it waits until it is drawn."""
        self.session.worker.wait("frame")
        return replace(self.session.pane.view, **comparison_of(self.session, self.session.pane))

    def show_view(self, **settings: Any) -> None:
        """Changes what the active pane shows.

        Args:
            **settings: As for `explore`. None restores a field's default. One that does not fit the variable raises.

        Example:
            >>> app = explorer.explore("climate.nc")
            >>> app.show_view(path="/u10", index=[18, 0, 0], projection="robinson")
            >>> app.selection.name
            'u10'
        """
        set_view(self.session, settings, must_fit=True)
        if self._widget:
            self._widget.update_traits()

    def save_workspace(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Saves the panes and the user's own curves, for `explore(..., workspace=path)`.

        Args:
            path: The file to write.
            force: Whether to overwrite it.

        Example:
            >>> app = explorer.explore("climate.nc", "/v10")
            >>> app.save_workspace("wind.json")
            >>> again = explorer.explore("climate.nc", workspace="wind.json")
            >>> again.view.path
            '/v10'
        """
        self.session.worker.wait("frame")
        with written_whole(path, force, [pane.file.source.path for pane in self.session.panes if pane.file]) as partial:
            partial.write_text(self.session.workspace().dumps(), encoding="utf-8")

    def save_figure(
        self, path: str | os.PathLike[str], size: tuple[int, int] | None = None, force: bool = False
    ) -> None:
        """Saves the panes as [a figure](figures.md), as Share does.

        Args:
            path: A .pdf, .png or .svg file, or a .gif along the first slider.
            size: Each plot's width and height in pixels, for a view with no `figure_size`. By default, as on screen.
            force: Whether to overwrite the file.

        Example:
            >>> app = explorer.explore("climate.nc", title="Surface air", levels=12, figure_size="89mm")
            >>> app.save_figure("air.pdf")
        """
        session = self.session
        session.worker.wait("frame")
        if not session.pane.response.frame:
            raise ExplorerError(session.pane.response.problem or "no variable is on screen")
        panes = figure_requests(session, session.panes, session.pane)
        if size is not None:
            if panes.requests[0].view.figure_size:
                raise ExplorerError("size is for a view with no figure_size, and this one has one")
            if not (
                isinstance(size, tuple | list)
                and len(size) == 2
                and all(isinstance(side, Integral) and 60 <= int(side) <= 4000 for side in size)
            ):
                raise ExplorerError(f"size must be a width and a height from 60 to 4000 pixels, not {size!r}")
            panes = replace(panes, requests=tuple(replace(each, size=(size[0], size[1])) for each in panes.requests))
        with written_whole(path, force, [pane.file.source.path for pane in session.panes if pane.file]) as partial:
            partial.write_bytes(figure.save(panes.for_job(Job()), Path(path).suffix[1:].lower()))

    def widget(self) -> Any:
        """The app as an ipywidget, whose `path`, `index` and `position` are traits."""
        widget = self._as_widget()
        self.session.worker.wait("frame")
        widget.update_traits()
        return widget

    def servable(self, title: str | None = "h5nc", *args: Any, **options: Any) -> Any:
        """Fills the page under `panel serve`, and keeps the view in the page's address.

        Args:
            title: The page's title.
            *args: Go to Panel's `servable`.
            **options: Go to Panel's `servable`.
        """
        if pn.state.curdoc and pn.state.curdoc.session_context:
            session = self.session
            self._page.param.update(sizing_mode="stretch_both", height=None)
            self._page.set_host("standalone")
            session.withhold_private_folder()
            name, view = (pn.state.session_args.get(key, [b""])[0].decode(errors="replace") for key in ("file", "view"))
            open_link(session, session.panes[0].file, name, view)
            pn.state.on_session_destroyed(lambda context: session.close())
            self._page.servable(title, *args, **options)
        return self

    def close(self) -> None:
        """Takes the app off the screen, and frees what it holds."""
        if self._widget:
            self._widget.close()
        self.session.close()

    def __panel__(self) -> PanelPage:
        return self._page

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self._as_widget()._repr_mimebundle_()

    def _display_(self) -> Any:
        """What marimo shows."""
        return self._as_widget()

    def __repr__(self) -> str:
        return f"<explorer app on {self.session.file.name if self.session.file else 'a folder'}>"

    def _as_widget(self) -> Any:
        from explorer.hosts.widget import ExplorerWidget
        from explorer.ui.cell_references import hold_in_running_cell

        if not (self._widget and self._widget.comm):
            self._widget = ExplorerWidget(self._page)
        hold_in_running_cell(self._widget, self)
        return self._widget


def explore(
    source: Any,
    path: str | None = None,
    *,
    link: str | None = None,
    workspace: str | os.PathLike[str] | None = None,
    height: int = 660,
    device: str | None = None,
    storage_options: dict[str, Any] | None = None,
    **settings: Any,
) -> App:
    """Opens the app, for a notebook or a Panel page.

    Args:
        source: A path, folder, glob, URL, bytes, file object, store, variable, xarray object or array.
        path: The variable to start on. By default, the main one. In a folder, it is looked for in the first file.
        link: A link that was copied from the app. With a folder as `source`, it also chooses the file.
        workspace: A file that was saved from the app. With a folder as `source`, it also chooses the file.
        height: In pixels, from 200 up.
        device: As for `open`.
        storage_options: As for `open`.
        **settings: Fields of `View`, such as `index` or `cmap`, and `panes`, `linked` and `active` for
            [several panes](app.md#panes). One that does not fit the variable raises.

    Returns:
        An `App`.

    Example:
        >>> app = explorer.explore("climate.nc", "/t2m", index=[7, 0, 0])
        >>> app.view.kind, app.selection.shape
        ('map', (181, 360))
    """
    if link and workspace:
        raise ExplorerError("give a link or a workspace, not both")
    if not isinstance(height, Integral) or height < 200:
        raise ExplorerError(f"height must be a whole number of pixels from 200 up, not {height!r}")
    saved, notes = _read_workspace(workspace) if workspace else _read_link(link) if link else (None, [])
    layout = (saved.layout if saved else Layout()).changed(**settings | ({"path": path} if path else {}))
    # Here and not on the worker: a large import on another thread can deadlock with one in the user's next line.
    plot_template()
    session = session_for(source, layout, device=device, storage_options=storage_options, saved=saved, notes=notes)
    return App(session, int(height))


def _read_link(link: str) -> tuple[Workspace, list[str]]:
    file, layout, notes = links.read(link)
    return Workspace(file, layout), notes


def _read_workspace(path: str | os.PathLike[str]) -> tuple[Workspace, list[str]]:
    try:
        return Workspace.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise ExplorerError(f"{path} cannot be read: {error.strerror}") from None
