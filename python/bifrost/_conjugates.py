"""Lazy conjugates on the host, for NumPy."""

from typing import Any

import numpy as np

from bifrost import _device_functions
from bifrost._expressions import functions, trees
from bifrost._host_array import ndarray


def _is_lazy(value: Any) -> bool:
    return type(value) is Conjugate and value._tags.conjugated and value.dtype.kind == "c"


def _stored(value: Any) -> Any:
    if type(value) is not Conjugate:
        return value
    plain = np.ndarray.view(value, ndarray)
    plain.bf.conjugated = False
    return plain


def _meant(value: Any) -> Any:
    return np.conjugate(_stored(value)) if _is_lazy(value) else _stored(value)


class Conjugate(ndarray):
    """Heeds its flag wherever an array in cuda would, so `z * z.conj()` is the same in both."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        outs = kwargs.get("out", ())
        if method == "at" and _is_lazy(inputs[0]):
            raise TypeError(f"{ufunc.__name__}.at cannot change a lazy conjugate")
        named = trees.mapped(_meant, kwargs)
        result = getattr(ufunc, method)(*map(_meant, inputs), **named)
        for out, values in zip(outs, named.get("out", ()), strict=True):
            if _is_lazy(out):
                np.conjugate(values, out=_stored(out))
        return outs[0] if len(outs) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        only_reads = function in functions.FUSABLE or function in _device_functions.ON_DEVICE
        if not only_reads or kwargs.get("out") is not None:
            return super().__array_function__(function, types, args, kwargs)
        return function(*trees.mapped(_meant, args), **trees.mapped(_meant, kwargs))

    @property
    def imag(self) -> Any:
        return _meant(self).imag

    @imag.setter
    def imag(self, value: Any) -> None:
        _stored(self).imag = np.negative(value) if _is_lazy(self) else value
