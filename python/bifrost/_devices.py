"""For code that is written once, and has its arrays on either device."""

import functools
from collections.abc import Callable
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from bifrost import _operands, device_numpy
from bifrost._arrays import space_of
from bifrost._creation import checked_space
from bifrost._expressions import trees
from bifrost._transfers import wrapped


def _is_on_device(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return space_of(value) == "cuda"
    return hasattr(value, "__cuda_array_interface__") and space_of(wrapped(value)) == "cuda"


def get_array_module(*arrays: Any) -> ModuleType:
    """`bifrost.device_numpy` if any of them is in cuda, or is the name 'cuda'; otherwise NumPy."""
    named = [checked_space(each) for each in arrays if isinstance(each, str)]
    return device_numpy if "cuda" in named or any(map(_is_on_device, arrays)) else np


def to_host(value: Any) -> Any:
    """An array as NumPy's own, or if it has no axes as a number. One in cuda is copied.

    Tuples, lists and dictionaries are gone through, and all else is left as it is.
    """

    def fetched(each: Any) -> Any:
        if not isinstance(each, np.ndarray) and not hasattr(each, "__cuda_array_interface__"):
            return each
        if isinstance(each, np.ndarray) and not hasattr(each, "bf"):
            return each if each.ndim else each[()]
        array = wrapped(each)
        array = array.copy("system") if space_of(array) == "cuda" else array
        if _operands.is_conjugated(array):
            array = _operands.placed(array, "system", array.dtype)
        if array._tags.packed:
            return array
        return np.asarray(array) if array.ndim else np.asarray(array)[()]

    return trees.mapped(fetched, value)


class Twinned:
    """What `with_host_twin` gives."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function

    def __get__(self, owner: object, kind: type | None = None) -> "Twinned":
        return self if owner is None else Twinned(MethodType(self._function, owner))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def on_host(self, *args: Any, **kwargs: Any) -> Any:
        return to_host(self._function(*args, **kwargs))


def with_host_twin(function: Callable[..., Any]) -> Twinned:
    """Gives a function or a method a twin, whose results have been through `to_host`.

    `cloud.density()` then stays where the state is, and `cloud.density.on_host()` is for a plot.
    """
    return Twinned(function)
