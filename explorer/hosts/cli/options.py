"""Arguments that several commands share."""

import functools
import json
import warnings
from collections.abc import Callable
from typing import Any

import click

import explorer
from explorer.api.formulas import is_formula
from explorer.api.lazy import call_text
from explorer.api.resolving import OpenOther, array_at
from explorer.api.store import Store
from explorer.compute.selecting import by_value, cells_by_value
from explorer.decode import devices
from explorer.decode.array import Array
from explorer.decode.selection import Selection, parse_selection
from explorer.errors import SeriesWarning
from explorer.hosts.cli import terminal
from explorer.hosts.cli.selection import is_by_name, parse_by_name
from explorer.store.model import join

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
select = click.option(
    "--select",
    default="",
    metavar="PART",
    help="By position, as in '0,:,10:20', or by value, as in 'time=2007-07,lon=-170:-120'.",
)
raw = click.option("--raw", is_flag=True, help="Stored values, without masking, unpacking or dates.")
force = click.option("--force", is_flag=True, help="Overwrite the output if it exists.")


def _storage_options(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as KEY=VALUE")
    options = dict(pair.split("=", 1) for pair in pairs)
    try:
        return {
            key: json.loads(text) if text in ("true", "false") or text[:1] == "{" else text
            for key, text in options.items()
        }
    except ValueError:
        raise click.BadParameter("a value that starts with { must be JSON") from None


storage_options = click.option(
    "--storage-option",
    "storage_options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_storage_options,
    help="An fsspec option for a URL, such as anon=true.",
)
errors = click.option(
    "--errors",
    type=click.Choice(["raise", "mask"]),
    default="raise",
    help="Stop at a damaged chunk, or take it as missing.",
)
device = click.option(
    "--device",
    type=click.Choice(devices.NAMES),
    default="auto",
    help="What decodes and reduces; auto takes whichever is cheaper.",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers are to do the reading.")


def open_store(file: str, **options: Any) -> Store:
    """What a series has to tell goes to standard error, a line each."""
    with warnings.catch_warnings(action="ignore", category=SeriesWarning):
        store = explorer.open(file, **options)
    for note in store.notes:
        click.echo(f"h5nc: {terminal.printable(note)}", err=True)
    return store


def with_store(command: Callable[..., Any]) -> Callable[..., Any]:
    """Turns FILE and the options on how to read it into an open store."""

    @click.argument("file")
    @device
    @errors
    @storage_options
    @functools.wraps(command)
    def opened(file: str, device: str, errors: Any, storage_options: dict[str, Any], **options: Any) -> Any:
        how = {"device": device, "errors": errors, "scheduler": options.pop("scheduler", None)}
        with open_store(file, storage_options=storage_options, **how) as store:
            return command(store, **options)

    return opened


def selected(store: Store, path: str, text: str, stored: bool) -> tuple[Array, Selection]:
    """PATH may be a formula."""
    open_other = beside(store)
    path, text = with_selection(store, path, text, open_other)
    array = array_at(store.file.snapshot(), path, stored, store.device, open_other)
    return array, array.select(parse_selection(text))


def stored_selection(store: Store, path: str, text: str, stored: bool) -> tuple[Array, Selection]:
    """For a command about storage, which a formula does not have."""
    array = Array.at(store.file.snapshot(), join("/", path), stored, store.device)
    if is_by_name(text):
        return array, cells_by_value(array, parse_by_name(text))
    return array, array.select(parse_selection(text))


def with_selection(store: Store, path: str, text: str, open_other: OpenOther) -> tuple[str, str]:
    """A selection by value becomes part of a formula. One by position is given back."""
    if not is_by_name(text):
        return path, text
    indexers, snapshot = parse_by_name(text), store.file.snapshot()
    # A mistake is then reported as one of the selection, and not of a formula that the user never wrote.
    by_value(array_at(snapshot, path, False, store.device, open_other), indexers)
    whole = f"({path})" if is_formula(snapshot, path) else store.compute(path).formula
    return f"{whole}.{call_text('sel', **indexers)}", ""


def beside(store: Store) -> OpenOther:
    return functools.cache(lambda name: store.open_beside(name).file.snapshot())
