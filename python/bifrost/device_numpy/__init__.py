"""NumPy's names for arrays in cuda, which `bf.get_array_module` gives.

What makes an array makes it in cuda, with NumPy's default types and names of types. All else is
NumPy's own, which then runs on the device; a name that has no kernel is absent.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bifrost import _device_functions, _operands
from bifrost._expressions import functions, ufuncs
from bifrost._layout import as_lengths
from bifrost._numpy_methods import WITHOUT_VALUES
from bifrost._transfers import copied, wrapped
from bifrost.device_numpy import fft, linalg
from bifrost.ndarray import ndarray

__all__ = [
    "arange",
    "array",
    "asarray",
    "empty",
    "eye",
    "fft",
    "full",
    "linalg",
    "linspace",
    "ndarray",
    "ones",
    "zeros",
]

_WITH_KERNELS = {
    np.matmul,
    *ufuncs.SUPPORTED,
    *functions.FUSABLE,
    *WITHOUT_VALUES,
    *_device_functions.ON_DEVICE,
}
_WITHOUT_ARRAYS = (
    "pi",
    "e",
    "inf",
    "nan",
    "newaxis",
    "euler_gamma",
    "dtype",
    "finfo",
    "iinfo",
    "errstate",
    "issubdtype",
    "promote_types",
    "broadcast_shapes",
)


def asarray(a: Any, dtype: Any = None) -> Any:
    """`a` itself if it is in cuda with that type, and otherwise a copy there."""
    source = wrapped(a if dtype is None or hasattr(a, "shape") else np.asarray(a, dtype))
    if dtype is not None and source.dtype != np.dtype(dtype):
        source = source.astype(np.dtype(dtype))
    return source if source.bf.space == "cuda" else ndarray(source, space="cuda")


def array(object: Any, dtype: Any = None) -> Any:
    result = asarray(object, dtype)
    return copied(result, "cuda") if result is wrapped(object) else result


def zeros(shape: Any, dtype: Any = float) -> Any:
    return _operands.zeros(as_lengths(shape), dtype, "cuda")


def empty(shape: Any, dtype: Any = float) -> Any:
    return zeros(shape, dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    result = zeros(shape, wrapped(fill_value).dtype if dtype is None else dtype)
    result[...] = fill_value
    return result


def ones(shape: Any, dtype: Any = float) -> Any:
    return full(shape, 1, dtype)


def _uploaded(function: Callable[..., Any]) -> Callable[..., Any]:
    def make(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return (asarray(result[0]), *result[1:]) if isinstance(result, tuple) else asarray(result)

    return make


arange = _uploaded(np.arange)
linspace = _uploaded(np.linspace)
eye = _uploaded(np.eye)


def __getattr__(name: str) -> Any:
    value = vars(np).get(name)
    is_type = isinstance(value, type) and issubclass(value, np.generic)
    if is_type or name in _WITHOUT_ARRAYS or (callable(value) and value in _WITH_KERNELS):
        return value
    raise AttributeError(f"numpy.{name} has no kernel for arrays in cuda")
