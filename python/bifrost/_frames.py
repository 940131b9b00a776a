"""Spans that count frames, for frame rings and for blocks."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from bifrost import _creation, _layout, _native, _rings
from bifrost._host_array import ndarray
from bifrost._rings import Gap
from bifrost.DataType import DataType


class FrameLayout:
    """Where the frames of a header lie in a region."""

    def __init__(self, header: dict[str, Any]) -> None:
        tensor = header["_tensor"]
        self.dtype = DataType(tensor["dtype"])
        self.frame_axis: int = tensor["shape"].index(-1)
        self.ringlet_shape = tuple(tensor["shape"][: self.frame_axis])
        self.frame_shape = tuple(tensor["shape"][self.frame_axis + 1 :])
        self.nringlet = math.prod(self.ringlet_shape)
        nbit: int = math.prod(self.frame_shape) * self.dtype.itemsize_bits
        self.frame_nbyte = nbit // 8
        if nbit % 8:
            raise ValueError(f"a frame of {self.dtype} {self.frame_shape} is not whole bytes")
        self._latest: tuple[object, Callable[..., ndarray]] = None, ndarray

    def as_dict(self) -> dict[str, Any]:
        return {
            "dtype": self.dtype,
            "ringlet_shape": list(self.ringlet_shape),
            "nringlet": self.nringlet,
            "frame_shape": list(self.frame_shape),
            "frame_nbyte": self.frame_nbyte,
            "dtype_nbyte": self.dtype.itemsize_bits // 8,
        }

    def _maker_for(self, region: _native.Region) -> Callable[[_native.Region], ndarray]:
        nframe = region.size // self.frame_nbyte
        inner = nframe, *_layout.stored_shape(self.frame_shape, self.dtype)
        stored = self.dtype.as_numpy_dtype()
        strides = _layout.dense_strides(self.ringlet_shape, region.stride if nframe else 0)
        strides += _layout.dense_strides(inner, stored.itemsize)
        packed = self.dtype if self.dtype.is_packed else None
        return _creation.maker(region.space, stored, self.ringlet_shape + inner, strides, packed)

    def array(self, region: _native.Region) -> ndarray:
        # One gulp is nearly always like the last, and this is most of what a small block costs.
        key, make = self._latest
        if key != (wanted := (region.size, region.stride)):
            self._latest = _, make = wanted, self._maker_for(region)
        return make(region)


class FrameSpan:
    """Frames of a sequence, in the ring's own memory. As it is, it is what a block reads."""

    _ncommit: int | None = None

    def __init__(self, sequence: Any, region: _native.Region) -> None:
        self.sequence = sequence
        self._layout: FrameLayout = sequence._layout
        self._region = region
        self._array: ndarray | None = None

    @property
    def data(self) -> ndarray:
        """The frames, not a copy. If it is kept, it stays valid memory, but the ring reuses it."""
        if self._array is None:
            self._array = self._layout.array(self._region)
        return self._array

    @data.setter
    def data(self, value: Any) -> None:
        # So that `span.data += 1` works.
        if value is not self._array:
            self.data[...] = value

    def commit(self, nframe: int) -> None:
        """For a block's output: what to pass on if `on_data` returns None."""
        self._ncommit = operator.index(nframe)

    @property
    def size(self) -> int:
        """In bytes for each ringlet, as are `offset` and `stride`."""
        return self._region.size

    @property
    def offset(self) -> int:
        return self._region.offset

    @property
    def stride(self) -> int:
        return self._region.stride

    @property
    def nringlet(self) -> int:
        return self._region.nrow

    @property
    def nframe(self) -> int:
        return self._region.size // self._layout.frame_nbyte

    @property
    def frame_offset(self) -> int:
        """From the start of the sequence."""
        return self._region.offset // self._layout.frame_nbyte

    @property
    def frame_nbyte(self) -> int:
        return self._layout.frame_nbyte

    @property
    def shape(self) -> list[int]:
        return [*self._layout.ringlet_shape, self.nframe, *self._layout.frame_shape]

    @property
    def strides(self) -> list[int]:
        return list(self.data.strides)

    @property
    def dtype(self) -> DataType:
        return self._layout.dtype

    @property
    def tensor(self) -> dict[str, Any]:
        return self._layout.as_dict()

    @property
    def ring(self) -> Any:
        return self.sequence.ring

    @property
    def gaps(self) -> list[Gap]:
        """What was lost upstream, or to an overrun. Empty if every sample is valid."""
        return _rings.gaps_in(self._region, self._layout.frame_axis, self.frame_offset)

    @property
    def weights(self) -> np.ndarray[Any, Any]:
        """For each element, the share of its samples that were valid, in system memory."""
        return _rings.valid_shares(self.gaps, tuple(self.shape))

    @property
    def nframe_skipped(self) -> int:
        """The frames just before it that were gone. A block gets zeros and `gaps` instead."""
        return -(-self._region.skipped // self._layout.frame_nbyte)

    @property
    def nframe_overwritten(self) -> int:
        """Always 0 for a block, which is given a copy if it may be overrun."""
        return 0
