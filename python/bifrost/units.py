"""The units of headers: s, Hz and m with SI prefixes, min, h, day, and their inverses."""

from fractions import Fraction
from typing import Any

from bifrost import _native


def convert_units(value: Any, old_units: str | None, new_units: str | None) -> Any:
    if old_units is None or new_units is None or old_units == new_units:
        return value
    try:
        ratio = Fraction(_native.unit_ratio(old_units, new_units))
    except _native.Error as error:
        raise ValueError(str(error)) from None
    return value * float(ratio.numerator) / float(ratio.denominator)


def transform_units(units: str | None, exponent: float) -> str | None:
    """With -1, 's' gives '1/s' and 'us' gives '1/µs'."""
    if not units:
        return units
    if units.removeprefix("1/") in ("us", "um", "uHz"):
        units = units.replace("u", "\N{MICRO SIGN}")
    if exponent < 0:
        units = _native.invert_unit(units)
    return "" if exponent == 0 else units if abs(exponent) == 1 else f"{units}**{abs(exponent):g}"
