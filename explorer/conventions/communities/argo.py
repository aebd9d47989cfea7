"""Argo floats, whose coordinates are implied and whose flags are characters (Argo User's Manual, 2.2 and 3.2)."""

from dataclasses import replace

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.assembly import Assembly
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.selection import Pick, as_index
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, NodeInfo, VariableInfo, join, parent, text_attribute

_PROFILES, _LEVELS = "N_PROF", "N_LEVELS"
_ROWS = (_PROFILES, _LEVELS, "N_MEASUREMENT", "N_CYCLE")
_COORDINATES = ("JULD", "LONGITUDE", "LATITUDE", "PLATFORM_NUMBER", "CYCLE_NUMBER")
_QUALITY = {
    "0": "not_checked",
    "1": "good",
    "2": "probably_good",
    "3": "probably_bad",
    "4": "bad",
    "5": "changed",
    "8": "estimated",
    "9": "missing",
}
_GRADES = dict(
    zip("ABCDEF", ("all_good", "mostly_good", "half_good", "partly_good", "few_good", "none_good"), strict=True)
)
_MODES = {"R": "real_time", "A": "adjusted", "D": "delayed"}
_BLANK = np.int8(-128)


def applies(array: Array) -> bool:
    return any(dim.name in (_PROFILES, _LEVELS) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    home, name = parent(array.path), array.info.name
    hints.feature_type = "trajectoryprofile"
    pressures = ["PRES_ADJUSTED", "PRES"] if "_ADJUSTED" in name else ["PRES"]
    pressure = next((each for each in pressures if variable_at(array, join(home, each))), "PRES")
    hints.auxiliary += tuple(join(home, each) for each in (*_COORDINATES, pressure))
    if platform := variable_at(array, join(home, "PLATFORM_NUMBER")):
        hints.describe(platform.path, cf_role="trajectory_id")
    if not (array.is_stored and array.numeric):
        return
    for companion in (f"{name}_QC", "DATA_MODE"):
        stored = variable_at(array, join(home, companion))
        if stored and (meanings := _meanings(stored.info)) and stored.info.dims == array.dims[: len(stored.info.dims)]:
            hints.implied.append(_implied_flags(array.sibling(stored.path, raw=True), meanings))
            hints.stated_in += (stored.path,)
    if flags := [each.name for each in hints.implied if "flag_meanings" in each.attrs]:
        hints.describe(array.path, ancillary_variables=" ".join(flags))
    # Profiles that are still in real time have no adjusted values, so the measured ones are drawn too.
    if name.endswith("_ADJUSTED") and b"R" in _modes(array):
        measured = variable_at(array, array.path.removesuffix("_ADJUSTED"))
        hints.companions = (measured.path,) if measured else ()


def main_parameter(snapshot: Snapshot, group: str) -> str | None:
    """The first parameter that has values, as adjusted if the first profile's mode says so."""
    if "Argo" not in text_attribute(snapshot.node("/").attrs, "Conventions"):
        return None
    names = snapshot.reader.names(group, 0, 500)
    for name in (each for each in names if f"{each}_QC" in names and not each.startswith("PRES")):
        array = Array.at(snapshot, join(group, name))
        if [dim.name for dim in array.dims] != [_PROFILES, _LEVELS] or not (array.numeric and all(array.shape)):
            continue
        adjusted = variable_at(array, f"{array.path}_ADJUSTED") if _modes(array)[:1] != [b"R"] else None
        for each in filter(None, (adjusted, array)):
            if not np.isnan(floats(each, 0)).all():
                return each.path
    return None


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    """A character for each level or profile is a flag, and not a letter of a word."""
    if not (isinstance(node, VariableInfo) and (meanings := _meanings(node))):
        return None
    stored = Array.at(snapshot, node.path, raw=True)

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        found = stored.with_damage(stored.select(tuple(map(as_index, picks))), job)
        return replace(found, values=_codes(found.values, meanings))

    attrs = _flag_attributes(node, meanings)
    info = computed_info(node.path, node.shape, node.dims, np.int8, stored.chunks.shape, attrs)
    chunks = ComputedChunks(replace(info, coding=None, files=node.files), compute, "Argo flags", [stored.chunks])
    beside = (variable_at(stored, join(parent(node.path), name)) for name in (*_COORDINATES, "PRES", "PRES_ADJUSTED"))
    return Assembly(chunks, tuple(each.chunks for each in beside if each))


def _meanings(node: VariableInfo) -> dict[str, str] | None:
    if not (node.dims and node.dims[-1].name in _ROWS and node.dtype == "S1"):
        return None
    if node.name == "DATA_MODE":
        return _MODES
    table = text_attribute(node.attrs, "conventions")
    return {"Argo reference table 2": _QUALITY, "Argo reference table 2a": _GRADES}.get(table)


def _numbered(meanings: dict[str, str]) -> dict[str, int]:
    """A digit keeps its value, and letters are counted."""
    return {letter: int(letter) if letter.isdigit() else number for number, letter in enumerate(meanings)}


def _codes(characters: np.ndarray, meanings: dict[str, str]) -> np.ndarray:
    table = np.full(256, _BLANK)
    for letter, number in _numbered(meanings).items():
        table[ord(letter)] = number
    return np.asarray(table[np.ma.getdata(characters).view(np.uint8)])


def _flag_attributes(node: VariableInfo, meanings: dict[str, str]) -> Attributes:
    return {
        "long_name": text_attribute(node.attrs, "long_name"),
        "_FillValue": _BLANK,
        "flag_values": np.array(list(_numbered(meanings).values()), np.int8),
        "flag_meanings": " ".join(meanings.values()),
    }


def _implied_flags(stored: Array, meanings: dict[str, str]) -> Implied:
    def codes(*indices: np.ndarray) -> np.ndarray:
        return _codes(stored.read(stored.select(tuple(each.ravel() for each in indices)), "mask"), meanings)

    axes, attrs = tuple(range(len(stored.shape))), _flag_attributes(stored.info, meanings)
    return Implied(stored.info.name, axes, codes, attrs, np.int8, is_coordinate=False, replaces=True)


def _modes(array: Array) -> list[bytes]:
    """The DATA_MODE of each profile. Files that have a mode for each parameter have none."""
    modes = variable_at(array, join(parent(array.path), "DATA_MODE"))
    if not (modes and _meanings(modes.info)):
        return []
    stored = array.sibling(modes.path, raw=True)
    return list(stored.read(stored.select(), "mask").tolist())
