"""NeXus NXdata, in the style of 2014 onwards and the older ones, and canSAS's variant."""

import contextlib
import re
from typing import Any

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.communities.dectris import blocks_of
from explorer.conventions.hints import Hints, MetadataError
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.communities.nexus import BLOCK_NAME
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, join, parent, text_attribute
from explorer.store.tree import members

_MOST_MEMBERS = 200
_MOST_POSITIONS = 1024
_JITTER = 1e-3
"""As a share of the position."""
_CLOCK = re.compile(r"time|epoch|elapsed|sec|seq|point|index", re.IGNORECASE)
"""The fields that rise in every scan."""


def applies(array: Array) -> bool:
    if not array.is_stored:
        return False
    group = array.snapshot.node(parent(array.path)).attrs
    return any(
        name in attrs for attrs in (group, array.attrs) for name in ("NX_class", "signal", "axes", "interpretation")
    )


def refine(array: Array, hints: Hints) -> None:
    snapshot, home, name, rank = array.snapshot, parent(array.path), array.info.name, len(array.shape)
    group = snapshot.node(home)
    interpretation = text_attribute(array.attrs, "interpretation")
    if interpretation == "spectrum" and rank:
        hints.series_axis = rank - 1
    if interpretation in ("rgb-image", "rgba-image") and rank > 2 and array.shape[-1] in (3, 4):
        hints.colour_axis = rank - 1

    def shape_of(member: str) -> tuple[int, ...] | None:
        try:
            return getattr(snapshot.node(join(home, member)), "shape", None)
        except ExplorerError:
            return None

    signal = signal_of(snapshot, group)
    named = _names(group.attrs.get("axes", group.attrs.get(f"{signal}_axes", array.attrs.get("axes"))))
    hints.is_metadata = name != signal and (name in named or _number(array.info, "axis") > 0)
    # A signal in a file that is absent leaves the other fields their axes.
    if signal and shape_of(signal) not in (array.info.shape, None):
        return
    _find_axes(array, group, named or _numbered_axes(snapshot, group, rank), hints)

    errors = [f"{name}_errors", *_names(array.attrs.get("uncertainties", array.attrs.get("uncertainty")))]
    if name == signal:
        errors.append("errors")
    hints.errors = next((join(home, each) for each in errors if shape_of(each) == array.info.shape), None)
    if name == signal:
        others = _names(group.attrs.get("auxiliary_signals"))
        hints.companions = tuple(join(home, each) for each in others if shape_of(each) == array.info.shape)
    style = text_attribute(group.attrs, "SILX_style")
    small_angle = text_attribute(group.attrs, "canSAS_class") == "SASdata" and name == signal
    if (
        small_angle
        or re.search(r'"signal_scale_type"\s*:\s*"log"', style)
        or text_attribute(array.attrs, "scaling") == "log"
    ):
        hints.scale = "log"


def _find_axes(array: Array, group: NodeInfo, named: list[str], hints: Hints) -> None:
    """`named` has the default axis of each dimension. The group's other axes become auxiliary coordinates."""
    rank = len(array.shape)
    indexed = [name.removesuffix("_indices") for name in group.attrs if name.endswith("_indices")]
    is_scan = rank == 1 and text_attribute(group.attrs, "NX_class") == "NXdata"
    numbered = [node.name for node in _fields(array.snapshot, group) if _number(node, "axis") == 1] if is_scan else []
    others: dict[str, tuple[int, ...]] = {}
    for position, member in [*enumerate(named), *((None, each) for each in (*indexed, *numbered))]:
        field = variable_at(array, join(group.path, member)) if member not in (".", array.info.name) else None
        if not field or field.path in hints.coordinates.values():
            continue
        stated = tuple(map(int, re.findall(r"\d+", str(np.ravel(group.attrs.get(f"{member}_indices", ())).tolist()))))
        if position is not None and len(field.shape) == 1:
            # Files disagree on the order of the axes, so the lengths have the last word.
            free = (each for each in (*stated[:1], position, *reversed(range(rank))) if each not in hints.coordinates)
            axis = next((each for each in free if each < rank and field.shape[0] - array.shape[each] in (0, 1)), None)
            if axis is not None:
                hints.coordinates[axis], hints.names[axis] = field.path, member
                continue
        along = stated or tuple(range(rank))
        if along == tuple(sorted({*along} & {*range(rank)})) and field.shape == tuple(array.shape[n] for n in along):
            others[field.path] = along
    for axis, path in list(hints.coordinates.items()):
        rivals = [each for each, along in others.items() if along == (axis,)]
        if (rivals or is_scan) and array.shape[axis] > 1 and _stood_still(array.sibling(path)):
            _use_moving_motor(array, group, axis, rivals, hints)
            others[path] = (axis,)
    hints.along |= others
    hints.auxiliary += tuple(others)


def _use_moving_motor(array: Array, group: NodeInfo, axis: int, rivals: list[str], hints: Hints) -> None:
    """Another axis that the file declares, or else the only field that could be one, or else the index."""
    still = hints.coordinates.pop(axis).rpartition("/")[2]
    hints.names.pop(axis, None)
    moved = [each for each in map(array.sibling, rivals) if each.numeric and not _stood_still(each)]
    moved.sort(key=lambda each: not _is_monotonic(each))
    if not moved and len(array.shape) == 1:
        signals = (array.info.name, signal_of(array.snapshot, group), *_names(group.attrs.get("auxiliary_signals")))
        nodes = (node for node in _fields(array.snapshot, group) if getattr(node, "shape", None) == array.shape)
        fields = (array.sibling(node.path) for node in nodes if not (node.name in signals or _CLOCK.search(node.name)))
        moved = [each for each in fields if each.numeric and _is_monotonic(each)]
        moved = moved if len(moved) == 1 else []
    if moved:
        hints.coordinates[axis], hints.names[axis] = moved[0].path, moved[0].info.name
    hints.notes.append(f"{still} stood still, so the scan is shown against {hints.names.get(axis, 'the index')}")


def _positions(motor: Array) -> np.ndarray:
    """A sample of them, in order, without the missing ones."""

    def read() -> np.ndarray:
        values = floats(motor, slice(None, None, motor.shape[0] // _MOST_POSITIONS + 1))
        return values[np.isfinite(values)]

    return motor.snapshot.remember(("positions", motor.path), read)


def _is_monotonic(motor: Array) -> bool:
    steps = np.diff(_positions(motor))
    return bool(steps.size and ((steps > 0).all() or (steps < 0).all()))


def _stood_still(motor: Array) -> bool:
    """The readback of a motor at rest can jitter: it turns about all the time, within a tiny range."""
    if not motor.numeric or len(motor.shape) != 1:
        return False
    values = _positions(motor)
    if not values.size or values.min() == values.max():
        return True
    steps = np.diff(values)
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    return bool(np.ptp(values) <= _JITTER * abs(values.mean()) and 4 * turns > len(values))


def default_signal(snapshot: Snapshot, path: str, depth: int = 0) -> str | None:
    """Follows `default` from this group, or else the first NXentry and NXdata, to a signal."""
    group = snapshot.node(path)
    if group.kind != "group" or depth > 6:
        return None
    with contextlib.suppress(MetadataError):
        if BLOCK_NAME.fullmatch(signal_of(snapshot, group) or "") and len(blocks_of(snapshot, group)[0]) > 1:
            return path
    candidates = [
        join(path, each) for each in (signal_of(snapshot, group), text_attribute(group.attrs, "default")) if each
    ]
    if not candidates or "NX_class" in group.attrs or not depth:
        classes = {label.name: text_attribute(label.attrs, "NX_class") for label in snapshot.reader.labels(path, 0, 24)}
        candidates += [
            join(path, n) for kind in ("NXdata", "NXentry", "NXsubentry") for n in classes if classes[n] == kind
        ]
    for candidate in candidates:
        try:
            node = snapshot.node(candidate)
            if found := candidate if isinstance(node, VariableInfo) else default_signal(snapshot, candidate, depth + 1):
                return found
        except ExplorerError:
            continue
    return None


def signal_of(snapshot: Snapshot, group: NodeInfo) -> str | None:
    if name := text_attribute(group.attrs, "signal"):
        return name
    if text_attribute(group.attrs, "NX_class") not in ("NXdata", "NXmonitor"):
        return None
    fields = [node for node in _fields(snapshot, group) if node.kind == "variable"]
    marked = (node.name for node in fields if _number(node, "signal") == 1)
    return next(marked, None) or next((node.name for node in fields if node.name.startswith("data")), None)


def _fields(snapshot: Snapshot, group: NodeInfo) -> list[NodeInfo]:
    return snapshot.remember(
        ("fields", group.path),
        lambda: [node for node, _ in zip(members(snapshot, group.path), range(_MOST_MEMBERS), strict=False)],
    )


def _numbered_axes(snapshot: Snapshot, group: NodeInfo, rank: int) -> list[str]:
    """The oldest style: each axis has `axis`, counted from 1 for the fastest, and `primary` breaks ties."""
    if text_attribute(group.attrs, "NX_class") != "NXdata":
        return []
    names = ["."] * rank
    for node in sorted(_fields(snapshot, group), key=lambda node: _number(node, "primary") == 1):
        if 0 < _number(node, "axis") <= rank:
            names[-_number(node, "axis")] = node.name
    return names


def _number(node: NodeInfo, name: str) -> int:
    text = "".join(str(each) for each in np.ravel(node.attrs.get(name, ()))).strip()
    return int(text) if text.isdigit() else 0


def _names(value: Any) -> list[str]:
    if isinstance(value, list) and len(value) != 1:
        return [str(each).strip() for each in value]
    text = value[0] if isinstance(value, list) else value
    return [each.strip(" '\"") for each in re.split("[:,]", text.strip("[]"))] if isinstance(text, str) and text else []
