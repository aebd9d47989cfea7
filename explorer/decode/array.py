"""One variable, stored or computed, as something to read from and reduce."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from explorer import limits
from explorer.decode import recipe, text, times
from explorer.decode.blocks import Damage, Decoded, Piece
from explorer.decode.cache import cache
from explorer.decode.communities import in_cf_terms
from explorer.decode.corrected import CorrectedChunks, with_correction
from explorer.decode.cpu import CPU
from explorer.decode.device import Device, reading
from explorer.decode.masks import Masked
from explorer.decode.namespace import Namespace
from explorer.decode.packing import Metadata
from explorer.decode.plan import GATHERED_BYTES, Plan
from explorer.decode.provider import Provider
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Selection
from explorer.decode.stored import StoredChunks
from explorer.errors import DamagedDataError, ExplorerError, SelectionError
from explorer.job import Job, made_for
from explorer.store.file import Snapshot
from explorer.store.model import Cell, VariableInfo, text_attribute
from explorer.wording import size_text

T = TypeVar("T")
Errors = Literal["raise", "mask"]
_KEPT_ANYWAY_BYTES = 2**23


class _Gathered(NamedTuple):
    """The picked cells in storage order."""

    values: np.ndarray
    missing: np.ndarray | None = None
    """A mask, if the type has no NaN to mark missing values with."""
    cells: np.ndarray | None = None
    """Cell.DAMAGED for each value that is, or None if there is no damage."""
    damage: tuple[Damage, ...] = ()


class Array:
    """Gives the physical values of a provider's chunks, or with `raw` the raw ones. Creating it reads no data."""

    def __init__(
        self, chunks: Provider, raw: bool = False, device: Device = CPU, namespace: Namespace | None = None
    ) -> None:
        self.chunks, self.raw, self.device, self._namespace = chunks, raw, device, namespace
        info = self.info = chunks.info
        self.path, self.attrs = info.path, info.attrs
        coding = self.coding = info.attrs if info.coding is None else info.coding
        self.identity = (self.chunks.identity, raw)
        self.recipe = (
            Recipe.unchanged(info.dtype)
            if raw
            else recipe.resolve(info.dtype, coding, info.has_default_fill and not info.enum)
        )
        if info.translation and not raw:
            self.recipe = self.recipe.with_sources(info.translation)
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
    def of(cls, snapshot: Snapshot, info: VariableInfo, raw: bool = False, device: Device = CPU) -> "Array":
        """A stored variable that has been described already, with its format's rules alone."""
        if info.storage.layout == "HDF4":  # Its packing has CF's names and another meaning.
            return cls.translated(snapshot, info, raw, device)
        return cls(StoredChunks(snapshot, info), raw, device)

    @classmethod
    def translated(cls, snapshot: Snapshot, info: VariableInfo, raw: bool = False, device: Device = CPU) -> "Array":
        """Like `of`, with the rules of its community too."""

        def read(other: VariableInfo) -> np.ndarray:
            array = cls.of(snapshot, other, raw=other.text_encoding is None)
            return array.read(array.select())

        stored = StoredChunks(snapshot, in_cf_terms(info, Metadata(snapshot, read)))
        # A series describes its variables as translated, and its files have made the correction.
        return cls(stored if raw or info.translation else with_correction(stored), raw, device)

    @classmethod
    def at(cls, snapshot: Snapshot, path: str, raw: bool = False, device: Device = CPU) -> "Array":
        def build() -> Array:
            info = snapshot.find(path)
            if not isinstance(info, VariableInfo):
                raise ExplorerError(
                    f"{snapshot.name}: {path} is a {info.kind}, not a variable"
                    + (f": {info.problem}" if info.problem else "")
                )
            return cls.translated(snapshot, info, raw, device)

        return snapshot.remember(("array", path, raw, device), build)

    def sibling(self, path: str, raw: bool = False) -> "Array":
        """Another variable of its file, or a companion of a computed one."""
        if not (namespace := self._namespace):
            return Array.at(self.snapshot, path, raw, self.device)
        return namespace.remember(
            ("array", path, raw), lambda: Array(namespace.chunks(path), raw, self.device, namespace)
        )

    def undecoded(self) -> "Array":
        """The values that its attributes decode: the raw ones, with any correction that no attribute can state."""
        if isinstance(self.chunks, CorrectedChunks):
            return Array(self.chunks, True, self.device)
        return self.sibling(self.path, raw=True)

    @property
    def is_corrected(self) -> bool:
        return isinstance(self.chunks, CorrectedChunks)

    @property
    def namespace(self) -> Snapshot | Namespace:
        """What the paths in its attributes and dimensions refer to."""
        return self._namespace or self.snapshot

    @property
    def is_mask(self) -> bool:
        """Whether it holds truth values that can be missing. They are kept as bytes, with a fill value."""
        return self.info.type_name == "bool" and self.info.dtype.kind == "i" and not self.raw

    @property
    def dtype(self) -> np.dtype:
        stored = self.info.dtype
        if self.encoding and stored.kind == "S":
            return np.dtype(f"U{max(1, self.info.shape[-1]) if self._joins_chars else stored.itemsize}")
        if self.is_mask:
            return np.dtype(bool)
        return stored if self.raw else self.time.dtype if self.time else self.recipe.dtype

    @property
    def label(self) -> str:
        return self.chunks.label

    @property
    def is_stored(self) -> bool:
        return isinstance(self.chunks, StoredChunks | CorrectedChunks)

    @property
    def stored(self) -> StoredChunks:
        """The chunks with their index and bytes, which a computed array does not have."""
        if isinstance(self.chunks, CorrectedChunks):
            return self.chunks.stored
        if not isinstance(self.chunks, StoredChunks):
            raise ExplorerError(f"{self.label} is computed, and this needs a variable that a file stores")
        return self.chunks

    @property
    def snapshot(self) -> Snapshot:
        """The file that stores it, or the first that a labelled result is read from. `chunks.snapshots` has all."""
        if self._namespace:
            return next(
                snapshot for each in (self.chunks, *self._namespace.variables.values()) for snapshot in each.snapshots
            )
        return self.stored.snapshot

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
        if self.is_mask:
            return Masked(np.ma.getdata(values) > 0, np.ma.getmaskarray(values))
        return values

    def numbers(
        self, selection: Selection, errors: Errors = "raise", job: Job | None = None, ahead: bool = False
    ) -> np.ndarray:
        """Like `read`, but times stay numbers and text stays bytes."""
        return self._arranged(self._numbers(selection, errors, job, ahead), selection)

    def with_damage(self, selection: Selection, job: Job | None = None, keep: bool | None = None) -> Decoded:
        """Like `numbers` with errors="mask", but it also tells which cells are damaged, and why.

        `keep` says whether the chunks are to stay cached, where the caller knows better than the size tells.
        """
        found = self._numbers(selection, "mask", job, False, keep)
        cells = None if found.cells is None else selection.arrange(found.cells)
        return Decoded(self._arranged(found, selection), cells, found.damage)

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
        check_errors(errors)
        if job:
            job.check()
        # A pass over much of a large variable would only push out what is worth keeping.
        keep = plan.decoded_bytes <= cache.budget // (1 if keep else 4) and keep is not False
        started, done = time.monotonic(), 0
        try:
            with contextlib.closing(self.chunks.map(plan, work, keep, self.device, job)) as results:
                for (result, damage), count, device in made_for(job, results):
                    if damage and errors == "raise":
                        raise DamagedDataError(f"{self.label}: {damage[0]}", damage[0].chunk)
                    if served is not None:
                        served.add(device)
                    yield result, damage
                    done += count
                    if job:
                        job.report(done, plan.chunk_count)
        except ExplorerError:
            self.chunks.verify(started)  # A file that is being rewritten looks damaged.
            raise
        self.chunks.verify(started)

    def _numbers(
        self, selection: Selection, errors: Errors, job: Job | None, ahead: bool, keep: bool | None = None
    ) -> _Gathered:
        dtype, on_cpu = self.info.dtype if self.raw else self.recipe.dtype, self.device.name != "gpu"
        self.check_size(selection, dtype)
        in_a_loop = ahead and on_cpu and self.chunks.read_ahead(selection.picks)
        if on_cpu and not job and errors in ("raise", "mask"):
            started = time.monotonic()
            if (raw := self.chunks.read_small(selection.picks)) is not None:
                self.chunks.verify(started)
                return _Gathered(*self._converted(raw, dtype))
        plan = self.chunks.plan(selection.picks)
        taken = plan.cell_count * self.info.dtype.itemsize
        # A caller who takes most of many chunks has their values, and a second copy would only slow the read.
        if keep is None and taken > _KEPT_ANYWAY_BYTES and 2 * taken > plan.decoded_bytes:
            keep = False
        if in_a_loop:
            keep = True
        if self.numeric and plan.has_small_pieces and taken <= GATHERED_BYTES:
            # Applying the CF rules once is quicker than applying them to each small piece.
            found = self._gather(plan, None, errors, job, keep)
            return _Gathered(*self._converted(found.values, dtype), found.cells, found.damage)
        return self._gather(plan, None if self.raw else self.recipe, errors, job, keep)

    def _gather(
        self, plan: Plan, rules: Recipe | None, errors: Errors, job: Job | None, keep: bool | None
    ) -> _Gathered:
        """Collects the plan's pieces in one array. The values are raw if there are no `rules`."""
        stored = self.info.dtype
        out = np.empty(plan.shape, rules.dtype if rules else stored)
        mask = np.zeros(out.shape, bool) if rules and rules.needs_mask else None
        as_stored = out.dtype == stored and not stored.hasobject

        def place(piece: Piece) -> tuple[Piece | None, tuple[Damage, ...]]:
            where: Any = (*piece.where, ...)
            if rules and self.numeric:
                missing = rules.apply(piece.values, out[where])
                if mask is not None and missing is not None:
                    mask[where] = missing
            elif as_stored and stored.names:  # NumPy would copy a compound field by field.
                out.view(f"V{stored.itemsize}")[where] = piece.values.view(f"V{stored.itemsize}")
            else:
                out[where] = piece.values if as_stored or self.info.text_encoding else _unshared(piece.values)
            return piece if piece.damage else None, piece.damage

        work: Any = reading(rules or Recipe.unchanged(stored), on_host=place) if self.numeric else place
        work.lands_in = out if as_stored else None
        cells, all_damage = None, list[Damage]()
        for result, damage in self.scan(plan, work, errors, job, keep=keep):
            if damage:  # Only the CPU reports damage, so the result is that of `place`.
                cells = np.zeros(out.shape, np.uint8) if cells is None else cells
                cells[result.where] = (result.cells == Cell.DAMAGED) * np.uint8(Cell.DAMAGED)
                all_damage += damage
            elif result:  # A GPU has worked on the piece, and has not placed it.
                out[result.where] = result.values
                if mask is not None and result.missing is not None:
                    mask[result.where] = result.missing
        return _Gathered(out, mask, cells, tuple(all_damage))

    def _converted(self, raw: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
        """Applies the CF rules, in place where the type allows, so `raw` must be a private copy."""
        if self.raw or not self.numeric:
            return raw.astype(dtype, copy=False), None
        out = raw if raw.dtype == dtype else np.empty(raw.shape, dtype)
        missing = self.recipe.apply(raw, out)
        return out, np.zeros(out.shape, bool) if missing is None and self.recipe.needs_mask else missing

    def _arranged(self, found: _Gathered, selection: Selection) -> np.ndarray:
        """Puts the cells in the order that was asked for, with the damaged ones as missing."""
        values, mask, cells, _ = found
        if cells is not None and values.dtype.kind in "fc":
            values[cells > 0] = np.nan
        elif cells is not None:
            mask = np.asarray(cells > 0 if mask is None else mask | (cells > 0))
        # PyTorch aborts on the negative strides of a reversed view.
        values = np.asarray(selection.arrange(values), order="C")
        return values if mask is None else Masked(values, np.asarray(selection.arrange(mask), order="C"))

    def _time_attrs(self) -> dict[str, Any]:
        """Cell bounds take their units and calendar from their coordinate (CF 7.1)."""
        scale = self.info.dims[0].scale if len(self.info.dims) == 2 and "calendar" not in self.attrs else None
        if scale and (self.is_stored or self._namespace) and scale != self.path and self.info.shape[1] == 2:
            with contextlib.suppress(ExplorerError):
                owner = self.namespace.node(scale).attrs
                if self.info.name in (text_attribute(owner, "bounds"), text_attribute(owner, "climatology")):
                    return owner | self.attrs
        return self.coding

    def check_size(self, selection: Selection, dtype: np.dtype) -> None:
        size = selection.most_cells * dtype.itemsize
        if size > 2**20 and size > limits.read_bytes():
            raise ExplorerError(
                f"{self.label}: the selection is {size_text(size)}, over the limit of {size_text(limits.read_bytes())} "
                "for one read (H5NC_READ_LIMIT_MB); select less, or use stats, overview or export, which stream"
            )


def check_errors(errors: Errors) -> None:
    if errors not in ("raise", "mask"):
        raise ExplorerError(f"errors must be 'raise' or 'mask', not {errors!r}")


def _unshared(values: np.ndarray) -> np.ndarray:
    """The rows of ragged data are arrays of their own, which the caller must not share with the cache."""
    return copy.deepcopy(values) if values.dtype.hasobject else values
