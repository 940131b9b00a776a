"""The array class. Its instances are in memory that the host can read."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import bifrost
from bifrost._arrays import (
    PLAIN,
    ArrayInfo,
    BFarray,
    Tags,
    describe_for_c,
    dtype_of,
    named_type,
    space_of,
)
from bifrost.DataType import DataType


class ArrayMethods:
    """Those of the original, which are the same in every space."""

    _tags: Tags

    @property
    def bf(self) -> ArrayInfo:
        """Has `space`, `dtype`, `native` and `conjugated`."""
        return ArrayInfo(self)

    def copy(self, space: str | None = None, order: str = "C") -> "ndarray":
        """A copy, by default in the same space."""
        if isinstance(space, str) and space in ("C", "F", "A", "K"):
            return self.copy(order=space)
        return bifrost._transfers.copied(self, space or space_of(self), order)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> "ndarray":
        """Like NumPy's, but it also takes Bifrost's names, in which 'i8' has 8 bits."""
        return bifrost._conversion.converted(
            self, named_type(dtype) or np.dtype(dtype), *args, **kwargs
        )

    def conj(self: Any) -> "ndarray":
        """A view with the flag `conjugated` toggled. The stored values stay as they are."""
        # Their own code, as in np.nanvar, means a true conjugate.
        if sys._getframe(1).f_globals.get("__name__", "").startswith(("numpy.", "scipy.")):
            return np.conjugate(self)  # type: ignore[no-any-return]
        is_for_numpy = type(self) is ndarray and self.dtype.kind == "c"
        result: ndarray = self.view(bifrost._conjugates.Conjugate) if is_for_numpy else self.view()
        result.bf.conjugated = not self.bf.conjugated
        return result

    def byteswap(self: Any, inplace: bool = False) -> "ndarray":
        """Swaps the bytes of each component, and toggles the flag `native`."""
        result: ndarray = self if inplace else self.copy()
        if space_of(self) == "cuda":
            nbyte = max(1, dtype_of(self).nbit // 8)
            octets = (
                result[..., None].view(np.uint8).reshape(*self.shape, self.itemsize // nbyte, nbyte)
            )
            octets[...] = octets[..., ::-1].copy()
        else:
            np.asarray(result).byteswap(inplace=True)
        result.bf.native = not self._tags.native
        return result

    def as_BFarray(self) -> BFarray:
        return describe_for_c(self)

    def as_cupy(self) -> Any:
        """A view for CuPy, or from the host's memory a copy."""
        import cupy

        return cupy.asarray(self)

    def as_GPUArray(self) -> Any:
        """A copy for PyCUDA."""
        from pycuda import gpuarray

        return gpuarray.to_gpu(np.asarray(self.copy("system")))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        parts = np.asarray(self.copy("system")), space_of(self), self._tags
        return bifrost._transfers.restored, parts

    def __reduce_ex__(self, protocol: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self.__reduce__()

    def _retype(self, named: DataType | None) -> None:
        tags = self._tags._replace(packed=named if named and named.is_packed else None)
        self._tags = PLAIN if tags == PLAIN else tags


class ndarray(ArrayMethods, np.ndarray[Any, np.dtype[Any]]):  # type: ignore[misc]
    """A NumPy array in system, cuda, cuda_host or cuda_managed memory.

    `base` alone gives a view of it, and with `space` or `dtype` a copy. `shape` gives new memory,
    by default f32 in system, or with `buffer`, which is an address, a view of someone else's.

    Much of NumPy works on one in cuda, and stays there. Anything for which the host would read it
    raises DeviceMemoryError.
    """

    __module__ = "bifrost"
    _tags = PLAIN

    def __new__(
        cls,
        base: Any = None,
        space: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        native: bool | None = None,
        conjugated: bool | None = None,
    ) -> "ndarray":
        if (base is None) == (shape is None) or (shape is None and (buffer is not None or strides)):
            raise ValueError("give either base, or shape with any buffer, offset and strides")
        if shape is None:
            result = bifrost._conversion.from_base(base, space, dtype)
        else:
            result = bifrost._creation.from_shape(shape, dtype, space, buffer, offset, strides)
        if native is not None:
            result.bf.native = native
        if conjugated is not None:
            result.bf.conjugated = conjugated
        return result if cls is ndarray or space_of(result) == "cuda" else result.view(cls)

    def __array_finalize__(self, parent: Any) -> None:
        if parent is not None and (tags := getattr(parent, "_tags", PLAIN)) is not PLAIN:
            self._tags = tags

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        # A subclass would otherwise get arrays of no axes where NumPy gives numbers.
        if array.ndim == 0 and array is not self:
            return array[()]
        return super().__array_wrap__(array, context)

    def __setitem__(self, key: Any, value: Any) -> None:
        # NumPy would misread records, packed bytes and flags, and cannot read cuda memory.
        is_plain = self._tags is PLAIN and self.dtype.names is None
        if is_plain and isinstance(value, np.ndarray):
            is_plain = (
                getattr(value, "_tags", PLAIN) is PLAIN
                and value.dtype.names is None
                and not hasattr(value, "_address")
            )
        if is_plain or isinstance(key, str):
            return super().__setitem__(key, value)
        return bifrost._assignment.assign_on_host(self, key, value)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        """Like NumPy's, but it also takes Bifrost's names, in which 'i8' has 8 bits."""
        dtype = args[0] if args else kwargs.pop("dtype", None)
        if dtype is None:
            return super().view(**kwargs)
        named = named_type(dtype)
        result = super().view(named.as_numpy_dtype() if named else dtype, *args[1:], **kwargs)
        if (
            isinstance(result, ndarray)
            and type(result) is type(self)
            and (named or self._tags.packed)
        ):
            result._retype(named)
        return result

    def squeeze(self, axis: Any = None) -> Any:
        # NumPy's own takes no number from `__array_wrap__`.
        return self.reshape(np.asarray(self).squeeze(axis).shape)

    def tostring(self, order: Any = "C") -> bytes:
        """The name that NumPy once had for `tobytes`."""
        return self.tobytes(order)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if space_of(self) != "cuda_managed":
            raise AttributeError("only arrays in cuda and cuda_managed have a CUDA array interface")
        return bifrost._exchange.cuda_interface(self)
