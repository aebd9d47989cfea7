"""Lets a notebook free an explorer once the cells that showed it have been run again.

ipywidgets keeps every widget for good, and IPython every cell's result, so each run would keep its own array.
Here the cells hold them instead. An explorer that a variable still names lives on.
"""

import gc
import weakref
from dataclasses import dataclass, field
from typing import Any

from IPython import get_ipython
from ipywidgets import Widget
from ipywidgets.widgets.widget import _instances


@dataclass
class _Run:
    """One run of a cell that has made or shown an explorer."""

    cell_id: str
    request_id: str
    held: list[object] = field(default_factory=list)


_runs: list[_Run] = []


def hold_in_running_cell(widget: Widget, *owners: object) -> None:
    """Keeps the widget, and the objects that show as it, until this cell runs again. Outside a cell it does nothing."""
    shell = get_ipython()
    cell_id, request_id = _running_cell(shell)
    if not cell_id:
        return
    shell.events.register("post_run_cell", _release_earlier_runs)
    _runs.append(_Run(cell_id, request_id, [widget, *owners]))
    _instances[widget.model_id] = weakref.proxy(widget)
    handler = weakref.WeakMethod(widget._handle_msg)
    widget.comm.on_msg(lambda message: (handle := handler()) and handle(message))


def _running_cell(shell: Any) -> tuple[str, str]:
    request = getattr(shell, "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId", ""), request.get("header", {}).get("msg_id", "")


def _release_earlier_runs(result: object) -> None:
    shell = get_ipython()
    cell_id, request_id = _running_cell(shell)
    earlier = [run for run in _runs if run.cell_id == cell_id and run.request_id != request_id]
    if not earlier:
        return
    _runs[:] = [run for run in _runs if not (run.cell_id == cell_id and run.request_id != request_id)]
    _forget_results(shell, {id(each) for run in earlier for each in run.held})
    del earlier
    gc.collect()  # A session and its components refer to each other.


def _forget_results(shell: Any, ids: set[int]) -> None:
    """Takes these objects out of `Out`, and out of `_`, `_7` and the other names that IPython gave them."""
    history = shell.history_manager.output_hist
    for number in [number for number, value in history.items() if id(value) in ids]:
        del history[number]
        for namespace in (shell.user_ns, shell.user_ns_hidden):
            namespace.pop(f"_{number}", None)
    for name in ("_", "__", "___"):
        for namespace in (shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook)):
            if id(namespace.get(name)) in ids:
                namespace[name] = ""
