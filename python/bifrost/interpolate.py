"""Polynomial interpolation with SciPy's names and arguments, in double precision.

A result lies on the GPU if the nodes, the values or the points do.
"""

import math
import operator
from typing import Any

import numpy as np

from bifrost._operands import common_space, numbers, placed
from bifrost.map import map as run_map
from bifrost.ndarray import asarray, zeros

__all__ = [
    "BarycentricInterpolator",
    "KroghInterpolator",
    "barycentric_interpolate",
    "krogh_interpolate",
]

_FIND_FAULTS = """
if (!isfinite(nodes(i))) atomicOr(&faults(0), 1);
for (int j = 0; j < i; ++j) {
  if (nodes(j) == nodes(i)) atomicOr(&faults(0), nodes(j + 1) == nodes(i) ? 2 : 4);
}
"""
_NOT_FINITE, _REPEATED, _REPEATED_APART = 1, 2, 4

# A product of many differences would overflow, so its exponent is kept apart.
_MULTIPLY_DIFFERENCES = """
double product = 1;
int exponent = 0;
for (int j = 0, more = 0; j < nodes.shape(0); ++j) {
  if (j == i) continue;
  product = frexp(product * (nodes(i) - nodes(j)), &more);
  exponent += more;
}
weights(i) = 1 / product;
exponents(i) = exponent;
"""
_SCALE_WEIGHTS = """
int least = exponents(i);
for (int j = 0; j < exponents.shape(0); ++j) least = min(least, exponents(j));
weights(i) = ldexp(weights(i), least - exponents(i));
"""
_DIFFERENTIATE_AT_NODES = """
slopes_type sum = 0.0;
for (int j = 0; j < nodes.shape(0); ++j) {
  if (j != i) sum += (values(j, c) - values(i, c)) * (weights(j) / (nodes(i) - nodes(j)));
}
slopes(i, c) = sum / weights(i);
"""
_EVALUATE_BARYCENTRIC = """
out_type sum = 0.0;
double total = 0;
for (int j = 0; j < nodes.shape(0); ++j) {
  const double share = weights(j) / (x(p) - nodes(j));
  if (x(p) == nodes(j) || isinf(share)) {
    out(p, c) = values(j, c);
    return;
  }
  sum += values(j, c) * share;
  total += share;
}
out(p, c) = sum / total;
"""

# Newton's divided differences. Over a run of equal nodes, one is a derivative over a factorial.
_DIVIDE_DIFFERENCES = """
const int n = nodes.shape(0);
for (int i = 0, first = 0; i < n; ++i) {
  if (nodes(i) != nodes(first)) first = i;
  terms(i, c) = values(first, c);
}
double factorial = 1;
for (int level = 1; level < n; factorial *= ++level) {
  for (int i = n - 1; i >= level; --i) {
    int first = i - level;
    if (nodes(i) != nodes(first)) {
      terms(i, c) = (terms(i, c) - terms(i - 1, c)) / (nodes(i) - nodes(first));
      continue;
    }
    while (first > 0 && nodes(first - 1) == nodes(i)) --first;
    terms(i, c) = values(first + level, c) / factorial;
  }
}
"""
_EVALUATE_NEWTON = """
for (int k = nodes.shape(0) - 1; k >= 0; --k) {
  const double distance = x(p) - nodes(k);
  for (int d = out.shape(0) - 1; d > 0; --d)
    out(d, p, c) = out(d, p, c) * distance + out(d - 1, p, c) * double(d);
  out(0, p, c) = out(0, p, c) * distance + terms(k, c);
}
"""


def _over(code: str, lengths: dict[str, int], **arrays: Any) -> None:
    if all(lengths.values()):
        run_map(code, arrays, list(lengths), tuple(lengths.values()))


def _stacked(first: Any, second: Any) -> Any:
    dtype = np.promote_types(first.dtype, second.dtype)
    space = common_space(first, second)
    both = zeros((len(first) + len(second), *first.shape[1:]), dtype, space)
    both[: len(first)] = placed(first, space, dtype)
    both[len(first) :] = placed(second, space, dtype)
    return both


class _Interpolator:
    """Holds copies of the nodes, and of the values as [node, column]."""

    _takes_repeats = False

    def __init__(self, xi: Any, axis: int) -> None:
        self._name = type(self).__name__
        self.xi = self._checked_nodes(self._reals("xi", xi).copy())
        self._axis = operator.index(axis)
        self._values: Any = None
        self._column_shape: tuple[int, ...] = ()

    def _reals(self, name: str, value: Any) -> Any:
        array = numbers(self._name, name, value)
        return placed(array, common_space(array), np.float64)

    def _checked_nodes(self, nodes: Any) -> Any:
        if nodes.ndim != 1 or nodes.size == 0:
            raise ValueError(f"{self._name}: xi has the shape {nodes.shape}, but must be a list")
        found = zeros((1,), "i32", common_space(nodes))
        _over(_FIND_FAULTS, {"i": len(nodes)}, nodes=nodes, faults=found)
        faults = int(found.copy("system")[0])
        if faults & _NOT_FINITE:
            raise ValueError(f"{self._name}: xi must be finite")
        if faults & (_REPEATED | _REPEATED_APART) and not self._takes_repeats:
            raise ValueError(f"{self._name}: xi must be distinct")
        if faults & _REPEATED_APART:
            raise ValueError(f"{self._name}: equal xi must be next to each other")
        return nodes

    def _as_columns(self, yi: Any, axis: int, nnode: int) -> tuple[Any, tuple[int, ...]]:
        """With the shape that `yi` has apart from that axis."""
        values = numbers(self._name, "yi", yi, "biufc")
        if not -values.ndim <= axis < values.ndim or values.shape[axis] != nnode:
            raise ValueError(
                f"{self._name}: yi has the shape {values.shape}, but needs {nnode} on axis {axis}"
            )
        dtype = np.complex128 if values.dtype.kind == "c" else np.float64
        others = [each for each in range(values.ndim) if each != axis % values.ndim]
        moved = placed(values, common_space(values), dtype).transpose(axis, *others).copy()
        return moved.reshape(nnode, math.prod(moved.shape[1:])), moved.shape[1:]

    def _evaluate(self, points: Any, out: Any, space: str) -> None:
        """Fills [derivative, point, column], which starts as zeros."""
        raise NotImplementedError

    def __call__(self, x: Any) -> Any:
        """The polynomial at `x`, whose shape takes the place of the nodes' axis in that of `yi`."""
        return self.derivative(x, 0)

    def derivative(self, x: Any, der: int = 1) -> Any:
        """The derivative of that order."""
        if der < 0:
            raise ValueError(f"{self._name}: der is {der}, but cannot be negative")
        order = min(der, len(self.xi))
        return self.derivatives(x, order + 1)[order, ...]

    def derivatives(self, x: Any, der: int | None = None) -> Any:
        """The value and the first `der` - 1 derivatives, along a new first axis. By default all."""
        if self._values is None:
            raise ValueError(f"{self._name}: there are no values yet: call set_yi")
        count = len(self.xi) if der is None else operator.index(der)
        points = self._reals("x", x)
        space = common_space(points, self.xi, self._values)
        out: Any = zeros((count, points.size, self._values.shape[1]), self._values.dtype, space)
        if out.size:
            self._evaluate(asarray(points.reshape(-1), space), out[: len(self.xi)], space)
        out = out.reshape(count, *points.shape, *self._column_shape)
        columns = range(1 + points.ndim, out.ndim)
        before = self._axis % (len(columns) + 1)
        return out.transpose(0, *columns[:before], *range(1, 1 + points.ndim), *columns[before:])


class BarycentricInterpolator(_Interpolator):
    """The polynomial through the values `yi` at the distinct nodes `xi`.

    It is stable for any number of nodes that crowd towards the ends, as Chebyshev's do. `rng` has
    no effect, because the weights cannot overflow in any order.
    """

    def __init__(
        self, xi: Any, yi: Any = None, axis: int = 0, *, wi: Any = None, rng: Any = None
    ) -> None:
        super().__init__(xi, axis)
        self.wi = self._weights() if wi is None else self._reals("wi", wi).copy()
        if self.wi.shape != self.xi.shape:
            raise ValueError(f"{self._name}: wi has the shape {self.wi.shape}, not that of xi")
        self.set_yi(yi)

    def _weights(self) -> Any:
        each, space = {"i": len(self.xi)}, common_space(self.xi)
        parts = {
            "weights": zeros(self.xi.shape, "f64", space),
            "exponents": zeros(self.xi.shape, "i32", space),
        }
        _over(_MULTIPLY_DIFFERENCES, each, nodes=self.xi, **parts)
        _over(_SCALE_WEIGHTS, each, **parts)
        return parts["weights"]

    def set_yi(self, yi: Any, axis: int | None = None) -> None:
        """Replaces the values, and keeps the weights."""
        axis = self._axis if axis is None else axis
        self._values, self._column_shape = (
            (None, ()) if yi is None else self._as_columns(yi, axis, len(self.xi))
        )
        self._axis = axis

    def add_xi(self, xi: Any, yi: Any = None) -> None:
        """Adds nodes, with their values if the others have some."""
        if (yi is None) != (self._values is None):
            raise ValueError(f"{self._name}: give values for all the nodes, or for none")
        added = self._reals("xi", xi).reshape(-1)
        nodes = self._checked_nodes(_stacked(self.xi, added))
        if yi is not None:
            values, shape = self._as_columns(yi, self._axis, len(added))
            if shape != self._column_shape:
                raise ValueError(
                    f"{self._name}: each value has the shape {shape}, not {self._column_shape}"
                )
            self._values = _stacked(self._values, values)
        self.xi = nodes
        self.wi = self._weights()

    def _evaluate(self, points: Any, out: Any, space: str) -> None:
        known = {"nodes": asarray(self.xi, space), "weights": asarray(self.wi, space)}
        values = asarray(self._values, space)
        nnode, ncolumn = values.shape
        for order, plane in enumerate(out):
            if order > 0:
                slopes = zeros(values.shape, values.dtype, space)
                each = {"i": nnode, "c": ncolumn}
                _over(_DIFFERENTIATE_AT_NODES, each, values=values, slopes=slopes, **known)
                values = slopes
            each = {"p": len(points), "c": ncolumn}
            _over(_EVALUATE_BARYCENTRIC, each, x=points, values=values, out=plane, **known)


class KroghInterpolator(_Interpolator):
    """The polynomial through `yi` at `xi`, where a repeated node gives the next derivative there.

    Beyond about 30 nodes it is unstable: use `BarycentricInterpolator`.
    """

    _takes_repeats = True

    def __init__(self, xi: Any, yi: Any, axis: int = 0) -> None:
        super().__init__(xi, axis)
        values, self._column_shape = self._as_columns(yi, axis, len(self.xi))
        space = common_space(self.xi, values)
        # From here on, the values are the coefficients of Newton's form.
        self._values = zeros(values.shape, values.dtype, space)
        known = {"nodes": asarray(self.xi, space), "values": asarray(values, space)}
        _over(_DIVIDE_DIFFERENCES, {"c": values.shape[1]}, terms=self._values, **known)

    def _evaluate(self, points: Any, out: Any, space: str) -> None:
        known = {"nodes": asarray(self.xi, space), "terms": asarray(self._values, space)}
        _over(_EVALUATE_NEWTON, {"p": len(points), "c": out.shape[2]}, x=points, out=out, **known)


def _with_orders(polynomial: _Interpolator, x: Any, der: Any) -> Any:
    if np.ndim(der) == 0:
        return polynomial.derivative(x, der)
    first, *others = (polynomial.derivative(x, order)[None] for order in der)
    for other in others:
        first = _stacked(first, other)
    return first


def barycentric_interpolate(
    xi: Any, yi: Any, x: Any, axis: int = 0, *, der: Any = 0, rng: Any = None
) -> Any:
    """`BarycentricInterpolator` at `x`. `der` is an order of derivative, or a list of them."""
    return _with_orders(BarycentricInterpolator(xi, yi, axis), x, der)


def krogh_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: int = 0) -> Any:
    """`KroghInterpolator` at `x`. `der` is an order of derivative, or a list of them."""
    return _with_orders(KroghInterpolator(xi, yi, axis), x, der)
