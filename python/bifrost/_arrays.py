"""What arrays in all spaces share: their tags, and how the engine is shown them."""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np

from bifrost import _native
from bifrost.DataType import DataType

SPACE_CODES = {"auto": 0, "system": 1, "cuda": 2, "cuda_host": 3, "cuda_managed": 4}


class DeviceMemoryError(_native.Error, TypeError):
    """The host was asked to read or write cuda memory."""

    def __init__(
        self,
        message: str = "the host cannot use cuda memory: call .copy('system') or bf.to_host first",
    ) -> None:
        super().__init__(message)


class Tags(NamedTuple):
    """What NumPy does not know of an array. Views inherit it."""

    packed: DataType | None = None
    native: bool = True
    conjugated: bool = False


PLAIN = Tags()


def address_of(array: Any) -> int:
    return int(array.ctypes.data)


class HostMemory:
    """Someone else's, for NumPy. It keeps the owner alive."""

    def __init__(self, owner: object, space: str, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.space = space
        self.__array_interface__ = interface


def space_of(array: Any) -> str:
    """The memory knows, and no tag does, since NumPy hands those on to new arrays too."""
    if hasattr(array, "_address"):
        return "cuda"
    while (array := getattr(array, "base", None)) is not None:
        if isinstance(array, _native.Region | HostMemory):
            return array.space
    return "system"


_type_of_numpy = functools.lru_cache(maxsize=256)(DataType)


def known_type(dtype: Any) -> DataType | None:
    try:
        return dtype if isinstance(dtype, DataType) else _type_of_numpy(dtype)
    except TypeError:
        return None


def dtype_of(array: Any) -> DataType:
    packed: DataType | None = getattr(array, "_tags", PLAIN).packed
    if packed is not None and array.dtype == packed.as_numpy_dtype():
        return packed
    return _type_of_numpy(array.dtype)


def shape_of(array: Any) -> tuple[int, ...]:
    """With a packed type counted in elements, not bytes."""
    dtype = dtype_of(array)
    shape: tuple[int, ...] = array.shape
    return (*shape[:-1], shape[-1] * 8 // dtype.itemsize_bits) if dtype.is_packed else shape


class ArrayInfo:
    """The attribute `bf` of an array."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    def __repr__(self) -> str:
        names = ("space", "dtype", "native", "conjugated")
        return f"ArrayInfo({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    @property
    def space(self) -> str:
        return space_of(self._array)

    @property
    def dtype(self) -> DataType:
        return dtype_of(self._array)

    @property
    def native(self) -> bool:
        return bool(getattr(self._array, "_tags", PLAIN).native and self._array.dtype.isnative)

    @native.setter
    def native(self, native: bool) -> None:
        self._array._tags = self._array._tags._replace(native=bool(native))

    @property
    def conjugated(self) -> bool:
        return bool(self._array._tags.conjugated)

    @conjugated.setter
    def conjugated(self, conjugated: bool) -> None:
        self._array._tags = self._array._tags._replace(conjugated=bool(conjugated))


def raw_view(array: Any, type_name: str) -> _native.View:
    """The array for the engine, as that type, whatever its tags say."""
    space = space_of(array)
    if space != "cuda":
        return _native.View.of_buffer(array, type_name, space)
    return _native.View.of_address(
        array, array._address, type_name, array.shape, array.strides, array._writable
    )


def components(array: Any) -> Any:
    """An array of vectors, with their entries as a last axis."""
    return array[..., None].view(array.dtype[0])


def view_of(array: Any) -> _native.View:
    """The array's values, for an operation."""
    dtype = dtype_of(array)
    if dtype.nbit > 8 and not ArrayInfo(array).native:
        raise ValueError("the array is not in this machine's byte order: swap its bytes first")
    if dtype.veclen > 1:
        return view_of(components(array))
    return raw_view(array, str(dtype))


class BFarray(ctypes.Structure):
    """An array for C code, as in the original's array.h. Strides are in bytes."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("space", ctypes.c_int),
        ("dtype", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_long * 8),
        ("strides", ctypes.c_long * 8),
        ("immutable", ctypes.c_int),
        ("big_endian", ctypes.c_int),
        ("conjugated", ctypes.c_int),
    )


def describe_for_c(array: Any) -> BFarray:
    info = ArrayInfo(array)
    shape, strides = (shape_of(array), array.strides) if array.ndim else ((1,), (array.itemsize,))
    codes = SPACE_CODES[info.space], info.dtype.as_BFdtype()
    flags = not array.flags.writeable, info.native != np.little_endian, info.conjugated
    return BFarray(address_of(array), *codes, len(shape), shape, strides, *flags)


def named_type(dtype: Any) -> DataType | None:
    """For `view` and `astype`, which NumPy's users call too. Nothing if it is for NumPy."""
    if isinstance(dtype, DataType):
        return dtype
    if not isinstance(dtype, str) or (named := known_type(dtype)) is None:
        return None
    if named.is_packed and named.is_real:
        raise TypeError(
            f"{dtype!r} counts bytes in NumPy and bits in Bifrost: "
            f"say np.{np.dtype(dtype).name} or DataType({dtype!r})"
        )
    return named
