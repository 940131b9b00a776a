"""A pipeline's output, as an iterator."""

from collections import deque
from typing import Any, NamedTuple, Self

import numpy as np

from bifrost import _native
from bifrost._bell import Bell
from bifrost._conversion import for_numpy
from bifrost._frames import FrameSpan
from bifrost._headers import Header
from bifrost._python_blocks import SinkBlock
from bifrost._rings import Gap, valid_shares
from bifrost._run import POLL_S, Run

_MOST_WAITING = 4


class Gulp(NamedTuple):
    header: Header
    frame_offset: int
    """From the start of the sequence."""
    data: np.ndarray[Any, Any]
    """A copy, in system memory."""
    gaps: list[Gap]

    @property
    def weights(self) -> np.ndarray[Any, Any]:
        """For each element, the share of its samples that were valid."""
        return valid_shares(self.gaps, self.data.shape)


class _Handover(SinkBlock):
    # It waits for the loop, however long that takes.
    _may_be_stuck = False
    _expects_originals_gulps = False

    def __init__(self, stream: Any, options: dict[str, Any]) -> None:
        super().__init__(stream, type_="iterator", **options)
        self.waiting: deque[Gulp] = deque()
        self._news, self._room = Bell(), Bell()
        self.is_wanted = self.is_open = True

    def on_data(self, ispan: FrameSpan) -> None:
        gulp = Gulp(
            ispan.sequence.header,
            ispan.frame_offset,
            for_numpy(ispan.data.copy("system")),
            ispan.gaps,
        )
        while len(self.waiting) >= _MOST_WAITING and self.is_wanted:
            self._room.wait()
        if self.is_wanted:
            self.waiting.append(gulp)
            self._news.ring()

    def _on_input_end(self) -> None:
        self.is_open = False
        self._news.ring()

    def _note_abort(self) -> None:
        self.is_wanted = False
        self._room.ring()

    def take(self) -> Gulp | None:
        if not self.waiting and self.is_open:
            self._news.wait(POLL_S)
        gulp = self.waiting.popleft() if self.waiting else None
        self._room.ring()
        return gulp


class GulpIterator:
    """The first `next` starts the run. To close it early, or drop it, drains the pipeline."""

    _is_closed = True

    def __init__(self, stream: Any, options: dict[str, Any]) -> None:
        self._sink = _Handover(stream, options)
        self._pipeline = self._sink.pipeline
        self._pipeline._iterated.append(self._sink)
        self._is_closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Gulp:
        if self._is_closed:
            raise StopIteration
        run = self._pipeline._run or self._pipeline._start()
        try:
            while (gulp := self._sink.take()) is None:
                if (not self._sink.is_open or run.poll(0)) and not self._sink.waiting:
                    break
            is_last = gulp is None and self._others_are_spent(run)
        except BaseException:
            self._drop()
            raise
        if gulp is not None:
            return gulp
        self._leave()
        try:
            if is_last or run.has_failed:
                run.finish()
        except StopIteration as error:
            raise RuntimeError("a block raised StopIteration") from error
        raise StopIteration

    def _others_are_spent(self, run: Run) -> bool:
        """`zip` never asks them again, so it falls to this one to see the run out."""
        while True:
            if any(sink.waiting for sink in self._pipeline._iterated):
                return False
            if not any(sink.is_open for sink in self._pipeline._iterated) or run.poll(0.002):
                return not any(sink.waiting for sink in self._pipeline._iterated)

    def _leave(self) -> None:
        self._is_closed = True
        self._sink._note_abort()
        self._sink.waiting.clear()
        self._pipeline._iterated.remove(self._sink)

    def _stop_if_last(self) -> Run | None:
        if self._is_closed:
            return None
        self._leave()
        if self._pipeline._iterated or (run := self._pipeline._run) is None:
            return None
        run.stop()
        return run

    def close(self) -> None:
        """Raises any failure of the run."""
        if run := self._stop_if_last():
            run.raise_any_error()

    def _drop(self) -> None:
        if (run := self._stop_if_last()) and run.error:
            _native.warn(f"{self._pipeline.name} failed after the loop was left: {run.error}")
            self._pipeline._has_unraised_error = True

    __del__ = _drop
