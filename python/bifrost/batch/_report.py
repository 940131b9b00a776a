"""What a batch gives back."""

import dataclasses
from typing import Any, NamedTuple

from bifrost.batch._parts import Part


class Failure(NamedTuple):
    part: Part
    error: str


@dataclasses.dataclass
class Outcome:
    """Of one part that was done. JSON can hold it."""

    result: Any
    outputs: list[str] = dataclasses.field(default_factory=list)
    """Files without which it must be done again."""
    warnings: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Report:
    results: dict[Part, Any] = dataclasses.field(default_factory=dict)
    """In the order of the files and of time: what the function returned, or the command's JSON."""
    failed: list[Failure] = dataclasses.field(default_factory=list)
    nresumed: int = 0
    """How many of the results an earlier run had made."""
    candidates: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """Of a search: the rows of the merged list."""
