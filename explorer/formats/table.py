"""The table of formats that every export goes through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from explorer.errors import ExplorerError
from explorer.formats import npy, plain_json
from explorer.formats.slabs import Slabs


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    content_type: str
    write: Callable[[Slabs, IO[bytes]], None]


FORMATS = (
    Format("json", (".json",), "application/json", plain_json.write),
    Format("npy", (".npy",), "application/x-npy", npy.write),
)


def find(key: str) -> Format:
    """By name, file extension or content type."""
    wanted = str(key).partition(";")[0].strip().lower()
    for each in FORMATS:
        if wanted in (each.name, each.content_type) or f".{wanted.lstrip('.')}" in each.suffixes:
            return each
    raise ExplorerError(f"unknown format {key!r}; the formats are {', '.join(each.name for each in FORMATS)}")
