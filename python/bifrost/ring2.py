"""Rings that count frames, and whose headers are dictionaries. Blocks meet in these."""

import copy
import itertools
import json
from collections.abc import Iterator
from typing import Any

from bifrost import _native, _rings
from bifrost._frames import FrameLayout, FrameSpan
from bifrost._headers import Header, HeaderTransform, for_engine, from_engine, to_engine
from bifrost._rings import Gap

__all__ = [
    "Gap",
    "ReadSequence",
    "ReadSpan",
    "Ring",
    "RingWriter",
    "WriteSequence",
    "WriteSpan",
    "ring_view",
]

_DEFAULT_BUFFER_FACTOR = 3
_numbers = itertools.count()


class ReadSpan(FrameSpan, _rings.HeldSpan):
    @property
    def nframe_overwritten(self) -> int:
        """The frames at its start that the writer has reused by now. Ask after reading them."""
        return -(-int(self.sequence._reader.overwritten_nbyte(self._region.id)) // self.frame_nbyte)


class WriteSpan(FrameSpan, _rings.ReservedSpan):
    """Closing it commits nothing, unless `commit` was called."""

    def __init__(self, sequence: "WriteSequence", region: _native.Region) -> None:
        super().__init__(sequence, region)
        self._join(sequence)

    def commit(self, nframe: int) -> None:
        self._set_commit(nframe * self.frame_nbyte)


class ReadSequence(_rings.ReadSequenceBase):
    def __init__(self, ring: "Ring", guarantee: bool) -> None:
        super().__init__(ring, guarantee)
        if ring.owner is not None:
            ring.owner.pipeline._outside_readers.add(self)

    def _note_opened(self) -> None:
        super()._note_opened()
        self._unviewed = self._reader.header
        header = json.loads(self._unviewed)
        for transform in self.ring._transforms():
            header = for_engine(transform)(header)
        self._viewed = json.dumps(header)
        self.header = from_engine(header)
        self._layout = FrameLayout(self.header)
        if self._layout.nringlet != self.nringlet:
            raise ValueError(
                f"a view cannot turn {self.nringlet} ringlets into {self._layout.nringlet}"
            )
        self.tensor = self._layout.as_dict()
        self._reader.expect(0, 0, self._layout.frame_nbyte)

    def resize(
        self, gulp_nframe: int, buf_nframe: int | None = None, buffer_factor: int | None = None
    ) -> None:
        """Has the ring sized for this reader."""
        nbyte = self._layout.frame_nbyte
        buf_nframe = buf_nframe or gulp_nframe * (buffer_factor or _DEFAULT_BUFFER_FACTOR)
        self._reader.expect(gulp_nframe * nbyte, int(buf_nframe * nbyte), nbyte)

    def acquire(self, frame_offset: int, nframe: int) -> ReadSpan:
        """Waits until those frames are written. Raises EndOfDataStop from the end onwards."""
        nbyte = self._layout.frame_nbyte
        span = ReadSpan(self, self._acquire(frame_offset * nbyte, nframe * nbyte))
        if span.nframe == 0 and span.nframe_skipped == 0:
            span.release()
            raise _native.EndOfDataStop(f"the sequence in ring '{self.ring.name}' has ended")
        if self.ring._transforms():
            frames = span.frame_offset, span.frame_offset + span.nframe
            _native.map_gaps(span._region, self._unviewed, self._viewed, *frames)
        return span

    def read(self, nframe: int, stride: int | None = None, begin: int = 0) -> Iterator[ReadSpan]:
        """Gives spans to the end of the sequence, and releases each before the next."""
        return self._spans(nframe, stride, begin)


class WriteSequence(_rings.WriteSequenceBase):
    def __init__(
        self, writer: "RingWriter", header: Header, gulp_nframe: int, buf_nframe: int
    ) -> None:
        super().__init__(writer.ring, writer._writer)
        text = to_engine({**header, "gulp_nframe": gulp_nframe}, "the caller")
        self.header = from_engine(text)
        self._layout = layout = FrameLayout(self.header)
        self.tensor = layout.as_dict()
        self.name, self.time_tag = self.header["name"], self.header.get("time_tag", -1)
        self.nringlet = layout.nringlet
        sizes = gulp_nframe * layout.frame_nbyte, buf_nframe * layout.frame_nbyte
        self.ring.resize(*sizes, layout.nringlet)
        self._writer.begin_sequence(
            self.name,
            self.header.get("time_tag"),
            text.encode(),
            layout.nringlet,
            layout.frame_nbyte,
            layout.frame_axis,
            *sizes,
        )

    def reserve(self, nframe: int, nonblocking: bool = False) -> WriteSpan:
        """Waits for room, or with `nonblocking` raises OSError if there is none."""
        return WriteSpan(self, self._reserve(nframe * self._layout.frame_nbyte, nonblocking))


class RingWriter(_rings.RingWriterBase):
    def begin_sequence(self, header: Header, gulp_nframe: int, buf_nframe: int) -> WriteSequence:
        """Ends any that is open. The header needs `_tensor`."""
        self._end_sequence()
        self._sequence = sequence = WriteSequence(self, header, gulp_nframe, buf_nframe)
        return sequence


class Ring(_rings.RingBase[ReadSequence]):
    """One that has an `owner` is that block's output. To read it by hand stops fusion there."""

    _sequence_type = ReadSequence

    def __init__(
        self,
        space: str = "system",
        name: str | None = None,
        owner: Any = None,
        core: int | None = None,
    ) -> None:
        super().__init__(space, f"ring_{next(_numbers)}" if name is None else name, core)
        self.owner = owner
        self.base: Ring | None = None
        """The ring of which this is a view."""
        self.header_transform: HeaderTransform | None = None
        if owner is None:
            self._own_engine = self._make_engine()

    @property
    def _root(self) -> "Ring":
        return self if self.base is None else self.base._root

    def _make_engine(self) -> _native.Ring:
        if self.owner is None:
            return super()._make_engine()
        ring: _native.Ring = self.owner.pipeline._tap(self)
        return ring

    def _transforms(self) -> list[HeaderTransform]:
        outer = [] if self.base is None else self.base._transforms()
        return outer if self.header_transform is None else [*outer, self.header_transform]

    def view(self) -> "Ring":
        """The same ring, with a `header_transform` of its own that follows this one's."""
        view = copy.copy(self)
        view.base, view.header_transform = self, None
        return view

    def resize(self, contiguous_bytes: int, total_bytes: int, nringlet: int = 1) -> None:
        self._resize(int(contiguous_bytes), int(total_bytes), nringlet)

    def begin_writing(self) -> RingWriter:
        """Once in a ring's life. Closing the writer ends the stream."""
        if self.owner is not None:
            raise _native.Error(f"ring '{self.name}' is written by {self.owner.name}")
        return RingWriter(self)


def ring_view(ring: Ring, header_transform: HeaderTransform) -> Ring:
    view = ring.view()
    view.header_transform = header_transform
    return view
