"""What byte rings and frame rings share. It counts bytes."""

import errno
import string
from collections import deque
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from bifrost import _creation, _native
from bifrost._native import EndOfDataStop
from bifrost.proclog import ProcLog

_NAME_CHARACTERS = frozenset(string.ascii_letters + string.digits + " -_.()")
_NO_TIME_TAGS = (None, -1, 2**64 - 1)


class Gap(NamedTuple):
    """Samples that were lost, and stand as zeros."""

    where: tuple[slice, ...]
    """Its place in the span, when that is seen with the stream's axes."""
    missing: float
    """The share of the samples behind each element: below 1 after a sum or a transform."""


def gaps_in(region: _native.Region, frame_axis: int, first_frame: int) -> list[Gap]:
    gaps = []
    for begin, extent, missing in region.gaps:
        begin[frame_axis] -= first_frame
        where = tuple(
            slice(first, first + count) for first, count in zip(begin, extent, strict=True)
        )
        gaps.append(Gap(where, missing))
    return gaps


def valid_shares(gaps: list[Gap], shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    missing = np.zeros(shape, np.float32)
    for gap in gaps:
        missing[gap.where] += gap.missing
    # Parts that add up to the whole may fall short of it by their rounding.
    return np.where(missing > 1 - 1e-6, np.float32(0), 1 - missing)


def time_tag_or_none(time_tag: int | None) -> int | None:
    if time_tag not in _NO_TIME_TAGS and not 0 <= (time_tag or 0) < 2**64:
        raise ValueError(f"the time tag is {time_tag}, but must fit 64 bits without a sign")
    return None if time_tag is None or time_tag in _NO_TIME_TAGS else int(time_tag)


class Closing:
    """A context manager that calls `close`."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self.close()


class ReadSequenceBase(Closing):
    """One reader, which can move on from sequence to sequence."""

    def __init__(self, ring: Any, guarantee: bool) -> None:
        self.ring = ring
        self.guarantee = guarantee
        self._reader = _native.Reader(ring._engine, bool(guarantee))

    def _note_opened(self) -> None:
        self.name: str = self._reader.name
        self.time_tag = -1 if self._reader.time_tag is None else self._reader.time_tag
        self.nringlet = self._reader.nringlet
        self.header_size = len(self._reader.header)

    def _open(self, how: str, *arguments: Any) -> Self:
        try:
            if getattr(self._reader, how)(*arguments) is False:
                raise EndOfDataStop(f"ring '{self.ring.name}' has no more sequences")
            self._note_opened()
        except EndOfDataStop:
            self.close()
            raise
        return self

    def increment(self) -> None:
        """Moves on to the next sequence. Raises EndOfDataStop if there is none."""
        self._open("open_next")

    def close(self) -> None:
        """Stops holding the writer back."""
        self._reader.close()

    def _acquire(self, offset: int, nbyte: int) -> _native.Region:
        if (region := self._reader.acquire(offset, nbyte)) is None:
            raise EndOfDataStop(f"the sequence in ring '{self.ring.name}' has ended")
        return region

    def _spans(self, size: int, stride: int | None, begin: int) -> Iterator[Any]:
        if (stride := size if stride is None else stride) < 1:
            raise ValueError(f"the stride is {stride}, but must be at least 1")
        while True:
            try:
                span = self.acquire(begin, size)
            except EndOfDataStop:
                return
            with span:
                yield span
            begin += stride

    def acquire(self, offset: int, size: int, /) -> Any:
        raise NotImplementedError


class HeldSpan(Closing):
    """A read span's hold on its bytes."""

    sequence: Any
    _region: _native.Region

    def release(self) -> None:
        """Lets the writer reuse the bytes. Arrays of them stay valid memory."""
        self.sequence._reader.release(self._region.id)

    close = __del__ = release


class WriteSequenceBase(Closing):
    def __init__(self, ring: Any, writer: _native.Writer) -> None:
        self.ring = ring
        self._writer = writer
        self._spans: deque[ReservedSpan] = deque()
        self._has_ended = False

    def _reserve(self, nbyte: int, nonblocking: bool) -> _native.Region:
        if self._has_ended:
            raise _native.Error(f"the sequence in ring '{self.ring.name}' has ended")
        if (region := self._writer.reserve(nbyte, not nonblocking)) is None:
            raise BlockingIOError(errno.EWOULDBLOCK, f"ring '{self.ring.name}' has no room")
        return region

    def _commit_closed_spans(self) -> None:
        spans = self._spans
        while len(spans) > 1 and spans[-1]._is_closed and not spans[-1]._ncommit_byte:
            self._writer.abandon_newest()
            spans.pop()
        while spans and spans[0]._is_closed:
            self._writer.commit_oldest(spans[0]._ncommit_byte or 0)
            spans.popleft()

    def end(self) -> None:
        """A span that is still open gives only what `commit` was told."""
        if self._has_ended:
            return
        self._has_ended = True
        if self._writer.closed:
            return
        try:
            for span in self._spans:
                span._is_closed = True
            self._commit_closed_spans()
        finally:
            self._spans.clear()
            self._writer.end_sequence()

    close = end


class ReservedSpan(Closing):
    """A write span's part in committing, which happens on closing, in the order of reserving."""

    sequence: Any
    _region: _native.Region
    _ncommit_byte: int | None
    _is_closed: bool

    def _join(self, sequence: WriteSequenceBase) -> None:
        self._ncommit_byte, self._is_closed = None, False
        sequence._spans.append(self)

    def _set_commit(self, nbyte: int) -> None:
        if self._is_closed:
            raise _native.Error("the span has been closed")
        if not 0 <= nbyte <= self._region.size:
            raise ValueError(f"cannot commit {nbyte} bytes of a span of {self._region.size}")
        self._ncommit_byte = nbyte

    def close(self) -> None:
        self._is_closed = True
        if not self.sequence._writer.closed:
            self.sequence._commit_closed_spans()


class RingWriterBase(Closing):
    def __init__(self, ring: Any) -> None:
        self.ring = ring
        self._writer = _native.Writer(ring._engine)
        self._sequence: WriteSequenceBase | None = None
        ring._root._writer = self._writer

    def _end_sequence(self) -> None:
        if self._sequence is not None:
            self._sequence.end()

    def close(self) -> None:
        try:
            self._end_sequence()
        finally:
            self._writer.close()


_Sequence = TypeVar("_Sequence", bound=ReadSequenceBase)


class RingBase(Generic[_Sequence]):
    _sequence_type: type[_Sequence]

    def __init__(self, space: str, name: str, core: int | None) -> None:
        self.space = _creation.checked_space(space)
        self.name = "".join(character for character in name if character in _NAME_CHARACTERS)
        self.core = None if core == -1 else core
        self._own_engine: _native.Ring | None = None
        self._writer: _native.Writer | _native.Capture | None = None
        self._log: ProcLog | None = None
        self._span_nbyte = self._total_nbyte = 0

    @property
    def _root(self) -> "RingBase[Any]":
        return self

    def _make_engine(self) -> _native.Ring:
        return _native.Ring(self.name, self.space, self.core)

    @property
    def _engine(self) -> _native.Ring:
        root = self._root
        if root._own_engine is None:
            root._own_engine = root._make_engine()
        return root._own_engine

    def _resize(self, span_nbyte: int, total_nbyte: int, nringlet: int) -> None:
        if min(span_nbyte, total_nbyte) < 0 or max(span_nbyte, total_nbyte) > 2**60:
            raise ValueError(
                f"a ring cannot have spans of {span_nbyte} bytes and {total_nbyte} in all"
            )
        root = self._root
        root._span_nbyte = max(root._span_nbyte, span_nbyte)
        root._total_nbyte = max(
            root._total_nbyte, 1 << (max(total_nbyte, span_nbyte, 1) - 1).bit_length()
        )
        self._engine.resize(root._total_nbyte)
        root._log = root._log or ProcLog(f"rings/{self.name or 'ring'}")
        binding = -1 if self.core is None else _native.numa_node_of(self.core)
        sizes = {
            "alignment": 64,
            "ghost": 0,
            "span": root._total_nbyte,
            "stride": root._total_nbyte,
            "nringlet": nringlet,
        }
        root._log.update({"space": self.space, "binding": binding, **sizes})

    def _give_to(self, capture: _native.Capture) -> None:
        capture.write_to(self._engine)
        self._root._writer = capture
        self._resize(0, 0, 1)

    def end_writing(self) -> None:
        """Readers then drain what is left. Any thread may call it."""
        root = self._root
        root._writer = root._writer or _native.Writer(self._engine)
        root._writer.close()

    def writing_ended(self) -> bool:
        return self._root._writer is not None and self._root._writer.closed

    def open_earliest_sequence(self, guarantee: bool = True) -> _Sequence:
        """Waits for there to be one. With `guarantee`, the writer waits for this reader."""
        return self._sequence_type(self, guarantee)._open("open_earliest")

    def open_latest_sequence(self, guarantee: bool = True) -> _Sequence:
        return self._sequence_type(self, guarantee)._open("open_latest")

    def _open_or_detach(self, guarantee: bool, how: str, key: Any) -> _Sequence:
        sequence = self._sequence_type(self, guarantee)
        try:
            return sequence._open(how, key)
        except BaseException:
            # A traceback that is kept would otherwise go on holding the writer back.
            sequence.close()
            raise

    def open_sequence(self, name: str | bytes, guarantee: bool = True) -> _Sequence:
        """The latest of that name."""
        return self._open_or_detach(guarantee, "open_by_name", name)

    def open_sequence_at(self, time_tag: int, guarantee: bool = True) -> _Sequence:
        """The last whose tag is not above that one."""
        return self._open_or_detach(guarantee, "open_by_time_tag", int(time_tag))

    def read(self, whence: str = "earliest", guarantee: bool = True) -> Iterator[_Sequence]:
        """Gives each sequence in turn, as one object. A guarantee holds from this call on."""
        if whence not in ("earliest", "latest"):
            raise ValueError(f"whence is {whence!r}, but must be 'earliest' or 'latest'")
        return self._sequences(self._sequence_type(self, guarantee), f"open_{whence}")

    @staticmethod
    def _sequences(sequence: _Sequence, how: str) -> Iterator[_Sequence]:
        with sequence:
            while True:
                try:
                    sequence._open(how)
                except EndOfDataStop:
                    return
                yield sequence
                how = "open_next"
