"""The pieces of work that files make."""

import dataclasses
import math
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_PIECE_OF_SCAN = re.compile(r"(.*)\.\d{4}\.raw", re.DOTALL)


class UsageError(ValueError):
    """What was asked cannot work for any file."""


@dataclasses.dataclass(frozen=True)
class Part:
    """One recording, or a time range of it. Times count from its start."""

    files: tuple[str, ...]
    """One file, or the numbered files of a GUPPI scan, by their whole paths."""
    name: str
    """For its outputs: the file's stem, with what tells it from others. No other part has it."""
    label: str
    """The first file, as it was given."""
    from_s: float | None = None
    to_s: float | None = None
    """The range that is this part's own. None stands for an end of the recording."""
    start_sample: int = 0
    end_sample: int | None = None
    """What a function should read: that range and the overlap."""

    def __str__(self) -> str:
        if self.from_s is None and self.to_s is None:
            return self.label
        end = "the end" if self.to_s is None else f"{self.to_s:g} s"
        return f"{self.label} from {self.from_s or 0:g} s to {end}"


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each stem, with its extension and then as many of its folders as set it apart."""

    def spellings(path: Path) -> list[str]:
        scan = _PIECE_OF_SCAN.fullmatch(path.name)
        stem = scan[1] if scan else path.stem
        folders = path.parent.parts[:0:-1]
        longer = ["_".join([*folders[depth::-1], stem]) for depth in range(len(folders))]
        return [stem.strip(".") or "unnamed", *longer]

    choices = [spellings(path) for path in paths]
    names = [each[0] for each in choices]
    for depth in range(1, max(map(len, choices))):
        counts = Counter(names)
        folders = {(name, path.parent) for name, path in zip(names, paths, strict=True)}
        spread = Counter(name for name, _ in folders)
        names = [
            each[min(depth, len(each) - 1)] if counts[name] > 1 and spread[name] > 1 else name
            for name, each in zip(names, choices, strict=True)
        ]
    counts = Counter(names)
    names = [
        name + path.suffix.replace(".", "_") * (counts[name] > 1)
        for name, path in zip(names, paths, strict=True)
    ]
    if len(set(names)) < len(names):
        raise UsageError(
            f"several files would give outputs called {Counter(names).most_common(1)[0][0]}"
        )
    return names


def whole_parts(files: Iterable[str | os.PathLike[str]]) -> list[Part]:
    groups: dict[str, dict[str, str]] = {}
    for given in [files] if isinstance(files, str | os.PathLike) else files:
        path = os.path.abspath(given)
        scan = _PIECE_OF_SCAN.fullmatch(path)
        groups.setdefault(scan[1] + "/" if scan else path, {}).setdefault(path, os.fspath(given))
    if not groups:
        raise UsageError("there are no files")
    names = _distinct_names([Path(min(group)) for group in groups.values()])
    return [
        Part(tuple(sorted(group)), name, group[min(group)])
        for group, name in zip(groups.values(), names, strict=True)
    ]


def ranges_of(
    whole: Part, nsample: int, tsamp_s: float, split_s: float, overlap_s: float
) -> list[Part]:
    """A last range of less than half the length joins the one before it."""
    step, overlap = max(1, round(split_s / tsamp_s)), math.ceil(min(nsample, overlap_s / tsamp_s))
    count = max(1, (nsample + step // 2) // step)
    return [
        dataclasses.replace(
            whole,
            name=f"{whole.name}.{i:04}",
            from_s=i * step * tsamp_s if i > 0 else None,
            to_s=(i + 1) * step * tsamp_s if i + 1 < count else None,
            start_sample=max(0, i * step - overlap),
            end_sample=min(nsample, (i + 1) * step + overlap) if i + 1 < count else nsample,
        )
        for i in range(count)
    ]
