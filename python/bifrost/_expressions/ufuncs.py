"""NumPy's ufuncs in C++. What `_numpy::` names is in core/jit/numpy.cuh and its sibling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bifrost._expressions import functions, graph
from bifrost._expressions.graph import Node, Type
from bifrost._expressions.numbers import Number, formula_of
from bifrost._expressions.traced import Traced, checked_type, node_of, trace_of, type_of

_LN2, _LN10 = math.log(2), math.log(10)
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

# Several results are apart by a semicolon. {T} is the type of the first input.
_FOR_ALL = {
    **{name: f"_numpy::{name}({{0}})" for name in ("negative", "absolute", "sign")},
    **{
        name: f"_numpy::{name}({{0}}, {{1}})"
        for name in [
            "add",
            "subtract",
            "multiply",
            "power",
            "maximum",
            "minimum",
            "less",
            "floor_divide",
            "left_shift",
            "right_shift",
        ]
    },
    **{
        name: f"{name}({{0}})"
        for name in ["exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt"]
    },
    **{name: f"{name}({{0}})" for name in ("exp", "fabs", "floor", "ceil", "trunc", "rint")},
    **{name: f"{name}({{0}}) != 0" for name in ("isnan", "isinf", "isfinite", "signbit")},
    **{name: f"{name}({{0}})" for name in _TRIGONOMETRIC},
    **{f"arc{name}": f"a{name}({{0}})" for name in _TRIGONOMETRIC},
    **{name: f"{name}({{0}}, {{1}})" for name in ("hypot", "copysign", "nextafter")},
    "arctan2": "atan2({0}, {1})",
    "positive": "{0}",
    "conjugate": "{0}",
    "divide": "{0} / {1}",
    "reciprocal": "1 / {0}",
    "square": "_numpy::multiply({0}, {0})",
    "float_power": "_numpy::power({0}, {1})",
    "remainder": "_numpy::floored_remainder({0}, {1})",
    "fmod": "_numpy::truncated_remainder({0}, {1})",
    "divmod": "_numpy::floor_divide({0}, {1}); _numpy::floored_remainder({0}, {1})",
    "modf": "_numpy::fraction({0}); trunc({0})",
    "frexp": "_numpy::mantissa({0}); _numpy::exponent_of({0})",
    "ldexp": "_numpy::times_power_of_two({0}, {1})",
    "spacing": "_numpy::spacing({0})",
    "heaviside": "{0} == 0 ? {1} : {0} < 0 ? 0 : {0} > 0 ? 1 : {0}",
    "logaddexp": "_numpy::log_of_sum({0}, {1}, {T}(1))",
    "logaddexp2": f"_numpy::log_of_sum({{0}}, {{1}}, {{T}}({_LN2}))",
    **dict.fromkeys(("deg2rad", "radians"), "{0} * {T}(M_PI / 180)"),
    **dict.fromkeys(("rad2deg", "degrees"), "{0} * {T}(180 / M_PI)"),
    "fmax": "_numpy::less({0}, {1}) | _numpy::is_nan({0}) ? {1} : {0}",
    "fmin": "_numpy::less({1}, {0}) | _numpy::is_nan({0}) ? {1} : {0}",
    "equal": "_numpy::equal({0}, {1})",
    "not_equal": "!_numpy::equal({0}, {1})",
    "greater": "_numpy::less({1}, {0})",
    "less_equal": "_numpy::less({0}, {1}) | _numpy::equal({0}, {1})",
    "greater_equal": "_numpy::less({1}, {0}) | _numpy::equal({0}, {1})",
    "logical_and": "({0} != 0) & ({1} != 0)",
    "logical_or": "({0} != 0) | ({1} != 0)",
    "logical_xor": "({0} != 0) != ({1} != 0)",
    "logical_not": "{0} == 0",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": "~{0}",
    "bitwise_count": "__popcll(_numpy::magnitude({0}))",
    "gcd": "_numpy::common_divisor({0}, {1})",
    "lcm": "_numpy::common_multiple({0}, {1})",
}
_FOR_INTEGERS = {
    **dict.fromkeys(("floor", "ceil", "trunc"), "{0}"),
    **dict.fromkeys(("isnan", "isinf"), "false"),
    "isfinite": "true",
    "reciprocal": "_numpy::power({0}, {T}(-1)) * ({0} == 1 || _numpy::is_signed<{T}>)",
}
_FOR_KIND = {
    "f": {},
    "i": _FOR_INTEGERS,
    "u": _FOR_INTEGERS,
    "b": _FOR_INTEGERS | {"invert": "!{0}", "add": "{0} | {1}"},
    "c": {
        **{
            name: f"_numpy::{name}({{0}})"
            for name in ("expm1", "log", "log1p", "sqrt", *_TRIGONOMETRIC)
        },
        **{f"arc{name}": f"_numpy::arc{name}({{0}})" for name in _TRIGONOMETRIC},
        "exp": "_numpy::exponential({0})",
        "exp2": f"_numpy::exponential(Complex64({{0}}) * {_LN2})",
        "log2": f"_numpy::log({{0}}) / {_LN2}",
        "log10": f"_numpy::log({{0}}) / {_LN10}",
        "conjugate": "{0}.conj()",
        "divide": "_numpy::divide({0}, {1})",
        "reciprocal": "_numpy::divide({T}(1), {0})",
        "rint": "{T}(rint({0}.real), rint({0}.imag))",
        "isnan": "_numpy::is_nan({0})",
        "isinf": "isinf({0}.real) || isinf({0}.imag)",
        "isfinite": "isfinite({0}.real) && isfinite({0}.imag)",
    },
}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_REDUCTIONS = {
    "add": functions.sum,
    "multiply": functions.prod,
    "maximum": functions.max,
    "minimum": functions.min,
    "logical_and": functions.all,
    "logical_or": functions.any,
}

SUPPORTED = frozenset(getattr(np, name) for name in _FOR_ALL if hasattr(np, name))


def _loop_types(ufunc: np.ufunc, inputs: Sequence[Any], dtype: Any, casting: Any) -> list[Type]:
    name = ufunc.__name__
    types = [type_of(each) for each in inputs]
    for each in types:
        if isinstance(each, np.dtype):
            checked_type(each, name)
    # int64 is equal to int, so identity must tell them apart.
    plain = [i for i, each in enumerate(types) if each is int]
    if name in _COMPARISONS and plain and all(np.dtype(t).kind in "biu" for t in types):
        # An integer need not fit the type of the array that it is compared with.
        i = plain[0]
        formula = formula_of(inputs[i])
        is_large = trace_of(inputs).fixed(lambda given: formula(given) >= 2**63)
        types[i] = np.dtype(np.uint64 if is_large else np.int64)
    wanted = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    try:
        loop = ufunc.resolve_dtypes((*types, *[None] * ufunc.nout), casting=casting, **wanted)  # type: ignore[arg-type]
    except TypeError as error:
        given = " and ".join(getattr(each, "__name__", None) or str(each) for each in types)
        raise TypeError(f"{name} cannot take {given}: {error}") from None
    return [checked_type(each, name) for each in loop]


def _power(inputs: Sequence[Any], loop: list[Type]) -> str:
    """The template. A square and a root are both quicker and more exact than other powers."""
    if isinstance(inputs[1], Traced):
        return _FOR_ALL["power"]
    exponent, fixed = formula_of(inputs[1]), trace_of(inputs).fixed
    if loop[0].kind in "iu" and fixed(lambda given: bool(exponent(given) < 0)):
        raise ValueError("integers cannot be raised to a negative integer power")
    name = fixed(lambda given: {2: "square", 0.5: "sqrt"}.get(complex(exponent(given)), "power"))  # type: ignore[call-overload]
    return _FOR_KIND[loop[0].kind].get(name, _FOR_ALL[name])


def _results(ufunc: np.ufunc, inputs: Sequence[Any], dtype: Any, casting: Any) -> list[Node]:
    name = ufunc.__name__
    loop = _loop_types(ufunc, inputs, dtype, casting)
    text = _FOR_KIND[loop[0].kind].get(name, _FOR_ALL[name])
    text = _power(inputs, loop) if name == "power" else text
    templates = text.replace("{T}", graph.type_in_code(loop[0])).split("; ")
    nodes = [node_of(each, wanted) for each, wanted in zip(inputs, loop, strict=False)]
    both = zip(templates, loop[ufunc.nin :], strict=True)
    return [graph.apply(template, result, *nodes) for template, result in both]


def record(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    reduces = method == "reduce" and name in _REDUCTIONS
    if ufunc not in SUPPORTED or not (reduces or method in ("__call__", "outer")):
        suffix = "" if method == "__call__" else f".{method}"
        raise TypeError(f"the ufunc {name}{suffix} has no kernel, for cuda or to be fused")
    outs = kwargs.pop("out", (None,) * ufunc.nout)
    if not all(each is None or isinstance(each, Traced) for each in outs):
        raise TypeError(f"{name}: out must be an array among the function's arguments")
    if reduces:
        result = _REDUCTIONS[name](*inputs, **{"axis": 0, **kwargs})
        return result if outs[0] is None else outs[0].overwrite(result, casting="same_kind")
    if method == "outer" and all(isinstance(each, Traced) for each in inputs):
        inputs = [inputs[0][(..., *[None] * inputs[1].ndim)], inputs[1]]

    where, casting = kwargs.pop("where", True), kwargs.pop("casting", "same_kind")
    dtype = kwargs.pop("dtype", None)
    if kwargs or (where is not True and any(each is None for each in outs)):
        raise TypeError(f"{name} has no kernel with {next(iter(kwargs), 'where but no out')}")
    # They hold the trace if the inputs are all constants.
    trace = trace_of((inputs, outs))
    if not any(isinstance(each, Traced | Number) for each in inputs):
        inputs = [Number(trace, formula_of(each)) for each in inputs]
    results = [Traced(trace, node) for node in _results(ufunc, inputs, dtype, casting)]
    for i, out in enumerate(outs):
        results[i] = results[i] if out is None else out.overwrite(results[i], where, casting)
    return results[0] if ufunc.nout == 1 else tuple(results)
