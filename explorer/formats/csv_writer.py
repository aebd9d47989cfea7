"""Values as CSV: a bare grid or column, or a tidy table with a row for each cell."""

import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from explorer.conventions.tables import is_table
from explorer.formats import plain_json
from explorer.formats.slabs import Slabs
from explorer.formats.tidy import labels_of

_FORMULA = re.compile(r"(?![+-][\d.]+\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_EMPTY = b'""'
"""Starts a row that has no value at all, which readers would otherwise skip as blank."""


def write(values: Slabs, stream: IO[bytes], tidy: bool = False) -> None:
    rank, has_fields = len(values.shape), bool(values.dtype.names) or values.dtype.kind == "c"
    if is_table(values.dtype) and rank < 2:  # It has its index among its columns, so it is tidy already.
        for start, slab in values.parts():
            columns = dict(_fields("", slab.reshape(-1)))
            if not any(start):
                stream.write(_lines([[_text(name)] for name in columns]))
            stream.write(_lines([_cells(values, each, nested=True) for each in columns.values()]))
    elif tidy:
        _write_tidy(values, stream)
    elif rank > 2 or (rank == 2 and has_fields):
        what = f"{rank} dimensions of records or complex numbers" if has_fields else f"{rank} dimensions"
        raise values.refusal("a CSV grid", what, "tidy CSV (--tidy), NPY or JSON")
    elif rank < 2:
        for _, slab in values.parts():
            stream.write(_lines([_cells(values, each) for _, each in _fields("", slab.reshape(-1))]))
    else:
        for (_, first), slab in values.parts():
            if slab.size:
                stream.write(_grid(values, slab))
                stream.write(b"," if first + slab.shape[1] < values.shape[1] else b"\n")


def write_labelled(values: Slabs, stream: IO[bytes], corner: str, rows: np.ndarray, columns: np.ndarray) -> None:
    """A grid with a header of the columns' labels, and with each row's label before it."""
    stream.write(b",".join([_text(corner), *_cells(values, columns)]) + b"\n")
    for (top, first), slab in values.parts():
        end = b"\n" if first + slab.shape[1] == values.shape[1] else b""
        labels = [b""] * len(slab) if first else _cells(values, rows[top : top + len(slab)])
        for label, row in zip(labels, slab, strict=True):
            stream.write(b",".join([label, *_cells(values, row)]) + end)


def _grid(values: Slabs, slab: np.ndarray) -> bytes:
    if _are_numbers(slab):
        rows = _number_text(slab)[1:-1].split(b"],[")
    else:
        rows = [b",".join(_cells(values, row)) for row in slab]
    return b"\n".join(row if len(row) >= slab.shape[1] else _EMPTY + row for row in rows)


def _lines(columns: list[list[bytes]]) -> bytes:
    rows = list(map(b",".join, zip(*columns, strict=True))) if len(columns) > 1 else columns[0]
    return b"\n".join([*(row if len(row) >= len(columns) else _EMPTY + row for row in rows), b""])


def _write_tidy(values: Slabs, stream: IO[bytes]) -> None:
    origin = values.origin()
    array, selection = origin.array, origin.selection
    labels = labels_of(array, selection.kept_axes, origin.errors)
    for start, slab in values.parts():
        indices = [np.asarray(selection.indices(axis)[:1], int) for axis in range(len(array.shape))]
        for axis, first, length in zip(selection.kept_axes, start, slab.shape, strict=True):
            indices[axis] = np.asarray(selection.indices(axis)[first : first + length], int)
        names, columns = [], []
        for label in labels:
            found = label.read(tuple(indices))
            # Each value is turned into text once, and then repeated along the axes that it does not have.
            places = np.broadcast_to(np.arange(found.size).reshape(found.shape), tuple(map(len, indices))).reshape(-1)
            names.append(label.name)
            columns.append(np.array(_cells(values, found.reshape(-1)), object)[places].tolist())
        for name, field in _fields("" if slab.dtype.names else array.info.name, slab.reshape(-1)):
            names.append(f"{name}_value" if name in names else name)
            columns.append(_cells(values, field))
        if not any(start):
            stream.write(_lines([[_text(name)] for name in names]))
        stream.write(_lines(columns))


def _fields(name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A column for each field of a record, each cell of an array field and each part of a complex number."""
    if values.ndim > 1:
        for index in np.ndindex(values.shape[1:]):
            yield from _fields(f"{name}{list(index)}", values[(slice(None), *index)])
    elif values.dtype.names or values.dtype.kind == "c":
        for part in values.dtype.names or ("real", "imag"):
            yield from _fields(
                f"{name}.{part}" if name else part, values[part] if values.dtype.names else getattr(values, part)
            )
    else:
        yield name, values


def _cells(values: Slabs, column: np.ndarray, nested: bool = False) -> list[bytes]:
    """With `nested`, a cell that holds several values is written as JSON."""
    if _are_numbers(column):
        return _number_text(column).split(b",") if column.size else []
    if column.dtype.kind == "f":  # Wider than a double.
        return [b"" if each is np.ma.masked or each != each else str(each).encode() for each in column]
    cells: list[Any] = plain_json.plain(column)
    if any(isinstance(each, list | dict) for each in cells):
        if not nested:
            raise values.refusal("CSV", "ragged data")
        cells = [plain_json.dumps(each).decode() if isinstance(each, list | dict) else each for each in cells]
    return [b"" if each is None else _text(each) if isinstance(each, str) else plain_json.dumps(each) for each in cells]


def _are_numbers(values: np.ndarray) -> bool:
    return values.dtype.kind in "iufb" and values.dtype.itemsize <= 8


def _number_text(numbers: np.ndarray) -> bytes:
    """JSON without its outer brackets: orjson writes the shortest exact text many times faster than NumPy."""
    text = plain_json.dumps(numbers.astype(np.uint8) if numbers.dtype == bool else numbers)[1:-1].replace(b"null", b"")
    return text.replace(b"1e999", b"inf") if numbers.dtype.kind == "f" and np.isinf(numbers).any() else text


def _text(text: str) -> bytes:
    """An apostrophe keeps a spreadsheet from running it."""
    text = "'" + text if _FORMULA.match(text) else text
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode(
        errors="backslashreplace"
    )
