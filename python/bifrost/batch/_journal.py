"""A record of the parts that are done, one file for each."""

import dataclasses
import hashlib
import json
import os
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


class Journal:
    """A part counts as done while its job, its files and its outputs are as they were."""

    def __init__(self, folder: Path | None, identity: Any) -> None:
        self._folder, self._identity = folder, identity
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)

    def entry_for(self, part: Part) -> Path | None:
        """To be asked before the work, so that a file that changes meanwhile is done again."""
        if self._folder is None:
            return None
        place = dataclasses.asdict(part) | {"label": None}
        key = json.dumps([_VERSION, self._identity, place, [stamp(file) for file in part.files]])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    @staticmethod
    def read(entry: Path | None) -> Outcome | None:
        if entry is None:
            return None
        try:
            record = json.loads(entry.read_text())
            outcome, stamps = Outcome(**record["outcome"]), record["stamps"]
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return outcome if stamps == [stamp(file) for file in outcome.outputs] else None

    @staticmethod
    def write(entry: Path | None, outcome: Outcome) -> None:
        if entry is not None:
            stamps = [stamp(file) for file in outcome.outputs]
            replace_whole(
                entry, json.dumps({"outcome": dataclasses.asdict(outcome), "stamps": stamps})
            )
