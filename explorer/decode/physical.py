"""Reading as portable work: a piece becomes physical values on the device that holds it."""

from typing import Any, NamedTuple

import numpy as np

from explorer.decode.blocks import Damage, Piece
from explorer.decode.device import Portable, Work
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.store.model import Cell


class Physical(NamedTuple):
    where: tuple[slice, ...]
    values: Any
    missing: Any
    """The damaged cells, and the missing ones that NaN does not mark; None if there are none."""


def physical_piece(recipe: Recipe, piece: Piece) -> tuple[Physical, tuple[Damage, ...]]:
    values = np.empty_like(piece.values, recipe.dtype, "C")
    missing = recipe.apply(piece.values, values)
    if recipe.packed and recipe.rules and not isinstance(values, np.ndarray):
        values = filled(values, np.isnan(values), np.nan)  # A GPU's product of NaN is another NaN.
    if piece.damage:
        damaged = piece.cells == Cell.DAMAGED.value
        missing = damaged if missing is None else missing | damaged
    return Physical(piece.where, values, missing), piece.damage


def reading(recipe: Recipe, on_host: Work | None = None, stays_on_card: bool = False) -> Portable:
    work = Portable(physical_piece, recipe)
    work.reads, work.on_host, work.stays_on_card = True, on_host, stays_on_card
    return work
