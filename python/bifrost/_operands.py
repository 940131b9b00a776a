"""The arguments of functions that work wherever their arrays are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bifrost import _creation, _native
from bifrost._arrays import (
    PLAIN,
    DeviceMemoryError,
    HostMemory,
    address_of,
    dtype_of,
    known_type,
    space_of,
    view_of,
)
from bifrost._device_array import DeviceArray
from bifrost._layout import Lengths
from bifrost._transfers import wrapped
from bifrost.ndarray import asarray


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


def only_space(function: str, arrays: Sequence[Any]) -> str:
    """Where a kernel on them runs. Nothing is copied, so they must all be there."""
    space = common_space(*arrays)
    on_host = any(space_of(each) in ("system", "cuda_host") for each in arrays)
    if on_host and space == "cuda":
        raise DeviceMemoryError(
            f"{function} has arrays both in cuda and on the host, where lists are too: call "
            "bf.asarray(x, 'cuda') or bf.to_host(x) first"
        )
    return "system" if on_host else space


def as_operand(function: str, value: Any) -> Any:
    """One of NumPy's arrays or of ours, whose elements a kernel can take."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{function} would ignore the mask of a masked array: fill it first")
    array = value if isinstance(value, np.ndarray) else wrapped(value)
    if isinstance(value, list):
        array = np.asarray(array)
    if array.dtype.kind == "O":
        raise TypeError(f"{function} takes arrays and numbers, not {type(value).__name__}")
    named = known_type(array.dtype) and dtype_of(array)
    if not named or named.veclen > 1 or named.is_packed:
        raise TypeError(f"{function} cannot take {named or array.dtype}: convert it with astype")
    tags = getattr(array, "_tags", PLAIN)
    if not tags.native or (space_of(array) == "cuda" and not array.dtype.isnative):
        raise ValueError(f"{function}: an array is not in this machine's byte order")
    return array


def is_conjugated(array: Any) -> bool:
    return bool(getattr(array, "_tags", PLAIN).conjugated and dtype_of(array).is_complex)


def bare(array: Any, space: str) -> Any:
    """The stored values, with no flags, as work in that space takes them."""
    if space == "cuda" and space_of(array) == "cuda_managed":
        layout = array.dtype, array.shape, array.strides, array.flags.writeable
        return DeviceArray(array, address_of(array), *layout, PLAIN)
    if space != "cuda":
        return np.asarray(array, array.dtype.newbyteorder("="))
    if array._tags is not PLAIN:
        array = array.view()
        array._tags = PLAIN
    return array


def _unread(array: Any) -> Any:
    layout = {"shape": array.shape, "strides": array.strides, "typestr": f"|V{array.itemsize}"}
    interface = {"version": 3, "data": (address_of(array), True), **layout}
    return np.asarray(HostMemory(array, "system", interface))


def overlap(first: Any, second: Any) -> bool:
    """Whether they share an element, or may. Only their addresses are looked at."""
    if first.size == 0 or second.size == 0:
        return False
    try:
        return bool(np.shares_memory(_unread(first), _unread(second), 1000))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def zeros(shape: Lengths, dtype: Any, space: str) -> Any:
    if space == "system":
        return np.zeros(shape, dtype)
    return _creation.allocated(shape, np.dtype(dtype), space)


def empty(shape: Lengths, dtype: Any, space: str) -> Any:
    return np.empty(shape, dtype) if space == "system" else zeros(shape, dtype, space)


@contextmanager
def on_gpu_of(values: Sequence[Any]) -> Iterator[None]:
    """New arrays then lie beside the first of them that is on a GPU."""
    arrays = (each for each in values if hasattr(each, "_address") and each.size)
    first = next(arrays, None)
    first = first if first is not None and _native.gpu_count() > 1 else None
    before = _native.current_gpu()
    if first is not None:
        _native.set_gpu(view_of(first).gpu)
    try:
        yield
    finally:
        if first is not None:
            _native.set_gpu(before)


def placed(array: Any, space: str, dtype: Any) -> Any:
    """With that type, and with the values that its flags stand for."""
    if array.bf.conjugated:
        # Unlike a conversion, assignment heeds the flag.
        plain = wrapped(zeros(array.shape, dtype, space))
        plain[...] = array
        return plain
    if array.dtype != np.dtype(dtype):
        array = array.astype(np.dtype(dtype))
    return asarray(array, space)
