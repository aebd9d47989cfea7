"""Splits an object header into its messages (HDF5 File Format Specification, IV.A.1).

It checks no sums, so it is for headers that libhdf5 has accepted, in files whose addresses are plain.
"""

import struct
from collections.abc import Callable, Iterator

LAYOUT, ATTRIBUTE, ATTRIBUTE_INFO = 0x08, 0x0C, 0x15
UNDEFINED = b"\xff" * 8
_NIL, _CONTINUATION = 0x00, 0x10
_FIRST_VERSION, _ORDERED, _UNORDERED = struct.Struct("<HHB3x"), struct.Struct("<BHBH"), struct.Struct("<BHB")
_MOST_BLOCKS, _MOST_BLOCK_BYTES = 64, 2**17


class UnusualError(Exception):
    """The file uses a feature that we do not parse, so libhdf5 is asked instead."""


def messages(read: Callable[[int, int], bytes], address: int) -> Iterator[tuple[int, int, int | None, bytes]]:
    """Each one's type, flags, order of creation if that is kept, and bytes. `read` takes an offset and a size."""
    head = read(address, 40)
    if head[:5] == b"OHDR\x02":
        times_bytes, attribute_limits_bytes = 16 if head[5] & 0x20 else 0, 4 if head[5] & 0x10 else 0
        start, width = 6 + times_bytes + attribute_limits_bytes, 1 << (head[5] & 3)
        blocks = [(address + start + width, int.from_bytes(head[start : start + width], "little"))]
        prefix, margin = _ORDERED if head[5] & 0x04 else _UNORDERED, 4  # A signature before, and a checksum after.
    elif head[:1] == b"\x01":
        blocks, prefix, margin = [(address + 16, int.from_bytes(head[8:12], "little"))], _FIRST_VERSION, 0
    else:
        raise UnusualError
    for block_start, size in blocks:
        if not 0 <= size <= _MOST_BLOCK_BYTES or len(blocks) > _MOST_BLOCKS:
            raise UnusualError
        block, at = read(block_start, size), 0
        while at + prefix.size <= len(block):
            fields = prefix.unpack_from(block, at)
            kind, length = fields[0], fields[1]
            at += prefix.size + length
            message = block[at - length : at]
            if kind == _CONTINUATION:
                where, extent = (int.from_bytes(message[first : first + 8], "little") for first in (0, 8))
                blocks.append((where + margin, extent - 2 * margin))
            elif kind != _NIL:
                yield kind, fields[2], fields[3] if prefix is _ORDERED else None, message
