"""Rings of bytes, with one writer and any number of readers, for threads of your own."""

import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from bifrost import _creation, _layout, _native, _rings
from bifrost._host_array import ndarray
from bifrost._rings import Gap
from bifrost.DataType import DataType

__all__ = ["Gap", "ReadSequence", "ReadSpan", "Ring", "RingWriter", "WriteSequence", "WriteSpan"]


def _header_array(header: bytes) -> ndarray:
    return np.frombuffer(header, np.uint8).view(ndarray)


class _Span:
    def __init__(self, sequence: Any, region: _native.Region) -> None:
        self.sequence = sequence
        self.ring: Ring = sequence.ring
        self.size = region.size
        self.stride = region.stride
        self.offset = region.offset
        """In bytes from the start of the sequence."""
        self.nringlet = region.nrow
        self._region = region

    @property
    def data(self) -> ndarray:
        return self.data_view()

    def data_view(self, dtype: Any = np.uint8, shape: Any = -1) -> ndarray:
        """The bytes themselves, as (nringlet, n) unless a shape is given."""
        named = DataType(dtype)
        stored = named.as_numpy_dtype()
        if self.size % stored.itemsize:
            raise ValueError(f"a span of {self.size} bytes is not a whole number of {named}")
        lengths = self.nringlet, self.size // stored.itemsize
        strides = self.stride if self.nringlet > 1 and self.size else self.size, stored.itemsize
        array = _creation.on_region(
            self._region, stored, lengths, strides, named if named.is_packed else None
        )
        if isinstance(shape, int) and shape == -1:
            return array
        wanted = _layout.completed(_layout.as_lengths(shape), array.size)
        if _layout.reshaped_strides(lengths, strides, wanted, stored.itemsize) is None:
            raise ValueError(f"the shape {wanted} runs across ringlets, which are not contiguous")
        return array.reshape(wanted)  # type: ignore[return-value]


class ReadSpan(_Span, _rings.HeldSpan):
    """What exists and survives of a request. It is short at the end, or after an overrun."""

    @property
    def gaps(self) -> list[Gap]:
        """What a capture lost, on the format's axes, counted from the sequence's start."""
        return _rings.gaps_in(self._region, 0, 0)

    @property
    def size_overwritten(self) -> int:
        """The bytes at its start that the writer has reused by now. Ask after reading them."""
        return int(self.sequence._reader.overwritten_nbyte(self._region.id))


class WriteSpan(_Span, _rings.ReservedSpan):
    """Closing it commits all of it, unless `commit` was called or an exception is on its way."""

    def __init__(self, sequence: "WriteSequence", region: _native.Region) -> None:
        super().__init__(sequence, region)
        self._join(sequence)

    def commit(self, size: int) -> None:
        self._set_commit(size)

    def close(self) -> None:
        if self._ncommit_byte is None and not self._is_closed:
            self._ncommit_byte = self.size
        super().close()

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is not None and self._ncommit_byte is None:
            self._ncommit_byte = 0
        self.close()


class ReadSequence(_rings.ReadSequenceBase):
    def _note_opened(self) -> None:
        super()._note_opened()
        self.header = _header_array(self._reader.header)

    def acquire(self, offset: int, size: int) -> ReadSpan:
        """Waits until those bytes are written. Raises EndOfDataStop from the end onwards."""
        return ReadSpan(self, self._acquire(offset, size))

    def read(self, span_size: int, stride: int | None = None, begin: int = 0) -> Iterator[ReadSpan]:
        """Gives spans to the end of the sequence, and releases each before the next."""
        return self._spans(span_size, stride, begin)


class WriteSequence(_rings.WriteSequenceBase):
    def __init__(
        self, writer: "RingWriter", name: str, time_tag: int, header: Any, nringlet: int
    ) -> None:
        super().__init__(writer.ring, writer._writer)
        if isinstance(header, dict):
            raise TypeError("a byte ring's header is a string or bytes: use json.dumps")
        content = header.encode() if isinstance(header, str) else bytes(memoryview(header))
        self._writer.begin_sequence(name, _rings.time_tag_or_none(time_tag), content, nringlet)
        self.name, self.time_tag, self.nringlet = name, time_tag, nringlet
        self.header, self.header_size = _header_array(content), len(content)

    def reserve(self, size: int, nonblocking: bool = False) -> WriteSpan:
        """Waits for room, or with `nonblocking` raises OSError if there is none."""
        return WriteSpan(self, self._reserve(size, nonblocking))


class RingWriter(_rings.RingWriterBase):
    def begin_sequence(
        self, name: str = "", time_tag: int = -1, header: Any = "", nringlet: int = 1
    ) -> WriteSequence:
        """Ends any that is open. The header is a string or bytes, and a tag of -1 means none."""
        self._end_sequence()
        self._sequence = sequence = WriteSequence(self, name, time_tag, header, nringlet)
        return sequence


class Ring(_rings.RingBase[ReadSequence]):
    """In system, cuda or cuda_host memory, on the NUMA node of `core`."""

    _sequence_type = ReadSequence

    def __init__(
        self, space: str = "system", name: str | None = None, core: int | None = None
    ) -> None:
        super().__init__(space, str(uuid.uuid4()) if name is None else name, core)
        self._own_engine = self._make_engine()

    def resize(
        self,
        contiguous_span: int,
        total_span: int | None = None,
        nringlet: int = 1,
        buffer_factor: int = 4,
    ) -> None:
        """Asks for room, in bytes per ringlet. The ring only grows, and keeps its contents."""
        total = contiguous_span * buffer_factor if total_span is None else total_span
        self._resize(int(contiguous_span), int(total), nringlet)

    def begin_writing(self) -> RingWriter:
        """Once in a ring's life. Closing the writer ends the stream."""
        return RingWriter(self)
