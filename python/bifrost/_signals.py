"""Signals that stop a pipeline."""

import signal
import threading
from collections.abc import Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

from bifrost import _native

if TYPE_CHECKING:
    from bifrost._pipeline import Pipeline

USUAL = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP)


class SignalWatch:
    """The first signal drains the pipeline, and the second cancels it."""

    def __init__(self, pipeline: "Pipeline", numbers: Iterable[int]) -> None:
        self._pipeline = pipeline
        self._count = 0
        self._previous: dict[int, Any] = {}
        for number in numbers:
            # Under nohup, a hang-up is to stay ignored.
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                self._previous.setdefault(number, signal.signal(number, self._handle))

    def restore(self) -> None:
        """Only the main thread can. Otherwise the next signal does."""
        while self._previous and threading.current_thread() is threading.main_thread():
            number, handler = self._previous.popitem()
            if signal.getsignal(number) == self._handle:
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self._count += 1
        if self._pipeline._has_ended:
            self.restore()
            signal.raise_signal(number)
        elif self._count == 1:
            _native.notice("stopping once the data under way are done; signal again to cancel")
            self._pipeline.shutdown()
        else:
            self.restore()
            self._pipeline.cancel()
