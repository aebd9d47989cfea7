"""What the inspector shows, as blocks that its script draws. Each function may read, so each runs in the worker."""

import itertools
import os
from typing import Any

import numpy as np

from explorer.api.resolving import variable_of
from explorer.compute.expression import stored_in, with_array
from explorer.decode.array import Array
from explorer.decode.device import Device
from explorer.decode.value_text import value_text
from explorer.diagnose import describe
from explorer.diagnose.check.files import check
from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.files import merged_tree
from explorer.diagnose.explain.chunk_map import chunk_map
from explorer.diagnose.explain.journey import journey
from explorer.diagnose.explain.read_cost import read_costs
from explorer.diagnose.explain.sizes import sizes
from explorer.diagnose.explain.what_if import usual_trials, what_if
from explorer.diagnose.hidden_cells import hidden_cells
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo
from explorer.ui.messages import (
    Block,
    ChunkColouring,
    Facts,
    FormBlock,
    FormField,
    InspectorAction,
    Item,
    Section,
    Tile,
)
from explorer.views import colours
from explorer.wording import shape_text, size_text
from explorer.write.encoders import ENCODERS
from explorer.write.settings import Settings

_MOST_ITEMS = 200
_MOST_CHARACTERS, _FEWEST_SHARES = 1_000_000, 10
"""The values of a node's attributes share this many characters, and none takes more than one share."""
_TREEMAP_ASPECT = 1.0
_SHARE_COLOURS = ("#7aa0c8", "#f28e2b", "#59a14f", "#b07aa1", "#e15759", "#76b7b2", "#b8957f")


def text(words: str) -> Block:
    return {"type": "text", "text": words}


def facts(rows: Facts) -> Block:
    return {"type": "facts", "rows": rows}


def button(label: str, message: InspectorAction) -> Block:
    return {"type": "button", "label": label, "message": message}


def items(rows: list[Item]) -> Block:
    if len(rows) > _MOST_ITEMS:
        rows = [*rows[:_MOST_ITEMS], {"title": f"and {len(rows) - _MOST_ITEMS:,} more", "text": ""}]
    return {"type": "items", "items": rows}


def details(snapshot: Snapshot, node: NodeInfo) -> list[Section]:
    longest = _MOST_CHARACTERS // max(_FEWEST_SHARES, min(len(node.attrs), describe.MOST_ROWS))

    def label(section: describe.Section, name: str) -> str:
        return "\n".join(filter(None, (" ".join(name[:300].splitlines()), section.types.get(name))))

    return [
        (section.title, [facts([(label(section, name), value) for name, value in section.rows])])
        for section in describe.sections(snapshot, node, longest)
    ]


def result_details(array: Array, formula: str) -> list[Section]:
    dimensions = [(dim.name, f"{length:,}") for dim, length in zip(array.dims, array.shape, strict=True)]
    attributes = [(name, value_text(value)) for name, value in list(array.attrs.items())[: describe.MOST_ROWS]]
    sections = {"Dimensions": dimensions, "Values": [("Type", array.info.type_name)], "Attributes": attributes}
    return [("Formula", [text(formula)]), *((title, [facts(rows)]) for title, rows in sections.items() if rows)]


def made_from(result: Array, snapshot: Snapshot) -> list[Block]:
    """The stored variables behind a formula. Those of the open file can be selected, to see their storage."""
    blocks = [text("A result is not stored. It is computed from these variables whenever it is read.")]
    for each in stored_in(variable_of(result).expression):
        array = with_array(each, lambda array: array)
        chunks, is_ours = array.info.storage.chunks, array.snapshot is snapshot
        rows = [("Variable", each.path if is_ours else f"{each.path} in {os.path.basename(each.file.name)}")]
        rows += [("Shape", _sides(array.shape)), ("Chunks", _sides(chunks) if chunks else "None")]
        blocks.append(facts(rows))
        if is_ours:
            blocks.append(button(f"Show {array.info.name}", {"action": "select", "path": each.path}))
    return blocks


def _sides(shape: tuple[int, ...]) -> str:
    return " × ".join(f"{side:,}" for side in shape) or "One value"


def hidden(array: Array, job: Job) -> list[Block]:
    rows = [(rule, f"{count:,}") for rule, count in hidden_cells(array, array.select(), job)]
    show_raw = button("Show raw values", {"action": "change", "fields": {"raw": True}})
    return [facts(rows), show_raw] if rows else [text("None.")]


def chunks(array: Array, by: ChunkColouring, verify: bool, overlaid: bool, job: Job) -> list[Block]:
    if not array.info.storage.chunks:
        return [text(f"It has no chunks: its layout is {array.info.storage.layout}.")]
    found = chunk_map(array, None, (96, 128), verify, job)
    values = found.ratio if by == "ratio" else found.stored_bytes
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    codes = np.nan_to_num((values - low) / (high - low or 1) * (colours.LEVELS - 1)).astype(np.uint8)
    codes[found.written == 0], codes[found.damaged > 0] = colours.UNWRITTEN, colours.DAMAGED
    ramp = colours.ramp(colours.COLOUR_MAPS["viridis"]) if low < high else (_SHARE_COLOURS[0],)
    ends = [f"{each:.3g} : 1" if by == "ratio" else size_text(each) for each in (low, high)]
    down, across = (None if axis is None else array.info.dims[axis].name for axis in found.axes)
    counts = [(name, f"{getattr(found, name).sum():,.0f}") for name in ("written", "unwritten", "damaged")]
    other: ChunkColouring = "size" if by == "ratio" else "ratio"
    legend = [(ramp[0], ends[0])] if known.size else []
    if low < high:
        legend.append((ramp[-1], ends[1]))
    directions = f"{down} down, {across} across" if down else f"{across} across"
    return [
        {
            "type": "grid",
            "codes": np.ascontiguousarray(codes).ravel(),
            "shape": codes.shape,
            "palette": " ".join(colours.palette_of(ramp)),
            "legend": [*legend, *colours.state_legend(codes)],
        },
        text(f"{directions}. A tile is {shape_text(found.steps)} chunks, through any other axes."),
        facts(counts if verify or found.damaged.any() else counts[:2]),
        button(f"Colour by {other}", {"action": "chunks", "by": other, "verify": verify}),
        *([] if verify else [button("Find damaged chunks", {"action": "chunks", "by": by, "verify": True})]),
        button(
            "Take it off the picture" if overlaid else "Draw it on the picture",
            {"action": "change", "fields": {"layer": None if overlaid else "chunks"}},
        ),
    ]


def costs(array: Array, key: tuple[Any, ...]) -> list[Block]:
    rows = [
        [
            "this view" if each.name == "selection" else each.name,
            f"{each.chunks:,}",
            size_text(each.read_bytes),
            size_text(each.wanted_bytes),
        ]
        for each in read_costs(array, array.select(key))
    ]
    return [{"type": "table", "head": ["to read", "chunks", "read", "wanted"], "rows": rows}]


def cell(array: Array, index: tuple[int, ...]) -> list[Block]:
    index = index[: len(array.shape)]
    steps = [
        (each.name, "\n".join(filter(None, (each.detail, each.value)))) for each in journey(array, array.select(index))
    ]
    hint = " Click the picture for another." if index else ""
    return [text(f"The cell at {list(index)}.{hint}"), facts(steps)]


def what_if_form(typed: dict[str, str]) -> FormBlock:
    fields: list[FormField] = [
        {"name": "codec", "label": "Codec", "options": ["", *ENCODERS, "none"]},
        {"name": "level", "label": "Level"},
        {"name": "shuffle", "label": "Shuffle", "options": ["", "yes", "no"]},
        {"name": "chunks", "label": "Chunks", "hint": "time=96,lat=32"},
        {"name": "keep_bits", "label": "Bits kept", "hint": "all (floats only)"},
    ]
    return {
        "type": "form",
        "action": "what_if",
        "fields": fields,
        "values": typed,
        "submit": "Estimate" if typed else "Estimate (or try the usual ones)",
    }


def estimates(array: Array, typed: dict[str, str], job: Job) -> list[Block]:
    given: dict[str, Any] = typed | ({"shuffle": typed["shuffle"] == "yes"} if "shuffle" in typed else {})
    trials = [Settings.of(**given)] if typed else usual_trials(array)
    rows: list[Item] = []
    for done, trial in enumerate(trials):
        job.report(done, len(trials))
        found = what_if(array, trial, job.silent())
        parts = [
            size_text(found.stored_bytes)
            + (f", {found.stored_bytes / found.present_bytes:.0%} of now" if found.present_bytes else ""),
            f"decodes at {size_text(found.decode_bytes_per_s)}/s" if found.decode_bytes_per_s else "",
            f"largest error {found.largest_error:.3g}" if found.keep_bits else "lossless",
        ]
        title = " ".join(trial.options())
        rows.append(
            {
                "title": title or "as it is",
                "text": "; ".join(filter(None, parts)),
                "code": found.command if title else None,
            }
        )
    return [items(rows)]


def treemap(snapshot: Snapshot, job: Job) -> list[Block]:
    top, palette = sizes(snapshot, aspect=_TREEMAP_ASPECT, job=job), itertools.cycle(_SHARE_COLOURS)
    tiles: list[Tile] = []
    rows = []
    for share in top.children:
        colour = next(palette) if share.path else "#8a9099"
        rows.append(
            (share.name, f"{size_text(share.stored_bytes)} ({share.stored_bytes / max(1, top.stored_bytes):.0%})")
        )
        for leaf in share.leaves():
            label = f"{leaf.path if leaf.kind in ('variable', 'group') else leaf.name}: {size_text(leaf.stored_bytes)}"
            tiles.append(
                {"name": leaf.name, "label": label, "path": leaf.path, "area": leaf.rectangle, "colour": colour}
            )
    return [{"type": "treemap", "tiles": tiles}, facts(rows[:8])]


def findings(snapshot: Snapshot, device: Device, job: Job) -> list[Block]:
    found = sorted(check(snapshot, device, job), key=lambda each: each.severity != "fault")
    rows: list[Item] = [
        {
            "title": f"{each.path}: {each.code}",
            "text": each.message.removesuffix(each.command or ""),
            "code": each.command,
            "mark": each.severity,
            "message": {"action": "select", "path": each.path},
        }
        for each in found
    ]
    return [items(rows)] if rows else [text("Every chunk decodes, and there is no advice.")]


def compare_form(files: list[str]) -> Block:
    if not files:
        return text("There is no other file in this folder.")
    field: FormField = {"name": "file", "label": "With", "options": files}
    return {"type": "form", "action": "compare", "fields": [field], "values": {}, "submit": "Compare the files"}


def differences(first: Snapshot, second: Snapshot, found: list[Difference], expanded: set[str]) -> list[Block]:
    """The two trees as one. Groups with differences inside start open; `expanded` holds those that were toggled."""
    rows: list[Item] = []

    def add(group: str, depth: int) -> None:
        for row in merged_tree(first, second, found, group, 0, _MOST_ITEMS + 1):
            if len(rows) > _MOST_ITEMS:
                return
            is_group = row.kind == "group"
            rows.append(
                _difference_row(row.path, found, depth, is_group)
                | {"mark": "differs" if row.differs or row.inside else "same"}
            )
            if is_group and row.inside != (row.path in expanded):
                add(row.path, depth + 1)

    if any(each.path == "/" for each in found):
        rows.append(_difference_row("/", found, 0, False) | {"title": "/", "mark": "differs"})
    add("/", 0)
    count = "1 difference." if len(found) == 1 else f"{len(found):,} differences."
    return [text(count if found else "The files are the same."), items(rows)]


def _difference_row(path: str, found: list[Difference], depth: int, is_group: bool) -> Item:
    return {
        "title": path.rpartition("/")[2] + ("/" if is_group else ""),
        "text": "\n".join([each.message for each in found if each.path == path][:8]),
        "depth": depth,
        "message": {"action": "unfold" if is_group else "show_difference", "path": path},
    }
