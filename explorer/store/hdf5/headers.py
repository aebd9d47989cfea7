"""Splits an object header into its messages (HDF5 File Format Specification, IV.A), where addresses are plain."""

import functools
import struct
from collections.abc import Callable, Iterator

import imagecodecs

Read = Callable[[int, int], bytes]
"""Gives a file's bytes by offset and size."""
Message = tuple[int, int, int | None, bytes]
"""Its type, flags, order of creation if that is kept, and bytes."""

DATASPACE, LINK_INFO, LINK, LAYOUT, ATTRIBUTE, ATTRIBUTE_INFO = 0x01, 0x02, 0x06, 0x08, 0x0C, 0x15
MODIFIED = 0x12
CHUNKED_BY_TREE = b"\x03\x02"
"""The version and class of a layout message whose chunks a version 1 B-tree indexes (IV.A.2.i)."""
UNUSUAL_FLAGS = 0xFA
"""All of a message's flags but those that say it is constant, and must not be shared."""
UNDEFINED, UNLIMITED = b"\xff" * 8, 2**64 - 1
_NIL, _CONTINUATION = 0x00, 0x10
_FIRST_VERSION, _ORDERED, _UNORDERED = struct.Struct("<HHB3x"), struct.Struct("<BHBH"), struct.Struct("<BHB")
_MOST_BLOCKS, _MOST_BLOCK_BYTES = 64, 2**17


class UnusualError(Exception):
    """The file is damaged or uses a feature that we do not parse, so libhdf5 is asked instead."""


PARSING_ERRORS = (UnusualError, struct.error, LookupError, ValueError)
"""What the parsers raise for bytes that they do not expect."""


def number(data: bytes, start: int = 0, size: int = 8) -> int:
    return int.from_bytes(data[start : start + size], "little")


def checksum(data: bytes) -> int:
    """Also the hash by which names are indexed."""
    return int(imagecodecs.h5checksum_metadata(data))


def checked(read: Read, address: int, size: int, signature: bytes) -> bytes:
    """A structure that starts with a signature and ends with its checksum."""
    data = read(address, size) if 8 <= size <= _MOST_BLOCK_BYTES else b""
    if len(data) != size or not data.startswith(signature) or checksum(data[:-4]) != number(data, size - 4):
        raise UnusualError
    return data


def messages(read: Read, address: int) -> Iterator[Message]:
    prefix, start, size = _first_block(read, address)
    is_summed = prefix is not _FIRST_VERSION
    blocks = [(address, start, start + size + (4 if is_summed else 0), b"OHDR")]
    count = 0
    for where, at, size, signature in blocks:
        if size > _MOST_BLOCK_BYTES or len(blocks) > _MOST_BLOCKS:
            raise UnusualError
        block = checked(read, where, size, signature) if is_summed else read(where, size)
        end, has_room = size - 4 if is_summed else size, False
        if len(block) != size:
            raise UnusualError
        while at + prefix.size <= end:
            fields = prefix.unpack_from(block, at)
            kind, length = fields[0], fields[1]
            at, count = at + prefix.size + length, count + 1
            if at > end or (not is_summed and length % 8) or (kind in (_NIL, _CONTINUATION) and fields[2] > 1):
                raise UnusualError
            if kind == _CONTINUATION:
                blocks.append(
                    (number(block, at - length), 4 if is_summed else 0, number(block, at - length + 8), b"OCHK")
                )
            elif kind == _NIL:
                has_room = True
            else:
                yield kind, fields[2], fields[3] if prefix is _ORDERED else None, block[at - length : at]
        if at < end and (has_room or not is_summed):  # A writer leaves a gap only where no message can take it.
            raise UnusualError
    if not is_summed and count != number(read(address + 2, 2)):
        raise UnusualError


def stated_shape(read: Read, address: int) -> tuple[int, ...]:
    """A dataset's shape, which is usually its first message. That alone is read, so no checksum vouches for it."""
    prefix, start, _ = _first_block(read, address)
    kind, length, flags, *_ = prefix.unpack(read(address + start, prefix.size))
    if kind == DATASPACE and not flags & UNUSUAL_FLAGS:
        return dataspace(read(address + start + prefix.size, length))[0]
    spaces = [
        message
        for kind, flags, _, message in messages(read, address)
        if kind == DATASPACE and not flags & UNUSUAL_FLAGS
    ]
    return dataspace(spaces[0])[0]


@functools.lru_cache(256)
def dataspace(message: bytes) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape, and the most that it may grow to (IV.A.2.b). A null dataspace is unusual."""
    version, rank, flags, kind = message[:4]
    if version not in (1, 2) or flags > 1 or rank > 32 or (version == 2 and kind != min(rank, 1)):
        raise UnusualError
    sides = struct.unpack_from(f"<{rank * (1 + flags)}Q", message, 8 if version == 1 else 4)
    shape, most = sides[:rank], sides[rank * flags :]
    if any(map(int.__gt__, shape, most)):
        raise UnusualError
    return shape, most


def _first_block(read: Read, address: int) -> tuple[struct.Struct, int, int]:
    """How each message begins, where the first lies from `address`, and the size of those that follow it there."""
    head = read(address, 16)
    if head[:5] == b"OHDR\x02" and len(head) == 16 and head[5] < 0x40:
        times_bytes, attribute_limits_bytes = 16 if head[5] & 0x20 else 0, 4 if head[5] & 0x10 else 0
        start, width = 6 + times_bytes + attribute_limits_bytes, 1 << (head[5] & 3)
        return _ORDERED if head[5] & 0x04 else _UNORDERED, start + width, number(read(address + start, width))
    if head[:1] != b"\x01":
        raise UnusualError
    return _FIRST_VERSION, 16, number(head, 8, 4)
