"""Spares a remote file one round trip for each node of a chunk index, which libhdf5 walks one by one."""

import struct

from explorer.store.source import Source, Version, read_bytes

_HEADER_BYTES, _MOST_CHILDREN = 24, 64
"""Of a version 1 B-tree node with 8-byte addresses and the default rank (HDF5 File Format, III.A.1)."""


class IndexReadAhead:
    """Serves libhdf5's reads. When one is an inner node of a B-tree, it fetches all of its children at once."""

    def __init__(self, source: Source, version: Version) -> None:
        self._source, self._version = source, version
        self._fetched: dict[tuple[int, int], bytes] = {}

    def __call__(self, offset: int, size: int) -> bytes:
        data = self._fetched.pop((offset, size), None) or read_bytes(self._source, self._version, offset, size)
        if children := _children(data):
            buffers = [bytearray(size) for _ in children]
            counts = self._source.read_into(self._version, children, buffers)
            for child, buffer, count in zip(children, buffers, counts, strict=True):
                self._fetched[child, size] = bytes(buffer[:count])
        return data


def _children(node: bytes) -> list[int]:
    """The addresses in an inner node of a chunk B-tree; none for anything else."""
    key_bytes, spare = divmod(len(node) - _HEADER_BYTES - 8 * _MOST_CHILDREN, _MOST_CHILDREN + 1)
    if not node.startswith(b"TREE\x01") or spare or not 0 < key_bytes < 512 or not node[5]:
        return []
    count = min(int.from_bytes(node[6:8], "little"), _MOST_CHILDREN)
    return list(struct.unpack_from("<" + f"{key_bytes}xQ" * count, node, _HEADER_BYTES))
