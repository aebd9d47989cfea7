"""Formulas that work cell by cell: what they accept, and the name, units and attributes of their results."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.broadcasting import cut_to_fit, on_one_grid
from explorer.compute.fusion import Program
from explorer.compute.labels import ABOUT_THE_GRID, Labels, axis_of, subset
from explorer.compute.operations import COMPARISONS
from explorer.conventions import unit_algebra
from explorer.conventions.dates import period_numbers
from explorer.conventions.flags import Flags
from explorer.conventions.meaning import Meaning
from explorer.conventions.roles import earth_role
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import CODING_ATTRIBUTES, FLAG_ATTRIBUTES, PACKING_ATTRIBUTES, Attributes, text_attribute
from explorer.wording import nearest_name

DIFFERENCE = "temperature: difference"
"""The `units_metadata` of a difference of temperatures (CF 3.1.2), which converts without an offset."""

YEAR_LENGTH = "days_in_year"
"""The attribute that tells how long the year in a trend's units is, which depends on its calendar."""

_DIFFERENCE_WORDS = {
    "standard_name": re.compile(r"anomaly|difference|^change_|standard_error"),
    "long_name": re.compile(r"anomal|temperature[ _]difference|standard[ _](deviation|error)|uncertainty", re.I),
    "cell_methods": re.compile(r":\s*(standard_deviation|range)\b"),
}
"""Few files have `units_metadata` yet, so these tell a stored difference of temperatures."""

_SUMS = ("add", "subtract")
_CHOICES = ("minimum", "maximum", "fmin", "fmax", "where", "fillna")
_IN_ONE_UNIT = (*_SUMS, *_CHOICES, *COMPARISONS, "hypot", "arctan2", "remainder", "fmod", "floor_divide")
_SAME_QUANTITY = (*_CHOICES, "positive", "floor", "ceil", "trunc", "rint", "round", "astype")
_SAME_UNITS = (*_SAME_QUANTITY, "negative", "absolute", "fabs", "conjugate", "copysign", "remainder", "fmod", "hypot")
_POWERS = {"sqrt": 1 / 2, "cbrt": 1 / 3, "square": 2, "reciprocal": -1}
_ANGLES = dict.fromkeys(("arcsin", "arccos", "arctan", "arctan2", "deg2rad", "radians"), "rad")
_ANGLES |= dict.fromkeys(("rad2deg", "degrees"), "degree")
_NOUNS = {"add": "sum", "subtract": "difference", "multiply": "product", "divide": "ratio"}
_ALWAYS_TRUE = ("coordinates", *ABOUT_THE_GRID)
"""The attributes that hold whatever is done to the values."""


def true_units(array: Array) -> str:
    """Raw values that are packed have none."""
    is_packed = "scale_factor" in array.coding or "add_offset" in array.coding
    if array.raw and is_packed:
        return ""
    return Meaning.of(array).units if array.is_stored else units_of(array.info)


def holds_differences(array: Array) -> bool:
    """Whether its values are differences of temperatures, which convert without an offset."""
    if stated := text_attribute(array.attrs, "units_metadata"):
        return stated == DIFFERENCE
    is_named = any(words.search(text_attribute(array.attrs, name)) for name, words in _DIFFERENCE_WORDS.items())
    return is_named and unit_algebra.is_temperature(true_units(array))


@dataclass(frozen=True)
class _Operand:
    position: int
    """Its step in the program."""
    array: Array | None = None
    number: Any = None

    @property
    def is_truth(self) -> bool:
        return bool(self.array and self.array.dtype == bool)

    @property
    def units(self) -> str:
        return "1" if self.is_truth else true_units(self.array) if self.array else ""

    @property
    def days_in_year(self) -> float | None:
        days = np.ravel(self.array.attrs.get(YEAR_LENGTH, ()) if self.array else ())
        return float(days[0]) if days.size == 1 and days.dtype.kind in "iuf" and 0 < days[0] < np.inf else None

    @property
    def is_difference(self) -> bool:
        return self.array is not None and holds_differences(self.array)


def combine(operation: np.ufunc | str, *given: Any) -> Array:
    """One step on arrays and numbers. For "where" they are the values, the condition, and perhaps the other values."""
    name = operation if isinstance(operation, str) else operation.__name__
    if name in ("where", "fillna") and isinstance(given[0], Array):
        given = (given[0], *(cut_to_fit(each, given[0]) if isinstance(each, Array) else each for each in given[1:]))
    program, operands, labels = _begin(given, name)
    condition = [operands.pop(1)] if name == "where" else []
    operands = _with_words_as_numbers(program, operands, name)
    positions = _in_one_unit(program, operands, name) if name in _IN_ONE_UNIT else [each.position for each in operands]
    position = program.step(operation, *(each.position for each in condition), *positions)
    arrays = [each.array for each in operands if each.array]
    names = {each.info.name for each in arrays}
    keeps_quantity = name in _SAME_QUANTITY and len(names) == 1
    is_date = keeps_quantity and arrays[0].time
    coding: Attributes = {
        key: arrays[0].coding[key] for key in ("units", "calendar") if is_date and key in arrays[0].coding
    }
    values = _result(program, position, coding, name, arrays)
    if keeps_quantity:
        attrs = Labels.of(arrays[0]).attrs | {key: labels.attrs[key] for key in _ALWAYS_TRUE if key in labels.attrs}
    else:
        attrs = {key: value for key, value in labels.attrs.items() if key in _ALWAYS_TRUE}
        attrs |= _cell_methods(name, operands)
    if values.dtype != bool and (days := next(filter(None, (each.days_in_year for each in operands)), None)):
        attrs[YEAR_LENGTH] = np.float64(days)
    units = "" if values.dtype == bool else coding.get("units") or _units(name, operands)
    is_scaled = name in ("multiply", "divide") and len(arrays) == 1 and not units
    differs = _is_difference(name, operands) and (is_scaled or unit_algebra.is_temperature(units))
    labels = replace(labels, attrs=attrs).with_attrs(
        units=units, Units=None, unit=None, units_metadata=DIFFERENCE if differs else None
    )
    # Under the name of a longitude, other numbers would pass for places.
    own = names.pop() if len(names) == 1 and (keeps_quantity or not earth_role(arrays[0].info)) else None
    result = labels.attach(
        values, program.dims, own if own and own not in labels.companions else _NOUNS.get(name, name)
    )
    keeps_codes = name in ("where", "fillna") and keeps_quantity and not arrays[0].recipe.packed
    if keeps_codes and (flags := Flags.of(arrays[0])):
        return with_attrs(result, _flag_attributes(flags, values.info.dtype))
    return result


def differenced(array: Array, dim: Any, n: int) -> Array:
    """Each cell less the one before it, `n` times over. A difference has the coordinates of the later cell."""
    axis = axis_of(array, dim)
    if array.time:
        raise ExplorerError(f"{array.label} holds dates, which cannot be subtracted; .raw has its numbers")
    if array.dims[axis].scale == array.path:  # Its shifted values must not pass for the axis's labels.
        array = renamed(array, f"{array.info.name}_values")
    for _ in range(n):
        later, earlier = (
            subset(array, array.select((*[slice(None)] * axis, part))) for part in (slice(1, None), slice(-1))
        )
        labels = Labels.of(later)
        array = combine(np.subtract, later, labels.describe(earlier, labels.dims))
    return array


def is_among(array: Array, values: Sequence[Any]) -> Array:
    tests = (combine(np.equal, array, value) for value in values)
    return functools.reduce(functools.partial(combine, np.bitwise_or), tests)


def converted(array: Array, units: str) -> Array:
    """The same quantity in other units."""
    program, (operand,), labels = _begin([array], "to_units")
    if not operand.units:
        raise ExplorerError(f"{array.label} has no units to convert from; state them with assign_attrs(units=...)")
    if array.time:
        raise ExplorerError(f"{array.label} holds dates, which have no units to convert")
    try:
        is_sum = re.search(r":\s*sum\b", text_attribute(array.attrs, "cell_methods"))
        if is_sum and unit_algebra.conversion(operand.units, units, operand.is_difference)[1]:
            raise ExplorerError("each term of a sum of temperatures needs the offset, so convert before adding up")
        position = _rescaled(program, operand, units, operand.is_difference)
    except ExplorerError as error:
        raise ExplorerError(f"{array.label}: {error}") from None
    labels = labels.with_attrs(units=units, Units=None, unit=None)
    return labels.attach(program.result(position), program.dims)


def flag_is_set(array: Array, meaning: str) -> Array:
    """Whether each cell is in the category, or has the bits, of this meaning."""
    program, (operand,), labels = _begin([array], "flag")
    mask, value = _flag(array, meaning)
    position = operand.position
    if mask is not None:
        whole = np.uint64(0) if array.recipe.dtype == np.uint64 else np.int64(0)
        position = program.step("astype", position, program.number(whole))
        position = program.step(np.bitwise_and, position, program.number(mask))
    position = program.step(np.equal, position, program.number(value))
    labels = replace(labels, attrs={key: each for key, each in labels.attrs.items() if key in _ALWAYS_TRUE})
    return labels.attach(program.result(position), program.dims, meaning.replace("/", "_"))


def with_attrs(array: Array, attrs: Attributes) -> Array:
    fixed = CODING_ATTRIBUTES if array.time else PACKING_ATTRIBUTES
    if found := [name for name in attrs if name in fixed]:
        raise ExplorerError(f"{array.label}: {found[0]} says how its values are stored, and cannot be changed")
    labels = Labels.of(array)
    return labels.with_attrs(**attrs).describe(array, labels.dims)


def renamed(array: Array, name: str) -> Array:
    labels = Labels.of(array)
    if not (isinstance(name, str) and name.strip(".")) or "/" in name or any(map(str.isspace, name)):
        raise ExplorerError(f"{name!r:.60} cannot name a variable: give a word with no slash")
    if name != labels.name and name in (*labels.companions, *labels.dims):
        raise ExplorerError(f"{array.label}: {name} is the name of one of its coordinates or dimensions")
    return replace(labels, name=name).describe(array, labels.dims)


def _begin(given: Sequence[Any], name: str) -> tuple[Program, list[_Operand], Labels]:
    arrays = [each for each in given if isinstance(each, Array)]
    for array in arrays:
        if not (array.numeric or array.info.dtype.kind == "c") or array.info.problem:
            raise ExplorerError(
                f"{array.label}: {array.info.problem or f'{name} needs numbers, not {array.info.type_name}'}"
            )
    aligned, sizes, labels = on_one_grid(arrays)
    program, remaining, operands = Program(sizes), iter(aligned), []
    for each in given:
        if isinstance(each, Array):
            array = next(remaining)
            operands.append(_Operand(program.input(array, Labels.of(array).dims), array))
        elif isinstance(each, int) and not -(2**63) <= each < 2**64:
            raise ExplorerError(f"{name} takes whole numbers of up to 64 bits; write a larger one as a float")
        else:
            operands.append(_Operand(program.number(each) if _is_number(each) else -1, None, each))
    return program, operands, labels


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_) and not isinstance(value, np.timedelta64)


def _result(program: Program, position: int, coding: Attributes, name: str, arrays: Sequence[Array]) -> Array:
    try:
        return program.result(position, coding)
    except TypeError:
        types = " and ".join(dict.fromkeys(each.dtype.name for each in arrays))
        raise ExplorerError(f"{name} does not take these types of numbers: {types}") from None


def _with_words_as_numbers(program: Program, operands: list[_Operand], name: str) -> list[_Operand]:
    """A date, or the meaning of a flag, can be compared with a variable that holds such."""
    arrays = [each.array for each in operands if each.array]
    if dated := [each for each in arrays if each.time]:
        is_allowed = name in (*COMPARISONS, "isnull", "isnan") or (name == "where" and len(operands) == 1)
        if not is_allowed or any(_is_number(each.number) for each in operands):
            raise ExplorerError(f"{dated[0].label} holds dates, which can be compared with dates; .raw has its numbers")
        if any(repr(each.time) != repr(dated[0].time) for each in arrays):
            raise ExplorerError(f"{dated[0].label} can be compared only with dates in the same units and calendar")
    found = []
    for each in operands:
        if each.position >= 0:
            found.append(each)
            continue
        if dated and dated[0].time:
            number = period_numbers(each.number, dated[0].time)[0]
        elif isinstance(each.number, str) and name in ("equal", "not_equal"):
            mask, number = _flag(arrays[0], each.number)
            if mask is not None:
                raise ExplorerError(f"{arrays[0].label} has bit masks; test one with .flag({each.number!r})")
        else:
            raise ExplorerError(f"{name} takes variables and numbers, not {each.number!r:.60}")
        found.append(_Operand(program.number(number), None, number))
    return found


def _flag(array: Array, meaning: str) -> tuple[int | None, Any]:
    """The mask, which is None for a category, and the value."""
    flags = Flags.of(array)
    known: dict[str, tuple[int | None, Any]] = {name: (None, value) for value, name in flags.categories.items()}
    known |= {name: (mask, value) for mask, value, name in flags.masks}
    if not isinstance(meaning, str) or meaning not in known:
        raise ExplorerError(f"{array.label} has no flag {meaning!r:.60}; {nearest_name(meaning, known)}")
    return known[meaning]


def _flag_attributes(flags: Flags, dtype: np.dtype) -> Attributes:
    masks, values, meanings = zip(*(flags.masks or [(0, *each) for each in flags.categories.items()]), strict=True)
    stated = (np.array(values, dtype), np.array(masks, dtype) if flags.masks else None, " ".join(meanings))
    return dict(zip(FLAG_ATTRIBUTES, stated, strict=True))


def _in_one_unit(program: Program, operands: Sequence[_Operand], name: str) -> list[int]:
    """The second is converted to the units of the first. A number, or a variable with no units, is taken as it is."""
    first, second = operands[0], operands[-1]
    if not (first.array and second.array and first.units and second.units) or first.array.time:
        return [each.position for each in operands]
    if first.is_truth or second.is_truth:
        return [each.position for each in operands]
    try:
        if first.is_difference and not second.is_difference and name in _SUMS:
            return [_rescaled(program, first, second.units, True, second.days_in_year), second.position]
        is_difference = first.is_difference or second.is_difference
        position = _rescaled(program, second, first.units, is_difference, first.days_in_year)
    except ExplorerError as error:
        raise ExplorerError(f"{name} of {first.array.label} and {second.array.label}: {error}") from None
    return [first.position, position][: len(operands)]


def _rescaled(program: Program, operand: _Operand, wanted: str, is_difference: bool, days: float | None = None) -> int:
    """`days` is the length of a year, unless the operand states its own."""
    position, (scale, offset) = operand.position, unit_algebra.conversion(operand.units, wanted, is_difference)
    if days := operand.days_in_year or days:
        years = unit_algebra.power_of_year(operand.units) - unit_algebra.power_of_year(wanted)
        scale *= (days / unit_algebra.DAYS_IN_YEAR) ** years
    position = position if scale == 1 else program.step(np.multiply, position, program.number(scale))
    return program.step(np.add, position, program.number(offset)) if offset else position


def _units(name: str, operands: Sequence[_Operand]) -> str:
    """They are empty if unknown. A bare number may well be a conversion, as in `- 273.15` or `* 86400`."""
    first, last = operands[0], operands[-1]
    variables = [each for each in operands if each.array]
    numbers = [each.number for each in operands if not each.array]
    if name in _ANGLES:
        return _ANGLES[name]
    if not all(each.units for each in variables) or all(each.is_truth for each in variables):
        return ""
    if name not in _SAME_QUANTITY and any(" since " in each.units for each in variables):
        return ""
    if name in _SUMS:
        if any(numbers) or any(each.is_truth for each in variables):
            return ""
        return last.units if first.is_difference and last.array and not last.is_difference else variables[0].units
    if name in _SAME_UNITS:
        return variables[0].units
    if name in _POWERS:
        return unit_algebra.product((first.units, _POWERS[name]))
    if (
        name in ("power", "float_power")
        and first.array
        and isinstance(last.number, int | float | np.integer | np.floating)
    ):
        return unit_algebra.product((first.units, float(last.number)))
    if name in ("multiply", "divide") and all(number in (1, -1) for number in numbers):
        signs = (1, 1 if name == "multiply" else -1)
        factors = [
            (each.units, sign) for each, sign in zip(operands, signs, strict=True) if each.array and each.units != "1"
        ]
        return factors[0][0] if len(factors) == 1 and factors[0][1] == 1 else unit_algebra.product(*factors)
    return ""


def _cell_methods(name: str, operands: Sequence[_Operand]) -> Attributes:
    """A mean or a maximum is still one after a shift or a scaling, and so is the sum or difference of two means."""
    stated = {text_attribute(each.array.attrs, "cell_methods") for each in operands if each.array}
    if len(stated) != 1 or not (methods := stated.pop()):
        return {}
    number = next((each.number for each in operands if not each.array), None)
    if number is None:
        holds = name in _SUMS and set(re.findall(r":\s*(\w+)\b(?!:)", methods)) <= {"mean", "sum", "point"}
    elif operands[0].array or name in ("add", "multiply"):
        holds = name in _SUMS or (name in ("multiply", "divide") and np.isreal(number) and np.real(number) > 0)
    else:
        holds = False
    return {"cell_methods": methods} if holds else {}


def _is_difference(name: str, operands: Sequence[_Operand]) -> bool:
    variables = [each for each in operands if each.array and not each.is_truth]
    if name == "subtract" and len(variables) == 2:
        return variables[0].is_difference == variables[1].is_difference
    return (all if name in (*_SUMS, *_CHOICES) else any)(each.is_difference for each in variables)
