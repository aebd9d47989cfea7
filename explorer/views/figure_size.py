"""The size of a figure on paper."""

import re
from typing import Any

COLUMN_WIDTHS_MM = {"single": 89, "one-and-a-half": 136, "double": 183}
"""The widths that journals commonly ask for."""
SIZE_FORMS = f"like 89mm, 120x80mm or 7x4.5in, from 30 to 1200 mm, or one of {', '.join(COLUMN_WIDTHS_MM)}"
_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1}
_NUMBER = r"(\d{1,4}(?:\.\d{1,4})?)"
_SIZE = re.compile(rf"{_NUMBER}\s*(mm|cm|in)?(?:\s*[x×]\s*{_NUMBER}\s*(mm|cm|in)?)?")


def inches(size: str) -> tuple[float, float | None]:
    """The width, and the height if it is given. Raises ValueError for any text that is not a size."""
    size = size.strip().lower()
    found = _SIZE.fullmatch(f"{COLUMN_WIDTHS_MM[size]}mm" if size in COLUMN_WIDTHS_MM else size)
    if not (found and (found[2] or found[4])):
        raise ValueError(f"it must be {SIZE_FORMS}")
    width = float(found[1]) / _PER_INCH[found[2] or found[4]]
    height = float(found[3]) / _PER_INCH[found[4] or found[2]] if found[3] else None
    if not all(30 <= round(side * 25.4, 6) <= 1200 for side in (width, height) if side is not None):
        raise ValueError(f"it must be {SIZE_FORMS}")
    return width, height


def paper_size(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    inches(value)
    return value.strip()
