"""What one file says of its whole series: which axis is time, what runs along it, and what must stay the same."""

from dataclasses import dataclass

from explorer.conventions.coords import coords_of_each
from explorer.conventions.references import bounds_of
from explorer.conventions.time_axis import time_coordinate
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, VariableInfo
from explorer.store.tree import every_node


@dataclass(frozen=True, eq=False)
class Outline:
    nodes: list[NodeInfo]
    time: str
    """The path of the time coordinate."""
    along: Dimension
    stacked: frozenset[str]
    """Where each file is one moment: the variables that have no time axis, and to which the series adds one."""
    axes: dict[str, int]
    """The variables that run through time, and along which of the series' axes."""
    grid: list[str]
    """The coordinate variables of their other axes."""
    places: dict[str, list[str]]
    """For each, its auxiliary coordinates that do not run through time."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Outline":
        nodes = list(every_node(snapshot))
        arrays = {node.path: Array.at(snapshot, node.path) for node in nodes if isinstance(node, VariableInfo)}
        time = time_coordinate(snapshot.name, list(arrays.values()))
        auxiliary = {
            path: [each.array.path for each in coords.every if each.array.path not in (dim.scale for dim in array.dims)]
            for (path, array), coords in zip(arrays.items(), coords_of_each(arrays.values()), strict=True)
        }
        along = time.dims[0] if time.shape else Dimension(time.info.name, time.path, unlimited=True)
        axes = {path: each.dims.index(along) for path, each in arrays.items() if each.dims.count(along) == 1}
        fixed = {dim.scale for each in arrays.values() for dim in each.dims}
        fixed |= {path for paths in auxiliary.values() for path in paths}
        fixed |= {bounds.path for path in fixed - {time.path} if path in arrays and (bounds := bounds_of(arrays[path]))}
        stacked: frozenset[str] = frozenset()
        if time.shape in ((), (1,)) and all(arrays[path].time for path in axes):
            fields = {path for path, each in arrays.items() if each.shape and path not in fixed}
            stacked = frozenset((fields | {time.path}) - axes.keys())
            axes |= {path: 0 for path in arrays if path in stacked}
        scales = (dim.scale for path in axes for dim in arrays[path].dims)
        grid = [path for path in dict.fromkeys(scales) if path in arrays and path not in axes]
        places = {
            path: [each for each in auxiliary[path] if each in arrays and each not in axes and not arrays[each].time]
            for path in axes
        }
        return cls(nodes, time.path, along, stacked, axes, [path for path in grid if path], places)
