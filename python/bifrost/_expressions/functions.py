"""NumPy's reductions and other functions, on traced arrays. The names are NumPy's."""

import builtins
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from bifrost._expressions import graph
from bifrost._expressions.graph import Type
from bifrost._expressions.numbers import Number, fixed
from bifrost._expressions.traced import Traced, checked_type, node_of, trace_of, type_of
from bifrost._layout import Lengths, as_lengths

FUSABLE: dict[Any, Callable[..., Any]] = {}


def _for(*originals: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FUSABLE.update(dict.fromkeys(originals, function))
        return function

    return register


def axes_of(a: Traced, axis: Any) -> Lengths:
    if axis is None:
        return tuple(range(a.ndim))
    axes = []
    for each in as_lengths(fixed(axis)):
        if not -a.ndim <= each < a.ndim:
            raise np.exceptions.AxisError(each, a.ndim)
        axes.append(each % a.ndim)
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axis} have one twice")
    return tuple(sorted(axes))


def count_of(a: Traced, axis: Any) -> Number:
    return Number(a.trace, a.trace.count(tuple(a.node.shape[each] for each in axes_of(a, axis))))


def widest(dtype: Type) -> Type:
    return np.dtype({"b": "i8", "c": "c16"}.get(dtype.kind, f"{dtype.kind}8"))


def inexact(dtype: Type) -> Type:
    return dtype if dtype.kind in "fc" else np.dtype(float)


def in_double(a: Traced, subject: str) -> Traced:
    return a.astype(widest(inexact(checked_type(a.dtype, subject))))


def _reduce(operation: str, a: Traced, axis: Any, keepdims: bool) -> Traced:
    axes = axes_of(a, axis)
    dtype = checked_type(a.dtype, operation)
    if operation in ("sum", "product"):
        dtype = widest(dtype)
    elif builtins.any(a.node.shape[each] == 0 for each in axes):
        raise ValueError(f"an axis of no elements has no {operation}")
    elif operation.startswith("arg"):
        dtype = np.dtype(np.intp)
    shape = tuple(1 if i in axes else length for i, length in enumerate(a.node.shape))
    source = a.node if operation.startswith("arg") else graph.cast(a.node, dtype)
    result = Traced(a.trace, graph.Reduce(dtype, shape, (source,), operation=operation, axes=axes))
    return result if keepdims else Traced(a.trace, result.squeeze(axes).node)


def _accumulated(operation: str, a: Traced, axis: Any, dtype: Any, keepdims: bool) -> Traced:
    terms = a if dtype is None else a.astype(np.dtype(dtype))
    total = _reduce(operation, terms, axis, keepdims)
    return total if dtype is None and a.dtype.kind in "biu" else total.astype(terms.dtype)


@_for(np.sum)
def sum(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return _accumulated("sum", a, axis, dtype, keepdims)


@_for(np.prod)
def prod(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return _accumulated("product", a, axis, dtype, keepdims)


@_for(np.max, np.amax)
def max(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("max", a, axis, keepdims)


@_for(np.min, np.amin)
def min(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("min", a, axis, keepdims)


@_for(np.argmax)
def argmax(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("argmax", a, axis if axis is None else operator.index(axis), keepdims)


@_for(np.argmin)
def argmin(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("argmin", a, axis if axis is None else operator.index(axis), keepdims)


@_for(np.ptp)
def ptp(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


@_for(np.count_nonzero)
def count_nonzero(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum(a.astype(bool), axis, keepdims=keepdims)


@_for(np.any)
def any(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return count_nonzero(a, axis, keepdims=keepdims) > 0


@_for(np.all)
def all(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return ~any(a == 0, axis, keepdims=keepdims)


def square_of_magnitude(a: Any) -> Any:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def _over(total: Any, count: Any) -> Any:
    """Each part alone, so that an infinite one does not spoil the other."""
    divisor = node_of(count, np.dtype(float))
    return Traced(total.trace, graph.apply("{0} / {1}", total.dtype, total.node, divisor))


class Moments:
    """Of an array along some axes, in double precision. The axes stay, with a length of 1."""

    def __init__(self, a: Traced, axis: Any, skips_nan: bool, subject: str) -> None:
        self._values = in_double(a, subject)
        self._axes = axes_of(a, axis)
        self._skipped = np.isnan(self._values) if skips_nan else None
        self.count: Any = count_of(a, axis)
        if self._skipped is not None:
            self.count = self.total(full_like(a, 1, float))
        self.mean = _over(self.total(self._values), self.count)

    def total(self, terms: Any) -> Any:
        kept = terms if self._skipped is None else where(self._skipped, 0, terms)
        return sum(kept, self._axes, keepdims=True)

    def variance(self, ddof: Any) -> Any:
        squares = self.total(square_of_magnitude(self._values - self.mean))
        freedom = self.count - ddof
        if self._skipped is None:
            return _over(squares, np.maximum(freedom, 0))
        return where(freedom > 0, squares / freedom, np.nan)

    def finished(self, result: Any, dtype: Any, keepdims: bool) -> Any:
        return (result if keepdims else result.squeeze(self._axes)).astype(np.dtype(dtype))


def _register_moments(prefix: str) -> None:
    skips_nan = prefix == "nan"

    def mean(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
        moments = Moments(a, axis, skips_nan, f"{prefix}mean")
        return moments.finished(
            moments.mean, inexact(a.dtype) if dtype is None else dtype, keepdims
        )

    def spread(name: str, finish: Callable[[Any], Any]) -> Callable[..., Any]:
        def function(
            a: Traced, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
        ) -> Any:
            moments = Moments(a, axis, skips_nan, name)
            result = np.finfo(inexact(a.dtype)).dtype if dtype is None else dtype
            return moments.finished(finish(moments.variance(ddof)), result, keepdims)

        return function

    spreads = {"var": spread(f"{prefix}var", np.positive), "std": spread(f"{prefix}std", np.sqrt)}
    for name, function in {"mean": mean, **spreads}.items():
        function.__qualname__ = prefix + name
        FUSABLE[getattr(np, prefix + name)] = function


_register_moments("")
_register_moments("nan")


@_for(np.nansum)
def nansum(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return sum(where(np.isnan(a), False, a), axis, dtype, keepdims=keepdims)


def _extreme_number(operation: str, a: Traced, axis: Any, keepdims: bool) -> Any:
    if a.dtype.kind not in "fc":
        return _reduce(operation, a, axis, keepdims)
    worst = np.inf if operation == "min" else -np.inf
    best = _reduce(operation, where(np.isnan(a), worst, a), axis, keepdims)
    return where(all(np.isnan(a), axis, keepdims=keepdims), np.nan, best)


@_for(np.nanmax)
def nanmax(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme_number("max", a, axis, keepdims)


@_for(np.nanmin)
def nanmin(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme_number("min", a, axis, keepdims)


@_for(np.linalg.norm)
def norm(x: Traced, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and fixed(ord) != {1: 2, 2: "fro"}.get(len(axes_of(x, axis))):
        raise TypeError(f"numpy.linalg.norm has no kernel for ord={ord!r}")
    squares = sum(square_of_magnitude(in_double(x, "norm")), axis, keepdims=keepdims)
    return np.sqrt(squares).astype(np.finfo(inexact(x.dtype)).dtype)


@_for(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        raise TypeError("numpy.where has a kernel only for a condition and two choices")
    types = [type_of(each) for each in choices]
    dtype = checked_type(np.maximum.resolve_dtypes((*types, None))[-1], "where")
    nodes = [node_of(condition, np.dtype(bool)), *(node_of(each, dtype) for each in choices)]
    return Traced(trace_of((condition, choices)), graph.apply("{0} ? {1} : {2}", dtype, *nodes))


@_for(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    result = a.copy() if isinstance(a, Traced) else a
    for limit, function in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        if limit is None:
            continue
        if type_of(limit) is int and isinstance(result, Traced) and result.dtype.kind in "iu":
            # A limit beyond the type's range does nothing.
            span = np.iinfo(result.dtype)
            if limit < span.min if function is np.maximum else limit > span.max:
                continue
        result = function(result, limit)
    return result


def _from_parts(z: Traced, function: Callable[[Traced], Traced]) -> Traced:
    template = graph.type_in_code(z.dtype) + "({0}, {1})"
    parts = function(z.real).node, function(z.imag).node
    return Traced(z.trace, graph.apply(template, z.dtype, *parts))


@_for(np.round, np.around)
def round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind == "c":
        return _from_parts(a, lambda part: round(part, decimals))
    if a.dtype.kind != "f" and decimals >= 0:
        return a.copy()
    scale = 10.0 ** abs(decimals)
    rounded = np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale
    return rounded.astype(a.dtype)


@_for(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = z.astype(inexact(z.dtype))
    radians = np.arctan2(z.imag, z.real)
    return np.rad2deg(radians) if deg else radians


@_for(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind == "c":
        return _from_parts(x, lambda part: nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf))
    if x.dtype.kind != "f":
        return x.copy()
    most = float(np.finfo(x.dtype).max)
    above, below = (most if posinf is None else posinf), (-most if neginf is None else neginf)
    return where(x == np.inf, above, where(x == -np.inf, below, where(x != x, nan, x))).astype(
        x.dtype
    )


@_for(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    b = b * 1.0
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@_for(np.allclose)
def allclose(*args: Any, **kwargs: Any) -> Any:
    return all(isclose(*args, **kwargs))


@_for(np.full_like)
def full_like(a: Traced, fill_value: Any, dtype: Any = None) -> Any:
    wanted = checked_type(a.dtype if dtype is None else dtype, "full_like")
    node = graph.Apply(wanted, a.node.shape, (node_of(fill_value, wanted),), template="{0}")
    if np.broadcast_shapes(node.args[0].shape, node.shape) != node.shape:
        raise ValueError(f"the value's shape {node.args[0].shape} does not fit {node.shape}")
    return Traced(a.trace, node)


@_for(np.zeros_like, np.empty_like)
def zeros_like(a: Traced, dtype: Any = None) -> Any:
    return full_like(a, 0, dtype)


@_for(np.ones_like)
def ones_like(a: Traced, dtype: Any = None) -> Any:
    return full_like(a, 1, dtype)


@_for(np.copy)
def copy(a: Traced) -> Any:
    return a.copy()
