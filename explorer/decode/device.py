"""The seam at which a device plugs in."""

from collections.abc import Callable, Generator, Hashable
from typing import Protocol, TypeVar

from explorer.decode.blocks import Piece
from explorer.decode.chunks import Chunks
from explorer.decode.plan import Plan

T = TypeVar("T")


class Device(Hashable, Protocol):
    def map(self, chunks: Chunks, plan: Plan, work: Callable[[Piece], T], keep: bool) -> Generator[T, None, None]:
        """Decodes each block and yields what `work` makes of its piece, in the plan's order.

        `keep` asks for the decoded blocks to stay cached. Closing the generator cancels the rest.
        """
