"""Text and progress on a terminal."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from explorer.job import Job


def printable(text: str) -> str:
    """A file's names must not be able to send the terminal control codes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def show(line: str = "") -> None:
    sys.stdout.buffer.write(printable(line).encode(sys.stdout.encoding or "utf-8", "replace") + b"\n")
    if sys.stdout.line_buffering:
        sys.stdout.buffer.flush()


def show_json(value: Any) -> None:
    from explorer.formats.plain_json import dumps

    sys.stdout.buffer.write(dumps(value, indent=True) + b"\n")


@contextlib.contextmanager
def progress(label: str) -> Iterator[Job]:
    """A bar on standard error, if that is a terminal and the work lasts. Ctrl-C cancels."""
    if not sys.stderr.isatty():
        yield Job()
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% {bar} {remaining} left"
    with tqdm(desc=printable(label), total=1, delay=0.4, leave=False, bar_format=layout) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield Job(report)
