"""The attributes that name other variables, and how those are found (CF 2.7, 5 and appendix A; UGRID 1.0)."""

import itertools
import posixpath
import re

from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import Attributes, VariableInfo, join, parent, text_attribute

_REFERRING = re.compile(
    r"coordinates|bounds|climatology|grid_mapping|ancillary_variables|cell_measures|formula_terms"
    r"|geometry|node_count|part_node_count|interior_ring"
    r"|mesh|location_index_set|(node|edge|face|volume)_coordinates|[a-z]+_[a-z]+_connectivity"
)
_KEYED = ("cell_measures", "formula_terms")
"""In these, a word that ends in a colon is a keyword. In `grid_mapping` it is a variable."""


def referring_attributes(attrs: Attributes) -> list[str]:
    return [name for name in attrs if _REFERRING.fullmatch(name)]


def words(attrs: Attributes, attribute: str) -> list[str]:
    """Some files list names with commas, as an array of strings, or with no space after a colon."""
    value = attrs.get(attribute)
    text = " ".join(map(str, value)) if isinstance(value, list) else text_attribute(attrs, attribute)
    if attribute in (*_KEYED, "grid_mapping"):
        text = re.sub(r"\s*:", ": ", text)
    return text.replace(",", " ").split()


def is_keyword(attribute: str, word: str) -> bool:
    return attribute in _KEYED and word.endswith(":")


def variable_at(array: Array, path: str) -> Array | None:
    """The physical values at a path of the same file, if a variable is there."""
    try:
        return array.sibling(path) if isinstance(array.namespace.node(path), VariableInfo) else None
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return None


def find_variable(array: Array, name: str) -> Array | None:
    """A bare name is looked for in the variable's group, then in each group above it."""
    group = parent(array.path)
    while not (found := variable_at(array, posixpath.normpath(join(group, name)))):
        if group == "/" or "/" in name:
            return None
        group = parent(group)
    return found


def named(array: Array, attribute: str) -> list[Array]:
    """The variables that one attribute names, without those that are not in the file."""
    names = (word.removesuffix(":") for word in words(array.attrs, attribute) if not is_keyword(attribute, word))
    return [found for name in names if (found := find_variable(array, name))]


def absent(array: Array, attribute: str) -> list[str]:
    """The names in a list, such as `coordinates`, that lead to no variable."""
    return [name for name in words(array.attrs, attribute) if not find_variable(array, name)]


def terms(array: Array, attribute: str) -> dict[str, str]:
    """An attribute such as "area: cell_area" as names by keyword, which is in lower case."""
    found = words(array.attrs, attribute)
    return {key[:-1].lower(): name for key, name in itertools.pairwise(found) if key.endswith(":")}


def bounds_of(coordinate: Array) -> Array | None:
    """The cell bounds of a coordinate, which have its shape and a last axis for the corners (CF 7.1 and 7.4)."""
    candidates = (*named(coordinate, "bounds"), *named(coordinate, "climatology"))
    return next(
        (each for each in candidates if each.numeric and each.shape and each.shape[:-1] == coordinate.shape), None
    )
