"""The fonts of a figure: DejaVu Sans, which comes with Matplotlib, and installed ones for the letters that it lacks."""

import contextlib
import unicodedata
from collections.abc import Iterator
from typing import Any

USUAL = "DejaVu Sans"
_families: dict[str, str] = {}
"""For each letter that has been found."""


def find_fonts(text: str) -> str:
    """Finds a font for each letter, and gives those that no font has. A font installed since is found next time."""
    from matplotlib.font_manager import get_font

    wanted = {each for each in text if each not in _families and unicodedata.category(each)[0] not in "CZ"}
    for family, path in _fonts() if wanted else ():
        font = get_font(path)
        _families.update({each: family for each in wanted if font.get_char_index(ord(each))})
        if not (wanted := wanted - _families.keys()):
            break
    return "".join(each for each in dict.fromkeys(text) if each in wanted)


def families_of(text: str) -> list[str]:
    """For a text that `find_fonts` has seen."""
    return list(dict.fromkeys([USUAL, *(_families.get(each, USUAL) for each in text)]))


def _fonts() -> Iterator[tuple[str, Any]]:
    """The regular face of each family, with those that have no serifs first."""
    from matplotlib import font_manager

    yield USUAL, font_manager.findfont(font_manager.FontProperties(family=[USUAL]))
    manager, installed = font_manager.fontManager, set(font_manager.findSystemFonts())
    # Matplotlib lists the fonts once, when it is first used.
    for path in installed - {each.fname for each in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):
            manager.addfont(path)
    faces = [each for each in manager.ttflist if each.fname in installed and "LastResort" not in each.fname]
    faces.sort(key=lambda each: (each.style != "normal", each.weight != 400, "Sans" not in each.name, each.name))
    regular: dict[str, str] = {}
    for each in faces:
        regular.setdefault(each.name, each.fname)
    yield from regular.items()
