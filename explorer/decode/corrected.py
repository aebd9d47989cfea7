"""Stored chunks with a correction that differs from cell to cell, which CF's attributes cannot state."""

import functools
from collections.abc import Generator, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.decode import recipe
from explorer.decode.blocks import Piece
from explorer.decode.device import Device, Served, Summarising, Work, summarises
from explorer.decode.plan import Plan
from explorer.decode.selection import Pick, as_index, outer_index
from explorer.decode.stored import StoredChunks
from explorer.job import Job
from explorer.store.model import PACKING_ATTRIBUTES, ChannelFactors, PixelMask, Recoding, VariableInfo


class CorrectedChunks:
    """It corrects each piece on the thread that decoded it, so that only the stored values are cached."""

    def __init__(self, stored: StoredChunks, info: VariableInfo) -> None:
        self.stored, self.info = stored, info
        self.label, self.shape, self.nbytes = stored.label, stored.shape, stored.nbytes
        self.mutable, self.snapshots = stored.mutable, stored.snapshots
        self.identity: Hashable = ("corrected", stored.identity)

    def corrected(self, values: np.ndarray, picks: tuple[Pick, ...]) -> np.ndarray:
        """It leaves `values` as they are, since they may be the cache's own."""
        raise NotImplementedError

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return self.stored.plan(picks)  # Unwritten cells are no longer all alike.

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        if not summarises(work):
            work = functools.partial(self._before, getattr(work, "on_host", None) or work, plan.all_picks)
            return self.stored.map(plan, work, keep, device, job)
        sent: Any = Summarising(self._before, work, plan.all_picks)
        sent.reduces, sent.merge = getattr(work, "reduces", ()), getattr(work, "merge", None)
        return self.stored.map(plan, sent, keep, device, job)

    def _before(self, work: Work, all_picks: tuple[Pick, ...], piece: Piece) -> Any:
        picks = tuple(pick[where] for pick, where in zip(all_picks, piece.where, strict=True))
        return work(replace(piece, values=self.corrected(piece.values, picks)))

    def verify(self, since: float) -> None:
        self.stored.verify(since)

    def read_small(self, picks: tuple[Pick, ...]) -> np.ndarray | None:
        values = self.stored.read_small(picks)
        return None if values is None else self.corrected(values, picks)

    def read_ahead(self, picks: tuple[Pick, ...]) -> bool:
        return self.stored.read_ahead(picks)


class _Scaled(CorrectedChunks):
    """Gives physical values, because a factor for each channel must come between CF's masking and its offset."""

    def __init__(self, stored: StoredChunks, factors: ChannelFactors) -> None:
        info, self._factors = stored.info, factors
        self._recipe = replace(
            recipe.resolve(info.dtype, info.attrs, info.has_default_fill), dtype=np.dtype(np.float64)
        )
        attrs = {name: value for name, value in info.attrs.items() if name not in PACKING_ATTRIBUTES}
        super().__init__(stored, replace(info, attrs=attrs, dtype=self._recipe.dtype, type_name="float64"))
        self._before_offset = replace(self._recipe, offset=None)

    def corrected(self, values: np.ndarray, picks: tuple[Pick, ...]) -> np.ndarray:
        out, axis = np.empty(values.shape), self._factors.axis
        if out.size:
            self._before_offset.apply(values, out)
        out *= self._factors.values[as_index(picks[axis])].reshape(-1, *[1] * (out.ndim - axis - 1))
        if self._recipe.offset is not None:
            out += self._recipe.offset
        return out


class _Masked(CorrectedChunks):
    """Gives the variable's marker of missing values wherever the mask excludes a pixel."""

    def __init__(self, stored: StoredChunks, mask: PixelMask) -> None:
        super().__init__(stored, stored.info)
        self._mask = mask

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        # The mask is read before the decode threads need it. If it is blank, any device can do the work.
        return (super().map if self._mask.excluded().any() else self.stored.map)(plan, work, keep, device, job)

    def corrected(self, values: np.ndarray, picks: tuple[Pick, ...]) -> np.ndarray:
        excluded = outer_index(self._mask.excluded(), tuple(map(as_index, picks[-2:])))
        out = np.array(values, order="C")
        np.copyto(out, self._mask.marker, where=excluded)
        return out


class _Recoded(CorrectedChunks):
    def __init__(self, stored: StoredChunks, recoding: Recoding) -> None:
        attrs = {name: value for name, value in stored.info.attrs.items() if name not in PACKING_ATTRIBUTES}
        info = replace(stored.info, attrs=attrs | recoding.attrs, dtype=np.dtype(np.float64), type_name="float64")
        super().__init__(stored, info)
        self._convert = recoding.convert

    def corrected(self, values: np.ndarray, picks: tuple[Pick, ...]) -> np.ndarray:
        return self._convert(values)


def with_correction(stored: StoredChunks) -> StoredChunks | CorrectedChunks:
    correction = stored.info.translation and stored.info.translation.correction
    if isinstance(correction, ChannelFactors):
        return _Scaled(stored, correction)
    if isinstance(correction, Recoding):
        return _Recoded(stored, correction)
    return _Masked(stored, correction) if correction else stored
