"""HEALPix, whose cells of one level are equal in area (CF appendix F)."""

import numpy as np

from explorer.conventions.earth.numbered import NumberedGrid
from explorer.conventions.earth.sphere import EARTH_RADIUS_M, LonLat
from explorer.decode.array import Array
from explorer.decode.recipe import numbers_in
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute

_FINEST_LEVEL = 29
_BASE_AREA_M2 = 4 * np.pi * EARTH_RADIUS_M**2 / 12


def healpix_grid(mapping: Array) -> NumberedGrid:
    """It also reads the attributes that were in use before CF 1.13."""
    attrs = mapping.attrs
    scheme = (text_attribute(attrs, "indexing_scheme") or text_attribute(attrs, "healpix_order")).strip().lower()
    if scheme in ("nuniq", "zuniq"):
        return _ManyLevels(mapping, scheme)
    if scheme not in ("nested", "nest", "ring"):
        raise ExplorerError(f"its HEALPix indexing_scheme is {scheme!r:.40}, and not nested, ring, nuniq or zuniq")
    name = "refinement_level" if "refinement_level" in attrs else "healpix_nside"
    stated = numbers_in(name, attrs.get(name, ""), [])
    if stated.size == 1 and 0 <= stated[0] <= 2**_FINEST_LEVEL and stated[0] % 1 == 0:
        nside = int(stated[0]) if name == "healpix_nside" else 2 ** min(int(stated[0]), 64)
        if 1 <= nside <= 2**_FINEST_LEVEL and (scheme == "ring" or nside.bit_count() == 1):
            return _OneLevel(mapping, nside, scheme != "ring")
    raise ExplorerError("its HEALPix grid has no valid refinement_level or healpix_nside")


class _OneLevel(NumberedGrid):
    def __init__(self, mapping: Array, nside: int, is_nested: bool) -> None:
        self.sources, self.size = (mapping,), 12 * nside**2
        self._nside, self._is_nested = nside, is_nested

    def lonlat(self, numbers: np.ndarray) -> LonLat:
        import healpix

        lon, lat = healpix.pix2ang(self._nside, numbers, self._is_nested, lonlat=True)
        return lon % 360, lat

    def areas(self, numbers: np.ndarray) -> np.ndarray:
        return np.full(numbers.shape, _BASE_AREA_M2 / self._nside**2)

    def number_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        import healpix

        return np.asarray(healpix.ang2pix(self._nside, lon % 360, lat, self._is_nested, lonlat=True))


class _ManyLevels(NumberedGrid):
    """Each number tells its cell's level as well as its nested index."""

    def __init__(self, mapping: Array, scheme: str) -> None:
        self.sources, self._is_nuniq = (mapping,), scheme == "nuniq"
        self.size = (16 if self._is_nuniq else 24) * 4**_FINEST_LEVEL

    def has(self, numbers: np.ndarray) -> np.ndarray:
        return super().has(numbers) & (numbers >= (4 if self._is_nuniq else 1))

    def lonlat(self, numbers: np.ndarray) -> LonLat:
        levels, nested = self._split(numbers)
        lon, lat = np.empty((2, len(numbers)))
        for level in np.unique(levels).tolist():
            chosen = levels == level
            lon[chosen], lat[chosen] = self._at_level(level).lonlat(nested[chosen])
        return lon, lat

    def areas(self, numbers: np.ndarray) -> np.ndarray:
        return _BASE_AREA_M2 / 4.0 ** self._split(numbers)[0]

    def number_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        return self._at_level(_FINEST_LEVEL).number_at(lon, lat)

    def spans(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels, nested = self._split(numbers)
        shift = 2 * (_FINEST_LEVEL - levels)
        return nested << shift, ((nested + 1) << shift) - 1

    def _at_level(self, level: int) -> _OneLevel:
        return _OneLevel(self.sources[0], 2**level, is_nested=True)

    def _split(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        powers = 4 ** np.arange(_FINEST_LEVEL + 2, dtype=np.int64)
        if self._is_nuniq:  # The number is nested + 4 ** (level + 1).
            levels = np.searchsorted(powers, numbers, "right") - 2
            return levels, numbers - powers[levels + 1]
        # The number is (2 * nested + 1) * 4 ** (29 - level).
        coarser = np.searchsorted(powers[:-1], numbers & -numbers, "right") - 1
        return _FINEST_LEVEL - coarser, numbers >> (2 * coarser + 1)
