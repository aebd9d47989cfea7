"""h5nc cache"""

import click

from explorer import limits
from explorer.disk_cache import folder
from explorer.hosts.cli import options, terminal
from explorer.wording import size_text


@click.command("cache")
@click.option("--clear", is_flag=True, help="Remove all saved results first.")
@options.as_json
def command(clear: bool, as_json: bool) -> None:
    """Show or clear the results that are saved on disk.

    H5NC_DISK_CACHE_MB sets the limit, and 0 turns the cache off.
    """
    limit = limits.disk_cache_bytes()
    for entry in folder.listing() if clear else ():
        folder.remove(entry)
    entries, problem = folder.listing(), folder.problem() if limit else "H5NC_DISK_CACHE_MB is 0"
    size = sum(each.size for each in entries)
    if as_json:
        facts = {"folder": folder.location(), "entries": len(entries), "bytes": size, "limit_bytes": limit}
        terminal.show_json(facts | {"problem": problem})
        return
    terminal.show(f"folder   {folder.location()}")
    terminal.show(f"entries  {len(entries):,}")
    terminal.show(f"size     {size_text(size)}" + (f" of {size_text(limit)}" if limit else ""))
    if problem:
        terminal.show(f"Nothing is saved, because {problem}.")
