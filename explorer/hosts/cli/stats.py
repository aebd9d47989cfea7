"""h5nc stats"""

import dataclasses

import click

from explorer.api.store import Store
from explorer.compute.statistics import as_dates, statistics
from explorer.decode.value_text import value_text
from explorer.hosts.cli import options, terminal


@click.command("stats")
@options.with_store
@click.argument("path")
@options.select
@options.raw
@options.scheduler
@options.as_json
def command(store: Store, path: str, select: str, raw: bool, as_json: bool) -> None:
    """Print exact statistics of the variable at PATH, or of a formula."""
    array, selection = options.selected(store, path, select, raw)
    with terminal.progress(array.path) as job:
        fields = dataclasses.asdict(as_dates(array, statistics(array, selection, store.errors, job)))
    if as_json:
        terminal.show_json(fields)
        return
    for name, value in fields.items():
        terminal.show(f"{name:8} {value_text(value)}")
