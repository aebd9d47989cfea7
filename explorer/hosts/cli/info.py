"""h5nc info"""

from collections.abc import Iterable
from typing import Any

import click

from explorer.api.nodes import Group, Node
from explorer.api.variable import Variable
from explorer.conventions.assembled import assembly_of
from explorer.conventions.communities.odim import quantity_of
from explorer.decode.array import Array
from explorer.diagnose.describe import Section, given_names, sections, shown_shape, summary_line
from explorer.hosts.cli import options, terminal
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo
from explorer.store.tree import walk

_MATLAB_HIDDEN = ("/#refs#/", "/#subsystem#/")
"""What is in these groups is shown as the contents of cells and strings, unless the group itself is asked for."""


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
        found = sections(snapshot, node.info)
        attributes = [section for section in found if section.title == "Attributes"]
        _show_sections(section for section in found if section not in attributes)
        if isinstance(node, Group):
            _show_contents(snapshot, node.path)
        _show_sections(attributes)


def _show_sections(shown: Iterable[Section]) -> None:
    for section in shown:
        terminal.show()
        terminal.show(section.title)
        width = min(28, max(len(name) for name, _ in section.rows))
        for name, text in section.rows:
            for number, line in enumerate(text.splitlines() or [""]):
                terminal.show(f"  {'' if number else name:{width}}  {line}".rstrip())


def _show_contents(snapshot: Snapshot, group: str) -> None:
    terminal.show()
    terminal.show("Contents")
    for info in walk(snapshot, group):
        if info.path.startswith(_MATLAB_HIDDEN) and group == "/":
            continue
        if depth := info.path[len(group.rstrip("/")) :].rstrip("/").count("/"):
            name = "  " * depth + info.name + ("/" if info.kind == "group" else _dimension_names(snapshot, info))
            terminal.show(f"{name:38}  {summary_line(snapshot, info)}  {quantity_of(snapshot, info.path)}".rstrip())


def _dimension_names(snapshot: Snapshot, info: NodeInfo) -> str:
    """As ncdump writes them after a variable's name. It is empty if neither the file nor its convention names any."""
    if not isinstance(info, VariableInfo):
        return ""
    if assembly := assembly_of(snapshot, info):
        return _listed([dim.name if dim.named else "" for dim in assembly.chunks.info.dims])
    dims = info.dims[: len(shown_shape(info) or ())]
    names = [dim.name if dim.named else "" for dim in dims]
    # A struct can have thousands of single numbers, whose axes are not worth a search for their meaning.
    if not (all(names) or info.problem or set(info.shape) == {1}):
        names = given_names(Array.of(snapshot, info))
    return _listed(names)


def _listed(names: list[str]) -> str:
    return f"({', '.join(name or f'dim_{axis}' for axis, name in enumerate(names))})" if any(names) else ""


def _fields(node: Node) -> dict[str, Any]:
    fields: dict[str, Any] = {"path": node.path, "kind": node.kind, "attrs": node.attrs}
    if isinstance(node, Group):
        fields["children"] = list(node.children)
    if isinstance(node, Variable):
        fields |= {"shape": node.shape, "dims": node.dims, "dtype": node.dtype, "encoding": node.encoding}
    return fields | {name: value for name in ("link", "problem") if (value := getattr(node, name))}
