"""Special functions with SciPy's names and arguments. A result lies where the arguments do."""

from typing import Any

import numpy as np

from bifrost._arrays import space_of
from bifrost._operands import common_space, numbers, placed
from bifrost._transfers import output
from bifrost.map import map as run_map
from bifrost.ndarray import empty

__all__ = ["expn", "log_ndtr"]


def _precision(array: Any) -> type[np.floating[Any]]:
    return np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64


def _apply(function: str, out: Any, **given: Any) -> Any:
    arrays = {name: numbers(function, name, value) for name, value in given.items()}
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    space = common_space(*arrays.values())
    if out is not None:
        (out,) = out if isinstance(out, tuple) else (out,)
        target = numbers(function, "out", output(out), "f")
        if space == "cuda" and space_of(target) not in ("cuda", "cuda_managed"):
            raise ValueError(f"{function}: out is in {space_of(target)}, but the data are in cuda")
        if np.broadcast_shapes(shape, target.shape) != target.shape:
            raise ValueError(f"{function}: out has the shape {target.shape}, not {shape}")
    # Never `out` itself, which may overlap an argument.
    result = empty(shape, np.dtype(_precision(arrays["x"])), space)
    # A map takes what has no axes for a number, which cannot be written to.
    data = {name: placed(each[None], space, _precision(each)) for name, each in arrays.items()}
    if result.size:
        run_map(f"out = {function}({', '.join(data)})", data | {"out": result[None]})
    if out is not None:
        target[...] = result
        return out
    return result[()] if space == "system" and not shape else result


def log_ndtr(x: Any, out: Any = None) -> Any:
    """The logarithm of the standard normal distribution's CDF, accurate far into both tails."""
    return _apply("log_ndtr", out, x=x)


def expn(n: Any, x: Any, out: Any = None) -> Any:
    """The exponential integral of exp(-x t) / t**n over t from 1 up. NaN if n or x is negative."""
    return _apply("expn", out, n=n, x=x)
