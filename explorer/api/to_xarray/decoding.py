"""xarray's decoding options, each of which may be given for all variables or by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xarray.coders import CFDatetimeCoder, CFTimedeltaCoder


@dataclass(frozen=True)
class Decoding:
    mask_and_scale: Any = True
    decode_times: Any = True
    decode_timedelta: Any = None
    decode_coords: Any = True
    concat_characters: Any = True
    use_cftime: Any = None
    decode_vlen_strings: bool = True
    scan_integers: bool = False
    """Whether to read integers of any size, to see if their type must make room for missing values."""
    as_indexed: bool = False
    """Dates, text, attributes and dimensions as our own variables have them, not as xarray's engines give them."""

    def masks(self, name: str) -> bool:
        return bool(_for(self.mask_and_scale, name, True))

    def joins_characters(self, name: str) -> bool:
        return bool(_for(self.concat_characters, name, True))

    def time_coder(self, name: str) -> CFDatetimeCoder | None:
        wanted, use_cftime = _for(self.decode_times, name, True), _for(self.use_cftime, name, None)
        if not isinstance(wanted, CFDatetimeCoder):
            return CFDatetimeCoder(use_cftime) if wanted else None
        if use_cftime is not None:
            raise TypeError("with a CFDatetimeCoder as decode_times, give use_cftime to the coder")
        return wanted

    def duration_coder(self, name: str) -> Any:
        """By default, `decode_timedelta` follows `decode_times`."""
        wanted, times = _for(self.decode_timedelta, name, None), _for(self.decode_times, name, True)
        if wanted is not None or not times or self.as_indexed:
            return wanted or False
        return CFTimedeltaCoder(times.time_unit) if isinstance(times, CFDatetimeCoder) else CFTimedeltaCoder()


def _for(option: Any, name: str, default: Any) -> Any:
    return option.get(name, default) if option is not True and isinstance(option, Mapping) else option
