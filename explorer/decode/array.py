"""One variable of one version of a file, as something to read from and reduce."""

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import numpy as np

from explorer import limits
from explorer.decode import buffers, recipe, text, times
from explorer.decode.blocks import Damage, Piece
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.decode.gpu.in_place import map_in_place
from explorer.decode.masks import Masked
from explorer.decode.physical import reading
from explorer.decode.plan import Plan
from explorer.decode.read_ahead import ReadAhead
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Selection
from explorer.decode.small_reads import stored_cells
from explorer.errors import DamagedDataError, ExplorerError, SelectionError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Cell, VariableInfo, text_attribute
from explorer.wording import size_text

T = TypeVar("T")
Errors = Literal["raise", "mask"]
_KEPT_ANYWAY_BYTES = 2**23


class Array:
    """Gives physical values, or with `raw` the stored ones. Creating it reads no data."""

    def __init__(self, snapshot: Snapshot, info: VariableInfo, raw: bool, device: Device) -> None:
        self.snapshot, self.info, self.raw, self.device = snapshot, info, raw, device
        self.path, self.attrs = info.path, info.attrs
        self.chunks = Chunks(snapshot, info)
        coding = self.coding = info.attrs if info.coding is None else info.coding
        self.identity = (self.chunks.identity, raw)
        self.recipe = (
            Recipe.unchanged(info.dtype) if raw else recipe.resolve(info.dtype, coding, info.netcdf and not info.enum)
        )
        self.numeric = info.dtype.kind in "iufb"
        self.time, time_note = (
            times.resolve(self._time_attrs()) if info.dtype.kind in "iuf" and not raw else (None, None)
        )
        self.encoding, text_note = (None, None) if raw else text.encoding_of(info)
        self.notes = [note for note in (*self.recipe.notes, time_note, text_note) if note]
        self._joins_chars = not raw and text.is_char_array(info)
        self.shape = info.shape[: len(info.shape) - self._joins_chars]
        self.dims = info.dims[: len(self.shape)]

    @classmethod
    def at(cls, snapshot: Snapshot, path: str, raw: bool = False, device: Device = CPU) -> "Array":
        def build() -> Array:
            info = snapshot.find(path)
            if not isinstance(info, VariableInfo):
                raise ExplorerError(
                    f"{snapshot.name}: {path} is a {info.kind}, not a variable"
                    + (f": {info.problem}" if info.problem else "")
                )
            return cls(snapshot, info, raw, device)

        return snapshot.remember(("array", path, raw, device), build)

    def sibling(self, path: str, raw: bool = False) -> "Array":
        return Array.at(self.snapshot, path, raw, self.device)

    @property
    def dtype(self) -> np.dtype:
        stored = self.info.dtype
        if self.encoding and stored.kind == "S":
            return np.dtype(f"U{max(1, self.info.shape[-1]) if self._joins_chars else stored.itemsize}")
        return stored if self.raw else self.time.dtype if self.time else self.recipe.dtype

    @property
    def label(self) -> str:
        return self.chunks.label

    @functools.cached_property
    def _read_ahead(self) -> ReadAhead:
        return ReadAhead(self.chunks)

    def select(self, key: Any = ...) -> Selection:
        try:
            return Selection.of(key, self.shape)
        except SelectionError as error:
            raise SelectionError(f"{self.label}: {error}") from None

    def read(
        self, selection: Selection, errors: Errors = "raise", job: Job | None = None, ahead: bool = False
    ) -> np.ndarray:
        """A new array, which is 0-d for a single cell. With errors="mask", damaged cells come as missing.

        `ahead` is for a user's own reads, which may be those of a loop.
        """
        if self._joins_chars:
            selection = selection.with_whole_axis(self.info.shape[-1])
        values = self.numbers(selection, errors, job, ahead)
        if self.time:
            try:
                return self.time.decode(values)
            except ExplorerError as error:
                raise ExplorerError(f"{self.label}: {error}") from None
        if self.encoding:
            stored, mask = np.ma.getdata(values), np.ma.getmask(values)
            strings = text.decode(text.join_chars(stored) if self._joins_chars else stored, self.encoding)
            if mask is np.ma.nomask:
                return strings
            return Masked(strings, mask=mask.any(axis=-1) if self._joins_chars else mask)
        return values

    def numbers(
        self, selection: Selection, errors: Errors = "raise", job: Job | None = None, ahead: bool = False
    ) -> np.ndarray:
        """Like `read`, but times stay numbers and text stays bytes."""
        dtype = self.info.dtype if self.raw else self.recipe.dtype
        self._check_size(selection, dtype)
        if not job and errors in ("raise", "mask") and (cells := self._at_hand(selection)) is not None:
            out, mask = self._converted(cells, dtype)
        else:
            out, mask = self._planned(selection, dtype, errors, job, ahead)

        def arranged(picked: np.ndarray) -> np.ndarray:
            # PyTorch aborts on the negative strides of a reversed view.
            return np.asarray(selection.arrange(picked), order="C")

        if mask is not None and dtype.kind in "fc":
            out[mask] = np.nan
        elif mask is not None and (self.recipe.needs_mask or mask.any()):
            return Masked(arranged(out), arranged(mask))
        return arranged(out)

    def scan(
        self,
        plan: Plan,
        work: Callable[[Piece], tuple[T, tuple[Damage, ...]]],
        errors: Errors = "raise",
        job: Job | None = None,
        keep: bool | None = None,
        served: set[str] | None = None,
    ) -> Iterator[tuple[T, tuple[Damage, ...]]]:
        """Yields what `work` makes of each piece, with the damage that it passes on. `served` gains the devices."""
        if errors not in ("raise", "mask"):
            raise ExplorerError(f"errors must be 'raise' or 'mask', not {errors!r}")
        if job:
            job.check()
        # A pass over much of a large variable would only push out what is worth keeping.
        keep = plan.decoded_bytes <= cache.budget // (1 if keep else 4) and keep is not False
        started, done = time.monotonic(), 0
        on_card = self.chunks.on_card
        serve = self.device.map if on_card is None else functools.partial(map_in_place, on_card)
        try:
            with contextlib.closing(serve(self.chunks, plan, work, keep)) as results:
                for (result, damage), count, device in results:
                    if damage and errors == "raise":
                        raise DamagedDataError(f"{self.label}: {damage[0]}", damage[0].chunk)
                    if served is not None:
                        served.add(device)
                    yield result, damage
                    done += count
                    if job:
                        job.report(done, plan.chunk_count)
        except ExplorerError:
            self.snapshot.verify(self.info, started)  # A file that is being rewritten looks damaged.
            raise
        self.snapshot.verify(self.info, started)

    def _planned(
        self, selection: Selection, dtype: np.dtype, errors: Errors, job: Job | None, ahead: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        plan = self.chunks.plan(selection.picks)
        taken = plan.cell_count * self.info.dtype.itemsize
        # Whoever takes most of many chunks has their values, and a second copy would only slow the read.
        keep = False if taken > _KEPT_ANYWAY_BYTES and 2 * taken > plan.decoded_bytes else None
        if ahead and self.device.name != "gpu" and self._read_ahead.follow(selection.picks, plan):
            keep = True
        if self.numeric and errors == "raise" and plan.has_small_pieces and taken <= _KEPT_ANYWAY_BYTES:
            return self._converted(self._gather(plan, None, errors, job, keep)[0], dtype)
        return self._gather(plan, None if self.raw else self.recipe, errors, job, keep)

    def _gather(
        self, plan: Plan, rules: Recipe | None, errors: Errors, job: Job | None, keep: bool | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The cells in storage order, raw if there are no `rules`, and a mask if any can be missing or damaged."""
        stored = self.info.dtype
        out = buffers.empty(plan.shape, rules.dtype if rules else stored)
        mask = np.zeros(out.shape, bool) if (rules and rules.needs_mask) or errors == "mask" else None
        as_stored = out.dtype == stored and not stored.hasobject

        def place(piece: Piece) -> tuple[None, tuple[Damage, ...]]:
            where: Any = (*piece.where, ...)
            missing = None
            if rules and self.numeric:
                missing = rules.apply(piece.values, out[where])
            elif as_stored and stored.names:  # NumPy would copy a compound field by field.
                out.view(f"V{stored.itemsize}")[where] = piece.values.view(f"V{stored.itemsize}")
            else:
                out[where] = piece.values if as_stored or self.info.text_encoding else _unshared(piece.values)
            if mask is not None and missing is not None:
                mask[where] = missing
            if mask is not None and piece.damage:
                mask[where] |= piece.cells == Cell.DAMAGED
            return None, piece.damage

        work: Any = reading(rules or Recipe.unchanged(stored), on_host=place) if self.numeric else place
        work.lands_in = out if as_stored else None
        for from_card, _ in self.scan(plan, work, errors, job, keep=keep):
            if from_card:
                out[from_card.where] = from_card.values
                if mask is not None and from_card.missing is not None:
                    mask[from_card.where] = from_card.missing
        return out, mask

    def _converted(self, raw: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
        """Like `_gather`, for sound cells that are at hand and are ours to change."""
        if self.raw or not self.numeric:
            return raw.astype(dtype, copy=False), None
        out = raw if raw.dtype == dtype else buffers.empty(raw.shape, dtype)
        missing = self.recipe.apply(raw, out)
        return out, np.zeros(out.shape, bool) if missing is None and self.recipe.needs_mask else missing

    def _at_hand(self, selection: Selection) -> np.ndarray | None:
        started = time.monotonic()
        cells = stored_cells(self.chunks, selection.picks) if self.device.name != "gpu" else None
        if cells is not None:
            self.snapshot.verify(self.info, started)
        return cells

    def _time_attrs(self) -> dict[str, Any]:
        """Cell bounds take their units and calendar from their coordinate (CF 7.1)."""
        scale = self.info.dims[0].scale if len(self.info.dims) == 2 and "calendar" not in self.attrs else None
        if scale and scale != self.path and self.info.shape[1] == 2:
            with contextlib.suppress(ExplorerError):
                owner = self.snapshot.node(scale).attrs
                if self.info.name in (text_attribute(owner, "bounds"), text_attribute(owner, "climatology")):
                    return owner | self.attrs
        return self.coding

    def _check_size(self, selection: Selection, dtype: np.dtype) -> None:
        size = selection.most_cells * dtype.itemsize
        if size > 2**20 and size > limits.read_bytes():
            raise ExplorerError(
                f"{self.label}: the selection is {size_text(size)}, over the limit of {size_text(limits.read_bytes())} "
                "for one read (H5NC_READ_LIMIT_MB); select less, or use stats, overview or export, which stream"
            )


def _unshared(values: np.ndarray) -> np.ndarray:
    """The rows of ragged data are arrays of their own, which the caller must not share with the cache."""
    return copy.deepcopy(values) if values.dtype.hasobject else values
