"""What the panes on one file share: the open file, its folder, the device and the worker. There is no Panel here."""

import functools
import os
import threading
import time
import weakref

import param

from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.series.source import SeriesSource
from explorer.store.file import File, Snapshot
from explorer.store.source import Version
from explorer.ui.folder import Folder
from explorer.ui.named_files import NamedFiles
from explorer.ui.pane import Pane
from explorer.ui.worker import Worker
from explorer.views.view import View
from explorer.views.workspace import Workspace

_POLL_S = 0.4


class Session(param.Parameterized):
    """One person's open file, which is shown in one pane or several and watched for changes."""

    follow = param.Boolean(doc="Whether the panes move to each new frame of a growing file.")
    folder = param.Parameter(doc="The `Folder` whose files can be opened, if there is one.")
    polled = param.Event(doc="Fires at each poll, for components that watch other files than those drawn.")
    jupyter_root = param.String(doc="In a notebook, the folder that links start from.")

    def __init__(self, folder: Folder | None, device: Device, folder_is_private: bool = False) -> None:
        """A private folder is one that the user did not name. `withhold_private_folder` keeps it from visitors."""
        super().__init__(folder=folder)
        self.device, self._folder_is_private = device, folder_is_private
        self.file: File | None = None
        self.file_name = ""
        """What a link calls the file; empty if it is not in the folder."""
        self.is_one_file = False
        """Whether a file on disk was opened, and not a series or a name that is not there."""
        self.worker = Worker()
        """Each pane's worker is a child of this one, so that waiting on it waits for them all."""
        self.panes: list[Pane] = []
        self._other_files: dict[str, File] = {}
        self._failed_version: Version | None = None
        self.add_pane()
        if device is AUTO:
            AUTO.warm_up()
        _watched_sessions().add(self)

    @property
    def pane(self) -> Pane:
        """The first pane, which is the one that links and workspaces describe."""
        return self.panes[0]

    def add_pane(self, view: View | None = None) -> Pane:
        """Shows the open file in one more pane, by default on its main variable."""
        with self.worker.lock:
            pane = Pane(self.worker, self.device, self.open_other)
            pane.show_file(self.file, view)
            self.panes.append(pane)
            return pane

    def remove_pane(self, pane: Pane) -> None:
        with self.worker.lock:
            if self.panes == [pane]:
                raise ExplorerError("The last pane cannot be removed.")
            self.panes.remove(pane)
            pane.close()

    def open(self, file: File | str, view: View | None = None, notes: list[str] | None = None) -> None:
        """Moves every pane to this file, which a string names in the folder.

        `view` and `notes` are for the first pane. A pane with no view given keeps as much of its own as fits.
        """
        with self.worker.lock:
            self.worker.cancel("frame")
            self.file, self.file_name, problem = None, "", ""
            try:
                at_once = not (view and any(view.index))
                self.file = self._folder().open(file, at_once) if isinstance(file, str) else file
                if self.folder and (name := file if isinstance(file, str) else file.source.path):
                    self.file_name = self.folder.name_of(name)
                elif isinstance(source := self.file.source, SeriesSource) and len(source.given_paths()) == 1:
                    self.file_name = source.name
            except ExplorerError as error:
                problem = str(error)
            self.is_one_file = bool(self.file and self.file.source.path and os.path.isfile(self.file.source.path))
            self.pane.show_file(self.file, view, notes)
            for pane in self.panes[1:]:
                pane.show_file(self.file)
            if problem:
                self._fail(problem)

    def open_first(self) -> None:
        """Opens the folder's first file, if it has one."""
        folder = self._folder()
        self.worker.submit(
            "frame",
            lambda job: folder.first_file(),
            lambda name: self.open(name) if name else self._fail(""),
            self._fail,
        )

    def open_other(self, name: str) -> Snapshot:
        """Opens a file of the folder to compare with. It stays open while a pane compares with it."""
        file = self._other_files.get(name)
        if file is None:
            file = self._folder().open(name)
            with self.worker.lock:
                in_use = {other[0] for pane in self.panes if (other := pane.view.other)}
                paths = " ".join(pane.view.path or "" for pane in self.panes)  # A formula names its files.
                kept = {each: opened for each, opened in self._other_files.items() if each in in_use or each in paths}
                self._other_files = kept | {name: file}
        return file.snapshot()

    def withhold_private_folder(self) -> None:
        """Leaves only the open file and those that its views use, since others can now connect."""
        with self.worker.lock:
            if not (self._folder_is_private and self.folder):
                return
            compared = [other[0] for pane in self.panes if (other := pane.view.other)]
            names = tuple(dict.fromkeys(filter(None, (self.file_name, *compared, *self._other_files))))
            self._folder_is_private = False
            self.folder = NamedFiles(self.folder.top, self.folder.confinement, names)
            if self.file and self.pane.response.snapshot:
                # The components have listed the files beside this one, which they do again for another file.
                self.open(self.file.twin(), self.pane.view, self.pane.notes)

    def workspace(self) -> Workspace:
        return Workspace(self.file_name, self.pane.stored_view, self.pane.curves)

    def restore(self, workspace: Workspace, notes: list[str]) -> None:
        """Shows a workspace on the file that it was saved from if that is in the folder, or else on the open one."""
        with self.worker.lock:
            elsewhere = workspace.file and workspace.file != self.file_name
            if elsewhere and not (self.folder and self.folder.has(workspace.file)):
                elsewhere, notes = False, [*notes, f"{workspace.file} is not here, so its view is shown on this file."]
            self.pane.curves = workspace.curves
            self.open(workspace.file if elsewhere or not self.file else self.file, workspace.view, notes)

    def poll(self) -> None:
        """Redraws the panes whose file has changed. One that is being drawn is left for the next poll."""
        with self.worker.lock:
            self.param.trigger("polled")
            file = self.file
            # Asking a server costs a request, and a file object is its owner's to use.
            if not file or (file.source.slow and not self.follow) or self.worker.busy("watch"):
                return
            idle = [pane for pane in self.panes if not pane.worker.busy("frame")]
            failed = [pane for pane in idle if not pane.response.snapshot]
            drawn = {pane: self._snapshots_shown(pane, file) for pane in idle if pane.response.snapshot}

            def find_outdated(job: Job) -> list[Pane]:
                current = functools.cache(File.snapshot)
                outdated = [
                    pane for pane, shown in drawn.items() if any(current(each) is not seen for each, seen in shown)
                ]
                return outdated + failed if failed and self._has_new_bytes(file) else outdated

            def redraw(panes: list[Pane]) -> None:
                for pane in panes if file is self.file else ():
                    pane.redraw(to_last_frame=self.follow)

            if idle:
                # If the file has gone, drawing it again puts the reason on screen.
                self.worker.submit("watch", find_outdated, redraw, lambda message: redraw(list(drawn)))

    def close(self) -> None:
        _watched_sessions().discard(self)
        with self.worker.lock:
            self.worker.close()
            for pane in self.panes:
                pane.close()
            self.file, self._other_files = None, {}

    def _snapshots_shown(self, pane: Pane, file: File) -> list[tuple[File, Snapshot]]:
        """Each file that a pane shows, with the version of it that is on screen."""
        shown, frame = [(file, pane.response.snapshot)], pane.response.frame
        if frame and frame.request.other and (other := self._other_files.get(frame.request.view.other[0])):
            shown.append((other, frame.request.other.array.snapshot))
        for snapshot in frame.request.scene.array.chunks.snapshots if frame else ():
            shown += [(each, snapshot) for each in list(self._other_files.values()) if each.source is snapshot.source]
        return shown

    def _has_new_bytes(self, file: File) -> bool:
        """A file that failed to open could hang libhdf5 again, so it is tried again only once it has changed."""
        before, self._failed_version = self._failed_version, file.source.version()
        return before != self._failed_version

    def _folder(self) -> Folder:
        if self.folder is None:
            raise ExplorerError("This page has no folder to open files from.")
        return self.folder

    def _fail(self, message: str) -> None:
        for pane in self.panes:
            pane.fail(message)


@functools.cache
def _watched_sessions() -> "weakref.WeakSet[Session]":
    """The first call starts the thread that polls them."""
    sessions: weakref.WeakSet[Session] = weakref.WeakSet()

    def poll_all() -> None:
        for session in list(sessions.copy()):
            session.poll()

    def watch() -> None:
        while True:
            time.sleep(_POLL_S)
            try:
                poll_all()
            except RuntimeError:  # A session came or went meanwhile.
                continue

    threading.Thread(target=watch, name="h5nc-watch", daemon=True).start()
    return sessions
