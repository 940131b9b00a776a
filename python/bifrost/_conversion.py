"""From one type to another, with the same result in every space."""

from typing import Any

import numpy as np

import bifrost
from bifrost import _creation, _native
from bifrost._arrays import (
    dtype_of,
    known_type,
    shape_of,
    space_of,
    view_of,
)
from bifrost._host_array import ndarray
from bifrost._transfers import copied, wrapped
from bifrost.DataType import DataType


def is_ours(dtype: Any) -> bool:
    """Whether it is a type that NumPy cannot convert to or from."""
    if (named := known_type(dtype)) is None or named.veclen > 1:
        return False
    return named.is_packed or named.as_numpy_dtype().names is not None


def own_type(array: Any) -> DataType | np.dtype[Any]:
    """Unlike `dtype_of`, it also takes what is none of Bifrost's types."""
    return dtype_of(array) if is_ours(array._tags.packed or array.dtype) else array.dtype


def for_numpy(array: ndarray) -> np.ndarray[Any, Any]:
    """Without the original's habits, such as its lazy conj, unless NumPy lacks the type."""
    return array if isinstance(own_type(array), DataType) else np.asarray(array)


def holds_packed_bytes(source: ndarray, target: DataType | np.dtype[Any]) -> bool:
    """Plain bytes are taken to be packed already: the original has no other way to give them."""
    is_plain = source.dtype.kind in "iu" and source.itemsize == 1 and not source._tags.packed
    return is_plain and isinstance(target, DataType) and target.nbit < 8


def holds_tuples(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, tuple) and not any(isinstance(each, complex) for each in value)


def negate_imaginary(array: ndarray) -> None:
    if array.dtype.kind != "c" and array.dtype.names != ("re", "im"):
        raise TypeError(f"cannot conjugate {dtype_of(array)}: convert it to ci8 first")
    imaginary = view_of(array["im"] if array.dtype.names else array.imag)
    _native.convert(imaginary, imaginary, -1.0)


def _by_engine(array: ndarray, dtype: DataType) -> ndarray:
    result = _creation.from_shape(shape_of(array), dtype, space_of(array), None, 0, None)
    _native.convert(view_of(array), view_of(result), 1.0)
    result.bf.conjugated = array.bf.conjugated
    return result


def _cast(array: Any, dtype: np.dtype[Any]) -> Any:
    return array.astype(dtype)


def _converted_on_device(array: Any, dtype: np.dtype[Any], copy: bool = True) -> ndarray:
    if dtype == array.dtype:
        return copied(array, "cuda") if copy else array
    if any(not each.isnative or each.kind not in "biufc" for each in (array.dtype, dtype)):
        raise TypeError(f"an array in cuda cannot be converted from {array.dtype} to {dtype}")
    if dtype.kind in "fc" and (array.dtype.kind == "c") == (dtype.kind == "c"):
        return _by_engine(array, DataType(dtype))
    if dtype == np.float16:
        return _converted_on_device(_converted_on_device(array, np.dtype(float)), dtype)
    return bifrost._expressions.calls.call(_cast, "astype", (array, dtype), {})  # type: ignore[no-any-return]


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
    if space == "cuda":
        return _converted_on_device(array, stored, kwargs.get("copy", True))
    result: ndarray = np.ndarray.astype(array, stored, *args, **kwargs)  # type: ignore[assignment]
    return result if space == "system" or result is array else copied(result, space)


def from_base(base: Any, space: str | None, dtype: Any) -> ndarray:
    named = None if dtype is None else DataType(dtype)
    if named and isinstance(base, list | tuple) and not named.is_packed:
        stored = named.as_numpy_dtype()
        base = np.array(base, stored) if stored.names is None or holds_tuples(base) else base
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
