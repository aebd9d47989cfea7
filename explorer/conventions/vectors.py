"""Which variables are the components of a wind or a current, and which way those point."""

import re
from collections.abc import Iterable

from explorer.conventions.meaning import Meaning
from explorer.store.model import text_attribute

_EARTH = re.compile(r"(?<!grid[_ ])(east|north)ward|zonal|meridional|earth[-_ ]relative|true north", re.IGNORECASE)
_GRID = re.compile(
    r"(^|[_ ])[xy][-_ ](wind|velocity|sea_water|stress|flux|transport|displacement|component|direction)"
    r"|grid[-_ ](eastward|northward|relative)|(along|in) (the )?([xyij]|xi|eta)\b|\b[uv]-momentum component",
    re.IGNORECASE,
)
_PAIRS = (
    *(("u", "v"), ("U", "V"), ("UU", "VV"), ("x", "y"), ("zonal", "meridional")),
    *(("east", "north"), ("East", "North"), ("u_east", "v_north"), ("ubar_east", "vbar_north")),
    *(("zocrtx", "mecrty"), ("zotaux", "metauy")),
)
"""What differs between the names of two components. The last ones are NEMO's."""
_OF_THE_GRID = re.compile(
    r"(x?lon|x?lat|.*mask|mapfac|[a-z]+alpha|[xy]|nav_l|bounds|depth|e[123]|glam|gphi)\w*?_?[uv][xy]?|mapfac_.*|[xy]c?",
    re.IGNORECASE,
)
_POINTS_IN_FILE_NAME = re.compile(r"(?<=grid)_?[TUVW](?![a-z])|(?<![A-Za-z])[uvUV](?![A-Za-z])")


def vector_pairs(paths: dict[str, str]) -> list[tuple[str, tuple[str, str]]]:
    """Among these paths by name, those whose names make them the two components of a vector, with a label."""
    return [
        (f"{name}, {partner}", (path, paths[partner]))
        for name, path in paths.items()
        for partner in _renamed(name, _PAIRS)
        if partner in paths and not _OF_THE_GRID.fullmatch(name)
    ]


def files_of_components(file: str, variable: str) -> list[str]:
    """The names that files of components would have beside this one: u_2020.nc's v_2020.nc, or grid_T's grid_U."""
    partners = _renamed(variable, (*_PAIRS, *(pair[::-1] for pair in _PAIRS)))
    names = [file.replace(variable, partner) for partner in partners]
    for found in _POINTS_IN_FILE_NAME.finditer(file):
        letters = "UV" if found[0].isupper() else "uv"
        names += [file[: found.end() - 1] + letter + file[found.end() :] for letter in letters]
    return [name for name in dict.fromkeys(names) if name != file]


def _renamed(name: str, pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The name with the first or the last occurrence of one side of a pair turned into the other."""
    names = (each for a, b in pairs for each in (name.replace(a, b, 1), b.join(name.rsplit(a, 1))))
    return [each for each in dict.fromkeys(names) if each != name]


def along_grid(component: Meaning) -> bool:
    """Whether it runs along the grid's x or y, as `x_wind` does, and not east or north."""
    for attribute in ("standard_name", "long_name", "description"):
        text = text_attribute(component.array.attrs, attribute)
        if _GRID.search(text) or _EARTH.search(text):
            return not _EARTH.search(text)
    return component.hints.along_grid
