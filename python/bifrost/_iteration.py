"""A pipeline's output, as an iterator."""

import threading
from collections import deque
from typing import Any, NamedTuple, Self

from bifrost._frames import FrameSpan
from bifrost._host_array import ndarray
from bifrost._python_blocks import SinkBlock
from bifrost._rings import Gap
from bifrost._run import POLL_S, Run
from bifrost.ring2 import Header

_MOST_WAITING = 4


class Gulp(NamedTuple):
    header: Header
    frame_offset: int
    """From the start of the sequence."""
    data: ndarray
    """A copy, in system memory."""
    gaps: list[Gap]


class _Handover(SinkBlock):
    def __init__(self, stream: Any, options: dict[str, Any]) -> None:
        super().__init__(stream, type_="iterator", **options)
        self.waiting: deque[Gulp] = deque()
        self.changed = threading.Condition()
        self.is_wanted = self.is_open = True

    def on_data(self, ispan: FrameSpan) -> None:
        gulp = Gulp(
            ispan.sequence.header, ispan.frame_offset, ispan.data.copy("system"), ispan.gaps
        )
        with self.changed:
            self.changed.wait_for(lambda: len(self.waiting) < _MOST_WAITING or not self.is_wanted)
            if self.is_wanted:
                self.waiting.append(gulp)
                self.changed.notify_all()

    def _on_input_end(self) -> None:
        with self.changed:
            self.is_open = False
            self.changed.notify_all()

    def discard(self) -> None:
        with self.changed:
            self.is_wanted = False
            self.waiting.clear()
            self.changed.notify_all()

    def take(self) -> Gulp | None:
        with self.changed:
            if not self.waiting and self.is_open:
                self.changed.wait(POLL_S)
            self.changed.notify_all()
            return self.waiting.popleft() if self.waiting else None


class GulpIterator:
    """The first `next` starts the run. To close it early, or drop it, drains the pipeline."""

    _is_closed = True

    def __init__(self, stream: Any, options: dict[str, Any]) -> None:
        self._sink = _Handover(stream, options)
        self._pipeline = self._sink.pipeline
        self._pipeline._niterator += 1
        self._run: Run | None = None
        self._is_closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Gulp:
        if self._is_closed:
            raise StopIteration
        if self._run is None:
            self._run = self._pipeline._run or self._pipeline._start()
            self._run.at_exit.append(self._sink.discard)
        try:
            while (gulp := self._sink.take()) is None:
                if (not self._sink.is_open or self._run.poll(0)) and not self._sink.waiting:
                    break
        except BaseException:
            self.close()
            raise
        if gulp is not None:
            return gulp
        if self._leave() or self._run.has_failed:
            self._run.finish()
        raise StopIteration

    def _leave(self) -> bool:
        """Returns whether it was the last."""
        self._is_closed = True
        self._sink.discard()
        self._pipeline._niterator -= 1
        return self._pipeline._niterator == 0

    def close(self) -> None:
        if not self._is_closed and self._leave() and (run := self._pipeline._run):
            run.stop()
            run.raise_any_error()

    __del__ = close
