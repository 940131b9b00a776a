"""`numpy.fft` for arrays in cuda, on the engine's transforms."""

import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bifrost import _native, _operands
from bifrost._arrays import view_of
from bifrost._assignment import settle
from bifrost._layout import Lengths, as_lengths

_MOST_AXES = 3
_MOST_PLANS = 16


class _Plans(threading.local):
    def __init__(self) -> None:
        self.latest: dict[Any, _native.Fft] = {}


_plans = _Plans()


def _transformed(a: Any, shape: Lengths, dtype: Any, axes: Sequence[int], inverse: bool) -> Any:
    result = _operands.zeros(shape, dtype, "cuda")
    if result.size == 0:
        return result
    source, target = view_of(a), view_of(result)
    key = (source.gpu, a.shape, a.strides, a.dtype, shape, result.dtype, tuple(axes), inverse)
    plan = _plans.latest.pop(key, None) or _native.Fft(source, target, axes, inverse, False)
    _plans.latest[key] = plan
    if len(_plans.latest) > _MOST_PLANS:
        del _plans.latest[next(iter(_plans.latest))]
    plan(source, target)
    return result


def _with_length(shape: Lengths, axis: int, length: int) -> Lengths:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _fitted(a: Any, lengths: dict[int, int]) -> Any:
    """Cut, or padded with zeros."""
    shape = tuple(lengths.get(axis, length) for axis, length in enumerate(a.shape))
    common = tuple(slice(min(both)) for both in zip(shape, a.shape, strict=True))
    if a[common].shape == shape:
        return a[common]
    padded = _operands.zeros(shape, a.dtype, "cuda")
    padded[common] = a[common]
    return padded


def _complex(a: Any, axes: Sequence[int], inverse: bool) -> Any:
    for first in range(0, len(axes), _MOST_AXES):
        a = _transformed(a, a.shape, a.dtype, axes[first : first + _MOST_AXES], inverse)
    return a


def _to_real(a: Any, axes: Sequence[int], length: int) -> Any:
    last = axes[-1]
    a = _complex(a, axes[:-1], True) if len(axes) > 1 else a.copy()
    # NumPy ignores these parts, and cuFFT leaves it open what they do.
    for entry in {0, length // 2 if length % 2 == 0 else 0}:
        a.imag[(*[slice(None)] * last, entry, ...)] = 0
    return _transformed(a, _with_length(a.shape, last, length), a.real.dtype, [last], False)


def _lengths_by_axis(name: str, a: Any, s: Any, axes: Any) -> dict[int, int]:
    lengths = None if s is None else as_lengths(s)
    if axes is None:
        axes = range(a.ndim) if lengths is None else range(-len(lengths), 0)
    chosen = as_lengths(axes)
    if lengths is not None and len(lengths) != len(chosen):
        raise ValueError(f"{name}: there are {len(lengths)} lengths for {len(chosen)} axes")
    result = {}
    for i, axis in enumerate(chosen):
        if not -a.ndim <= axis < a.ndim:
            raise np.exceptions.AxisError(axis, a.ndim)
        own = a.shape[axis]
        if lengths is None and name.startswith("ir") and i + 1 == len(chosen):
            own = 2 * (own - 1)
        length = own if lengths is None or (lengths[i] == -1 and name[-1] != "t") else lengths[i]
        if length < 1:
            raise ValueError(f"{name}: a transform cannot have {length} points")
        result[axis % a.ndim] = length
    if len(result) < len(chosen) or not chosen:
        raise ValueError(f"{name}: the axes {chosen} must be one or more that differ")
    return result


def _transform(name: str, given: Any, s: Any, axes: Any, norm: str | None, out: Any) -> Any:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"{name}: norm is {norm!r}, not 'backward', 'ortho' or 'forward'")
    a = _operands.as_operand(name, given)
    inverse, from_real, to_real = name[0] == "i", name[0] == "r", name.startswith("ir")
    if a.dtype.kind not in ("biuf" if from_real else "biufc"):
        raise TypeError(f"{name} cannot take {a.bf.dtype}: convert it with astype")
    dtype = np.result_type(a.dtype if a.dtype.kind in "fc" else np.float64, np.complex64)
    lengths = _lengths_by_axis(name, a, s, axes)
    *others, last = order = list(lengths)
    half = lengths[last] // 2 + 1
    a = _operands.placed(a, "cuda", np.finfo(dtype).dtype if from_real else dtype)
    a = _fitted(a, lengths | {last: half} if to_real else lengths)
    if to_real:
        result = _to_real(a, order, lengths[last])
    elif from_real:
        result = _transformed(a, _with_length(a.shape, last, half), dtype, [last], False)
        result = _complex(result, others, False)
    else:
        result = _complex(a, order, inverse)
    if norm == "ortho" or inverse != (norm == "forward"):
        scale = math.prod(lengths.values()) ** (-0.5 if norm == "ortho" else -1)
        parts = result[..., None].view(result.real.dtype)
        parts *= scale
    settle(result)
    return result if out is None else np.positive(result, out=out)


def _along_one(name: str) -> Callable[..., Any]:
    def transform(a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
        return _transform(name, a, n, operator.index(axis), norm, out)

    return transform


def _along_several(name: str, usual: Any) -> Callable[..., Any]:
    def transform(
        a: Any, s: Any = None, axes: Any = usual, norm: Any = None, out: Any = None
    ) -> Any:
        return _transform(name, a, s, axes, norm, out)

    return transform


TRANSFORMS: dict[Any, Callable[..., Any]] = {}
for _name in ("fft", "ifft", "rfft", "irfft"):
    TRANSFORMS[getattr(np.fft, _name)] = _along_one(_name)
    TRANSFORMS[getattr(np.fft, f"{_name}2")] = _along_several(f"{_name}2", (-2, -1))
    TRANSFORMS[getattr(np.fft, f"{_name}n")] = _along_several(f"{_name}n", None)
