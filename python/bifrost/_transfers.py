"""Copies of arrays, within a space and between two."""

from typing import Any

import numpy as np

from bifrost import _creation, _exchange, _native
from bifrost._arrays import (
    PLAIN,
    Tags,
    components,
    dtype_of,
    known_type,
    raw_view,
    space_of,
)
from bifrost._device_array import DeviceArray
from bifrost._host_array import ndarray

# Below this, NumPy has finished before the engine has made its plan.
_LEAST_ENGINE_NBYTE = 1 << 18


def wrapped(source: Any) -> ndarray:
    """`source` if it is one of ours, and otherwise a view of it where that can be."""
    if isinstance(source, ndarray):
        return source
    if not isinstance(source, np.ndarray):
        if (interface := getattr(source, "__cuda_array_interface__", None)) is not None:
            return _exchange.from_cuda_interface(source, interface)
        if hasattr(source, "__dlpack__"):
            return _exchange.from_dlpack(source)
    return np.asarray(source).view(ndarray)


def output(target: Any) -> ndarray:
    """Like `wrapped`, but never a copy, in which a result would be lost."""
    if (
        not isinstance(target, np.ndarray)
        and not hasattr(target, "__cuda_array_interface__")
        and not hasattr(target, "__dlpack__")
    ):
        raise TypeError(f"the output must be an array, not a {type(target).__name__}")
    return wrapped(target)


def _byte_view(array: Any) -> _native.View:
    """For a copy, to which the type is only a size."""
    if dtype_of(array).veclen > 1:
        return _byte_view(components(array))
    return raw_view(array, "cf64" if array.itemsize == 16 else f"u{8 * array.itemsize}")


def broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    while array.ndim > len(shape) and array.shape[0] == 1:
        array = array[0, ...]
    if type(array) is DeviceArray:
        return array._like(np.broadcast_to(array._model(), shape))
    return np.broadcast_to(array, shape, subok=True)


def _suits_engine(target: Any, source: Any) -> bool:
    """For a copy on the host, which NumPy can make too."""
    is_dense = source.flags.c_contiguous and target.flags.c_contiguous
    return bool(target.nbytes >= _LEAST_ENGINE_NBYTE and is_dense and known_type(source.dtype))


def copy_same_type(target: Any, source: Any) -> None:
    if not target.flags.writeable:
        raise ValueError("the destination is read-only")
    to_gpu, from_gpu = type(target) is DeviceArray, type(source) is DeviceArray
    if not (to_gpu or from_gpu or _suits_engine(target, source)):
        return np.copyto(np.asarray(target), np.asarray(source))
    if not from_gpu and any(stride % source.itemsize for stride in source.strides):
        source = copied(source, "system")
    if source.shape != target.shape:
        # What is repeated crosses to the GPU only once.
        is_repeated = to_gpu and not from_gpu and source.size < target.size
        source = broadcast(copied(source, "cuda") if is_repeated else source, target.shape)
    return _native.copy(_byte_view(source), _byte_view(target))


def copied(array: Any, space: str, order: Any = "C") -> ndarray:
    if space == "system" and type(array) is not DeviceArray:
        return np.ndarray.copy(array, order)  # type: ignore[no-any-return]
    if order == "F":
        return copied(array.T, space).T
    result = _creation.allocated(array.shape, array.dtype, space, array._tags)
    copy_same_type(result, array)
    return result


def restored(values: np.ndarray[Any, Any], space: str, tags: Tags) -> ndarray:
    array = values.view(ndarray)
    array._tags = tags
    return array if space == "system" else copied(array, space)


def like(array: Any, space: str | None) -> ndarray:
    array = wrapped(array)
    return _creation.allocated(
        array.shape, array.dtype, space or space_of(array), getattr(array, "_tags", PLAIN)
    )
