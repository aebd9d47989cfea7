"""Why cells show no value: how many each decoding rule hides."""

import functools
from collections import Counter
from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Piece
from explorer.decode.selection import Selection
from explorer.job import Job
from explorer.store.model import Cell

NOT_A_NUMBER, NOT_A_TIME, NEVER_WRITTEN, DAMAGED = "NaN", "not a time", "never written", "damaged"


def hidden_cells(array: Array, selection: Selection, job: Job | None = None) -> list[tuple[str, int]]:
    """Each cause that applies to any selected cell, with its count. It reads the selection once, block by block.

    A cell counts once: as damaged or never written if it is, and otherwise under the first rule that hides it.
    Outside netCDF, a cell that was never written is counted although it reads as the HDF5 fill value.
    The cells of a char array are its characters.
    """
    if len(array.shape) < len(array.info.shape):
        selection = selection.with_whole_axis(array.info.shape[-1])
    plan = array.chunks.plan(selection.picks, skip_unwritten=True)
    totals, unseen = Counter[str](), selection.size
    for (counts, size), _ in array.scan(plan, functools.partial(_count, array), "mask", job):
        totals.update(counts)
        unseen -= size
    totals[NEVER_WRITTEN] += unseen  # A sparse plan leaves these out.
    causes = [*(rule.label for rule in array.recipe.rules), NOT_A_NUMBER, NOT_A_TIME, NEVER_WRITTEN, DAMAGED]
    return [(cause, totals[cause]) for cause in dict.fromkeys(causes) if totals[cause]]


def _count(array: Array, piece: Piece) -> tuple[tuple[Counter[str], int], tuple[Damage, ...]]:
    counts, values = Counter[str](), piece.values
    if piece.cells is not None:
        counts[NEVER_WRITTEN] = int((piece.cells == Cell.UNWRITTEN).sum())
        counts[DAMAGED] = int((piece.cells == Cell.DAMAGED).sum())
        values = values[piece.cells == Cell.VALID]
    if values.size and values.dtype.kind in "iufc":
        values = array.recipe.native(values)
        tests: list[tuple[str, Any]] = [(rule.label, rule.hides) for rule in array.recipe.rules]
        if values.dtype.kind in "fc":
            tests.append((NOT_A_NUMBER, np.isnan))
        if array.time:
            tests.append((NOT_A_TIME, array.time.is_no_time))
        counted = np.zeros_like(values, bool)
        for cause, hides in tests:
            before = int(np.count_nonzero(counted))
            counted |= hides(values)
            counts[cause] += int(np.count_nonzero(counted)) - before
    return (counts, int(piece.values.size)), ()
