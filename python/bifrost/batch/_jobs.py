"""What a worker does for one part."""

import functools
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bifrost import _native
from bifrost.batch import _candidates
from bifrost.batch._journal import stamp
from bifrost.batch._parts import Part, UsageError
from bifrost.batch._program import run_program
from bifrost.batch._report import Outcome, Report
from bifrost.pipeline import Pipeline

_SUBCOMMANDS = ("convert", "fold", "info", "run", "search", "spectrometer")
# Those that `info` needs too, to tell how long a file is.
_INPUT_OPTIONS = ("--sample-rate", "--binary", "--order")


class Job:
    """It is sent to the workers, which see the same folders as its maker."""

    overlap_s = 0.0

    def __init__(self) -> None:
        self.folder = os.getcwd()

    def check(self, wholes: list[Part], is_split: bool) -> str | None:
        """Raises `UsageError` before any work is done, or returns a warning."""
        return None

    def usual_state(self) -> Path | None:
        return None

    def title(self) -> str:
        """A result replaces any earlier one of that title for the same part."""
        raise NotImplementedError

    def identity(self, part: Part) -> Any:
        """What must be the same for an earlier result to stand."""
        raise NotImplementedError

    def do(self, part: Part) -> Outcome:
        raise NotImplementedError

    def conclude(self, report: Report) -> None:
        """Called when all parts are done or have failed."""

    def input_options(self) -> list[str]:
        return []

    def measure(self, whole: Part) -> tuple[int, float]:
        """Its samples, and the seconds from one to the next."""
        facts = [
            run_program(["info", file, *self.input_options()], self.folder)[0]
            for file in whole.files
        ]
        if "tsamp_s" not in facts[0]:
            raise _native.Error("it does not state its sample rate, so it cannot be cut by time")
        return sum(each["shape"][0] for each in facts), facts[0]["tsamp_s"]


class FunctionJob(Job):
    def __init__(self, function: Callable[[Part], Any], overlap_s: float) -> None:
        super().__init__()
        self._function, self.overlap_s = function, overlap_s

    def title(self) -> str:
        function = self._function
        while isinstance(function, functools.partial):
            function = function.func
        return getattr(function, "__qualname__", type(function).__qualname__)

    def identity(self, part: Part) -> Any:
        function = self._function
        return (
            repr((function.args, function.keywords))
            if isinstance(function, functools.partial)
            else None
        )

    def do(self, part: Part) -> Outcome:
        # Blocks that an earlier part left in the default pipeline must not run with this one's.
        with Pipeline():
            result = self._function(part)

        def plain(value: Any) -> Any:
            if not hasattr(value, "tolist"):
                raise UsageError(
                    f"the function returned a {type(value).__name__}, which JSON cannot hold"
                )
            return value.tolist()

        return Outcome(json.loads(json.dumps(result, default=plain)))


class CommandJob(Job):
    def __init__(self, words: list[str]) -> None:
        super().__init__()
        self._subcommand = words[0]
        self._options: list[str] = []
        for word in words[1:]:
            name, sign, value = word.partition("=")
            if sign and name in ("--output", "--threads", *_INPUT_OPTIONS):
                self._options += [name, value]
            elif word.startswith("-o") and len(word) > 2:
                self._options += ["-o", word[2:]]
            else:
                self._options.append(word)
        self._options = [
            "-o" if word == "--output" else word for word in self._options if word != "--json"
        ]
        # Each worker has a core.
        if "--threads" not in self._options and self._subcommand != "info":
            self._options += ["--threads", "1"]

    def _values_of(self, option: str, options: list[str] | None = None) -> list[str]:
        words = self._options if options is None else options
        return [words[i + 1] for i in range(len(words) - 1) if words[i] == option]

    def _options_for(self, part: Part) -> list[str]:
        # In one pass, since a file's name may itself hold braces.
        return [
            part.files[0].join(piece.replace("{name}", part.name) for piece in word.split("{file}"))
            for word in self._options
        ]

    def check(self, wholes: list[Part], is_split: bool) -> str | None:
        if is_split:
            raise UsageError(f"only a search can be cut by time, not {self._subcommand}")
        if self._subcommand == "run" and not any("{file}" in word for word in self._options):
            raise UsageError("the pipeline must be told its file: add --set VARIABLE={file}")
        for output in self._values_of("-o"):
            if "{name}" not in output and "{file}" not in output and len(wholes) > 1:
                example = Path(output).with_stem("{name}") if Path(output).name else "{name}"
                raise UsageError(f"every file would be written to {output}: give -o '{example}'")
        inputs = {os.path.realpath(file) for whole in wholes for file in whole.files}
        for whole in wholes:
            for output in self._values_of("-o", self._options_for(whole)):
                if os.path.realpath(output) in inputs:
                    raise UsageError(f"{output} is an input, and would be replaced")
        is_shared = len(wholes) > 1 and not any("{name}" in word for word in self._options)
        if is_shared and sum("{file}" not in each for each in self._values_of("--set")) > 0:
            return "no --set has {name}: if one names an output, each file's replaces the last"
        return None

    def usual_state(self) -> Path | None:
        return None if self._subcommand == "info" else Path(".bifrost-batch")

    def title(self) -> str:
        return self._subcommand

    def identity(self, part: Part) -> Any:
        """With the files that it names, such as a pipeline or polycos."""
        options = self._options_for(part)
        if "--threads" in options:
            del options[options.index("--threads") : options.index("--threads") + 2]
        outputs = self._values_of("-o", options)
        named = [word.rpartition("=")[2] for word in options if word not in outputs]
        return [self.folder, options, [stamp(name) for name in named if os.path.isfile(name)]]

    def input_options(self) -> list[str]:
        return [
            word
            for option in _INPUT_OPTIONS
            for value in self._values_of(option)
            for word in (option, value)
        ]

    def do(self, part: Part) -> Outcome:
        options = self._options_for(part)
        outputs = [Path(self.folder, name) for name in self._values_of("-o", options)]
        for output in outputs:
            output.parent.mkdir(parents=True, exist_ok=True)
        files = () if self._subcommand == "run" else part.files
        summary, warnings = run_program([self._subcommand, *files, *options], self.folder)
        outputs += [Path(self.folder, each["file"]) for each in summary.get("outputs", [])]
        return Outcome(summary, sorted({str(path) for path in outputs if path.exists()}), warnings)


class SearchJob(CommandJob):
    """All parts share one folder, with one list."""

    def __init__(self, words: list[str]) -> None:
        super().__init__(words)
        if len(self._values_of("-o")) != 1:
            raise UsageError("a search needs one -o, for the folder of its candidates")
        place = self._options.index("-o")
        self._found = Path(self.folder, self._options[place + 1])
        if any(mark in self._options[place + 1] for mark in ("{name}", "{file}")):
            raise UsageError("all files of a search share one folder, so -o takes no {name}")
        del self._options[place : place + 2]

    def check(self, wholes: list[Part], is_split: bool) -> None:
        if is_split and any(word.partition("=")[0] in ("--from", "--to") for word in self._options):
            raise UsageError("a search that is cut by time takes neither --from nor --to")
        (self._found / ".batch").mkdir(parents=True, exist_ok=True)

    def usual_state(self) -> Path:
        return self._found / ".batch"

    def identity(self, part: Part) -> Any:
        return [str(self._found.resolve()), *super().identity(part)[1:]]

    def do(self, part: Part) -> Outcome:
        options = self._options_for(part)
        # Both neighbours list a pulse on their border, in case they do not agree on its time.
        if part.from_s is not None and part.from_s > _candidates.BORDER_S:
            options += ["--from", repr(part.from_s - _candidates.BORDER_S)]
        if part.to_s is not None:
            options += ["--to", repr(part.to_s + _candidates.BORDER_S)]
        # A folder for each attempt, so that one that was killed leaves nothing in the next.
        with tempfile.TemporaryDirectory(prefix="work-", dir=self.usual_state()) as work:
            summary, warnings = run_program(
                ["search", *part.files, "-o", work, *options], self.folder
            )
            rows = _candidates.collect(Path(work), self._found, part.name)
        pictures = [str(self._found / row["picture"]) for row in rows if row["picture"]]
        return Outcome(summary | {"rows": rows}, pictures, warnings)

    def conclude(self, report: Report) -> None:
        lists = {part: result.pop("rows") for part, result in report.results.items()}
        # A mistyped name must not empty the list of an earlier search.
        if lists:
            report.candidates = _candidates.merge(lists, self._found)


def command_job(given: Sequence[Any]) -> Job:
    words = [str(word) for word in given]
    if isinstance(given, str) or not words or words[0] not in _SUBCOMMANDS:
        raise UsageError(
            f"the job must be a list of words that starts with one of {', '.join(_SUBCOMMANDS)}"
        )
    return SearchJob(words) if words[0] == "search" else CommandJob(words)
