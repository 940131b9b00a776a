"""Hands the parts to the workers, and gathers what becomes of them."""

import functools
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import distributed

from bifrost import _native
from bifrost.batch._jobs import Job
from bifrost.batch._journal import Entry
from bifrost.batch._parts import Part, UsageError, ranges_of
from bifrost.batch._progress import Progress
from bifrost.batch._report import Failure, Report


def _attempt(work: Callable[[Part], Any], part: Part) -> Any:
    """On a worker. An error comes back as text, since not every exception can be pickled."""
    try:
        return work(part)
    except UsageError as error:
        return UsageError(str(error))
    except _native.Error as error:
        return Failure(part, str(error))
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(
            part, f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
        )


class Schedule:
    def __init__(
        self, client: Any, job: Job, state: Path | None, restart: bool, progress: bool
    ) -> None:
        self._client, self._job, self._restart = client, job, restart
        self._state = state
        self._progress = Progress(progress)
        self._report = Report()

    def run(self, wholes: list[Part], split_s: float | None) -> Report:
        report = self._report
        try:
            parts = wholes if split_s is None else self._split(wholes, split_s)
            self._do(parts)
        finally:
            self._progress.clear()
        report.results = {part: report.results[part] for part in parts if part in report.results}
        order = {whole.files: i for i, whole in enumerate(wholes)}
        report.failed.sort(key=lambda each: (order[each.part.files], each.part.start_sample))
        self._job.conclude(report)
        return report

    def _split(self, wholes: list[Part], split_s: float) -> list[Part]:
        lengths = dict(self._answers(self._job.measure, wholes))
        return [
            part
            for whole in wholes
            if (length := lengths[whole]) is not None
            for part in ranges_of(whole, length[0], length[1], split_s, self._job.overlap_s)
        ]

    def _do(self, parts: list[Part]) -> None:
        report = self._report
        job = self._job
        entries = {
            part: Entry(self._state, job.title(), part, functools.partial(job.identity, part))
            for part in parts
        }
        for part, entry in entries.items():
            if not self._restart and (outcome := entry.read()) is not None:
                report.results[part] = outcome.result
            else:
                entry.erase()
        report.nresumed = len(report.results)
        total = len(parts) + len(report.failed)
        self._progress.count(report.nresumed, len(report.failed), report.nresumed, total)
        for part, outcome in self._answers(
            self._job.do, [part for part in parts if part not in report.results]
        ):
            if outcome is not None:
                entries[part].write(outcome)
                report.results[part] = outcome.result
                for warning in outcome.warnings:
                    self._progress.say(f"warning: {part}: {warning}")
            self._progress.count(len(report.results), len(report.failed), report.nresumed, total)

    def _answers(
        self, work: Callable[[Part], Any], parts: list[Part]
    ) -> Iterator[tuple[Part, Any]]:
        """As they come. A part that fails is put in the report, and gives None."""
        dask: Any = distributed
        futures = {self._client.submit(_attempt, work, part, pure=False): part for part in parts}
        try:
            for future in dask.as_completed(futures, loop=self._client.loop):
                part = futures[future]
                try:
                    answer = future.result()
                except distributed.KilledWorker:
                    answer = Failure(part, "each worker that tried it died")
                except CancelledError:
                    raise _native.Error(
                        "the scheduler has gone: run it again to do the rest"
                    ) from None
                # Or the death of the worker that holds its result would have it done again.
                future.release()
                if isinstance(answer, UsageError):
                    raise answer
                if isinstance(answer, Failure):
                    self._report.failed.append(answer)
                yield part, None if isinstance(answer, Failure) else answer
        finally:
            for future in futures:
                future.release()
