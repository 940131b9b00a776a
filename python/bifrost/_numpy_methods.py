"""What an array has for NumPy's sake, if its values are not there for NumPy to read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


def _calling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


class NumpyMethods(NDArrayOperatorsMixin):
    """For a class with `__array_ufunc__` and `__array_function__`."""

    all = _calling(np.all)
    any = _calling(np.any)
    argmax = _calling(np.argmax)
    argmin = _calling(np.argmin)
    conjugate = _calling(np.conjugate)
    dot = _calling(np.dot)
    max = _calling(np.max)
    mean = _calling(np.mean)
    min = _calling(np.min)
    prod = _calling(np.prod)
    round = _calling(np.round)
    std = _calling(np.std)
    sum = _calling(np.sum)
    var = _calling(np.var)

    def clip(self: Any, min: Any = None, max: Any = None, **kwargs: Any) -> Any:
        return np.clip(self, min, max, **kwargs)

    def _is_number(self) -> bool:
        """Whether NumPy would have a number here, which `+=` replaces and does not change."""
        raise NotImplementedError

    def _model(self) -> np.ndarray[Any, Any]:
        """The same layout with elements of no size, so NumPy can rearrange it but reads nothing."""
        raise NotImplementedError

    def _like(self, model: np.ndarray[Any, Any]) -> Any:
        raise NotImplementedError

    def transpose(self, *axes: Any) -> Any:
        return self._like(self._model().transpose(*axes))

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        return self._like(self._model().swapaxes(axis1, axis2))

    def squeeze(self, axis: Any = None) -> Any:
        return self._like(self._model().squeeze(axis))

    T = property(transpose)


def _in_place(name: str) -> Callable[..., Any]:
    changing, making = (getattr(NDArrayOperatorsMixin, f"__{i}{name}__") for i in ("i", ""))
    return lambda self, other: (making if self._is_number() else changing)(self, other)


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
BITWISE = ("lshift", "rshift", "and", "or", "xor")
for _name in (*ARITHMETIC, *BITWISE):
    setattr(NumpyMethods, f"__i{_name}__", _in_place(_name))


def _by_model(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *args, **kwargs: a._like(function(a._model(), *args, **kwargs))


def _with_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(each: Any) -> Any:
        return np.empty(0, each.dtype) if isinstance(each, NumpyMethods) else each  # type: ignore[attr-defined]

    return lambda *args: function(*map(stand_in, args))


_MOVING_AXES = (np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims)

WITHOUT_VALUES: dict[Any, Callable[..., Any]] = {
    **{each: _by_model(each) for each in _MOVING_AXES},
    **{each: _with_types(each) for each in (np.result_type, np.iscomplexobj, np.isrealobj)},
    np.reshape: lambda a, shape, order="C": a.reshape(shape, order=order),
    np.ravel: lambda a, order="C": a.ravel(order),
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
}
"""NumPy's functions that give views and descriptions."""


def name_of(function: Any) -> str:
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else str(function.__name__)
