"""The arguments of functions that work wherever their arrays are."""

from typing import Any

import numpy as np

from bifrost._arrays import dtype_of, space_of
from bifrost._transfers import wrapped
from bifrost.ndarray import asarray, zeros


def numbers(function: str, name: str, value: Any, kinds: str = "biuf") -> Any:
    """It as an array, whose kind must be one of those. Nothing is copied."""
    array = wrapped(value)
    if array.dtype.kind not in kinds or (array.dtype.kind != "b" and dtype_of(array).is_packed):
        raise TypeError(f"{function}: {name} cannot have the type {array.dtype}")
    return array


def common_space(*arrays: Any) -> str:
    """Arrays on the host follow one on a GPU, and never the other way."""
    spaces = {space_of(array) for array in arrays}
    return next((each for each in ("cuda", "cuda_managed") if each in spaces), "system")


def placed(array: Any, space: str, dtype: Any) -> Any:
    """With that type, and with the values that its flags stand for."""
    if array.bf.conjugated:
        # Unlike a conversion, assignment heeds the flag.
        plain = zeros(array.shape, np.dtype(dtype), space)
        plain[...] = array
        return plain
    if array.dtype != np.dtype(dtype):
        array = array.astype(np.dtype(dtype))
    return asarray(array, space)
