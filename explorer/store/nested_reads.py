"""Marks the reads that are part of a larger one, which verifies its files when it ends."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

is_nested = ContextVar("is_nested", default=False)


@contextlib.contextmanager
def nested() -> Iterator[None]:
    token = is_nested.set(True)
    try:
        yield
    finally:
        is_nested.reset(token)
