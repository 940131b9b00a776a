"""Statistics with SciPy's names and arguments. A result lies where the arguments do."""

from typing import Any

import numpy as np

from bifrost._devices import to_host
from bifrost._expressions import functions
from bifrost._like_scipy import floating, run

__all__ = ["boxcox_llf", "zmap", "zscore"]


def _has_nan(a: Any) -> Any:
    return np.isnan(floating(a, "an array", "biufc")).any()


def _skips_nan(function: str, data: Any, nan_policy: str) -> bool:
    if nan_policy not in ("propagate", "omit", "raise"):
        raise ValueError(
            f"{function}: nan_policy is {nan_policy!r}, not 'propagate', 'omit' or 'raise'"
        )
    if nan_policy == "raise" and to_host(run(_has_nan, function, {"a": data})):
        raise ValueError(f"{function}: the input contains NaN")
    return nan_policy == "omit"


def _standardised(compare: Any, axis: Any, ddof: Any, skips_nan: bool, scores: Any = None) -> Any:
    name = "zscore" if scores is None else "zmap"
    compare = floating(compare, f"{name}: an array", "biufc")
    own = compare if scores is None else floating(scores, "zmap: scores", "biufc")
    moments = functions.Moments(compare, axis, skips_nan, name)
    deviation = np.sqrt(moments.variance(ddof))
    if scores is None:
        # What spread there is in equal values is only the rounding of their mean.
        drift = moments.total(functions.in_double(own, name) - moments.mean) / moments.count
        rounding = abs(drift) + abs(moments.mean) * float(np.finfo(compare.dtype).eps)
        deviation = np.where(np.sqrt(moments.variance(0)) <= rounding, np.nan, deviation)
    result = (functions.in_double(own, name) - moments.mean) / deviation
    return result.astype(np.promote_types(own.dtype, compare.dtype))


def zscore(a: Any, axis: Any = 0, ddof: Any = 0, nan_policy: str = "propagate") -> Any:
    """How many standard deviations each value lies from the mean along the axis."""
    skips_nan = _skips_nan("zscore", a, nan_policy)
    return run(_standardised, "zscore", {"compare": a}, axis=axis, ddof=ddof, skips_nan=skips_nan)


def zmap(
    scores: Any, compare: Any, axis: Any = 0, ddof: Any = 0, nan_policy: str = "propagate"
) -> Any:
    """The same for `scores`, with the mean and the deviation of `compare`."""
    arrays = {"compare": compare, "scores": None if scores is compare else scores}
    skips_nan = _skips_nan("zmap", compare, nan_policy)
    return run(_standardised, "zmap", arrays, axis=axis, ddof=ddof, skips_nan=skips_nan)


def _boxcox_llf(lmb: Any, data: Any, axis: Any, keepdims: bool, skips_nan: bool) -> Any:
    data = floating(data, "boxcox_llf: data")
    power = floating(lmb, "boxcox_llf: lmb").astype(np.float64)
    logs = np.log(data.astype(np.float64))
    skipped = np.isnan(data) & skips_nan
    exponents = power * logs
    axes = functions.axes_of(exponents, axis)
    if any(exponents.node.shape[each] == 0 for each in axes):
        return exponents.sum(axes, keepdims=keepdims).astype(data.dtype) + np.nan

    def total(terms: Any) -> Any:
        return np.where(skipped, 0, terms).sum(axes, keepdims=True)

    # data ** lmb may overflow, so its largest value is taken out of the variance as a factor.
    top = np.where(skipped, -np.inf, exponents).max(axes, keepdims=True)
    top = np.where(power == 0, 0, top)
    values = np.where(power == 0, logs, np.expm1(exponents - top) / np.minimum(abs(power), 1))
    count = total(np.ones_like(exponents))
    variance = total((values - total(values) / count) ** 2) / count
    log_variance = np.log(variance) + 2 * (top - np.log(np.maximum(abs(power), 1)))
    result = (power - 1) * total(logs + np.zeros_like(exponents)) - count / 2 * log_variance
    return (result if keepdims else result.squeeze(axes)).astype(data.dtype)


def boxcox_llf(
    lmb: Any, data: Any, *, axis: Any = 0, keepdims: bool = False, nan_policy: str = "propagate"
) -> Any:
    """The log-likelihood of the Box-Cox transform with the power `lmb`, for positive data."""
    options = {"axis": axis, "keepdims": bool(keepdims)}
    skips_nan = _skips_nan("boxcox_llf", data, nan_policy)
    return run(
        _boxcox_llf, "boxcox_llf", {"lmb": lmb, "data": data}, skips_nan=skips_nan, **options
    )
