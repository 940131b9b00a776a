"""What the functions with SciPy's names share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bifrost import _operands
from bifrost._arrays import space_of
from bifrost._expressions import calls
from bifrost._expressions.functions import inexact
from bifrost._expressions.numbers import Number
from bifrost._expressions.traced import Traced, node_of
from bifrost.ndarray import asarray


def run(function: Callable[..., Any], name: str, arrays: Mapping[str, Any], **options: Any) -> Any:
    """Fused. Numbers and lists become arrays, and those on the host follow one on a GPU."""
    given = {key: each for key, each in arrays.items() if each is not None}
    if traced := [each for each in given.values() if isinstance(each, Traced)]:
        return function(
            **{key: _as_traced(each, traced[0]) for key, each in given.items()}, **options
        )
    operands = {key: _operands.as_operand(name, _as_array(each)) for key, each in given.items()}
    with _operands.on_gpu_of(list(operands.values())):
        if _operands.common_space(*operands.values()) == "cuda":
            operands = {
                key: each if space_of(each) == "cuda" else asarray(each, "cuda")
                for key, each in operands.items()
            }
        return calls.call(function, name, (), operands | options)


def _as_array(value: Any) -> Any:
    return (
        np.asarray(value)
        if isinstance(value, int | float | complex | np.generic | tuple)
        else value
    )


def _as_traced(value: Any, other: Traced) -> Traced:
    if isinstance(value, Traced):
        return value
    dtype = np.asarray(value.sample if isinstance(value, Number) else value).dtype
    return Traced(other.trace, node_of(value, dtype))


def floating(array: Traced, subject: str, kinds: str = "biuf") -> Any:
    """In single precision if it has that or less, and otherwise in double."""
    if array.dtype.kind not in kinds:
        raise TypeError(f"{subject} cannot have the type {array.dtype}")
    return array.astype(np.promote_types(inexact(array.dtype), np.float32))
