"""Notices a loop over a group's members. A page of them costs a fraction of what they do one at a time."""

from dataclasses import dataclass, field

from explorer.store.model import Reader, parent

_PATIENCE, _MOST_MEMBERS_PER_ASK, _LONGEST_PAGE = 32, 2000, 256
"""A group is listed once so many were asked for, unless listing it would take far longer than they did."""


@dataclass
class _Walk:
    asks: int = 0
    positions: dict[str, int] = field(default_factory=dict)
    start: int = -1
    stop: int = -1


class MemberLoops:
    def __init__(self) -> None:
        self._walks: dict[str, _Walk] = {}

    def page_for(self, reader: Reader, path: str) -> tuple[str, int, int] | None:
        """The group and range to describe along with a node that is new. Pages double while the order holds."""
        group = parent(path)
        if len(self._walks) > 1024:
            self._walks.clear()
        walk = self._walks.setdefault(group, _Walk())
        walk.asks += 1
        due = walk.asks >= _PATIENCE and not walk.positions and walk.asks.bit_count() == 1
        if due and reader.count(group) <= walk.asks * _MOST_MEMBERS_PER_ASK:
            walk.positions = {name: position for position, name in enumerate(reader.names(group, 0, None))}
        if (position := walk.positions.get(path.rpartition("/")[2])) is None:
            return None
        length = min(2 * (walk.stop - walk.start), _LONGEST_PAGE) if position == walk.stop else 1
        walk.start, walk.stop = position, position + length
        return (group, walk.start, walk.stop) if length > 1 else None
