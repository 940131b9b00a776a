"""Runs a command or a function over many files, or over the time ranges of long ones, on Dask."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from bifrost.batch._jobs import FunctionJob, Job, command_job
from bifrost.batch._parts import Part, UsageError, whole_parts
from bifrost.batch._progress import Progress
from bifrost.batch._report import Failure, Report

__all__ = ["Failure", "Part", "Report", "UsageError", "run"]


def run(
    job: Sequence[Any] | Callable[[Part], Any],
    files: Iterable[str | os.PathLike[str]],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    split_seconds: float | None = None,
    overlap_seconds: float = 0,
    state: str | os.PathLike[str] | None = None,
    restart: bool = False,
    progress: bool = True,
) -> Report:
    """Does the job for each file. One that fails is listed in the report, and stops no other.

    job: The words of a subcommand without its files, such as ["search", "-o", "found",
        "--max-dm", 1000]; or a function of a `Part`, whose result JSON can hold.
    workers: So many local processes; by default one for each core.
    scheduler: In place of those, the address of a Dask scheduler, or a `distributed.Client`.
    split_seconds: Cuts each file into ranges of about this length.
    overlap_seconds: For a function: how far each range reaches into its neighbours.
    state: The folder that records what is done, so that a later call does only the rest. A command
        has one by default, and a function none.
    restart: Do everything again.
    """
    if workers is not None and (scheduler is not None or workers < 1):
        raise UsageError("give either a scheduler, or a number of workers that is at least 1")
    if split_seconds is not None and not 0 < split_seconds < float("inf"):
        raise UsageError(f"the length of a range is {split_seconds} s, but must be positive")
    if not overlap_seconds >= 0 or (overlap_seconds and not callable(job)):
        raise UsageError("overlap_seconds cannot be negative, and a command chooses its own")
    try:
        from bifrost.batch._cluster import connected
        from bifrost.batch._schedule import Schedule
    except ModuleNotFoundError as error:
        raise ImportError(
            f"a batch needs {error.name}: pip install 'bifrost-stream[batch]'"
        ) from None
    chosen: Job = FunctionJob(job, overlap_seconds) if callable(job) else command_job(job)
    wholes = whole_parts(files)
    if warning := chosen.check(wholes, split_seconds is not None):
        Progress(progress).say(f"warning: {warning}")
    folder = Path(state) if state is not None else chosen.usual_state()
    with connected(scheduler, workers) as client:
        return Schedule(client, chosen, folder, restart, progress).run(wholes, split_seconds)
