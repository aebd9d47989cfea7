"""Units as print has them: m s⁻¹ for "m s-1", "m/s" or "m s**-1". What is not plainly a unit stays as it is."""

import functools
import re

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")
_SIGNS = {
    r"deg(rees?|s)?[ _]?(C|[cC]elsius)|[cC]elsius": "°C",
    r"deg(rees?|s)?[ _]?(F|[fF]ahrenheit)": "°F",
    r"deg(rees?|s)?[ _]?(K|[kK]elvin)": "K",
    r"degrees?_(north|N)": "°N",
    r"degrees?_(east|E)": "°E",
    r"u(?=(m|g|s|mol|atm)(?![A-Za-z]))": "µ",
}
_SYMBOL = re.compile(
    r"[kMGhdcmµμnp]?(m|s|g|K|W|J|N|Pa|mol|Hz|V|A|S|T|L|l|sr|rad|eV|bar|Bq|Gy)|°[CF]?|%|Å|h|hr|d|a|yr|min|sec|ha|psu|PSU"
    r"|(day|year|month|hour|second|decade|meter|metre|degree|count|photon|pixel|mole)s?|[kMG]?gC"
)
_FACTOR = re.compile(r"(?P<base>[^\W\d_]+|°[CF]?|%|10(?=\^|\*\*))(?:(?P<sign>\^|\*\*)?\{?(?P<power>[+-]?\d{1,2})\}?)?")
_BETWEEN = re.compile(r"\s*(?<!\*)[*·](?!\*)\s*|\.(?=[^\W\d])|\s+")


@functools.lru_cache(maxsize=256)
def typeset(units: str) -> str:
    if " since " in units:
        return units
    for pattern, sign in _SIGNS.items():
        units = re.sub(rf"\b(?:{pattern})" + ("" if sign == "µ" else r"(?![A-Za-z_])"), sign, units)
    above, *below = (part.strip() for part in units.split("/"))
    divisors = [_factors(part) for part in below]
    # In "W/m2 K" it is not known whether the kelvins are above the line or below it.
    is_clear = all(
        each and all(_SYMBOL.fullmatch(base) for base, _ in each) and (len(each) == 1 or part.startswith("("))
        for part, each in zip(below, divisors, strict=True)
    )
    is_word = len(above) > 1 or _SYMBOL.fullmatch(above)  # "n/a" is no quotient.
    if below and is_clear and (above == "1" or (is_word and _factors(above))):
        factors = [*(_factors(above) or []), *((base, -power) for each in divisors for base, power in each or [])]
        return _written(factors)
    if not below and (whole := _factors(above)) and all(_SYMBOL.fullmatch(base) for base, _ in whole):
        return _written(whole) if "(" not in above else units
    return re.sub(r"[^\s/()]+", lambda word: _written(found) if (found := _factors(word[0], False)) else word[0], units)


def with_typeset_units(label: str) -> str:
    """For a label that ends with its units in brackets, or for several with bars between them."""
    return re.sub(r"(?<= \()((?:[^()]|\([^()]*\))+)(?=\)(?:$| +\|))", lambda found: typeset(found[0]), label)


def _factors(text: str, split: bool = True) -> list[tuple[str, int]] | None:
    """None unless it is a product of powers. The 2 of CO2 is no power."""
    text = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    factors = []
    for word in _BETWEEN.split(text) if split else [text]:
        found = _FACTOR.fullmatch(word)
        if not found or (found["power"] and not (found["sign"] or _SYMBOL.fullmatch(found["base"]))):
            return None
        factors.append((found["base"], int(found["power"] or 1)))
    return factors


def _written(factors: list[tuple[str, int]]) -> str:
    return " ".join(base if power == 1 else base + str(power).translate(_SUPERSCRIPTS) for base, power in factors)
