"""Light microscopy in Imaris 5.5 files, which hold a padded volume for each resolution, time and channel."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from explorer.conventions.assembly import Assembly, with_implied
from explorer.conventions.hints import Hints, Implied, MetadataError, evenly_spaced
from explorer.decode.array import Array
from explorer.decode.joined import Part, joined
from explorer.decode.selection import Pick
from explorer.errors import NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, Storage, join, parent

_LEVEL = re.compile(r"/DataSet/ResolutionLevel \d+")
_VOLUME = re.compile(rf"{_LEVEL.pattern}/TimePoint \d+/Channel (\d+)/Data")
_FINEST = "/DataSet/ResolutionLevel 0"
_IMAGE = "/DataSetInfo/Image"
_AXES = ("z", "y", "x")


def applies(array: Array) -> bool:
    return array.path.startswith("/DataSet/Res") and array.is_stored and _is_imaris(array.snapshot)


def refine(array: Array, hints: Hints) -> None:
    if not (volume := _VOLUME.fullmatch(array.path)):
        hints.is_metadata = True
    elif _sizes(array) == array.shape:
        hints.implied += _positions(array.snapshot, array.shape, 0, hints.notes)
        hints.stated_in += (_IMAGE,)
        if name := _channel_name(array.snapshot, int(volume[1])):
            hints.describe(array.path, long_name=name)


def main_variable(snapshot: Snapshot, group: str) -> str | None:
    if not (group in ("/", "/DataSet") and _is_imaris(snapshot)):
        return None
    return _FINEST if _counts(snapshot, _FINEST) != (1, 1) else _volume_path(_FINEST, 0, 0)


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    """A padded volume without its padding, and a resolution level as (time, channel, z, y, x)."""
    is_level = node.kind == "group" and _LEVEL.fullmatch(node.path)
    if not ((is_level or _VOLUME.fullmatch(node.path)) and _is_imaris(snapshot)):
        return None
    first = Array.at(snapshot, _volume_path(node.path, 0, 0) if is_level else node.path, raw=True)
    sizes, counts = _sizes(first), _counts(snapshot, node.path) if is_level else ()
    if not is_level and sizes == first.shape:
        return None

    def parts(picks: tuple[Pick, ...]) -> Iterator[Part]:
        for steps in itertools.product(*map(enumerate, picks[: len(counts)])):
            where, index = tuple(at for at, _ in steps), tuple(int(step) for _, step in steps)
            volume = Array.at(snapshot, _volume_path(node.path, *index), raw=True) if is_level else first
            if (_sizes(volume), volume.dtype) != (sizes, first.dtype):
                raise MetadataError(f"{volume.label} is not of the size and type of {first.path}")
            yield Part(volume, picks[len(counts) :], (*where, slice(None)), (*index, 0, 0, 0))

    shape, names, notes = (*counts, *sizes), ("time", "channel", *_AXES) if is_level else _AXES, list[str]()
    storage = Storage("computed", shape, tile=(*[1] * len(counts), *first.chunks.shape))
    info = replace(first.info, path=node.path, shape=shape, dims=tuple(map(Dimension, names)), storage=storage)
    implied = _positions(snapshot, sizes, len(counts), notes)
    if is_level:
        info = replace(info, attrs={"long_name": "intensity"})
        implied += [*_times(snapshot, shape[0]), *_channels(snapshot, shape[1])]
    elif name := _channel_name(snapshot, int(parent(node.path).rpartition(" ")[2])):
        info = replace(info, attrs=info.attrs | {"long_name": name})
    return Assembly(*with_implied(joined(info, parts, [first]), implied), tuple(notes))


def _is_imaris(snapshot: Snapshot) -> bool:
    return "ImarisDataSet" in snapshot.node("/").attrs


def _volume_path(level: str, time: int, channel: int) -> str:
    return f"{level}/TimePoint {time}/Channel {channel}/Data"


def _counts(snapshot: Snapshot, level: str) -> tuple[int, int]:
    """Of time points and of channels."""
    return snapshot.count(level), snapshot.count(join(level, "TimePoint 0"))


def _text(snapshot: Snapshot, path: str, name: str) -> str:
    """Attributes are arrays of single characters. A blank among them is read as empty."""
    try:
        return "".join(str(each) or " " for each in np.ravel(snapshot.node(path).attrs.get(name, ()))).strip()
    except NodeNotFoundError:
        return ""


def _sizes(volume: Array) -> tuple[int, ...]:
    stated = [_text(volume.snapshot, parent(volume.path), f"ImageSize{name.upper()}") for name in _AXES]
    sizes = tuple(int(each) if each.isdecimal() else 0 for each in stated)
    if len(volume.shape) != 3 or not all(0 < size <= most for size, most in zip(sizes, volume.shape, strict=True)):
        raise MetadataError(f"ImageSizeX, ImageSizeY and ImageSizeZ do not fit {volume.path}")
    return sizes


def _positions(snapshot: Snapshot, sizes: tuple[int, ...], first_axis: int, notes: list[str]) -> list[Implied]:
    """The centres of the voxels. The extents are their outer edges, and are numbered from x."""
    found, units = [], _text(snapshot, _IMAGE, "Unit") or "um"
    for axis, (name, size) in enumerate(zip(_AXES, sizes, strict=True)):
        try:
            low, high = (float(_text(snapshot, _IMAGE, f"Ext{end}{2 - axis}")) for end in ("Min", "Max"))
        except ValueError:
            low = high = math.nan
        if 0 < abs(step := (high - low) / size) < math.inf:
            attrs = {"units": units, "axis": name.upper()}
            found.append(evenly_spaced(name, first_axis + axis, low + step / 2, step, attrs))
        elif size > 1:
            notes.append(f"{name} is shown by index: {_IMAGE} gives it no extent")
    return found


def _times(snapshot: Snapshot, count: int) -> list[Implied]:
    texts = [_text(snapshot, "/DataSetInfo/TimeInfo", f"TimePoint{number + 1}") for number in range(count)]
    try:
        times = np.array(texts, "datetime64[ms]")
    except ValueError:
        return []
    if np.isnat(times).any() or (np.diff(times).astype(np.int64) <= 0).any():
        return []
    return [Implied("time", (0,), times.astype(np.int64), {"units": "milliseconds since 1970-01-01"})]


def _channels(snapshot: Snapshot, count: int) -> list[Implied]:
    names = [_channel_name(snapshot, number) for number in range(count)]
    return [Implied("channel", (1,), names)] if all(names) and len(set(names)) == count else []


def _channel_name(snapshot: Snapshot, number: int) -> str:
    name = _text(snapshot, f"/DataSetInfo/Channel {number}", "Name")
    return "" if name == "(name not specified)" else name
