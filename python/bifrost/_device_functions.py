"""How NumPy's functions reach arrays in cuda, and those of them that no one kernel holds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bifrost import _device_fft, _native, _operands
from bifrost._arrays import DeviceMemoryError, view_of
from bifrost._assignment import settle
from bifrost._expressions import calls, functions, traced, ufuncs
from bifrost._layout import as_lengths
from bifrost._numpy_methods import WITHOUT_VALUES, name_of
from bifrost._transfers import broadcast


def _unsupported(name: str) -> DeviceMemoryError:
    return DeviceMemoryError(
        f"{name} has no kernel for arrays in cuda: call bf.to_host first, or .as_cupy() to "
        "use CuPy's"
    )


def _as_numbers(values: Sequence[Any]) -> list[Any]:
    """A host array of no axes is a number, which is no copy."""
    return [each[()] if type(each) is np.ndarray and each.ndim == 0 else each for each in values]


def _as_arrays(values: Sequence[Any]) -> list[Any]:
    return [list(each) if isinstance(each, tuple) else each for each in values]


def dispatch_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: Any) -> Any:
    if calls.is_tracing([each for each in inputs if not isinstance(each, list)]):
        raise TypeError(traced.CAPTURED_ARRAY)
    if ufunc is np.matmul and method == "__call__":
        return matmul(*inputs, **kwargs)
    if ufunc not in ufuncs.SUPPORTED:
        raise _unsupported(f"the ufunc {ufunc.__name__}")
    function = ufunc if method == "__call__" else getattr(ufunc, method)
    return calls.call(function, ufunc.__name__, _as_numbers(_as_arrays(inputs)), kwargs)


def dispatch_function(function: Any, args: Any, kwargs: Any) -> Any:
    if function in functions.FUSABLE:
        return calls.call(function, function.__name__, _as_numbers(args), kwargs)
    if function not in ON_DEVICE and function not in WITHOUT_VALUES:
        raise _unsupported(name_of(function))
    with _operands.on_gpu_of(
        [each for arg in args for each in (arg if isinstance(arg, list) else [arg])]
    ):
        return (ON_DEVICE.get(function) or WITHOUT_VALUES[function])(*args, **kwargs)


def _on_device(function: str, *values: Any) -> list[Any]:
    arrays = [_operands.as_operand(function, each) for each in values]
    _operands.only_space(function, arrays)
    return arrays


def _product_of_integers(a: Any, b: Any) -> Any:
    terms = a[..., :, None, :] * b.swapaxes(-1, -2)[..., None, :, :]
    return terms.sum(axis=-1, dtype=terms.dtype)


def matmul(first: Any, second: Any, out: Any = None) -> Any:
    a, b = _on_device("matmul", first, second)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("matmul: an operand has no axes")
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"matmul: the shapes {first.shape} and {second.shape} do not fit")
    dtype = np.result_type(a.dtype, b.dtype)
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    with _operands.on_gpu_of([a]):
        if dtype.kind in "fc" and dtype != np.float16:
            a, b = (_operands.placed(each, "cuda", dtype) for each in (a, b))
            result = _operands.zeros(shape, dtype, "cuda")
            if a.size and b.size:
                _native.matmul(view_of(a), view_of(b), view_of(result), 1, 0, False, False)
        else:
            result = calls.call(_product_of_integers, "matmul", (a, b), {})
    settle(result)
    dropped = [axis for axis, each in ((-2, first), (-1, second)) if each.ndim == 1]
    result = result.squeeze(tuple(dropped))
    return (
        result
        if out is None
        else np.multiply(result, True, out=out)
        if dtype.kind == "b"
        else np.positive(result, out=out)
    )


def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if b.ndim > 2:
        raise _unsupported("numpy.dot with more than two axes in its second array")
    return matmul(a, b)


def _inner_product(a: Any, b: Any) -> Any:
    terms = (np.conjugate(a) if a.dtype.kind == "c" else a) * b
    return terms.sum(dtype=terms.dtype)


def vdot(a: Any, b: Any) -> Any:
    a, b = _on_device("vdot", a, b)
    if a.size != b.size:
        raise ValueError(f"vdot: the sizes {a.size} and {b.size} differ")
    return calls.call(_inner_product, "vdot", (a.ravel(), b.ravel()), {})


def outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(*(each.ravel() for each in _on_device("outer", a, b)))


def _checked_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, part)


def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    parts = _on_device("concatenate", *arrays)
    parts = [each.ravel() for each in parts] if axis is None else parts
    axis = _checked_axis(axis or 0, parts[0].ndim)
    if len({(each.ndim, each.shape[:axis], each.shape[axis + 1 :]) for each in parts}) > 1:
        raise ValueError(f"concatenate: the shapes {[each.shape for each in parts]} do not fit")
    shape = list(parts[0].shape)
    shape[axis] = sum(each.shape[axis] for each in parts)
    result = _operands.zeros(tuple(shape), np.result_type(*(each.dtype for each in parts)), "cuda")
    start = 0
    for each in parts:
        result[_along(axis, slice(start, start := start + each.shape[axis]))] = each
    return result


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return concatenate([np.expand_dims(each, axis) for each in arrays], axis)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    result = a
    for count, each in np.broadcast(shift, axis):
        each = _checked_axis(each, a.ndim)
        cut = -int(count) % max(1, a.shape[each])
        halves = [result[_along(each, part)] for part in (slice(cut, None), slice(cut))]
        result = concatenate(halves, each)
    return a.copy() if result is a else result


def _shift(sign: int) -> Callable[..., Any]:
    def shifted(x: Any, axes: Any = None) -> Any:
        chosen = range(x.ndim) if axes is None else as_lengths(axes)
        return roll(x, [sign * (x.shape[axis] // 2) for axis in chosen], list(chosen))

    return shifted


def flip(m: Any, axis: Any = None) -> Any:
    for each in range(m.ndim) if axis is None else as_lengths(axis):
        m = m[_along(_checked_axis(each, m.ndim), slice(None, None, -1))]
    return m


def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"diff: the order is {n}")
    axis = _checked_axis(axis, a.ndim)
    for _ in range(n):
        later, earlier = a[_along(axis, slice(1, None))], a[_along(axis, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


def broadcast_to(array: Any, shape: Any) -> Any:
    lengths = as_lengths(shape)
    if array.ndim > len(lengths):
        raise ValueError(f"the shape {array.shape} cannot be broadcast to {lengths}")
    result = broadcast(array, lengths)
    result._writable = False
    return result


ON_DEVICE: dict[Any, Callable[..., Any]] = {
    **{
        getattr(np, each.__name__): each
        for each in (dot, vdot, outer, concatenate, stack, roll, flip, diff, broadcast_to)
    },
    np.fft.fftshift: _shift(1),
    np.fft.ifftshift: _shift(-1),
    **_device_fft.TRANSFORMS,
}
