"""The numbers that a traced function is given."""

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from bifrost._expressions.graph import Formula, Trace
from bifrost._numpy_methods import ARITHMETIC, BITWISE

PLAIN = (int, float, complex, np.number, np.bool_)


class Number(numbers.Number):
    """Its arithmetic is done again on the host for each call, so a new value needs no new trace.

    If Python needs the value itself, as for `if` or an axis, the trace holds for that value only.
    """

    def __init__(self, trace: Trace, formula: Formula) -> None:
        self.trace = trace
        self.formula = formula
        self.sample = formula(trace.arguments)

    def fixed(self) -> Any:
        return self.trace.fixed(self.formula)

    def then(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not all(isinstance(each, (Number, *PLAIN)) for each in operands):
            return NotImplemented
        formulas = [formula_of(each) for each in operands]
        result = Number(self.trace, lambda given: function(*(each(given) for each in formulas)))
        # The type of a power depends on the values.
        self.trace.fixed(lambda given: type(result.formula(given)))
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs or ufunc.nout != 1:
            return NotImplemented
        return self.then(ufunc, *inputs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.fixed(), dtype)

    def __bool__(self) -> bool:
        return bool(self.then(bool, self).fixed())

    def __index__(self) -> int:
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def __complex__(self) -> complex:
        return complex(self.fixed())

    def __round__(self, ndigits: Any = None) -> Any:
        return round(self.fixed(), fixed(ndigits))

    def __hash__(self) -> int:
        return hash(self.fixed())

    def __repr__(self) -> str:
        return repr(self.fixed())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.fixed(), name)


def formula_of(value: Any) -> Formula:
    return value.formula if isinstance(value, Number) else lambda _: value


def fixed(value: Any) -> Any:
    return value.fixed() if isinstance(value, Number) else value


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: self.then(function, self, *others)


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: self.then(function, other, self)


for _name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Number, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
for _name in (*ARITHMETIC, *BITWISE):
    setattr(Number, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
    setattr(Number, f"__r{_name}__", _reflected(getattr(operator, f"__{_name}__")))
