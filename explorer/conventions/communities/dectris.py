"""The frames of an Eiger or Arina detector, which a master file lists as blocks in other files."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.hints import MetadataError
from explorer.conventions.references import variable_at, words
from explorer.decode.array import Array
from explorer.decode.blockwise import Redescribed
from explorer.decode.communities.nexus import BLOCK_NAME
from explorer.decode.joined import Part, joined
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, as_array
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, Storage, VariableInfo, join, text_attribute

_MOST_MEMBERS = 20_000
_OF_ONE_BLOCK = ("image_nr_low", "image_nr_high")


def assemble(snapshot: Snapshot, group: NodeInfo) -> Assembly | None:
    blocks, absent = blocks_of(snapshot, group)
    if not blocks:
        return None
    first, starts = blocks[0], np.cumsum([0, *(each.shape[0] for each in blocks)]).tolist()
    shape = (starts[-1], *first.shape[1:])
    dims = [Dimension(name) for name in ("frame", "y", "x")]
    companions = []
    scan = next((variable_at(first, join(group.path, name)) for name in words(group.attrs, "axes")), None)
    if scan and scan.shape == shape[:1] and scan.numeric:
        dims[0] = Dimension(scan.info.name, scan.path)
        companions.append(Redescribed(scan.chunks, replace(scan.info, dims=(dims[0],))))
    info = replace(
        first.info,
        path=group.path,
        shape=shape,
        dims=tuple(dims),
        attrs={name: value for name, value in first.attrs.items() if name not in _OF_ONE_BLOCK},
        storage=Storage("computed", shape, tile=first.chunks.shape),
        files=tuple(dict.fromkeys(file for each in blocks for file in each.info.files)),
        link=None,
        address=None,
    )

    def stack(arrays: list[Array]) -> Provider:
        def parts(picks: tuple[Pick, ...]) -> Iterator[Part]:
            frames = as_array(picks[0])
            cuts = np.searchsorted(frames, starts)
            for number in np.flatnonzero(np.diff(cuts)):
                where, start = slice(cuts[number], cuts[number + 1]), starts[number]
                yield Part(arrays[number], (frames[where] - start, *picks[1:]), (where,), (start, 0, 0))

        return joined(info, parts, arrays)

    notes = [f"The stack ends after {shape[0]:,} frames, because {absent[0].name} cannot be read."] if absent else []
    as_stored = stack([each.sibling(each.path, raw=True) for each in blocks])
    return Assembly(stack([each.undecoded() for each in blocks]), tuple(companions), tuple(notes), as_stored)


def blocks_of(snapshot: Snapshot, group: NodeInfo) -> tuple[list[Array], list[NodeInfo]]:
    """The blocks in order, and the links after them that lead nowhere, as they do when a scan was stopped early."""
    if group.kind != "group" or text_attribute(group.attrs, "NX_class") != "NXdata":
        return [], []
    names = sorted(filter(BLOCK_NAME.fullmatch, snapshot.reader.names(group.path, 0, _MOST_MEMBERS)))
    nodes = [snapshot.node(join(group.path, name)) for name in names]
    count = max((number for number, node in enumerate(nodes, 1) if isinstance(node, VariableInfo)), default=0)
    if lost := [node for node in nodes[:count] if not isinstance(node, VariableInfo)]:
        raise MetadataError(f"the block {lost[0].name} cannot be read, though later ones can: {lost[0].problem}")
    blocks = [Array.at(snapshot, node.path) for node in nodes[:count]]
    for number, block in enumerate(blocks):
        name, first = block.info.name, blocks[0]
        if int(name[-6:]) != int(first.info.name[-6:]) + number:
            raise MetadataError(f"the block before {name} is not listed")
        if len(block.shape) != 3 or not block.numeric:
            raise MetadataError(f"{name} is not a block of frames")
        if (block.shape[1:], block.recipe) != (first.shape[1:], first.recipe):
            raise MetadataError(f"the frames of {name} are not like those of {first.info.name}")
    return blocks, nodes[count:]
