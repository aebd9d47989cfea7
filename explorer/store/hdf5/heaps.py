"""What lies outside an object's header: its links and attributes once they are many, and values of variable length.

The sections are those of the HDF5 File Format Specification.
"""

import bisect
import struct
from collections.abc import Collection

from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import (
    ATTRIBUTE,
    ATTRIBUTE_INFO,
    LINK,
    UNDEFINED,
    UNLIMITED,
    Message,
    UnusualError,
    checked,
    checksum,
    number,
)

_HEAP = struct.Struct("<7xHB12xQ80xHQQH2xQH4x")
_TREE = struct.Struct("<6xIHH2xQHQ4x")
_LINK_RECORD, _ATTRIBUTE_RECORD = struct.Struct("<I7s"), struct.Struct("<8sBH2xI")
_HUGE_RECORD, _HUGE = struct.Struct("<QQQ"), 0x10
_GLOBAL_OBJECT, _GLOBAL_ID = struct.Struct("<H6xQ"), struct.Struct("<IQI")
_NO_FREE_BLOCK = 1
_MOST_HEAP_BYTES, _MOST_RECORDS = 2**20, 8192


def dense_messages(file: FileBytes, kind: int, info: bytes, names: Collection[bytes] = ()) -> list[Message]:
    """The messages that a link info or attribute info message stands for (IV.A.2.c and v), or at least those named."""
    are_attributes, is_ordered = kind == ATTRIBUTE_INFO, info[1] & 1
    at = 2 + ((2 if are_attributes else 8) if is_ordered else 0)
    if info[0] or info[1] > 3:
        raise UnusualError
    if info[at : at + 8] == UNDEFINED:
        return []
    heap, tree = _FractalHeap(file, number(info, at)), number(info, at + 8)
    if not are_attributes:
        return [(LINK, 0, None, heap.get(where)) for _, where in _records(file, tree, 5, _LINK_RECORD)]
    hashes = set(map(checksum, names))
    return [
        (ATTRIBUTE, flags, order if is_ordered else None, heap.get(where))
        for where, flags, order, name_hash in _records(file, tree, 8, _ATTRIBUTE_RECORD)
        if not names or name_hash in hashes
    ]


def symbol_table(file: FileBytes, message: bytes) -> dict[bytes, int]:
    """The hard links of an old-style group of one level (III.A.1, III.B and III.D).

    It has no checksums, so its names must be in the order by which libhdf5 searches them.
    """
    tree, heap = struct.unpack_from("<QQ", message)
    signature, size, free, address = struct.unpack("<5s3xQQQ", file.read(heap, 32))
    if signature != b"HEAP\0" or size > _MOST_HEAP_BYTES:
        raise UnusualError
    texts = file.read(address, size)
    for _ in range(size // 16):
        if free == _NO_FREE_BLOCK:
            break
        start, (free, length) = free, struct.unpack_from("<QQ", texts, min(free, size))
        if not free or start + length > size:
            raise UnusualError
    signature, count, siblings = struct.unpack("<6sH16s", file.read(tree, 24))
    if free != _NO_FREE_BLOCK or signature != b"TREE\0\0" or count > 32 or siblings != 2 * UNDEFINED:
        raise UnusualError
    fields = struct.unpack(f"<{2 * count + 1}Q", file.read(tree + 24, 16 * count + 8))
    keys, links = [texts[at : texts.index(0, min(at, size))] for at in fields[::2]], dict[bytes, int]()
    for before, node, last in zip(keys, file.ahead(list(fields[1::2])), keys[1:], strict=False):
        signature, count = struct.unpack("<5sxH", file.read(node, 8))
        entries = list(struct.iter_unpack("<QQI20x", file.read(node + 8, 40 * min(count, 8))))
        names = [before, *(texts[at : texts.index(0, min(at, size))] for at, _, _ in entries)]
        if signature != b"SNOD\1" or not 0 < count <= 8 or names != sorted(set(names)) or names[-1] != last:
            raise UnusualError
        if any(cached > 1 for _, _, cached in entries):  # A soft link.
            raise UnusualError
        links |= zip(names[1:], (target for _, target, _ in entries), strict=True)
    return links


def sequences(file: FileBytes, data: bytes, itemsize: int) -> list[bytes]:
    """The bytes of each value of variable length that `data` refers to."""
    found = []
    for count, address, index in _GLOBAL_ID.iter_unpack(data):
        found.append(file.shared(_global_object, address, index) if address else b"")
        if len(found[-1]) != count * itemsize:
            raise UnusualError
    return found


def _global_object(file: FileBytes, address: int, index: int) -> bytes:
    """What rests on this one still holds in a file where its neighbours differ."""
    return file.shared(_global_heap, address)[index]


def _global_heap(file: FileBytes, address: int) -> dict[int, bytes]:
    """The objects of one collection (III.E). It has no checksum, so they must fill it exactly."""
    head = file.read(address, 16)
    size, at, found = number(head, 8), 16, dict[int, bytes]()
    if head[:5] != b"GCOL\x01" or not 4096 <= size <= _MOST_HEAP_BYTES:
        raise UnusualError
    data = file.read(address, size)
    while at + 16 <= size:
        index, length = _GLOBAL_OBJECT.unpack_from(data, at)
        if not index and at + length == size:  # The free space.
            break
        if not index or index in found or at + 16 + length > size:
            raise UnusualError
        found[index] = data[at + 16 : at + 16 + length]
        at += 16 + -(-length // 8) * 8
    if at > size:
        raise UnusualError
    return found


def _records(file: FileBytes, address: int, kind: int, record: struct.Struct) -> list[tuple]:
    """All the records of a version 2 B-tree (III.A.2), in its order."""
    node_size, size, depth, root, count, total = _TREE.unpack(checked(file.read, address, 38, b"BTHD\x00%c" % kind))
    if size != record.size or depth > 3 or node_size != 512 or total > _MOST_RECORDS:
        raise UnusualError
    found: list[tuple] = []

    def visit(at: int, count: int, depth: int) -> None:
        if not count or len(found) > total:
            raise UnusualError
        if not depth:
            found.extend(record.iter_unpack(checked(file.read, at, 10 + count * size, b"BTLF\x00%c" % kind)[6:-4]))
            return
        pointer, end = "<QB" if depth == 1 else "<QB2x", 6 + count * size
        node = checked(file.read, at, end + struct.calcsize(pointer) * (count + 1) + 4, b"BTIN\x00%c" % kind)
        children = list(struct.iter_unpack(pointer, node[end:-4]))
        for place, child in enumerate(file.ahead([each[0] for each in children])):
            visit(child, children[place][1], depth - 1)
            found.extend([record.unpack_from(node, 6 + place * size)] if place < count else [])

    if total:
        visit(root, count, depth)
    if len(found) != total:
        raise UnusualError
    return found


class _FractalHeap:
    """Its managed and huge objects (III.G)."""

    def __init__(self, file: FileBytes, address: int) -> None:
        self._file, self._signature = file, b"\x00" + address.to_bytes(8, "little")
        filters, flags, self._huge_tree, self._width, self._first, self._largest, bits, root, rows = _HEAP.unpack(
            checked(file.read, address, _HEAP.size, b"FRHP\x00")
        )
        self._offset_bytes = -(-bits // 8)
        if filters or not flags & 2 or self._width != 4 or not 256 <= self._first <= self._largest <= _MOST_HEAP_BYTES:
            raise UnusualError
        self._starts: list[int] = []
        self._places: list[tuple[int, int]] = []
        """The address and size of each direct block."""
        self._blocks: dict[int, bytes] = {}
        self._list_blocks(root, rows, 0, self._first)
        self._fetched = file.ahead([at for at, _ in self._places])

    def get(self, where: bytes) -> bytes:
        if where[0] == _HUGE:
            huge = _records(self._file, self._huge_tree, 1, _HUGE_RECORD)
            ((address, size),) = (each[:2] for each in huge if each[2] == number(where, 1))
            if size > _MOST_HEAP_BYTES:
                raise UnusualError
            return self._file.read(address, size)
        offset, length = number(where, 1, self._offset_bytes), number(where, 1 + self._offset_bytes)
        block = bisect.bisect(self._starts, offset) - 1
        data = self._block(*self._places[block])[(at := offset - self._starts[block]) : at + length]
        if where[0] or block < 0 or len(data) != length:
            raise UnusualError
        return data

    def _list_blocks(self, address: int, rows: int, start: int, size: int) -> None:
        """A block with no rows is a direct one of that size."""
        if start > _MOST_HEAP_BYTES or rows > 32:
            raise UnusualError
        if not rows:
            self._starts.append(start)
            self._places.append((address, size))
            return
        at = 13 + self._offset_bytes
        table = checked(self._file.read, address, at + 8 * rows * self._width + 4, b"FHIB" + self._signature)
        for place, child in enumerate(struct.unpack_from(f"<{rows * self._width}Q", table, at)):
            size = self._first << max(0, place // self._width - 1)
            own_rows = (size // (self._first * self._width)).bit_length() if size > self._largest else 0
            if child != UNLIMITED:
                self._list_blocks(child, own_rows, start, size)
            start += size

    def _block(self, address: int, size: int) -> bytes:
        if address not in self._blocks:
            next(self._fetched, None)
            data, at = self._file.read(address, size), 13 + self._offset_bytes
            is_sound = checksum(data[:at] + bytes(4) + data[at + 4 :]) == number(data, at, 4)
            if not (is_sound and data.startswith(b"FHDB" + self._signature)):
                raise UnusualError
            self._blocks[address] = data
        return self._blocks[address]
