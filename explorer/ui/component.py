"""What the page's components share. Python sends each its state as data, and gets actions back."""

import logging
import re
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar, cast

from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.pane import Pane
from explorer.ui.session import Session
from explorer.ui.starting import session_for
from explorer.ui.worker import Worker

_State = TypeVar("_State", bound=messages.State)
_log = logging.getLogger("explorer")
_OPENING_WORD = re.compile(r"^(an?|cannot|its?|no|only|the|there|this) ")


def _differs(new: object, old: object) -> bool:
    """Param's own comparison would walk all the controls in Python, on each step of a slider."""
    try:
        return bool(new != old)
    except ValueError:  # They hold arrays, which have no single answer.
        return True


class Component(Generic[_State]):
    """Its state reaches its script only as messages, because Panel drops parameters that change while a page loads.

    The script's message {"action": "step", ...} is checked against `_actions`, and then calls `on_step` with the rest
    as keywords.

    `source` is a `Session` to share with other components, or anything that `explorer.explore` takes.
    The component shows `pane`, which is one of that session's panes and by default whichever is active.
    """

    _esm: ClassVar[Any]
    _stylesheets: ClassVar[Any]
    _actions: ClassVar[object] = None
    """The union of the actions that the script may send."""

    def __init__(self, source: Any, *, pane: Pane | None = None, **params: Any) -> None:
        self._session = source if isinstance(source, Session) else session_for(source)
        self._own_pane = pane
        if pane and pane not in self._session.panes:
            raise ExplorerError("the pane belongs to another session, or has been removed")
        self._unsent: set[str] = set()
        self._is_receiving = False
        self.state = cast(_State, {})
        """What the script shows. `publish` changes it."""
        self.listeners: list[Callable[[messages.ToScript], None]] = []
        """Each carries messages to a page: through Panel, or through a bridge."""
        super().__init__(**params)

    @property
    def session(self) -> Session:
        return self._session

    @property
    def pane(self) -> Pane:
        return self._own_pane or self._session.pane

    @property
    def panes(self) -> list[Pane]:
        """Those that it shows."""
        return [self._own_pane] if self._own_pane else self._session.panes

    @property
    def _handlers(self) -> list[object]:
        """The objects whose methods take its actions."""
        return [self]

    @property
    def worker(self) -> Worker:
        """Its lanes outlast a change of the active pane, so that a request for the new one cancels the old one's."""
        return self._own_pane.worker if self._own_pane else self._session.worker

    def watch_pane(self, callback: Callable[[], None], *names: str) -> None:
        """Calls it now, whenever one of these parameters of the pane changes, and when that is another pane."""
        with self.worker.lock:
            if self._own_pane:
                self._own_pane.param.watch(lambda *events: callback(), list(names))
            else:
                self._session.watch_active(callback, names)
            callback()

    def parts(self) -> dict[str, "Component[Any]"]:
        """This component, under the empty name, and its children, under the names that its script asks for."""
        return {"": self}

    def tell(self, message: str) -> None:
        """A message may begin with the name of a file or a dimension, which must keep its case."""
        self.pane.notes = [_OPENING_WORD.sub(lambda word: word[0].capitalize(), message)]

    def publish(self, parts: _State) -> None:
        """Sets these parts of the state, and sends the script those that have changed."""
        with self.session.worker.lock:
            self._unsent |= {name for name, new in parts.items() if _differs(new, self.state.get(name))}
            self.state = cast(_State, {**self.state, **parts})
            if not self._is_receiving:
                self._send_changes()

    def send(self, message: messages.ToScript) -> None:
        for listener in self.listeners:
            listener(message)

    def receive(self, data: object) -> None:
        """Takes an action from the script, in any host. All that the action changes goes back as one message."""
        with self.session.worker.lock:
            self._is_receiving = True
            try:
                arguments = dict(messages.checked_action(data, self._actions))
                name = f"on_{arguments.pop('action')}"
                getattr(next(each for each in self._handlers if hasattr(each, name)), name)(**arguments)
            except ExplorerError as error:
                self.tell(str(error))
            except (AttributeError, LookupError, TypeError, ValueError):
                _log.exception("an action from the page does not fit what is on screen")
            finally:
                self._is_receiving = False
                self._send_changes()

    def on_ready(self) -> None:
        self._unsent |= self.state.keys()

    def _send_changes(self) -> None:
        changes = {name: value for name, value in self.state.items() if name in self._unsent}
        self._unsent = set()
        if changes:
            self.send({"changes": cast(_State, changes)})
