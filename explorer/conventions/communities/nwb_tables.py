"""The DynamicTables of NWB and HDMF (hdmf-common, "table")."""

from dataclasses import replace

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.hints import Hints
from explorer.conventions.tables import OBJECTS, Column, Rows, attempted, categorical, objects, stored_column, table
from explorer.decode.array import Array
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, join, listed_texts, text_attribute

_SHOWN_ITEMS = 8


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    if not (node.kind == "group" and "colnames" in node.attrs and {"neurodata_type", "data_type"} & node.attrs.keys()):
        return None
    ids = Array.at(snapshot, join(node.path, "id"))
    index = replace(stored_column("id", ids), is_index=True)
    columns = [index, *_columns(snapshot, node, index.length)]
    # An AlignedDynamicTable has further columns in a table for each of its categories.
    for category in listed_texts(node.attrs, "categories"):
        further = _columns(snapshot, snapshot.node(join(node.path, category)), index.length)
        columns += [replace(each, label=f"{category}.{each.label}") for each in further]
    return table(node.path, columns, ids.chunks)


def applies(array: Array) -> bool:
    return array.info.type_name == "table" and array.path.startswith(("/general/", "/intervals/"))


def refine(array: Array, hints: Hints) -> None:
    """These tables describe the electrodes and the trials, and are not what was recorded."""
    hints.is_metadata = "nwb_version" in array.namespace.node("/").attrs


def _columns(snapshot: Snapshot, group: NodeInfo, length: int) -> list[Column]:
    members = set(snapshot.reader.names(group.path, 0, None))

    def column(name: str) -> Column:
        array = Array.at(snapshot, join(group.path, name))
        found = stored_column(name, array)
        if elements := text_attribute(array.attrs, "elements"):
            found = categorical(found, stored_column(name, Array.at(snapshot, elements)))
        while (name := f"{name}_index") in members:
            found = _ragged(found, Array.at(snapshot, join(group.path, name)))
        return found

    return [attempted(name, length, column, name) for name in listed_texts(group.attrs, "colnames")]


def _ragged(items: Column, index: Array) -> Column:
    """The index holds where each row ends among the items."""
    if len(index.shape) != 1 or index.dtype.kind not in "iu":
        raise ExplorerError(f"{index.path} is not a list of integers")

    def spans(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.asarray(rows.pick, np.int64)
        stops, starts = rows.of(index).astype(np.int64), np.zeros(len(rows), np.int64)
        starts[numbers > 0] = rows.others(numbers[numbers > 0] - 1).of(index)
        if (
            (starts < 0).any()
            or (stops < starts).any()
            or (stops > items.length).any()
            or (starts[1:] < stops[:-1]).any()
        ):
            raise ExplorerError(f"{index.label}: its offsets do not rise within its column")
        return starts, stops

    def taken(rows: Rows, starts: np.ndarray, counts: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The first `counts` items of each row, and where the rows part among those."""
        ends = np.cumsum(counts)
        if len(rows) and starts[-1] + counts[-1] - starts[0] == ends[-1]:
            return rows.others(range(starts[0], starts[0] + ends[-1])), ends[:-1]
        return rows.others(np.arange(counts.sum()) + np.repeat(starts + counts - ends, counts)), ends[:-1]

    def read(rows: Rows) -> np.ndarray:
        starts, stops = spans(rows)
        wanted, joints = taken(rows, starts, stops - starts)
        return objects(np.split(items.cells(wanted), joints)[: len(rows)])

    def preview(rows: Rows) -> list[str]:
        starts, stops = spans(rows)
        wanted, joints = taken(rows, starts, np.minimum(stops - starts, _SHOWN_ITEMS))
        parts = np.split(objects(items.texts(wanted, 100)), joints)
        return [
            f"[{value_text(part, 400)}{f', … ({count:,} values)' if count > len(part) else ''}]"
            for part, count in zip(parts, (stops - starts).tolist(), strict=False)
        ]

    return Column(items.label, index.shape[0], OBJECTS, read, preview=preview)
