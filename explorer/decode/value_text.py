"""Any value that a file can hold, as text."""

from typing import Any

import cftime
import numpy as np

from explorer.decode.times import time_text

_LONGEST_TEXT = 20_000
_MOST_ITEMS = 100


def value_text(value: Any, longest: int = _LONGEST_TEXT, most_items: int = _MOST_ITEMS) -> str:
    """A number in the fewest digits that tell it from its neighbours; anything else, cut to `longest`."""
    if value is None or value is np.ma.masked:
        return "missing"
    if isinstance(value, np.datetime64 | cftime.datetime):
        return "missing" if isinstance(value, np.datetime64) and np.isnat(value) else time_text(value)
    if isinstance(value, np.void):
        names = value.dtype.names
        whole = f"({', '.join(value_text(value[name], longest) for name in names)})" if names else value.tobytes().hex()
    elif isinstance(value, np.ndarray | list):
        items = value.reshape(-1) if isinstance(value, np.ndarray) else value
        whole = ", ".join(value_text(each, longest) for each in items[:most_items])
        whole += f", … ({len(items):,} values)" if len(items) > most_items else ""
    else:
        whole = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return whole if len(whole) <= longest else f"{whole[:longest]}… ({len(whole):,} characters)"
