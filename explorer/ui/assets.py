"""The components' scripts and stylesheets, as text."""

import functools
import re
from importlib import resources

_IMPORT = re.compile(r'^import [^;]*? from "\./(.*?)";\n', re.MULTILINE)


@functools.cache
def static(name: str) -> str:
    return resources.files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def script(name: str) -> str:
    """A module with those that it imports written in, because a notebook has nowhere to fetch them from."""
    parts: dict[str, str] = {}

    def include(each: str) -> None:
        for needed in _IMPORT.findall(static(each)):
            if needed not in parts:
                include(needed)
        parts[each] = _IMPORT.sub("", static(each))

    include(name)
    return "\n".join(parts.values())
