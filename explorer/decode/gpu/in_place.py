"""Reduces the caller's own GPU array where it lies. No file's bytes are involved, so no worker is."""

from collections.abc import Generator
from typing import Any

from explorer.decode.blocks import Piece
from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU
from explorer.decode.device import Served, Work
from explorer.decode.gpu import results
from explorer.decode.gpu.exactness import has_subnormals, suits_card
from explorer.decode.plan import Block, Plan
from explorer.decode.selection import outer_index

_BLOCK_MB = 64


def map_in_place(array: Any, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
    suits, plan = suits_card(chunks.info, work), plan.coarser(_BLOCK_MB)
    for block in plan:
        step = _reduce(array, plan, block, work) if suits else None
        yield from [step] if step else CPU.map(chunks, plan.within(block), work, keep)


def _reduce(array: Any, plan: Plan, block: Block, work: Any) -> Served | None:
    picks = [slice(each.start, each.stop, each.step) if isinstance(each, range) else each for each in plan.picks(block)]
    try:
        with array.device:
            values = outer_index(array, tuple(picks))
            values = values if values.flags.c_contiguous else values.copy()  # CuPy would compile to reduce any other.
            if has_subnormals(values):
                return None
            result = work(Piece(values, None, block.where))
            if not work.stays_on_card:
                rest, arrays = results.split(result, type(values))
                result = results.join(rest, lambda number: arrays[number].get())
    except MemoryError:  # The card is too full for temporaries, which copying to the host does not need.
        return None
    return Served(result, block.chunk_count, "GPU")
