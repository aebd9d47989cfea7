"""What one person's panes share: the folder, the device, their links and their history. There is no Panel here."""

import contextlib
import dataclasses
import functools
import threading
import time
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import param

from explorer.api.formulas import MOST_CHARACTERS
from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.store.model import VariableInfo
from explorer.store.source import Version
from explorer.ui.folder import Folder
from explorer.ui.frames_ahead import FramesAhead, Step
from explorer.ui.history import History
from explorer.ui.named_files import NamedFiles
from explorer.ui.open_file import OpenFile, required
from explorer.ui.pane import Pane
from explorer.ui.pane_links import PaneLinks, positions_for_link
from explorer.ui.worker import Worker
from explorer.views.layout import MOST_PANES, Layout, PaneView
from explorer.views.other_files import other_files
from explorer.views.view import Labels, View
from explorer.views.workspace import OwnCurve, Workspace

_MOST_RESULTS = 50
_POLL_S = 0.4


@dataclass(frozen=True)
class _PaneStep:
    file: File | str
    view: View
    curve_ids: tuple[int, ...]
    curves: tuple[OwnCurve, ...] = field(compare=False)
    chosen: frozenset[str] | None = field(compare=False, default=None)


@dataclass(frozen=True)
class _Step:
    """What undo brings back. It holds the names of files, and so keeps none of them open."""

    panes: tuple[_PaneStep, ...]
    linked: frozenset[str]
    active: int = field(compare=False)
    positions: Labels = field(compare=False)


class Session(param.Parameterized):
    """One person's panes, whose files are watched for changes. The controls act on the active one."""

    follow = param.Boolean(doc="Whether the panes move to each new frame of a growing file.")
    folder = param.Parameter(doc="The `Folder` whose files can be opened, if there is one.")
    polled = param.Event(doc="Fires at each poll, for components that watch other files than those drawn.")
    jupyter_root = param.String(doc="In a notebook, the folder that links start from.")
    progress = param.Dict({}, doc="Like a pane's, for the lanes of `worker`.")

    def __init__(self, folder: Folder | None, device: Device, folder_is_private: bool = False) -> None:
        """A private folder is one that the user did not name. `withhold_private_folder` keeps it from visitors."""
        super().__init__(folder=folder)
        self.device, self._folder_is_private = device, folder_is_private
        self.worker = Worker(functools.partial(setattr, self, "progress"))
        """Each pane's worker is a child of this one, so that waiting on it waits for them all."""
        self.links, self.history = PaneLinks(), History(self._step, self._show_step)
        self.ahead = FramesAhead(self.worker, self.links)
        self._other_files: dict[str, File] = {}
        self._failed_versions: dict[File, Version] = {}
        self._results: weakref.WeakKeyDictionary[File, dict[str, VariableInfo | None]] = weakref.WeakKeyDictionary()
        self._described_at: weakref.WeakKeyDictionary[File, Version] = weakref.WeakKeyDictionary()
        self._watchers: list[Callable[[], None]] = []
        self._active_watchers: list[tuple[Collection[str], Callable[[], None]]] = []
        self.pane = self._new_pane()
        """The active pane."""
        self.panes = [self.pane]
        if device is AUTO:
            AUTO.warm_up()
        _watched_sessions().add(self)

    @property
    def file(self) -> File | None:
        """The active pane's."""
        return self.pane.file

    def results_of(self, pane: Pane) -> dict[str, VariableInfo | None]:
        """The last formulas that were drawn from a pane's file. Those of a workspace have no description until then."""
        return self._results.get(pane.file, {}) if pane.file else {}

    def add_results(self, formulas: Sequence[Sequence[str]]) -> None:
        """Lists a workspace's formulas for each pane. They are worked out only when they are chosen."""
        with self.worker.lock:
            for pane, texts in zip(self.panes, formulas, strict=False):
                self._list(pane, {text[:MOST_CHARACTERS]: None for text in texts if text} | self.results_of(pane))

    def watch_panes(self, callback: Callable[[], None]) -> None:
        """Calls it when any pane is drawn, comes, goes or becomes active, and when a link is turned on or off."""
        self._watchers.append(callback)

    def watch_active(self, callback: Callable[[], None], names: Collection[str]) -> None:
        """Calls it when one of these parameters of the active pane changes, or another pane becomes active."""
        self._active_watchers.append((names, callback))

    def activate(self, pane: Pane) -> None:
        with self.worker.lock:
            if pane is not self.pane:
                self.pane = pane
                self._rearranged()

    def add_pane(self, view: View | None = None, file: str = "") -> Pane:
        """Adds one, by default like the active pane, and makes it active. `file` names one of the folder."""
        with self.worker.lock:
            if len(self.panes) == MOST_PANES:
                raise ExplorerError(f"There can be {MOST_PANES} panes. Close one first.")
            self.history.begin_edit()
            pane, like = self._new_pane(), self.pane
            pane.size, pane.density, pane.shared = like.size, like.density, self.links.shared
            opened = self._opened(file, self.panes) if file else like.opened
            self.panes, self.pane = [*self.panes, pane], pane
            pane.show_file(opened, view or like.stored_view, chosen=None if view else like.chosen)
            self._rearranged()
            return pane

    def remove_pane(self, pane: Pane) -> None:
        with self.worker.lock:
            if self.panes == [pane]:
                raise ExplorerError("The last pane cannot be removed.")
            self.history.begin_edit()
            at = self.panes.index(pane)
            self.panes = [each for each in self.panes if each is not pane]
            self.pane = self.panes[max(0, at - 1)] if pane is self.pane else self.pane
            pane.close()
            self._rearranged()

    def set_linked(self, linked: Collection[str]) -> None:
        with self.worker.lock:
            self.history.begin_edit()
            self.links.set_linked(frozenset(linked), self.pane)
            self._rearranged()

    def step(self, pane: Pane, axis: int, position: int) -> None:
        """Moves a slider. Sweeps may be variables of their own, so other radars are sent to the angle from here."""
        with self.worker.lock, self.history.gesture(object()):
            sweeps = pane.response.sweeps if axis == len(pane.view.index) else None
            pane.step(axis, position)
            if not (sweeps and "level" in self.links.linked):
                return
            angle = sweeps.angles[min(max(position, 0), len(sweeps.angles) - 1)]
            for other in self.panes:
                if other is not pane and (theirs := other.response.sweeps) and theirs.name == sweeps.name:
                    other.step(len(other.view.index), theirs.nearest(str(angle)))

    def catch_up(self) -> None:
        """Shows at once the steps that were drawn ahead and have been asked for. The panes that follow go with them."""
        with self.worker.lock:
            while any(pane.catch_up() for pane in self.panes):
                pass

    def open(self, file: File | str, pane: Pane | None = None) -> None:
        """Moves a pane, by default the active one, to this file, which a string names in the folder.

        It keeps as much of its view as fits.
        """
        with self.worker.lock:
            self.worker.cancel("frame")
            self.history.begin_edit()
            pane = pane or self.pane
            pane.show_file(self._opened(file, [each for each in self.panes if each is not pane]))

    def show(self, file: File | str, layout: Layout, notes: Sequence[str] = (), curves: Sequence[Any] = ()) -> None:
        """Replaces all the panes. `file` is the first pane's, and `curves` has the user's own for each."""
        own = [*curves, *[()] * MOST_PANES]
        panes = tuple(
            _PaneStep(each.file or file, each.view, (), tuple(own[number])) for number, each in enumerate(layout.panes)
        )
        with self.worker.lock:
            self.worker.cancel("frame")
            self.history.begin_edit()
            self._show_step(_Step(panes, layout.linked, layout.active, layout.linked_at), notes)

    def open_first(self) -> None:
        """Opens the folder's first file, if it has one."""
        folder, pane = required(self.folder), self.pane
        self.worker.submit(
            "frame", lambda job: folder.first_file(), lambda name: self.open(name) if name else pane.fail(""), pane.fail
        )

    def open_other(self, name: str) -> Snapshot:
        """Opens a file of the folder for a difference or a formula. It stays open while a pane uses it."""
        file = self._other_files.get(name)
        if file is None:
            file = required(self.folder).open(name)
            with self.worker.lock:
                in_use = other_files(Layout(tuple(PaneView(pane.view) for pane in self.panes)))
                kept = {each: opened for each, opened in self._other_files.items() if each in in_use}
                self._other_files = kept | {name: file}
        return file.snapshot()

    def withhold_private_folder(self) -> None:
        """Leaves only the panes' files and those that their views use, since others can now connect."""
        with self.worker.lock:
            if not (self._folder_is_private and self.folder):
                return
            subtracted = [other[0] for pane in self.panes if (other := pane.view.other)]
            names = (*(pane.opened.name for pane in self.panes), *subtracted, *self._other_files)
            self._folder_is_private = False
            self.folder = NamedFiles(
                self.folder.top, self.folder.confinement, tuple(dict.fromkeys(filter(None, names)))
            )
            self.history.clear()
            # The components have listed the files beside these, which they do again for another file.
            twins = {pane.file: pane.file.twin() for pane in self.panes if pane.file and pane.response.snapshot}
            for pane in self.panes:
                if pane.file in twins:
                    twin = twins[pane.file]
                    pane.show_file(dataclasses.replace(pane.opened, given=twin, file=twin), pane.view, pane.notes)

    def layout(self, panes: Sequence[Pane] = (), step: Step | None = None) -> Layout:
        """What a link holds of these panes, by default of all, now or at a step. It goes with the file of the first."""
        first, *_ = panes = panes or self.panes

        def name(opened: OpenFile) -> str:
            if opened.file is first.file and opened.file:
                return ""
            return opened.name or (opened.file.name if opened.file else str(opened.given))

        def view(pane: Pane) -> View:
            return (step and step.responses[pane].stored_view) or pane.stored_view

        views = tuple(PaneView(view(pane), "" if pane is first else name(pane.opened)) for pane in panes)
        offers = [(step.responses[pane] if step else pane.response).offer for pane in panes]
        active = panes.index(self.pane) if self.pane in panes else 0
        return Layout(views, self.links.linked, active, positions_for_link((step or self.links).shared, offers))

    def workspace(self) -> Workspace:
        results = tuple(tuple(self.results_of(pane)) for pane in self.panes)
        return Workspace(self.panes[0].opened.name, self.layout(), tuple(pane.curves for pane in self.panes), results)

    def restore(self, workspace: Workspace, notes: list[str]) -> None:
        """Shows a workspace on the file that it was saved from if that is in the folder, or else on the open one."""
        with self.worker.lock:
            first = self.panes[0]
            elsewhere = workspace.file and workspace.file != first.opened.name
            if elsewhere and not (self.folder and self.folder.has(workspace.file)):
                elsewhere, notes = False, [*notes, f"{workspace.file} is not here, so its view is shown on this file."]
            file = workspace.file if elsewhere or not first.file else first.file
            self.show(file, workspace.layout, notes, workspace.curves)
            self.add_results(workspace.results)

    def poll(self) -> None:
        """Redraws the panes whose file has changed. One that is being drawn is left for the next poll."""
        with self.worker.lock:
            self.param.trigger("polled")
            # Asking a server costs a request, and a file object is its owner's to use.
            files = {
                pane: file
                for pane in self.panes
                if (file := pane.file) and (self.follow or not file.source.slow) and not pane.is_drawing
            }
            drawn = {pane: self._snapshots_shown(pane, file) for pane, file in files.items() if pane.response.snapshot}
            failed = {pane: {file} for pane, file in files.items() if pane not in drawn}
            failed |= {pane: self._others_of(pane) for pane in drawn if pane.response.problem}

            def find_outdated(job: Job) -> list[Pane]:
                changed = self._with_new_bytes(set().union(*failed.values()))
                current = functools.cache(_snapshot_if_there)
                outdated = [
                    pane for pane, shown in drawn.items() if any(current(each) is not seen for each, seen in shown)
                ]
                return outdated + [pane for pane, suspects in failed.items() if suspects & changed]

            def redraw(panes: list[Pane]) -> None:
                for pane in panes:
                    if pane.file is files[pane]:
                        pane.redraw(to_last_frame=self.follow)

            if files and not self.worker.busy("watch"):
                self.worker.submit("watch", find_outdated, redraw, lambda message: redraw(list(drawn)))

    def close(self) -> None:
        _watched_sessions().discard(self)
        with self.worker.lock:
            self.worker.close()
            self.ahead.rearrange()
            for pane in self.panes:
                pane.close()
            self._other_files, self._failed_versions = {}, {}
            self.history.clear()

    def _new_pane(self) -> Pane:
        pane = Pane(self.worker, self.device, self.open_other, self.history.begin_edit, self.ahead.take)
        pane.param.watch(functools.partial(self._pane_changed, pane), ["view", "response", "notes", "progress", "cell"])
        return pane

    def _pane_changed(self, pane: Pane, *events: Any) -> None:
        changed = {event.name for event in events}
        if "response" in changed:
            if pane.file and (snapshot := pane.response.snapshot):
                if self._described_at.get(pane.file) != snapshot.version:  # The results' shapes may have changed too.
                    self._list(pane, dict.fromkeys(self.results_of(pane)))
                self._described_at[pane.file] = snapshot.version
            if (formula := pane.response.formula) and (frame := pane.response.frame):
                self._list(pane, self.results_of(pane) | {formula: frame.request.scene.array.info})
            self.links.lead(pane)
            self._tell_watchers()
        for names, callback in self._active_watchers if pane is self.pane else ():
            if changed.intersection(names):
                callback()

    def _list(self, pane: Pane, results: dict[str, VariableInfo | None]) -> None:
        if pane.file:
            self._results[pane.file] = dict(list(results.items())[-_MOST_RESULTS:])

    def _rearranged(self) -> None:
        self.ahead.rearrange()
        self._tell_watchers()
        for _, callback in self._active_watchers:
            callback()

    def _tell_watchers(self) -> None:
        self.links.update(self.panes, self.pane)
        if not any(pane.is_drawing for pane in self.panes):
            self.history.record()
        self.ahead.update(self.panes, self.pane)
        for callback in self._watchers:
            callback()

    def _opened(self, given: File | str, panes: Sequence[Pane], at_once: bool = True) -> OpenFile:
        """The file is opened only if none of these panes has it."""
        shared = (pane.opened for pane in panes if pane.opened.is_named(given))
        return next(shared, None) or OpenFile.of(given, self.folder, at_once)

    def _step(self) -> _Step | None:
        if not self.panes[0].opened.given:
            return None
        panes = tuple(
            _PaneStep(pane.opened.given, pane.stored_view, tuple(map(id, pane.curves)), pane.curves, pane.chosen)
            for pane in self.panes
        )
        return _Step(panes, self.links.linked, self.panes.index(self.pane), self.links.positions)

    def _show_step(self, step: _Step, notes: Sequence[str] = ()) -> None:
        files: dict[File | str, OpenFile] = {}
        for each in step.panes:
            if each.file not in files:
                files[each.file] = self._opened(each.file, self.panes, at_once=not any(each.view.index))
        count = len(step.panes)
        for pane in self.panes[count:]:
            pane.close()
        self.panes = [*self.panes[:count], *(self._new_pane() for _ in range(count - len(self.panes)))]
        self.pane = self.panes[step.active]
        self.links.reset(step.linked, step.positions if count > 1 else ())
        # One that has failed answers at once, which must not look as if all had been drawn.
        for pane, each in sorted(
            zip(self.panes, step.panes, strict=True), key=lambda pair: not files[pair[1].file].file
        ):
            pane.curves, pane.shared = each.curves, self.links.shared
            pane.show_file(files[each.file], each.view, list(notes) if pane is self.pane else [], each.chosen)
        self._rearranged()

    def _snapshots_shown(self, pane: Pane, file: File) -> list[tuple[File, Snapshot]]:
        """Each file that a pane shows, with the version of it that is on screen."""
        shown, frame = [(file, pane.response.snapshot)], pane.response.frame
        subtracted = frame and frame.request.view.other
        if subtracted and frame.request.other and (other := self._other_files.get(subtracted[0])):
            shown.append((other, frame.request.other.array.snapshot))
        for snapshot in frame.request.scene.array.chunks.snapshots if frame else ():
            shown += [(each, snapshot) for each in list(self._other_files.values()) if each.source is snapshot.source]
        return shown

    def _others_of(self, pane: Pane) -> set[File]:
        """The files that its view names, one of which may be why it cannot be drawn."""
        view = dataclasses.replace(pane.view, path=pane.response.formula or pane.view.path)
        names = other_files(Layout((PaneView(view),)))
        return {file for name in names if (file := self._other_files.get(name))}

    def _with_new_bytes(self, failed: Collection[File]) -> set[File]:
        """A file that failed to open could hang libhdf5 again, so it is tried again only once it has changed."""
        before, self._failed_versions = self._failed_versions, {}
        for file in failed:
            with contextlib.suppress(ExplorerError):
                self._failed_versions[file] = file.source.version()
        return {file for file, version in self._failed_versions.items() if before.get(file) != version}


def _snapshot_if_there(file: File) -> Snapshot | None:
    """If the file has gone, drawing it again puts the reason on screen."""
    try:
        return file.snapshot()
    except ExplorerError:
        return None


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
