"""Which way the components of a wind or a current point."""

import re

from explorer.conventions.meaning import Meaning
from explorer.store.model import text_attribute

_EARTH = re.compile(r"(?<!grid[_ ])(east|north)ward|zonal|meridional|earth[-_ ]relative|true north", re.IGNORECASE)
_GRID = re.compile(
    r"(^|[_ ])[xy][-_ ](wind|velocity|sea_water|stress|flux|transport|displacement|component|direction)"
    r"|grid[-_ ](eastward|northward|relative)|(along|in) (the )?([xyij]|xi|eta)\b|\b[uv]-momentum component",
    re.IGNORECASE,
)


def along_grid(component: Meaning) -> bool:
    """Whether it runs along the grid's x or y, as `x_wind` does, and not east or north."""
    for attribute in ("standard_name", "long_name", "description"):
        text = text_attribute(component.array.attrs, attribute)
        if _GRID.search(text) or _EARTH.search(text):
            return not _EARTH.search(text)
    return component.hints.along_grid
