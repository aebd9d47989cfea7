"""h5nc info"""

from typing import Any

import click

from explorer.api.nodes import Group, Node
from explorer.api.variable import Variable
from explorer.diagnose.describe import sections, summary_line
from explorer.hosts.cli import options, terminal
from explorer.store.tree import walk


@click.command("info")
@click.argument("file")
@click.argument("path", default="/")
@options.storage_options
@options.as_json
@click.option("--typed", is_flag=True, help="JSON that keeps every type, for explorer.formats.loads.")
def command(file: str, path: str, storage_options: dict[str, Any], as_json: bool, typed: bool) -> None:
    """Print the tree of FILE, or all about the node at PATH."""
    with options.open_store(file, errors="mask", storage_options=storage_options) as store:
        node = store[path]
        if typed:
            from explorer.formats import dumps

            click.echo(dumps(_fields(node), indent=2))
            return
        if as_json:
            terminal.show_json(_fields(node))
            return
        snapshot = store.file.snapshot()
        terminal.show(store.name if node.path == "/" else node.path)
        for section in sections(snapshot, node.info):
            terminal.show()
            terminal.show(section.title)
            width = min(28, max(len(name) for name, _ in section.rows))
            for name, text in section.rows:
                for number, line in enumerate(text.splitlines() or [""]):
                    terminal.show(f"  {'' if number else name:{width}}  {line}".rstrip())
        if isinstance(node, Group):
            terminal.show()
            terminal.show("Contents")
            for info in walk(snapshot, node.path):
                if depth := info.path[len(node.path.rstrip("/")) :].rstrip("/").count("/"):
                    name = "  " * depth + info.name + ("/" if info.kind == "group" else "")
                    terminal.show(f"{name:30}  {summary_line(info)}".rstrip())


def _fields(node: Node) -> dict[str, Any]:
    fields: dict[str, Any] = {"path": node.path, "kind": node.kind, "attrs": node.attrs}
    if isinstance(node, Group):
        fields["children"] = list(node.children)
    if isinstance(node, Variable):
        fields |= {"shape": node.shape, "dims": node.dims, "dtype": node.dtype, "encoding": node.encoding}
    return fields | {name: value for name in ("link", "problem") if (value := getattr(node, name))}
