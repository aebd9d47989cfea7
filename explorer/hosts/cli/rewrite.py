"""h5nc rewrite"""

from collections.abc import Callable
from typing import Any

import click

from explorer.api.rewrite import rewrite
from explorer.hosts.cli import options, terminal
from explorer.wording import size_text
from explorer.write.settings import CODECS, PURPOSES

_ENCODING_OPTIONS = (
    click.option(
        "--for", "purpose", type=click.Choice(PURPOSES, case_sensitive=False), help="Chunks that suit this read."
    ),
    click.option("--chunks", metavar="DIM=N,...", help="Chunk sides. Dimensions that are not named stay whole."),
    click.option("--codec", metavar="|".join(CODECS), help="Default for new chunks: deflate."),
    click.option("--level", type=int, help="The compression level."),
    click.option("--shuffle/--no-shuffle", default=None, help="Group the bytes by significance before compressing."),
    click.option("--fletcher32/--no-fletcher32", default=None, help="Give each chunk a checksum."),
    click.option("--contiguous", is_flag=True, default=None, help="No chunks and no filters."),
    click.option("--keep-bits", type=int, metavar="N", help="Lossy: round floats to N bits of mantissa."),
)


def encoding_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The keywords of `Settings.of`."""
    for option in reversed(_ENCODING_OPTIONS):
        command = option(command)
    return command


@click.command("rewrite")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@encoding_options
@click.option("--variables", multiple=True, metavar="NAME,...", help="Copy only these, with their coordinates.")
@click.option(
    "--apply-to", multiple=True, metavar="NAME,...", help="Encode only these anew, and copy the rest as it is."
)
@click.option("--zarr-format", type=int, metavar="2|3", help="Default: that of a Zarr input, or else 3.")
@click.option("--shards", metavar="DIM=N,...", help="The sides of Zarr 3 shards, given like --chunks.")
@click.option("--memory", "memory_mb", type=float, metavar="MB", help="For values being rechunked. Default: 256.")
@options.force
@options.device
@options.storage_options
def command(source: str, target: str, device: str, storage_options: dict[str, Any], **settings: Any) -> None:
    """Copy IN to OUT with another encoding. What is not named stays as it is. OUT.zarr gives Zarr."""
    with options.open_store(source, device=device, storage_options=storage_options) as store:
        for option in ("variables", "apply_to"):
            parts = ([each] if each in store else map(str.strip, each.split(",")) for each in settings[option])
            settings[option] = [name for names in parts for name in names if name] or None
        with terminal.progress(target) as job:
            done = rewrite(store, target, job=job, **settings)
    sizes = f"{size_text(done.output_bytes)}, from {size_text(done.input_bytes)}"
    terminal.show(f"{done.path}: {sizes}; variables encoded anew: {done.encoded}, copied as stored: {done.copied}")
    for note in done.notes:
        terminal.show(f"note: {note}")
