"""A record of the parts that are done, one file for each."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bifrost.batch._parts import Part
from bifrost.batch._report import Outcome

_VERSION = 1


def stamp(file: str) -> list[int] | None:
    try:
        facts = os.stat(file)
    except OSError:
        return None
    return [facts.st_size, facts.st_mtime_ns]


def replace_whole(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with open(draft, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Entry:
    """A part counts as done while its job, its files and its outputs are as they were.

    Make it before the work, so that a file that changes meanwhile is done again. Without a folder
    it keeps nothing.
    """

    def __init__(
        self, folder: Path | None, title: str, part: Part, identity: Callable[[], Any]
    ) -> None:
        key = hashlib.sha256(json.dumps([title, part.files, part.name]).encode()).hexdigest()
        self._file = folder and folder / f"{key[:32]}.json"
        self._identity = identity
        place = dataclasses.asdict(part) | {"label": None}
        self._inputs = json.dumps([_VERSION, place, [stamp(file) for file in part.files]])

    def read(self) -> Outcome | None:
        if self._file is None:
            return None
        try:
            record = json.loads(self._file.read_text())
            outcome = Outcome(**record["outcome"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return outcome if record.get("facts") == self._facts(outcome) else None

    def erase(self) -> None:
        """Before other work may replace its outputs."""
        if self._file is not None:
            self._file.unlink(missing_ok=True)

    def write(self, outcome: Outcome) -> None:
        if self._file is not None:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            record = {"outcome": dataclasses.asdict(outcome), "facts": self._facts(outcome)}
            replace_whole(self._file, json.dumps(record))

    def _facts(self, outcome: Outcome) -> str:
        """The job's files are looked at afterwards, since those of `run` may be its outputs."""
        return json.dumps(
            [self._inputs, self._identity(), [stamp(file) for file in outcome.outputs]]
        )
