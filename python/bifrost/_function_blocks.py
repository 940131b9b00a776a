"""Blocks made of arrays, functions and rings."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bifrost._arrays import dtype_of, shape_of
from bifrost._conversion import for_numpy
from bifrost._drivers import BlockSequence
from bifrost._frames import FrameSpan
from bifrost._headers import Header, HeaderTransform
from bifrost._host_array import ndarray
from bifrost._native import EndOfDataStop
from bifrost._pipeline import Pipeline
from bifrost._python_blocks import SinkBlock, SourceBlock, TransformBlock
from bifrost._transfers import wrapped
from bifrost.DataType import DataType
from bifrost.ring2 import ReadSequence, Ring


def _name_of(function: object) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    return name if name.isidentifier() else "function"


class ArraySource(SourceBlock):
    def __init__(
        self,
        data: Any,
        gulp_nframe: int,
        space: str,
        axes: dict[str, Any],
        header: Header,
        options: dict[str, Any],
    ) -> None:
        super().__init__([], gulp_nframe, space, type_="source", **options)
        self._axes, self._keys = axes, header
        self.sourcenames = self._unless_empty(data)

    @staticmethod
    def _unless_empty(data: Any) -> Iterator[Iterator[ndarray]]:
        if isinstance(data, np.ndarray) or hasattr(data, "__dlpack__"):
            data = [data]
        elif callable(data):
            data = itertools.takewhile(
                lambda chunk: chunk is not None,
                (data_function() for data_function in itertools.repeat(data)),
            )
        chunks = map(wrapped, data)
        for first in chunks:
            yield itertools.chain([first], chunks)

    def create_reader(self, sourcename: Any) -> contextlib.nullcontext[Any]:
        return contextlib.nullcontext(sourcename)

    def on_sequence(self, reader: Any, sourcename: Any) -> list[Header]:
        self._rest: ndarray = next(reader)
        if self._rest.ndim == 0:
            raise ValueError(
                "a source gives arrays whose first axis counts frames, not single numbers"
            )
        self._form = dtype_of(self._rest), shape_of(self._rest)[1:]
        tensor = {"dtype": self._form[0], "shape": [-1, *self._form[1]], **self._axes}
        return [self._keys | {"_tensor": tensor}]

    def on_data(self, reader: Any, ospans: list[FrameSpan]) -> list[int]:
        while len(self._rest) == 0:
            if (chunk := next(reader, None)) is None:
                return [0]
            if chunk.ndim == 0 or (dtype_of(chunk), shape_of(chunk)[1:]) != self._form:
                raise ValueError(
                    f"the frames were {self._form[0]} {self._form[1]}, but now there is an array "
                    f"of {dtype_of(chunk)} {chunk.shape}"
                )
            self._rest = chunk
        count = min(len(self._rest), ospans[0].nframe)
        ospans[0].data[:count] = self._rest[:count]
        self._rest = self._rest[count:]  # type: ignore[assignment]
        return [count]


def source(
    data: Any,
    gulp_nframe: int | None = None,
    *,
    labels: Sequence[str | None] | None = None,
    scales: Sequence[Any] | None = None,
    units: Sequence[Any] | None = None,
    header: Header | None = None,
    space: str = "system",
    **options: Any,
) -> SourceBlock:
    """One sequence from an array, from an iterable of arrays, or from a function.

    The first axis counts frames. A function gives the next array at each call, and at last None.
    `labels`, `scales` and `units` have an entry for each axis, and `header` holds any other keys.
    """
    given = {"labels": labels, "scales": scales, "units": units}
    axes = {key: entries for key, entries in given.items() if entries is not None}
    return ArraySource(data, gulp_nframe, space, axes, header or {}, options)  # type: ignore[arg-type]


class FunctionTransform(TransformBlock):
    _takes_device_memory = _expects_originals_gulps = False

    def __init__(
        self,
        iring: Any,
        function: Callable[[np.ndarray[Any, Any]], Any],
        dtype: Any,
        shape: Sequence[int] | None,
        header: HeaderTransform | None,
        options: dict[str, Any],
    ) -> None:
        self._dtype = None if dtype is None else DataType(dtype)
        super().__init__(iring, type_=_name_of(function), **options)
        self._function, self._shape, self._edit_header = function, shape, header

    def on_sequence(self, iseq: BlockSequence) -> Header:
        header = copy.deepcopy(iseq.header)
        tensor = header["_tensor"]
        tensor["dtype"] = str(self._dtype or tensor["dtype"])
        if self._shape is not None:
            old = tensor["shape"]
            tensor["shape"] = new = [*old[: old.index(-1) + 1], *self._shape]
            # What is known of an axis holds only until the shapes part ways.
            nkept = len(
                list(
                    itertools.takewhile(
                        lambda pair: pair[0] == pair[1], zip(old, new, strict=False)
                    )
                )
            )
            for key in {"labels", "scales", "units"} & set(tensor):
                tensor[key] = tensor[key][:nkept] + [None] * (len(new) - nkept)
        return self._edit_header(header) if self._edit_header else header

    def on_data(self, ispan: FrameSpan, ospan: FrameSpan) -> int:
        if (answer := self._function(for_numpy(ispan.data))) is None:
            raise TypeError("the function returned None: it must return an array, or be a sink")
        result, target = wrapped(answer), ospan.data
        axis = ospan._layout.frame_axis
        # Fewer frames change the time of each, which only a function for the header can say.
        if self._edit_header and result.ndim == target.ndim:
            target = target[(slice(None),) * axis + (slice(result.shape[axis]),)]  # type: ignore[assignment]
        if result.shape != target.shape:
            raise ValueError(
                f"the function gave the shape {result.shape}, not {target.shape}: say shape= or "
                "header="
            )
        if result.dtype != target.dtype and (
            result.dtype.kind != target.dtype.kind or result.dtype.kind not in "fc"
        ):
            raise TypeError(
                f"the function gave {dtype_of(result)}, not {ospan.dtype}: say "
                f"dtype='{dtype_of(result)}'"
            )
        target[...] = result
        return int(target.shape[axis])


def transform(
    iring: Any,
    function: Callable[[np.ndarray[Any, Any]], Any],
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    header: HeaderTransform | None = None,
    **options: Any,
) -> TransformBlock:
    """Calls a function on each gulp, in the host's memory, and passes on the array that it returns.

    Headers come before data, so `dtype` and `shape` (of one frame) must be given where they
    change. `header` is a function that makes any other change to the output's header.
    """
    return FunctionTransform(iring, function, dtype, shape, header, options)


class FunctionSink(SinkBlock):
    _takes_device_memory = _expects_originals_gulps = False

    def __init__(
        self,
        iring: Any,
        function: Callable[[np.ndarray[Any, Any]], object],
        options: dict[str, Any],
    ) -> None:
        super().__init__(iring, type_=_name_of(function), **options)
        self._function = function

    def on_data(self, ispan: FrameSpan) -> None:
        self._function(for_numpy(ispan.data.copy("system")))


def sink(
    iring: Any, function: Callable[[np.ndarray[Any, Any]], object], **options: Any
) -> SinkBlock:
    """Calls a function with a copy of each gulp, which it may keep."""
    return FunctionSink(iring, function, options)


class RingSource(SourceBlock):
    """Brings a ring that a thread of the user's writes into a pipeline."""

    def __init__(self, ring: Ring, pipeline: Pipeline) -> None:
        self._wanted_pipeline = pipeline
        super().__init__([], 0, ring.space, type_="ring")
        self.gulp_nframe = None
        self._sequence = ReadSequence(ring, guarantee=True)
        self.sourcenames = Ring._sequences(self._sequence, "open_earliest")

    def _choose_pipeline(self) -> Pipeline:
        return self._wanted_pipeline

    def _note_stop(self) -> None:
        super()._note_stop()
        self._sequence.close()

    def create_reader(self, sourcename: Any) -> contextlib.nullcontext[Any]:
        return contextlib.nullcontext(sourcename)

    def on_sequence(self, reader: Any, sourcename: Any) -> list[Header]:
        return [reader.header]

    def on_data(self, reader: Any, ospans: list[FrameSpan]) -> list[int]:
        (ospan,) = ospans
        try:
            with reader.acquire(ospan.frame_offset, ospan.nframe) as ispan:
                if ispan.nframe_skipped:
                    raise ValueError(
                        f"the start of a sequence in ring '{reader.ring.name}' was overwritten "
                        "before the pipeline was built"
                    )
                ospan.data[(slice(None),) * ospan._layout.frame_axis + (slice(ispan.nframe),)] = (
                    ispan.data
                )
                return [ispan.nframe]
        except EndOfDataStop:
            return [0]
