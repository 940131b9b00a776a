"""Tells standard error how a batch is getting on."""

import sys
import time


def printable(text: str) -> str:
    """So that a file's name cannot steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


class Progress:
    """A terminal gets one line that is kept up to date, and a log a line now and then."""

    def __init__(self, is_shown: bool) -> None:
        self._is_shown, self._is_terminal = is_shown, sys.stderr.isatty()
        self._start = self._last_line = time.monotonic()

    def say(self, text: str) -> None:
        if self._is_shown:
            self.clear()
            print(f"bifrost-batch: {printable(text)}", file=sys.stderr, flush=True)

    def count(self, ndone: int, nfailed: int, nresumed: int, total: int) -> None:
        now, nended = time.monotonic(), ndone + nfailed
        text = f"{ndone} of {total} done" + f", {nfailed} failed" * (nfailed > 0)
        if nresumed < nended < total:
            seconds_each = (now - self._start) / (nended - nresumed)
            text += f", about {seconds_each * (total - nended):.0f} s to go"
        if self._is_shown and self._is_terminal:
            print(f"{text}\033[K", end="\r", file=sys.stderr, flush=True)
        elif now - self._last_line > 10 or nended == nresumed:
            self._last_line = now
            self.say(text)

    def clear(self) -> None:
        if self._is_shown and self._is_terminal:
            print("\033[K", end="", file=sys.stderr, flush=True)
