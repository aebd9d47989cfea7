"""Tables of numbers and dates, as people and spreadsheets save them. What is ambiguous is refused."""

import csv
import datetime
import io
import itertools
import json
import re
from typing import Any, NamedTuple

import numpy as np

from explorer.errors import ExplorerError
from explorer.formats.plain_json import number_array

_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "nat", "null", "none"}
_EMPTY = _MISSING | {"-", "--"}
"""A dash is a missing value among numbers, and a unit under a header."""
_DATE = re.compile(r"\d{4}[-/]\d\d([-/]\d\d([T ]\d\d:\d\d.*)?)?")
_LOOKS_LIKE_DATA = re.compile(
    r"[^\w#]*(\d(?!.*[^\W\d]{2})|\d{4}-\d\d-\d\dT|inf(inity)?$|#[A-Z/0]+[!?]$)", re.IGNORECASE
)
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{other}' ]\d{{3}})+|\d{{1,400}})(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?"
        r"|[+-]?inf(inity)?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_PLAIN_SPELLING = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\xa0\u202f\u2009\u2019", "-   '", "\ufeff\u200b\x1a")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read(data: bytes) -> np.ndarray:
    """One column gives a 1-D array, and several a 2-D one, or records if some hold dates and some numbers."""
    text = data.decode(json.detect_encoding(data), "replace").translate(_TYPOGRAPHY)
    if "\0" in text:
        raise ExplorerError("this is a binary file, such as a workbook, and not CSV; save it as CSV")
    lines = ["\n" if re.match(r"\s*#(?![A-Z/0]+([!?]|/A))", line) else line for line in io.StringIO(text, None)]
    delimiter = _delimiter(lines)
    header, rows = _header_and_body(_without_remarks(_rows(lines, delimiter)))
    rows = _rectangle(header, rows, delimiter)
    columns = list(zip(*(row.cells for row in rows), strict=True))
    dated = [
        bool(_DATE.fullmatch(next((each for each in cells if each.lower() not in _EMPTY), ""))) for cells in columns
    ]
    numbers = _numbers(
        [(row.line, each) for row in rows for each, date in zip(row.cells, dated, strict=True) if not date], delimiter
    )
    if not any(dated):
        return numbers.reshape(len(rows), -1) if len(columns) > 1 else numbers
    others = iter(np.ma.filled(numbers.astype(np.float64), np.nan).reshape(len(rows), dated.count(False)).T)
    arrays = [
        np.array([_date(row.line, row.cells[at]) for row in rows], "M8[us]") if date else next(others)
        for at, date in enumerate(dated)
    ]
    return np.asarray(np.rec.fromarrays(arrays)) if len(arrays) > 1 else arrays[0]


def _delimiter(lines: list[str]) -> str:
    """The first of these that most lines of data have. A title may have any."""
    sample = [re.sub(r'"[^"]*"', "0", line).strip(" \n") for line in lines[-1000:] if re.search(r"\d", line)]
    sample = [line for line in sample if _LOOKS_LIKE_DATA.match(line)] or sample
    for delimiter, pattern in ((";", ";"), ("\t", "(?<!,)\t"), ("|", r"\|"), (",", ","), (" ", r" (?!\d\d:\d\d)")):
        if 2 * sum(bool(re.search(pattern, line)) for line in sample) > len(sample):
            return delimiter
    return ","


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    """A blank row has no cells. A row of missing values starts with "", which tells it from one."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            blank = not lines[reader.line_num - 1].replace(delimiter, "").strip()
            rows.append(_Row(reader.line_num, [] if blank else [each.strip() for each in cells]))
    except csv.Error as error:
        raise ExplorerError(f"line {reader.line_num}: {error}; is a quote left open?") from None
    return rows


def _is_word(cell: str) -> bool:
    return cell.lower() not in _EMPTY and not _LOOKS_LIKE_DATA.match(cell)


def _without_remarks(rows: list[_Row]) -> list[_Row]:
    """Drops the columns of names or remarks: those with words, and no digit, beside the numbers."""
    table = [row.cells for row in rows if any(map(_LOOKS_LIKE_DATA.match, row.cells))]
    remarks = {
        at
        for at, cells in enumerate(itertools.zip_longest(*table, fillvalue=""))
        if len(table) > 1 and not re.search(r"\d", "".join(cells)) and any(map(_is_word, cells))
    }
    return (
        [_Row(line, [each for at, each in enumerate(cells) if at not in remarks]) for line, cells in rows]
        if remarks
        else rows
    )


def _header_and_body(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """Drops titles and notes. Any other row must then be data, so that a mistyped number is never skipped."""

    def is_words(row: _Row) -> bool:
        return not any(map(_LOOKS_LIKE_DATA.match, row.cells)) and any(
            each.lower() not in _MISSING for each in row.cells
        )

    def is_data(row: _Row) -> bool:
        return bool(row.cells) and not is_words(row) and not any(map(_is_word, row.cells))

    if not any(map(is_data, rows)):
        row = next((row for row in rows if any(map(_LOOKS_LIKE_DATA.match, row.cells))), None)
        if row is None:
            raise ExplorerError("the CSV has no rows of numbers")
        raise _not_a_number(row.line, next(filter(_is_word, row.cells)))
    first = next(at for at, row in enumerate(rows) if is_data(row))
    top = next((at for at in reversed(range(first)) if is_words(rows[at])), -1)
    body = rows[top + 1 :]
    # A note under the table has one cell. Under one column, only a blank line tells it from a mistyped value.
    while not body[-1].cells or (
        is_words(body[-1]) and not any(body[-1].cells[1:]) and (len(rows[first].cells) > 1 or not body[-2].cells)
    ):
        body.pop()
    return rows[top].cells if top >= 0 else [], body[next(at for at, row in enumerate(body) if row.cells) :]


def _rectangle(header: list[str], body: list[_Row], delimiter: str) -> list[_Row]:
    rows = [row for row in body if row.cells]
    widths = {len(row.cells) for row in rows}
    if delimiter == "," and _may_have_decimal_commas(header, rows):
        row = max(rows, key=lambda row: len(row.cells))
        raise ExplorerError(
            f"line {row.line}: a comma in {','.join(row.cells)!r:.60} could end a column or be a decimal comma; "
            "name every column in a header, or save it with decimal points"
        )
    if widths == {1} and len(rows) < len(body) < 2 * len(rows) - 1:
        line = next(row.line for row in body if not row.cells)
        raise ExplorerError(f"line {line} is blank, and could be a gap or a missing value; delete it, or write NaN")
    used = {at for row in rows for at, each in enumerate(row.cells) if each}
    # Without a header, an empty column may be one of missing values.
    kept = sorted(used | {at for at in range(min(widths)) if not header or any(header[at : at + 1])}) or [0]
    for row in rows:
        if len(row.cells) <= kept[-1]:
            wide = next(each for each in rows if len(each.cells) > kept[-1])
            raise ExplorerError(
                f"line {row.line} has {len(row.cells)} of the {len(wide.cells)} columns that line {wide.line} has"
            )
    return [_Row(row.line, [row.cells[at] for at in kept]) for row in rows]


def _may_have_decimal_commas(header: list[str], rows: list[_Row]) -> bool:
    """Whole numbers with commas between them are columns, unless something about them suggests otherwise."""
    lines, widths = [",".join(row.cells) for row in rows], {len(row.cells) for row in rows}
    if not all(re.fullmatch(r"[\d,+-]*\d", each) for each in lines):
        return False
    if header:
        return len(header) < max(widths) <= 2 * len(header)
    return max(widths) == 2 and (len(widths) > 1 or any(re.search(r"^-0,|,0\d", each) for each in lines))


def _numbers(cells: list[tuple[int, str]], delimiter: str) -> np.ndarray:
    present = [(line, each) for line, each in cells if each.lower() not in _EMPTY]
    misfits = {
        mark: next((cell for cell in present if not form.fullmatch(cell[1])), None) for mark, form in _NUMBERS.items()
    }
    if misfits["."] and misfits[","]:
        line, text = max(misfits["."], misfits[","])
        if any(form.fullmatch(text) for form in _NUMBERS.values()):
            raise ExplorerError(f"line {line}: {text!r} has another decimal mark than the numbers before it")
        raise _not_a_number(line, text)
    mark = "," if misfits["."] or (delimiter == ";" and not misfits[","]) else "."
    if not any(misfits.values()):  # Each point or comma could also separate thousands.
        for line, text in present:
            if ("." if mark == "," else ",") in text:
                raise ExplorerError(
                    f"line {line}: {text!r} could have a decimal mark or a thousands separator; "
                    "save it with commas between columns, decimal points and no thousands separators"
                )

    def number(text: str) -> Any:
        if text.lower() in _EMPTY:
            return None
        text = text.translate(_PLAIN_SPELLING[mark])
        return int(text) if text.lstrip("+-").isdecimal() else float(text)

    return number_array([number(text) for _, text in cells])


def _date(line: int, text: str) -> datetime.datetime | None:
    try:
        date = (
            None
            if text.lower() in _EMPTY
            else datetime.datetime.fromisoformat(text.replace("/", "-") + "-01" * (len(text) == 7))
        )
        return date.astimezone(datetime.UTC).replace(tzinfo=None) if date and date.tzinfo else date
    except (ValueError, OverflowError):
        raise ExplorerError(f"line {line}: {text!r:.60} is not a date of the form YYYY-MM-DD HH:MM:SS") from None


def _not_a_number(line: int, text: str) -> ExplorerError:
    return ExplorerError(f"line {line}: {text!r:.60} is not a plain number, or a date of the form YYYY-MM-DD")
