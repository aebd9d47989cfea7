"""What a request would cost on each route, from rates that are measured on this machine."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode import codecs
from explorer.decode.blocks import Damage, Piece
from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU, is_cached
from explorer.decode.device import Portable, physical_piece, reading
from explorer.decode.gpu.card import Card, Route
from explorer.decode.gpu.samples import sample
from explorer.decode.gpu.staging import card_can_undo, card_notices_damage
from explorer.decode.plan import Plan
from explorer.decode.recipe import Recipe
from explorer.decode.threads import thread_count

_PIPELINES = {
    0: (),
    codecs.DEFLATE: ("shuffle", "deflate"),
    codecs.ZSTD: ("shuffle", "zstd"),
    codecs.BITSHUFFLE: ("bitshuffle",),
}
_SAMPLE_MB = 32


@dataclass(frozen=True)
class CodecRates:
    """In decoded bytes a second, reading included."""

    core: float
    stream: float
    """Of one chunk alone on the card."""
    card: float


@dataclass(frozen=True)
class Rates:
    launch_s: float
    codecs: dict[int, CodecRates]
    """By filter id. 0 is no compressor, whose rate on the card is that of the upload."""
    core_work: float
    card_work: float
    download: float

    def costs(self, chunks: Chunks, plan: Plan, work: Portable, blocks: int, lacking: int) -> dict[str, float]:
        """Seconds for "cpu" and each route that is as safe as the CPU.

        `blocks` are the card's, and `lacking` chunks are not resident.
        """
        compressor = next((each.id for each in chunks.storage.filters if each.id in self.codecs), 0)
        measured = chunks.decodable and all(each.id not in codecs.CPU_ONLY for each in chunks.storage.filters)
        codec, upload = self.codecs[compressor if measured else codecs.DEFLATE], self.codecs[0].card
        size, cores = chunks.nbytes, thread_count()
        picked, result = plan.cell_count * chunks.dtype.itemsize, plan.cell_count * work.recipe.dtype.itemsize

        def inflate(count: int) -> float:
            return math.ceil(count / cores) * size / codec.core

        cached = len(plan) <= 1024 and is_cached(chunks, plan)
        cpu = (0 if cached else inflate(plan.chunk_count)) + picked / self.core_work / min(cores, len(plan))
        finish = blocks * self.launch_s + picked / self.card_work
        if work.stays_on_card:
            cpu += result / upload
        elif work.reads:
            finish += result / self.download
        costs = {"cpu": cpu, "hybrid": inflate(lacking) + lacking * size / upload + finish}
        if lacking and card_can_undo(chunks) and card_notices_damage(chunks):
            # The streams of bitshuffle are its small blocks, however large the chunk.
            one = min(size, 2**20) if compressor == codecs.BITSHUFFLE else size
            costs["card"] = max(blocks * one / codec.stream, lacking * size / codec.card) + finish
        return costs


def extremes(recipe: Recipe, piece: Piece) -> tuple[tuple[float, float], tuple[Damage, ...]]:
    """The work that is timed as a typical reduction."""
    values = physical_piece(recipe, piece)[0].values
    return (float(values.min()), float(values.max())), ()


def measure(card: Card) -> Rates:
    cells = np.random.default_rng(0).normal(0, 20, 2**19).cumsum().astype(np.int16)
    recipe = Recipe(cells.dtype, np.dtype(np.float32), scale=np.float32(0.5))
    reduce, total = Portable(extremes, recipe), _SAMPLE_MB * cells.nbytes

    def timed(
        chunks: Chunks, route: Route | None, whole: bool = False, work: Portable = reduce, stay: bool = False
    ) -> float:
        plan = chunks.plan((range(chunks.info.shape[0]), range(chunks.info.shape[1] if whole else 1)))

        def once() -> float:
            started = time.perf_counter()
            steps: Iterable[Any] = (
                card.map(chunks, plan, work, False, route, stay) if route else CPU.map(chunks, plan, work, False)
            )
            list(steps)
            return time.perf_counter() - started

        return min(once() for _ in range(3))  # The first compiles kernels.

    def rate(nbytes: int, seconds: float, overhead_s: float) -> float:
        return nbytes / max(seconds - overhead_s, seconds / 4)

    launch_s = timed(sample(cells[None, :8], ()), "card")
    found = {}
    for number, names in _PIPELINES.items():
        one, many = sample(cells[None], names), sample(cells.reshape(16, -1), names, _SAMPLE_MB)
        found[number] = CodecRates(
            rate(cells.nbytes, timed(one, None), 0),
            rate(cells.nbytes, timed(one, "card"), launch_s),
            rate(total, timed(many, "card"), launch_s),
        )
    one, many = sample(cells[None], ()), sample(cells[None], (), _SAMPLE_MB)
    return Rates(
        launch_s,
        found,
        rate(cells.nbytes, timed(one, None, whole=True), timed(one, None)),
        rate(total, timed(many, "card", whole=True, stay=True), launch_s),
        rate(2 * total, timed(many, "card", whole=True, work=reading(recipe), stay=True), launch_s),
    )
