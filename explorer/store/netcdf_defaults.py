"""The default fill values of the netCDF User Guide, appendix B."""

from typing import Any

import numpy as np

_FILLS = {
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.9692099683868690e36,
    "f8": 9.9692099683868690e36,
}


def default_fill(dtype: np.dtype) -> Any:
    """A scalar of this type, or None for a type that has no default."""
    value = _FILLS.get(dtype.str[1:])
    return None if value is None else dtype.type(value)
