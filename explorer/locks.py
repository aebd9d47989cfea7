"""Locks that survive a fork, as when a loader starts its workers while another thread reads.

A forked child has only the thread that forked, so a plain lock that another thread held would stay locked for ever.
"""

import functools
import os
import sys
import threading
import weakref

bookkeeping = threading.RLock()
"""For a quick change to something in memory, such as a cache. A fork waits for it, so no child gets half a change.

Nothing that reads a file or takes another lock may run under it.
"""


class Lock:
    """For work that can take long. A fork does not wait for it, and the child finds it free."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        with bookkeeping:
            _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()


def _free_all() -> None:
    for each in _locks:
        each._lock = threading.Lock()
    if sys.version_info < (3, 12):
        _free_cached_properties()
    bookkeeping.release()


def _free_cached_properties() -> None:
    """Until Python 3.12, each holds a lock while it computes, which all instances of its class share."""
    modules = [module for name, module in sys.modules.items() if name.startswith("explorer.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    for member in (member for each in classes for member in vars(each).values()):
        if isinstance(member, functools.cached_property):
            vars(member)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=bookkeeping.acquire, after_in_parent=bookkeeping.release, after_in_child=_free_all)
