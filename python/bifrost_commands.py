"""Starts the programs that the wheel carries, without the time that importing the package takes."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # The one program acts as the command whose name it is called by.
    program = Path(__file__).parent / "bifrost/bin/bifrost"
    os.execv(program, [Path(sys.argv[0]).name, *sys.argv[1:]])
