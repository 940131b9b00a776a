"""Arrays in any memory space."""

from typing import Any

import numpy as np

from bifrost import _assignment, _conversion, _native, _transfers
from bifrost._arrays import dtype_of, raw_view, space_of
from bifrost._exchange import from_dlpack
from bifrost._host_array import ndarray

__all__ = [
    "asarray",
    "copy_array",
    "empty",
    "empty_like",
    "from_dlpack",
    "memset_array",
    "ndarray",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def asarray(arr: Any, space: str | None = None) -> ndarray:
    """`arr` itself, or a view of it, unless it has to move to another space."""
    array = _transfers.wrapped(arr)
    return array if space in (None, space_of(array)) else ndarray(array, space=space)


def zeros(shape: Any, dtype: Any = "f32", space: str | None = None, **kwargs: Any) -> ndarray:
    return ndarray(shape=shape, dtype=dtype, space=space, **kwargs)


def empty(shape: Any, dtype: Any = "f32", space: str | None = None, **kwargs: Any) -> ndarray:
    return zeros(shape, dtype, space, **kwargs)


def ones(shape: Any, dtype: Any = "f32", space: str | None = None) -> ndarray:
    result = zeros(shape, dtype, space)
    result[...] = 1.0
    return result


def ones_like(arr: Any, space: str | None = None) -> ndarray:
    result = zeros_like(arr, space)
    result[...] = 1.0
    return result


def zeros_like(arr: Any, space: str | None = None) -> ndarray:
    return _transfers.like(arr, space)


def empty_like(arr: Any, space: str | None = None) -> ndarray:
    return zeros_like(arr, space)


def copy_array(dst: Any, src: Any) -> Any:
    """Copies between any spaces, with any strides, and returns `dst`."""
    target, source = _transfers.output(dst), _transfers.wrapped(src)
    given, wanted = _conversion.own_type(source), _conversion.own_type(target)
    if isinstance(given, np.dtype) and isinstance(wanted, np.dtype):
        fits = np.can_cast(given, wanted, "same_kind")
    else:
        fits = dtype_of(source) == dtype_of(target) or _conversion.holds_packed_bytes(
            source, wanted
        )
    if not fits:
        raise TypeError(
            f"cannot copy {dtype_of(source)} into {dtype_of(target)}: use astype or view"
        )
    _assignment.assign(target, source)
    return dst


def memset_array(dst: Any, value: int) -> Any:
    """Sets every byte, and returns `dst`."""
    target = _transfers.output(dst)
    bytes_of = target.reshape(-1) if target.flags.c_contiguous else target[..., None]
    bytes_of = bytes_of.view(np.uint8)
    if value == 0 and space_of(target) == "cuda":
        _native.zero(raw_view(bytes_of, "u8"))
        _assignment.settle(target)
    else:
        bytes_of[...] = np.uint8(value & 255)
    return dst
