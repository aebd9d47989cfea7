"""h5nc diff"""

from typing import Any

import click

from explorer.api.diff import diff
from explorer.diagnose.diff.difference import KINDS
from explorer.hosts.cli import options, terminal


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--rtol", type=float, default=0, help="Values match if |a - b| <= atol + rtol * |b|.")
@click.option("--atol", type=float, default=0, help="In physical units.")
@click.option("--ignore", type=click.Choice(KINDS), multiple=True, help="A kind of difference to leave out.")
@options.device
@options.scheduler
@options.storage_options
@options.as_json
def command(
    first: str, second: str, device: str, storage_options: dict[str, Any], as_json: bool, **settings: Any
) -> int:
    """Print how B differs from A. Compares tree, attributes, encoding and values. Exits with 1 if any differ."""
    stores = [options.open_store(each, device=device, storage_options=storage_options) for each in (first, second)]
    with stores[0], stores[1], terminal.progress("comparing") as job:
        differences = diff(*stores, job=job, **settings)
    if as_json:
        terminal.show_json([vars(each) for each in differences])
    else:
        for each in differences:
            terminal.show(f"{each.path}: {each.kind}: {each.message}")
    return int(bool(differences))
