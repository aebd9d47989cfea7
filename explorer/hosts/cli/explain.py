"""h5nc explain"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import click
import numpy as np

from explorer.api.store import Store
from explorer.diagnose.explain.chunk_map import ChunkMap, chunk_map
from explorer.diagnose.explain.journey import journey
from explorer.diagnose.explain.read_cost import read_costs
from explorer.diagnose.explain.sizes import Share, sizes
from explorer.diagnose.explain.what_if import usual_trials, what_if
from explorer.hosts.cli import options, terminal
from explorer.hosts.cli.rewrite import encoding_options
from explorer.store.model import join
from explorer.wording import shape_text, size_text
from explorer.write.settings import Settings

_SHADES = "123456789"


class _Topics(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            ctx.fail(f"name a topic before the file ({', '.join(self.commands)}), as in `h5nc explain sizes FILE`")
        return self.commands[cmd_name]


@click.group("explain", cls=_Topics)
def command() -> None:
    """Explain why a file is as large or as slow as it is."""


@command.command("sizes")
@options.with_store
@click.argument("path", default="/")
@options.as_json
def _sizes(store: Store, path: str, as_json: bool) -> None:
    """Where the bytes of FILE, or of the group at PATH, go."""
    top = sizes(store.file.snapshot(), join("/", path), most=100)

    def rows(share: Share, depth: int) -> Iterator[tuple[str, ...]]:
        name = "  " * depth + share.name + ("/" if depth and share.kind == "group" else "")
        yield name, size_text(share.stored_bytes), f"{share.stored_bytes / max(1, top.stored_bytes):.1%}"
        for child in share.children:
            yield from rows(child, depth + 1)

    _show(top, as_json, list(rows(top, 0)))


@command.command("chunks")
@options.with_store
@click.argument("path")
@options.select
@click.option("--verify", is_flag=True, help="Decode the chunks to find the damaged ones.")
@options.as_json
def _chunks(store: Store, path: str, select: str, verify: bool, as_json: bool) -> None:
    """The chunk grid of the variable at PATH, by stored size."""
    array, selection = options.stored_selection(store, path, select, True)
    with terminal.progress(array.path) as job:
        found = chunk_map(array, selection if select else None, (128, 256) if as_json else (32, 72), verify, job)
    names = [array.dims[axis].name if axis is not None else "nothing" for axis in found.axes]
    heading = [
        f"chunks of {shape_text(array.chunks.shape)}: {found.written.sum():,} written, {found.unwritten.sum():,} "
        f"unwritten, {found.damaged.sum():,} damaged" + ("" if verify else " as far as the index shows"),
        f"{names[0]} down, {names[1]} across; each mark spans {shape_text(found.steps)} chunks",
    ]
    _show(found, as_json, [(line,) for line in (*heading, *_picture(found))])


def _picture(found: ChunkMap) -> Iterator[str]:
    known = found.stored_bytes[found.written > 0]
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    yield f"1 is {size_text(low)} a chunk, and 9 is {size_text(high)}; . is unwritten, and X damaged"
    shades = np.nan_to_num((found.stored_bytes - low) / (high - low or 1) * (len(_SHADES) - 1)).round().astype(int)
    marks = np.select([found.damaged > 0, found.written == 0], ["X", "."], np.array(list(_SHADES))[shades])
    yield from map("".join, marks)


@command.command("cost")
@options.with_store
@click.argument("path")
@options.select
@options.as_json
def _cost(store: Store, path: str, select: str, as_json: bool) -> None:
    """What a selection, a map, a series and a sample of the variable at PATH cost to read."""
    array, selection = options.stored_selection(store, path, select, False)
    costs = read_costs(array, selection if select or not array.shape else None)
    rows = [("read", "shape", "chunks", "wanted", "read", "decoded", "decoded / wanted")]
    for each in costs:
        wanted, read, decoded = map(size_text, (each.wanted_bytes, each.read_bytes, each.decoded_bytes))
        rows.append(
            (each.name, shape_text(each.shape), f"{each.chunks:,}", wanted, read, decoded, f"{each.amplification:,.1f}")
        )
    _show(costs, as_json, rows)


@command.command("cell")
@options.with_store
@click.argument("path")
@options.select
@options.as_json
def _cell(store: Store, path: str, select: str, as_json: bool) -> None:
    """Each step from one cell's stored bytes to its physical value."""
    steps = journey(*options.stored_selection(store, path, select, False))
    _show(steps, as_json, [(each.name, each.detail, each.value) for each in steps])


@command.command("what-if")
@options.with_store
@click.argument("path")
@encoding_options
@options.as_json
def _what_if(store: Store, path: str, as_json: bool, **settings: Any) -> None:
    """Size, decode speed and error of the variable at PATH under another encoding, or under the usual ones."""
    array, asked = options.stored_selection(store, path, "", True)[0], Settings.of(**settings)
    trials = usual_trials(array) if asked == Settings() else [asked]
    with terminal.progress(array.path) as job:
        estimates = [what_if(array, each, job) for each in trials]
    rows = [("options", "chunks", "filters", "size", "of now", "decodes at", "largest error")]
    for trial, each in zip(trials, estimates, strict=True):
        rows.append(
            (
                " ".join(trial.options()) or "as it is",
                shape_text(each.chunks) if each.chunks else "none",
                each.filters,
                size_text(each.stored_bytes),
                f"{each.stored_bytes / each.present_bytes:.0%}" if each.present_bytes else "",
                f"{size_text(each.decode_bytes_per_s)}/s" if each.decode_bytes_per_s else "",
                f"{each.largest_error:.3g}",
            )
        )
    _show(estimates, as_json, rows)
    if len(estimates) == 1 and not as_json:
        terminal.show(estimates[0].command)


def _show(result: Any, as_json: bool, rows: Sequence[Sequence[str]]) -> None:
    if as_json:
        many = isinstance(result, list | tuple)
        terminal.show_json(list(map(dataclasses.asdict, result)) if many else dataclasses.asdict(result))
        return
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        terminal.show("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip())
