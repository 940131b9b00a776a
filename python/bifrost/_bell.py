"""Waking another thread, in a way that survives Ctrl-C."""

import contextlib
import threading


class Bell:
    """Change the state, then ring; the one that waits looks at the state again.

    A KeyboardInterrupt within `Event.wait` or `Condition.wait` can leave their lock wrongly free.
    """

    def __init__(self) -> None:
        self._silence = threading.Lock()
        self._silence.acquire()

    def ring(self) -> None:
        # It may have rung already.
        with contextlib.suppress(RuntimeError):
            self._silence.release()

    def wait(self, seconds: float = -1) -> None:
        self._silence.acquire(timeout=seconds)
