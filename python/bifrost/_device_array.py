"""Arrays in cuda memory."""

import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

import bifrost
from bifrost import _layout
from bifrost._arrays import DeviceMemoryError, Tags, dtype_of, named_type
from bifrost._host_array import ArrayMethods, ndarray
from bifrost._layout import Lengths
from bifrost._numpy_methods import NumpyMethods


class _Flags(SimpleNamespace):
    def __getitem__(self, key: str) -> bool:
        name = {"C": "C_CONTIGUOUS", "F": "F_CONTIGUOUS", "W": "WRITEABLE"}.get(key, key)
        return bool(vars(self)[name.lower()])


def _lengths_from(arguments: tuple[Any, ...]) -> Lengths:
    return _layout.as_lengths(arguments[0] if len(arguments) == 1 else arguments)


def _assign_under_mask(array: Any, key: Any, value: Any) -> None:
    array[tuple(slice(None) if each is None else each for each in key)] = value


class DeviceArray(ArrayMethods, NumpyMethods):
    """Passes `isinstance` as an `ndarray`, but is none to NumPy's C code.

    That code reads the memory of any true subclass without asking, as in `np.asarray(a).sum()`,
    which for a GPU's memory would end the process.
    """

    def __init__(
        self,
        base: object,
        address: int,
        dtype: np.dtype[Any],
        shape: Lengths,
        strides: Lengths,
        writable: bool,
        tags: Tags,
    ) -> None:
        self.base = base
        self._dtype = dtype
        self._strides = strides
        self._address = address
        self._shape = shape
        self._writable = writable
        self._tags = tags
        self._stands_for_number = False

    def _as_number(self) -> Any:
        self._stands_for_number = True
        return self

    def _is_number(self) -> bool:
        return self._stands_for_number

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return ndarray

    def _seen_as(self, shape: Lengths, strides: Lengths, offset: int = 0, dtype: Any = None) -> Any:
        dtype = self.dtype if dtype is None else dtype
        return DeviceArray(
            self.base, self._address + offset, dtype, shape, strides, self._writable, self._tags
        )

    @property
    def shape(self) -> Lengths:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        new = _layout.completed(_layout.as_lengths(shape), self.size)
        strides = _layout.reshaped_strides(self._shape, self.strides, new, self.itemsize)
        if strides is None:
            raise AttributeError("that shape takes a copy: use reshape")
        self._shape, self._strides = new, strides

    @property
    def strides(self) -> Lengths:
        return self._strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        vars(self).update(vars(self.view(np.dtype(dtype))))

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def flags(self) -> _Flags:
        in_c_order = _layout.is_dense(self._shape, self.strides, self.itemsize)
        in_f_order = _layout.is_dense(self._shape[::-1], self.strides[::-1], self.itemsize)
        return _Flags(
            c_contiguous=in_c_order,
            contiguous=in_c_order,
            f_contiguous=in_f_order,
            writeable=self._writable,
            owndata=False,
        )

    @property
    def ctypes(self) -> SimpleNamespace:
        return SimpleNamespace(data=self._address)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array of no axes has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _part(self, key: Any) -> Any:
        if isinstance(key, str):
            if self.dtype.fields is None:
                raise IndexError(f"{self.dtype} has no field '{key}'")
            dtype, offset = self.dtype.fields[key][:2]
            return self._seen_as(self._shape, self.strides, offset, dtype)
        offset, shape, strides = _layout.indexed(self._shape, self.strides, key)
        return self._seen_as(shape, strides, offset)

    def __getitem__(self, key: Any) -> Any:
        part = self._part(key)
        if part.ndim == 0 and not any(
            item is ... for item in (key if isinstance(key, tuple) else [key])
        ):
            # As NumPy's number would, it keeps its value when the array changes.
            return part.copy()._as_number()
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, DeviceArray) and each.dtype.kind == "b" for each in items):
            # A slice cannot be an argument, and the only ones that a mask goes with are whole.
            own = tuple(
                None if isinstance(each, slice) and each == slice(None) else each for each in items
            )
            if any(each is None for each in items) or any(isinstance(each, slice) for each in own):
                raise IndexError("in cuda memory, a mask goes only with : and ...")
            bifrost._expressions.calls.call(
                _assign_under_mask, "assignment", (self, own, value), {}
            )
        else:
            bifrost._assignment.assign(self._part(key), value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        if order == "F":
            return self.T.reshape(_lengths_from(shape)[::-1]).T
        if order != "C":
            raise ValueError(f"the order is {order!r}, but in cuda memory must be 'C' or 'F'")
        new = _layout.completed(_lengths_from(shape), self.size)
        strides = _layout.reshaped_strides(self._shape, self.strides, new, self.itemsize)
        return self.copy().reshape(new) if strides is None else self._seen_as(new, strides)

    def ravel(self, order: str = "C") -> Any:
        flat = self.reshape(-1, order=order)
        return flat if flat.flags.c_contiguous else flat.copy()

    def flatten(self, order: str = "C") -> Any:
        return self.reshape(-1, order=order).copy()

    def _model(self) -> np.ndarray[Any, Any]:
        return np.lib.stride_tricks.as_strided(np.empty(0, np.dtype([])), self._shape, self.strides)

    def _like(self, model: np.ndarray[Any, Any]) -> Any:
        return self._seen_as(model.shape, model.strides)

    def view(self, dtype: Any = None) -> Any:
        if dtype is None or dtype is ndarray:
            return self._seen_as(self._shape, self.strides)
        if isinstance(dtype, type) and issubclass(dtype, np.ndarray):
            raise DeviceMemoryError
        named = named_type(dtype)
        dtype = named.as_numpy_dtype() if named else np.dtype(dtype)
        shape, strides = self._shape, self.strides
        if dtype.itemsize != self.itemsize:
            if (
                not shape
                or (shape[-1] > 1 and strides[-1] != self.itemsize)
                or shape[-1] * self.itemsize % dtype.itemsize
            ):
                raise ValueError(f"the last axis is not a contiguous run of whole {dtype} elements")
            shape = (*shape[:-1], shape[-1] * self.itemsize // dtype.itemsize)
            strides = (*strides[:-1], dtype.itemsize)
        result = self._seen_as(shape, strides, 0, dtype)
        result._retype(named)
        return result

    @property
    def real(self) -> Any:
        return (
            self[..., None].view(dtype_of(self).as_real())[..., 0]
            if self.dtype.kind == "c"
            else self
        )

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        if self.dtype.kind != "c":
            return bifrost.zeros_like(self)
        if self._tags.conjugated:
            return np.positive(self).imag
        return self[..., None].view(dtype_of(self).as_real())[..., 1]

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c" or self._tags.conjugated:
            raise TypeError("a real array or a lazy conjugate has no imaginary part to set")
        self.imag[...] = value

    def __format__(self, spec: str) -> str:
        return format(bifrost.to_host(self), spec) if spec else str(self)

    def __repr__(self) -> str:
        return repr(self.copy("system"))[:-1] + ", space='cuda')"

    def __str__(self) -> str:
        return str(self.copy("system"))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return bifrost._exchange.cuda_interface(self)

    def __dlpack__(self, **request: Any) -> Any:
        return bifrost._exchange.export_dlpack(self, **request)

    def __dlpack_device__(self) -> tuple[int, int]:
        return bifrost._exchange.dlpack_device(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return bifrost._device_functions.dispatch_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return bifrost._device_functions.dispatch_function(function, args, kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise DeviceMemoryError

    __array__ = __bool__ = __bytes__ = __complex__ = __float__ = __int__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(ndarray, name) and not name.startswith("_"):
            raise DeviceMemoryError(
                f"'{name}' needs the host's memory, but the array is in cuda: call "
                ".copy('system') first"
            )
        raise AttributeError(f"an array in cuda memory has no attribute '{name}'")
