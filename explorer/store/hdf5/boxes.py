"""Has libhdf5 read the values that we do not decode ourselves."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from h5py import h5d, h5i, h5s, h5z

from explorer.errors import ExplorerError
from explorer.store.hdf5.datasets import filters_of
from explorer.store.hdf5.failures import explain
from explorer.store.hdf5.indirect import Sources
from explorer.store.hdf5.links import shown
from explorer.store.hdf5.opening import load_plugins
from explorer.store.hdf5.size_check import SizeCheckedChunks
from explorer.store.hdf5.values import Converter, stored_type
from explorer.store.model import Box, BoxValues, Cell


class BoxReader:
    def __init__(self, dataset: Any, sources: Sources) -> None:
        if sources.refusal:
            raise ExplorerError(sources.refusal)
        self._dataset, self._sources = dataset, sources
        creation = dataset.get_create_plist()
        self._virtual, self._filters = creation.get_layout() == h5d.VIRTUAL, filters_of(creation)
        if self._virtual or not all(h5z.filter_avail(each.id) for each in self._filters):
            load_plugins()
        self._type, self._rank = stored_type(dataset.get_type()), dataset.rank
        self._chunks = SizeCheckedChunks(dataset)

    def read(self, boxes: list[Box], still_working: Callable[[], None]) -> list[BoxValues]:
        results = []
        for box in boxes:
            still_working()
            results.append(self._read(box))
        return results

    def _read(self, box: Box) -> BoxValues:
        cells, damage = self._sources.cells(box) if self._virtual else (None, None)
        if cells is not None and (cells == Cell.DAMAGED).all():
            return BoxValues(None, None, damage)
        try:
            values = self._values(box) if cells is None or not damage else self._around(box, cells == Cell.DAMAGED)
            return BoxValues(Converter(self._dataset).array(values), cells, damage)
        except (OSError, RuntimeError) as error:
            for each in self._filters:
                if not h5z.filter_avail(each.id):
                    raise self._refusal(
                        f"needs the filter {each.name} (id {each.id}), which is not installed"
                    ) from None
            if "conversion path" in str(error):
                raise self._refusal("has a type that h5py cannot decode") from None
            return BoxValues(None, None, explain(error))
        except (TypeError, ValueError, KeyError) as error:
            raise self._refusal(f"has a type that cannot be decoded ({error})") from None

    def _around(self, box: Box, lost: np.ndarray) -> np.ndarray:
        """Reads what is not lost. One source that libhdf5 cannot open would fail the whole box."""
        if not lost.any():
            return self._values(box)
        if lost.all():
            return np.zeros(lost.shape, self._type.dtype.base)
        for axis, part in enumerate(box):
            others = tuple(each for each in range(lost.ndim) if each != axis)
            if cuts := (np.flatnonzero(np.diff(lost, axis=axis).any(axis=others)) + 1).tolist():
                edges = itertools.pairwise([part.start, *(part.start + cut for cut in cuts), part.stop])
                boxes = [(*box[:axis], slice(*each), *box[axis + 1 :]) for each in edges]
                parts = list(map(self._around, boxes, np.split(lost, cuts, axis)))
                return np.concatenate(parts, axis, dtype=parts[0].dtype)
        raise AssertionError

    def _values(self, box: Box) -> np.ndarray:
        dataset, box = self._chunks.locate(box)
        outer, inner = box[: self._rank], box[self._rank :]
        shape = tuple(part.stop - part.start for part in outer)
        values = np.zeros(shape, self._type.dtype)
        stored, memory = dataset.get_space(), h5s.create_simple(shape)
        if outer:
            stored.select_hyperslab(tuple(part.start for part in outer), shape)
        dataset.read(memory, stored, values, self._type.in_memory)
        return values[(slice(None),) * len(outer) + inner] if inner else values

    def _refusal(self, why: str) -> ExplorerError:
        return ExplorerError(f"{shown(h5i.get_name(self._dataset) or b'')} {why}")
