"""Lets a function take an open store, or anything that `open` takes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from explorer.api.store import Store, open


@contextlib.contextmanager
def as_store(source: Any, **options: Any) -> Iterator[Store]:
    """A store that the caller opened stays open. Options that are None keep their defaults."""
    if isinstance(source, Store):
        yield source
        return
    with open(source, **{name: value for name, value in options.items() if value is not None}) as store:
        yield store
