"""What happens to threads, pipelines and logs when the interpreter ends."""

import atexit
import sys
import threading

from bifrost import _native, _run, proclog


def _before_threads_are_joined() -> None:
    # Ctrl-C reaches only the main thread. If it ended that, the others would wait for ever.
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _native.end_waits()


def _at_exit() -> None:
    for run in _run.under_way():
        run.finish_at_exit()
    proclog.close_all()


def install_hooks() -> None:
    # It is private, but the only hook that comes before the wait for threads.
    getattr(threading, "_register_atexit", atexit.register)(_before_threads_are_joined)
    atexit.register(_at_exit)
