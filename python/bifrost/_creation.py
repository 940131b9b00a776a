"""Arrays on new memory, on the engine's, or at an address."""

import ctypes
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from bifrost import _layout, _native
from bifrost._arrays import PLAIN, SPACE_CODES, HostMemory, Tags
from bifrost._device_array import DeviceArray
from bifrost._host_array import ndarray
from bifrost._layout import Lengths
from bifrost.DataType import DataType

_new_host_array: Any = np.ndarray.__new__


def checked_space(space: object) -> str:
    if (name := str(space)) not in SPACE_CODES or name == "auto":
        raise ValueError(
            f"there is no memory space {space!r}: use system, cuda, cuda_host or cuda_managed"
        )
    return name


def on_region(
    region: _native.Region,
    dtype: np.dtype[Any],
    shape: Lengths,
    strides: Lengths,
    packed: DataType | None = None,
) -> ndarray:
    """The array keeps the region's memory alive."""
    tags = PLAIN if packed is None else Tags(packed)
    if region.space == "cuda":
        layout = dtype, shape, strides
        return cast(ndarray, DeviceArray(region, region.address, *layout, region.writable, tags))
    array: ndarray = _new_host_array(ndarray, shape, dtype, region, 0, strides)
    array._tags = tags
    return array


def maker(
    space: str, dtype: np.dtype[Any], shape: Lengths, strides: Lengths, packed: DataType | None
) -> Callable[[_native.Region], ndarray]:
    """`on_region` for many regions of that space."""
    if space != "cuda" and packed is None:
        return lambda region: _new_host_array(ndarray, shape, dtype, region, 0, strides)
    return lambda region: on_region(region, dtype, shape, strides, packed)


def allocated(shape: Lengths, dtype: np.dtype[Any], space: str, tags: Tags = PLAIN) -> ndarray:
    """Zeros."""
    if any(length < 0 for length in shape):
        raise ValueError(f"the shape {shape} has a negative length")
    if dtype.hasobject:
        raise TypeError("an array of Python objects can be neither allocated nor moved")
    region = _native.allocate(min(math.prod(shape) * dtype.itemsize, 2**62), checked_space(space))
    array = on_region(region, dtype, shape, _layout.dense_strides(shape, dtype.itemsize))
    array._tags = tags
    return array


def at_address(
    owner: object,
    address: int,
    space: str | None,
    dtype: np.dtype[Any],
    shape: Lengths,
    strides: Lengths | None,
    writable: bool = True,
) -> ndarray:
    """Refuses memory that the host or the GPU would fault on. `owner` is kept alive."""
    strides = _layout.dense_strides(shape, dtype.itemsize) if strides is None else strides
    reach = _layout.byte_range(shape, strides, dtype.itemsize)
    if not reach:
        return allocated(shape, dtype, space or "system")
    found = _native.space_of(address + reach[0])
    if _native.space_of(address + reach[-1]) != found:
        raise ValueError(
            f"the shape {shape} runs past the end of the {found} memory at {address:#x}"
        )
    space = found if space is None else checked_space(space)
    # Without a GPU, the host's memory stands in for all the others.
    if (
        _native.gpu_count()
        and found != space
        and found != "cuda_managed"
        and (found, space) != ("cuda_host", "system")
    ):
        raise ValueError(f"address {address:#x} is in {found} memory, not {space}")
    if space == "cuda":
        return cast(ndarray, DeviceArray(owner, address, dtype, shape, strides, writable, PLAIN))
    interface = {
        "version": 3,
        "data": (address, not writable),
        "shape": shape,
        "strides": strides,
        "typestr": f"|V{dtype.itemsize}",
    }
    return np.asarray(HostMemory(owner, space, interface)).view(dtype, ndarray)


def from_shape(
    shape: Any, dtype: Any, space: str | None, buffer: Any, offset: int, strides: Any
) -> ndarray:
    space = None if space == "auto" else space
    named = DataType("f32" if dtype is None else dtype)
    stored = np.dtype(bool) if dtype in (bool, np.bool_) else named.as_numpy_dtype()
    lengths = _layout.stored_shape(_layout.as_lengths(shape), named)
    strides = None if strides is None else _layout.as_lengths(strides)
    if isinstance(buffer, ctypes.c_void_p):
        buffer = buffer.value or 0
    if isinstance(buffer, int | np.integer):
        array = at_address(None, int(buffer) + offset, space, stored, lengths, strides)
    elif buffer is not None:
        if space not in (None, "system"):
            raise ValueError(f"a buffer in {space} must be given as an address")
        array = _new_host_array(ndarray, lengths, stored, buffer, offset, strides)
    elif strides is None:
        array = allocated(lengths, stored, space or "system")
    else:
        reach = _layout.byte_range(lengths, strides, stored.itemsize)
        memory = allocated((len(reach),), np.dtype(np.uint8), space or "system")
        array = at_address(
            memory, memory.ctypes.data - reach.start, memory.bf.space, stored, lengths, strides
        )
    if named.is_packed:
        array._retype(named)
    return array
