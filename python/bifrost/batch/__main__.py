"""The command `bifrost-batch`."""

import argparse
import itertools
import json
import signal
import sys

from bifrost import _native, batch
from bifrost.batch._progress import printable

_EXAMPLES = """Examples:
  bifrost-batch search archive/*.fil -o found --max-dm 1000
  bifrost-batch --split-seconds 600 search night.fil -o found --max-dm 1000
  bifrost-batch spectrometer *.raw -o 'spectra/{name}.fil' --nfft 1024 --nint 64
  bifrost-batch run job.yaml *.dada --set 'input={file}' --set 'output={name}.fil'
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bifrost-batch",
        usage="%(prog)s [OPTIONS] SUBCOMMAND FILE... [ITS OPTIONS]",
        description="Runs a subcommand for each file, on Dask. A second run does what is left.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="local processes; by default one per core"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster")
    parser.add_argument(
        "--split-seconds", type=float, metavar="S", help="search each file in ranges of this length"
    )
    parser.add_argument("--state", metavar="DIR", help="where to record what is done")
    parser.add_argument("--restart", action="store_true", help="do everything again")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _summarise(report: batch.Report, words: list[str]) -> None:
    if words[0] == "info" or "--json" in words:
        parts = [
            {"file": part.label, "from_s": part.from_s, "to_s": part.to_s, "result": result}
            for part, result in report.results.items()
        ]
        failed = [
            {"file": part.label, "from_s": part.from_s, "to_s": part.to_s, "error": error}
            for part, error in report.failed
        ]
        print(json.dumps({"done": parts, "failed": failed}, indent=2))
    else:
        earlier = f" ({report.nresumed} of them earlier)" * (report.nresumed > 0)
        print(f"{len(report.results)} done{earlier}, {len(report.failed)} failed")
        if words[0] == "search":
            print(f"{len(report.candidates)} candidate{'s' * (len(report.candidates) != 1)}")
    for part, error in report.failed:
        print(printable(f"bifrost-batch: failed: {part}: {error}"), file=sys.stderr)


def main() -> int:
    parser = _parser()
    options = vars(parser.parse_args())
    words = options.pop("words")
    first = 2 if words[:1] == ["run"] else 1
    files = list(itertools.takewhile(lambda word: not word.startswith("-"), words[first:]))
    if not files:
        parser.error("give a subcommand, and then its files before its options")
    del words[first : first + len(files)]
    for own in ("--workers", "--scheduler", "--split-seconds", "--state", "--restart"):
        if any(word.partition("=")[0] == own for word in words):
            parser.error(f"{own} goes before the subcommand")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = batch.run(words, files, **options)
    except (batch.UsageError, _native.Error, ImportError, OSError) as error:
        print(printable(f"bifrost-batch: error: {error}"), file=sys.stderr)
        return 2 if isinstance(error, batch.UsageError) else 1
    except KeyboardInterrupt:
        print("bifrost-batch: stopped: run it again to do the rest", file=sys.stderr)
        return 1
    _summarise(report, words)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
