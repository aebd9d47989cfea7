"""Which coordinate is the time of a whole file."""

from collections.abc import Sequence

from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute


def time_coordinate(name: str, arrays: Sequence[Array]) -> Array:
    """The likeliest among the variables of the file `name`."""

    def merit(array: Array) -> tuple[bool, ...]:
        named = "time" in (array.info.name.lower(), text_attribute(array.attrs, "standard_name"))
        named = named or text_attribute(array.attrs, "axis") == "T"
        dims = array.dims
        return bool(dims and dims[0].scale == array.path), named, bool(dims), bool(dims and dims[0].unlimited)

    times = [each for each in arrays if each.time and len(each.shape) <= 1 and all(dim.named for dim in each.dims)]
    if not times:
        why = next((f" ({each.path}: {n})" for each in arrays for n in each.notes if "into dates" in n), "")
        raise ExplorerError(f"{name} has no time coordinate{why}")
    return max(times, key=merit)
