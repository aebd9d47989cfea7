"""h5nc export"""

import os
import sys

import click

from explorer.analysis.output import written_whole
from explorer.api.store import Store
from explorer.errors import ExplorerError
from explorer.formats import table
from explorer.formats.slabs import Slabs
from explorer.hosts.cli import options, terminal


@click.command("export")
@options.with_store
@click.argument("path")
@options.select
@options.raw
@click.option(
    "--format",
    "format_name",
    metavar="|".join(each.name for each in table.FORMATS),
    help="Default: by OUT's extension, or json.",
)
@click.option("-o", "--output", metavar="OUT", help="Default: standard output.")
@options.force
def command(
    store: Store, path: str, select: str, raw: bool, format_name: str | None, output: str | None, force: bool
) -> None:
    """Write the values of the variable at PATH."""
    output = None if output == "-" else output
    chosen = table.find(format_name or os.path.splitext(output or "")[1] or "json")
    array, selection = options.selected(store, path, select, raw)
    with terminal.progress(array.path) as job:
        values = Slabs.of_selection(array, selection, store.errors, job)
        if output:
            inputs = (store.file.source.path, *array.info.files)
            with written_whole(output, force, inputs) as partial, partial.open("wb") as stream:
                chosen.write(values, stream)
        elif sys.stdout.isatty() and chosen.content_type not in ("application/json", "text/csv"):
            raise ExplorerError(f"{chosen.name} is binary; give -o OUT, or send it to a pipe")
        else:
            chosen.write(values, sys.stdout.buffer)
            sys.stdout.buffer.flush()
