"""The arithmetic of shapes and strides, for memory that NumPy must not touch."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from bifrost.DataType import DataType

Lengths: TypeAlias = tuple[int, ...]


def as_lengths(shape: Any) -> Lengths:
    try:
        return (operator.index(shape),)
    except TypeError:
        return tuple(map(operator.index, shape))


def dense_strides(shape: Sequence[int], itemsize: int) -> Lengths:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_dense(shape: Lengths, strides: Lengths, itemsize: int) -> bool:
    both = zip(shape, strides, dense_strides(shape, itemsize), strict=True)
    return 0 in shape or all(length == 1 or own == dense for length, own, dense in both)


def byte_range(shape: Lengths, strides: Lengths, itemsize: int) -> range:
    """The offsets from the first element that an array reaches."""
    if 0 in shape:
        return range(0)
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return range(
        sum(min(0, each) for each in reaches), sum(max(0, each) for each in reaches) + itemsize
    )


def stored_shape(shape: Lengths, dtype: DataType) -> Lengths:
    """With the last axis of a packed type counted in bytes."""
    if not dtype.is_packed:
        return shape
    if not shape or shape[-1] * dtype.itemsize_bits % 8:
        raise ValueError(f"the last axis of {dtype} {shape} is not a whole number of bytes")
    return (*shape[:-1], shape[-1] * dtype.itemsize_bits // 8)


def indexed(shape: Lengths, strides: Lengths, key: Any) -> tuple[int, Lengths, Lengths]:
    """The offset, shape and strides that integers, slices, None and ... select."""
    items = list(key) if isinstance(key, tuple) else [key]
    nfree = len(shape) - sum(item is not None and item is not ... for item in items)
    dots = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if nfree < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for the shape {shape}")
    items[dots[0] : dots[0] + 1] = [slice(None)] * nfree

    offset = 0
    kept: list[tuple[int, int]] = []
    axes = zip(shape, strides, strict=True)
    for item in items:
        if item is None:
            kept.append((1, 0))
            continue
        length, stride = next(axes)
        if isinstance(item, slice):
            chosen = range(length)[item]
            offset += chosen.start * stride if chosen else 0
            kept.append((len(chosen), chosen.step * stride))
        elif (
            isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "shape", None)
        ):
            raise IndexError("an array in cuda memory takes only integers, slices, None and ...")
        elif -length <= item < length:
            offset += int(item) % length * stride
        else:
            raise IndexError(f"index {item} is out of bounds for an axis of length {length}")
    return offset, tuple(each[0] for each in kept), tuple(each[1] for each in kept)


def completed(shape: Lengths, size: int) -> Lengths:
    """With any -1 worked out."""
    known = math.prod(length for length in shape if length != -1)
    result = tuple(size // known if length == -1 and known else length for length in shape)
    if shape.count(-1) > 1 or math.prod(result) != size or any(length < 0 for length in result):
        raise ValueError(f"cannot reshape an array of size {size} into the shape {shape}")
    return result


def reshaped_strides(
    shape: Lengths, strides: Lengths, new: Lengths, itemsize: int
) -> Lengths | None:
    """Nothing if the new shape takes a copy."""
    if is_dense(shape, strides, itemsize):
        return dense_strides(new, itemsize)
    # Runs of axes that step evenly, innermost first, as [length, stride].
    runs: list[list[int]] = []
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1][0] *= length
        elif length > 1:
            runs.append([length, stride])
    result = []
    for length in reversed(new):
        if len(runs) > 1 and runs[0][0] == 1:
            del runs[0]
        left, stride = runs[0]
        if left % length:
            return None
        result.append(stride)
        runs[0] = [left // length, stride * length]
    return tuple(reversed(result))
