"""Copies and conversions, within a space and between two."""

from typing import Any

import numpy as np

from bifrost import _creation, _exchange, _native
from bifrost._arrays import PLAIN, Tags, components, dtype_of, raw_view, shape_of, space_of, view_of
from bifrost._device_array import DeviceArray
from bifrost._host_array import ndarray
from bifrost.DataType import DataType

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
    if (
        array.itemsize not in (1, 2, 4, 8, 16)
        or array.dtype.names == ("f0",)
        or (array.dtype.names or ())[:2] == ("f0", "f1")
    ):
        return _byte_view(components(array))
    return raw_view(array, "cf64" if array.itemsize == 16 else f"u{8 * array.itemsize}")


def _broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    while array.ndim > len(shape) and array.shape[0] == 1:
        array = array[0, ...]
    if type(array) is DeviceArray:
        return array._like(np.broadcast_to(array._model(), shape))
    return np.broadcast_to(array, shape, subok=True)


def _copy_same_type(target: Any, source: Any) -> None:
    if not target.flags.writeable:
        raise ValueError("the destination is read-only")
    to_gpu, from_gpu = type(target) is DeviceArray, type(source) is DeviceArray
    is_even = (
        source.flags.c_contiguous and target.flags.c_contiguous and source.dtype.kind in "iufcV"
    )
    if not (to_gpu or from_gpu) and (
        target.nbytes < _LEAST_ENGINE_NBYTE
        or not is_even
        or (source.dtype.kind == "V" and source.itemsize > 2)
    ):
        return np.copyto(np.asarray(target), np.asarray(source))
    dtype_of(source)
    if not from_gpu and (
        any(stride % source.itemsize for stride in source.strides)
        or (to_gpu and source.size < target.size)
    ):
        source = copied(
            np.ascontiguousarray(source).reshape(source.shape).view(ndarray), space_of(target)
        )
    if source.shape != target.shape:
        source = _broadcast(source, target.shape)
    return _native.copy(_byte_view(source), _byte_view(target))


def own_type(array: Any) -> DataType | np.dtype[Any]:
    """Unlike `dtype_of`, it also takes what is none of Bifrost's types."""
    return dtype_of(array) if is_ours(array._tags.packed or array.dtype) else array.dtype


def holds_packed_bytes(source: ndarray, target: DataType | np.dtype[Any]) -> bool:
    """Plain bytes are taken to be packed already: the original has no other way to give them."""
    is_plain = source.dtype.kind in "iu" and source.itemsize == 1 and not source._tags.packed
    return is_plain and isinstance(target, DataType) and target.nbit < 8


def negate_imaginary(array: ndarray) -> None:
    if array.dtype.kind != "c" and array.dtype.names != ("re", "im"):
        raise TypeError(f"cannot conjugate {dtype_of(array)}: convert it to ci8 first")
    imaginary = view_of(array["im"] if array.dtype.names else array.imag)
    _native.convert(imaginary, imaginary, -1.0)


def _ready_for(target: Any, value: Any) -> ndarray:
    """`value` in the type of `target`."""
    wanted = own_type(target)
    is_filler = isinstance(wanted, DataType) and isinstance(value, int | np.integer)
    if is_filler or (target.dtype.names and _holds_tuples(value)):
        return (
            np.array(value).astype(target.dtype).view(ndarray)
            if is_filler
            else np.array(value, target.dtype).view(ndarray)
        )
    source = wrapped(value)
    if source._tags.conjugated and not target._tags.conjugated and dtype_of(source).is_complex:
        source = source.copy()
        source.bf.conjugated = False
        negate_imaginary(source)
    if holds_packed_bytes(source, wanted):
        return source.view(target.dtype)  # type: ignore[no-any-return]
    if own_type(source) == wanted:
        return source
    if target._tags.packed and not source._tags.packed:
        source = _broadcast(source, shape_of(target))
    return converted(source, wanted)


def _holds_tuples(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, tuple) and not any(isinstance(each, complex) for each in value)


def settle(target: Any) -> None:
    """Another thread may use an array as soon as it has been filled. A ring sees to that itself."""
    if type(target) is DeviceArray and not getattr(target.base, "is_span", False):
        _native.synchronize()


def assign(target: Any, value: Any) -> None:
    """What `target[...] = value` does, in any spaces."""
    _copy_same_type(target, _ready_for(target, value))
    settle(target)


def assign_on_host(target: ndarray, key: Any, value: Any) -> None:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, list | np.ndarray | bool) for item in items):
        part = target[key]
        assign(part, value)
        np.ndarray.__setitem__(target, key, part)
    else:
        # With dots, even a single element is a view.
        assign(target[items if any(item is ... for item in items) else (*items, ...)], value)


def copied(array: Any, space: str, order: Any = "C") -> ndarray:
    if space == "system" and type(array) is not DeviceArray:
        return np.ndarray.copy(array, order)  # type: ignore[no-any-return]
    if order == "F":
        return copied(array.T, space).T
    result = _creation.allocated(array.shape, array.dtype, space, array._tags)
    _copy_same_type(result, array)
    return result


def restored(values: np.ndarray[Any, Any], space: str, tags: Tags) -> ndarray:
    array = values.view(ndarray)
    array._tags = tags
    return array if space == "system" else copied(array, space)


def is_ours(dtype: Any) -> bool:
    """Whether it is a type that NumPy cannot convert to or from."""
    try:
        named = DataType(dtype)
    except TypeError:
        return False
    return named.veclen == 1 and (named.is_packed or named.as_numpy_dtype().names is not None)


def _by_engine(array: ndarray, dtype: DataType) -> ndarray:
    result = _creation.from_shape(shape_of(array), dtype, space_of(array), None, 0, None)
    _native.convert(view_of(array), view_of(result), 1.0)
    result.bf.conjugated = array.bf.conjugated
    return result


def converted(array: Any, dtype: DataType | np.dtype[Any], *args: Any, **kwargs: Any) -> ndarray:
    """In the same space, and with the same result in each."""
    space = space_of(array)
    stored = dtype.as_numpy_dtype() if isinstance(dtype, DataType) else dtype
    own = array._tags.packed or array.dtype
    if (is_ours(own) or is_ours(dtype)) and DataType(own) != dtype:
        wanted = DataType(dtype)
        if dtype_of(array).is_complex == wanted.is_complex:
            return _by_engine(array, wanted)
        if is_ours(own):
            return converted(_by_engine(array, dtype_of(array).as_floating_point()), dtype)
        return _by_engine(converted(array, wanted.as_floating_point()), wanted)
    if (
        space == "cuda"
        and stored.kind in "fc"
        and (array.dtype.kind == "c") == (stored.kind == "c")
    ):
        return _by_engine(array, DataType(stored))
    on_host = copied(array, "system") if space == "cuda" else array
    result: ndarray = np.ndarray.astype(on_host, stored, *args, **kwargs)  # type: ignore[assignment]
    return result if space == "system" or result is array else copied(result, space)


def from_base(base: Any, space: str | None, dtype: Any) -> ndarray:
    named = None if dtype is None else DataType(dtype)
    if named and isinstance(base, list | tuple) and not named.is_packed:
        stored = named.as_numpy_dtype()
        base = np.array(base, stored) if stored.names is None or _holds_tuples(base) else base
    array = original = wrapped(base)
    if named and named.is_complex and holds_packed_bytes(array, named):
        array = original = array.view(named)
    elif named and (named != (array._tags.packed or array.dtype) or not array.dtype.isnative):
        array = converted(
            array if array.dtype.isnative else converted(array, array.dtype.newbyteorder("=")),
            named,
        )
    elif space is not None and not array.dtype.isnative:
        array = converted(array, array.dtype.newbyteorder("="))
    space = None if space == "auto" else space
    if space is None and dtype is None:
        return array.view()  # type: ignore[no-any-return]
    wanted = space_of(array) if space is None else _creation.checked_space(space)
    return array if array is not original and wanted == space_of(array) else copied(array, wanted)


def for_numpy(array: ndarray) -> np.ndarray[Any, Any]:
    """Without the original's habits, such as its lazy conj, unless NumPy lacks the type."""
    return array if isinstance(own_type(array), DataType) else np.asarray(array)


def like(array: Any, space: str | None) -> ndarray:
    array = wrapped(array)
    return _creation.allocated(
        array.shape, array.dtype, space or space_of(array), getattr(array, "_tags", PLAIN)
    )
