"""Stores, groups and variables as HTML, for a notebook. It reads metadata only, and all of it stays text."""

from collections.abc import Iterable
from html import escape

from explorer.diagnose.describe import brief, sections, summary_line
from explorer.errors import ExplorerError
from explorer.store.file import File, Snapshot
from explorer.store.model import join

_MOST_ROWS = 40
_LONGEST_TEXT = 500
_CELL = "text-align:left;vertical-align:top;padding:2px 10px;overflow-wrap:anywhere;white-space:pre-wrap"
# Jupyter typesets what stands between dollar signs, except under these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def node_html(file: File, path: str) -> str | None:
    """None if the file is closed or cannot be read, which leaves the notebook to show the plain repr."""
    try:
        return file.consistently(lambda snapshot: _page(snapshot, path))
    except ExplorerError:
        return None


def _page(snapshot: Snapshot, path: str) -> str:
    info = snapshot.find(path)
    title = snapshot.name if info.path == "/" else info.path
    parts = [f"<p><b>{escape(title)}</b> {escape(brief(info))}</p>"]
    if info.kind == "group":
        names = snapshot.reader.names(info.path, 0, _MOST_ROWS)
        parts.append(
            _section("Contents", (_child(snapshot, info.path, name) for name in names), snapshot.count(info.path))
        )
    parts += [_section(each.title, each.rows[:_MOST_ROWS], len(each.rows)) for each in sections(snapshot, info)]
    return f'<div class="{_NO_MATHS}" style="display:flow-root">{"".join(parts)}</div>'


def _child(snapshot: Snapshot, group: str, name: str) -> tuple[str, str]:
    info = snapshot.node(join(group, name))
    return f"{name}/" if info.kind == "group" else name, summary_line(snapshot, info)


def _section(title: str, rows: Iterable[tuple[str, str]], count: int) -> str:
    listed = list(rows)
    if count > _MOST_ROWS:
        listed.append(("…", f"{count - _MOST_ROWS:,} more"))
    lines = "".join(
        f'<tr><th style="{_CELL}">{_text(name)}</th><td style="{_CELL}">{_text(value)}</td></tr>'
        for name, value in listed
    )
    unfolded = " open" if title == "Contents" or count <= 12 else ""
    return (
        f'<details{unfolded} style="display:inline-block;vertical-align:top;margin:0 16px 8px 0;max-width:100%">'
        f'<summary style="cursor:pointer">{escape(title)}</summary>'
        f'<table style="margin:4px 0">{lines}</table></details>'
    )


def _text(text: str) -> str:
    return escape(f"{text[:_LONGEST_TEXT]}…" if len(text) > _LONGEST_TEXT else text)
