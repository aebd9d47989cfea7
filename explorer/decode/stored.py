"""The provider of chunks that a file stores."""

import functools
from collections.abc import Generator

import numpy as np

from explorer.decode.chunks import Chunks
from explorer.decode.device import Device, Served, Work
from explorer.decode.gpu.in_place import map_in_place
from explorer.decode.paths import SmallPath, small_paths
from explorer.decode.plan import Plan
from explorer.decode.read_ahead import ReadAhead
from explorer.decode.selection import Pick
from explorer.job import Job


class StoredChunks(Chunks):
    """`Chunks` tells the devices where the bytes are. This class has a device decode them."""

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        # A block is decoded in moments, so it is enough that the caller checks the job between blocks.
        if self.on_card is not None:
            return map_in_place(self.on_card, self, plan, work, keep)
        return device.map(self, plan, work, keep)

    def read_small(self, picks: tuple[Pick, ...]) -> np.ndarray | None:
        for path in self._small_paths:
            if (values := path.read(self, picks)) is not None:
                return values
        return None

    def read_ahead(self, picks: tuple[Pick, ...], plan: Plan) -> bool:
        return self._read_ahead.follow(picks, plan)

    @functools.cached_property
    def _small_paths(self) -> list[SmallPath]:
        return small_paths(self)

    @functools.cached_property
    def _read_ahead(self) -> ReadAhead:
        return ReadAhead(self)
