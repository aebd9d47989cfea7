"""Notices a loop over a group's members, and describes them a page at a time, which is several times quicker."""

from dataclasses import dataclass, field

from explorer.store.model import Reader, parent

_ASKS_BEFORE_LISTING, _MOST_MEMBERS_PER_ASK, _LONGEST_PAGE = 32, 2000, 256
"""A group is listed once enough members were asked for singly, unless listing would take far longer than they did."""


@dataclass
class _Loop:
    asks: int = 0
    positions: dict[str, int] = field(default_factory=dict)
    start: int = -1
    stop: int = -1


class MemberPrefetcher:
    def __init__(self) -> None:
        self._loops: dict[str, _Loop] = {}

    def page_for(self, reader: Reader, path: str) -> tuple[str, int, int] | None:
        """The group and range to describe along with a node that is new. Pages double while the order holds."""
        group = parent(path)
        if len(self._loops) > 1024:
            self._loops.clear()
        loop = self._loops.setdefault(group, _Loop())
        loop.asks += 1
        due = loop.asks >= _ASKS_BEFORE_LISTING and not loop.positions and loop.asks.bit_count() == 1
        if due and reader.count(group) <= loop.asks * _MOST_MEMBERS_PER_ASK:
            loop.positions = {name: position for position, name in enumerate(reader.names(group, 0, None))}
        if (position := loop.positions.get(path.rpartition("/")[2])) is None:
            return None
        length = min(2 * (loop.stop - loop.start), _LONGEST_PAGE) if position == loop.stop else 1
        loop.start, loop.stop = position, position + length
        return (group, loop.start, loop.stop) if length > 1 else None
