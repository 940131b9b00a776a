"""Functions of your own, compiled for wherever their arrays are. docs/arrays.md describes them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, ParamSpec

import numpy as np

from bifrost import _native, _operands
from bifrost._arrays import space_of, view_of
from bifrost._assignment import settle
from bifrost._expressions import calls
from bifrost._expressions.traced import outside_kernels
from bifrost._layout import as_lengths
from bifrost._transfers import output, wrapped
from bifrost.ndarray import ndarray, zeros

__all__ = ["Elementwise", "Fused", "Reduction", "fuse"]

_Parameters = ParamSpec("_Parameters")


def _argument(name: str, value: Any) -> tuple[_native.View, _native.Role]:
    if isinstance(value, int | float | complex | np.generic):
        number = np.asarray(value)
        if number.dtype.kind not in "biufc":
            raise TypeError(f"{name} cannot take {value!r}")
        return view_of(number), _native.Role.NUMBER
    if isinstance(value, np.ma.MaskedArray):
        _operands.as_operand(name, value)
    array = wrapped(value)
    try:
        if _operands.is_conjugated(array) or not array.dtype.isnative:
            native = array.dtype.newbyteorder("=")
            array = _operands.placed(array, space_of(array), native)
        return view_of(array), _native.Role.ARRAY
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None


def _new_results(engine: Any, name: str, inputs: Sequence[Any], *options: Any) -> list[Any]:
    dtypes, shape, space = engine.results([_argument(name, each) for each in inputs], *options)
    with _operands.on_gpu_of(inputs):
        return [zeros(shape, dtype, space) for dtype in dtypes]


def _one_or_all(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _run(engine: Any, name: str, inputs: Sequence[Any], out: Any, *options: Any) -> Any:
    if out is None:
        results = _new_results(engine, name, inputs, *options)
    else:
        results = [output(each) for each in (out if isinstance(out, tuple | list) else [out])]
        if any(map(_operands.is_conjugated, results)):
            raise ValueError(f"{name}: out is a lazy conjugate")
    engine(
        [_argument(name, each) for each in inputs], [view_of(each) for each in results], *options
    )
    settle(*results)
    if out is not None:
        return out
    if results[0].ndim == 0:
        results = [each._as_number() if space_of(each) == "cuda" else each[()] for each in results]
    elif space_of(results[0]) == "system" and not any(isinstance(each, ndarray) for each in inputs):
        results = [each if each.bf.dtype.is_packed else np.asarray(each) for each in results]
    return _one_or_all(results)


class Elementwise:
    """A function of each element, in the language of `map`.

        gain = bf.Elementwise("T x, real(T) g", "T y", "y = g * x")
        power = bf.Elementwise("T x", "real(T) y", {"complex": "y = x.mag2()", "real": "y = x * x"})

    A capital letter is whatever type the call has. `body` may have one text for each type, or kind
    of type, of the first input. `preamble` holds functions and macros.
    """

    def __init__(
        self,
        inputs: str,
        outputs: str,
        body: str | Mapping[str, str],
        preamble: str = "",
        name: str = "elementwise",
    ) -> None:
        self.__name__ = name
        single, several = (body, []) if isinstance(body, str) else ("", list(body.items()))
        if not all(isinstance(types, str) for types, _ in several):
            raise TypeError(f"{name}: the keys of body are text, such as 'f32, f64' or 'complex'")
        self._engine = _native.Elementwise(inputs, outputs, single, several, preamble, name)

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """The output, or a tuple of them. The inputs broadcast."""
        if calls.is_tracing([each for each in inputs if not isinstance(each, list)]):
            return outside_kernels(self, *inputs, out=out)
        return _run(self._engine, self.__name__, inputs, out)

    def _results_for(self, *inputs: Any, out: None) -> Any:
        return _one_or_all(_new_results(self._engine, self.__name__, inputs))


class Reduction:
    """A reduction over any axes, in the language of `map`.

        norm = bf.Reduction("T x", "T y", "x * x", "a + b", "0", finish="y = sqrt(total)")
        span = bf.Reduction("T x", "T low, T high", "x, x",
                            "min(a.low, b.low), max(a.high, b.high)", "INFINITY, -INFINITY")

    `map` makes a state of an element, `combine` one of the states `a` and `b`, and `identity` that
    of no elements. `finish` sets the outputs from the state `total`. `state` is one type, or types
    and names; by default those of the outputs.
    """

    def __init__(
        self,
        inputs: str,
        outputs: str,
        map: str,
        combine: str,
        identity: str | int,
        finish: str = "",
        state: str = "",
        preamble: str = "",
        name: str = "reduction",
    ) -> None:
        self.__name__ = name
        texts = state, map, combine, str(identity), finish, preamble, name
        self._engine = _native.Reduction(inputs, outputs, *texts)

    def __call__(
        self, *inputs: Any, axis: Any = None, keepdims: bool = False, out: Any = None
    ) -> Any:
        """The output, or a tuple of them. The inputs broadcast."""
        if calls.is_tracing([each for each in inputs if not isinstance(each, list)]):
            return outside_kernels(self, *inputs, axis=axis, keepdims=keepdims, out=out)
        axes = None if axis is None else as_lengths(axis)
        return _run(self._engine, self.__name__, inputs, out, axes, bool(keepdims))

    def _results_for(self, *inputs: Any, axis: Any, keepdims: bool, out: None) -> Any:
        axes = None if axis is None else as_lengths(axis)
        return _one_or_all(_new_results(self._engine, self.__name__, inputs, axes, bool(keepdims)))


class Fused(Generic[_Parameters]):
    """What `fuse` gives."""

    def __init__(self, function: Callable[_Parameters, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._name = getattr(function, "__name__", "a fused function")

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        return calls.call(self._function, self._name, args, kwargs)

    def __get__(self, owner: object, kind: type | None = None) -> "Fused[_Parameters]":
        if owner is not None:
            raise TypeError(
                f"{self._name} is fused, so it cannot take self: make it a staticmethod"
            )
        return self

    def count_kernels(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> int:
        """How many kernels such a call is made of, apart from FFTs and the like."""
        return calls.plan_for(self._function, self._name, args, kwargs).program.nkernel


def fuse(function: Callable[_Parameters, Any]) -> Fused[_Parameters]:
    """Turns a function of NumPy's expressions into as few kernels as can be, for any space.

        @bf.fuse
        def softmax(x):
            e = np.exp(x - x.max(axis=-1, keepdims=True))
            return e / e.sum(axis=-1, keepdims=True)

    The function itself runs only once for each kind of arguments, so all else that it reads is
    taken as it was then.
    """
    return Fused(function)
