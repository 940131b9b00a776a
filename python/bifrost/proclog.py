"""Process logs: small files of `key : value` lines, which the monitors read."""

import os
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bifrost import _native

_open_logs: weakref.WeakSet["ProcLog"] = weakref.WeakSet()


class ProcLog:
    """A log called 'BLOCK/LOG', which lasts as long as this object."""

    def __init__(self, name: str) -> None:
        self._log: _native.ProcLog | None = _native.ProcLog(name)
        self.name: str = self._log.name
        self._has_warned = False
        _open_logs.add(self)
        self.update("")

    def update(self, contents: Mapping[Any, Any] | str) -> None:
        """Replaces the contents in one step. A full disk gives one warning, and stops nothing."""
        if (log := self._log) is None:
            return
        try:
            if isinstance(contents, str):
                log.update_text(contents)
            else:
                log.update({str(key): str(value) for key, value in contents.items()})
        except _native.Error as error:
            if not self._has_warned:
                _native.warn(f"the monitors may not see {self.name}: {error}")
            self._has_warned = True

    def close(self) -> None:
        """Removes the file."""
        self._log = None


def close_all() -> None:
    for log in list(_open_logs):
        log.close()


def _number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return text if "_" in text else kind(text)
        except ValueError:
            continue
    return text


def load_by_filename(filename: str | os.PathLike[str]) -> dict[str, Any]:
    lines = Path(filename).read_text("utf-8-sig", "replace").split("\n")
    pairs = (line.partition(":") for line in lines)
    return {key.strip(): _number_or_text(value.strip()) for key, colon, value in pairs if colon}


def load_by_pid(pid: int, include_rings: bool = False) -> dict[str, dict[str, dict[str, Any]]]:
    """A process's logs, as {block: {log: {key: value}}}."""
    folders = _native.log_folders(pid)
    if not folders:
        raise _native.Error(f"process {pid} has no logs")
    blocks: dict[str, dict[str, dict[str, Any]]] = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in sorted(names)):
                if (
                    path.is_symlink()
                    or not path.is_file()
                    or (path.parent == Path(folder, "rings") and not include_rings)
                ):
                    continue
                try:
                    blocks.setdefault(path.parent.name, {})[path.name] = load_by_filename(path)
                except FileNotFoundError:
                    continue
    return blocks
