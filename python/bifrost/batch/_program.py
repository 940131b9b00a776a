"""Runs the `bifrost` command for a worker."""

import json
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bifrost import _native
from bifrost.batch._parts import UsageError


def _program() -> str:
    package = Path(_native.__file__).parent
    # In a wheel, and in a build.
    for path in (package / "bin/bifrost", package.parent.parent / "bin/bifrost"):
        if path.exists():
            return str(path)
    return "bifrost"


def _run_once(words: Sequence[str], folder: str) -> subprocess.CompletedProcess[str]:
    # It must die with a worker that is killed, or two would write the same files. In a session of
    # its own, it does not hear the terminal's Ctrl-C, which would have it finish a part of a file.
    guard = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
    return subprocess.run(
        [*guard, _program(), words[0], "--json", *words[1:]],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="backslashreplace",
        start_new_session=True,
    )


def run_program(words: Sequence[str], folder: str) -> tuple[dict[str, Any], list[str]]:
    """Returns its JSON and its warnings. If a signal ends it, it is tried once more."""
    for _ in range(2):
        finished = _run_once(words, folder)
        lines = [line.removeprefix("bifrost: ") for line in finished.stderr.splitlines()]
        if finished.returncode < 0:
            cause = f"it was ended twice, at last by {signal.Signals(-finished.returncode).name}"
            continue
        if finished.returncode != 0:
            errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
            raise (UsageError if finished.returncode == 2 else _native.Error)(
                "; ".join(errors or lines)
            )
        # A block may have printed before it.
        summary = json.loads(finished.stdout[finished.stdout.rfind("\n{\n") + 1 :])
        if not summary.get("stopped"):
            return summary, [
                line.removeprefix("warning: ") for line in lines if line.startswith("warning: ")
            ]
        cause = "it was stopped twice before its end"
    raise _native.Error(cause)
