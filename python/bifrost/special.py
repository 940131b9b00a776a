"""Special functions with SciPy's names and arguments. A result lies where the arguments do."""

from typing import Any

import numpy as np

from bifrost._expressions import functions, graph
from bifrost._expressions.traced import Traced
from bifrost._like_scipy import floating, run

__all__ = ["expn", "log_ndtr", "log_softmax", "logsumexp", "softmax"]


def _stored(result: Traced, out: Any) -> Any:
    target = out[0] if isinstance(out, tuple) else out
    return result if target is None else target.overwrite(result, casting="same_kind")


def _log_ndtr(x: Any, out: Any) -> Any:
    x = floating(x, "log_ndtr: x")
    return _stored(Traced(x.trace, graph.apply("log_ndtr({0})", x.dtype, x.node)), out)


def log_ndtr(x: Any, out: Any = None) -> Any:
    """The logarithm of the standard normal distribution's CDF, accurate far into both tails."""
    return run(_log_ndtr, "log_ndtr", {"x": x}, out=out)


def _expn(n: Any, x: Any, out: Any) -> Any:
    n, x = floating(n, "expn: n"), floating(x, "expn: x")
    return _stored(Traced(x.trace, graph.apply("expn({0}, {1})", x.dtype, n.node, x.node)), out)


def expn(n: Any, x: Any, out: Any = None) -> Any:
    """The exponential integral of exp(-x t) / t**n over t from 1 up. NaN if n or x is negative."""
    return run(_expn, "expn", {"n": n, "x": x}, out=out)


def _softmax(x: Any, axis: Any) -> Any:
    x = floating(x, "softmax: x", "biufc")
    terms = np.exp(x - x.real.max(axis, keepdims=True))
    return terms * (1 / terms.sum(axis, keepdims=True))


def softmax(x: Any, axis: Any = None) -> Any:
    """The exponentials, scaled to add up to 1 along the axes."""
    return run(_softmax, "softmax", {"x": x}, axis=axis)


def _finite_top(x: Any, axis: Any) -> Any:
    top = x.real.max(axis, keepdims=True)
    return np.where(np.isfinite(top), top, 0)


def _log_softmax(x: Any, axis: Any) -> Any:
    x = floating(x, "log_softmax: x", "biufc")
    lowered = x - _finite_top(x, axis)
    return lowered - np.log(np.exp(lowered).sum(axis, keepdims=True))


def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of `softmax`, which stays finite where that is 0."""
    return run(_log_softmax, "log_softmax", {"x": x}, axis=axis)


def _log_of_sum(a: Any, weights: Any, axes: Any) -> tuple[Any, Any]:
    """The logarithm of its magnitude, and a number with its sign."""

    def total(terms: Any) -> Any:
        return functions.in_double(terms, "logsumexp").sum(axes, keepdims=True)

    if any(a.node.shape[axis] == 0 for axis in axes):
        return np.log(abs(total(a))), total(a) - 1
    top = _finite_top(a, axes)
    # The largest terms are summed apart, or they would round away what the others add.
    leads = a == top
    lead = total(np.where(leads, weights, 0))
    rest = total(np.where(leads, 0, weights * np.exp(a - top)))
    exact = np.log(abs(lead)) + np.log1p(rest / lead).real
    return top + np.where(abs(rest) < abs(lead), exact, np.log(abs(lead + rest))), lead + rest


def _logsumexp(a: Any, axis: Any, keepdims: bool, return_sign: bool, b: Any = None) -> Any:
    a = floating(a, "logsumexp: a", "biufc")
    if b is not None:
        if b.ndim == 0 or b.dtype.kind in "biu":
            b = b.astype(np.result_type(a.dtype, np.complex64 if b.dtype.kind == "c" else a.dtype))
        b = floating(b, "logsumexp: b", "biufc")
        a = np.where(b == 0, -np.inf, a).astype(np.promote_types(a.dtype, b.dtype))
    a = a[None] if a.ndim == 0 else a
    axes = functions.axes_of(a, axis)
    size, total = _log_of_sum(a, np.ones_like(a) if b is None else b, axes)

    def finished(result: Any) -> Any:
        return (result if keepdims else result.squeeze(axes)).astype(a.dtype)

    if return_sign:
        return finished(size).real.copy(), finished(np.sign(total))
    if a.dtype.kind == "c":
        return finished(size + 1j * np.angle(total))
    return finished(np.where((total < 0) & (size > -np.inf), np.nan, size))


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log(sum(b * exp(a))), without overflow. With `return_sign`, of its size, and its sign."""
    options = {"axis": axis, "keepdims": bool(keepdims), "return_sign": bool(return_sign)}
    return run(_logsumexp, "logsumexp", {"a": a, "b": b}, **options)
