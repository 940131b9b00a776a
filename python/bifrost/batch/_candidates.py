"""Makes one list of the candidates of many parts."""

import csv
import io
from pathlib import Path
from typing import Any

from bifrost.batch._journal import replace_whole
from bifrost.batch._parts import Part

BORDER_S = 0.1
_NUMBERS = ("snr", "dm", "time_s", "ref_freq_mhz", "mjd", "width_s")
_COLUMNS = (*_NUMBERS, "utc", "picture", "file")

Row = dict[str, str]


def collect(work: Path, found: Path, name: str) -> list[Row]:
    """Reads the list in `work`, and moves its pictures to a folder of that name in `found`."""
    with open(work / "candidates.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for picture in {row["picture"] for row in rows} - {""}:
        (found / name).mkdir(exist_ok=True)
        (work / picture).replace(found / name / picture)
    return [row | {"picture": row["picture"] and f"{name}/{row['picture']}"} for row in rows]


def _apart(a: Row, b: Row) -> tuple[float, float]:
    """In time, as a multiple of their widths, and in DM, which a wide pulse fixes only loosely."""
    time, width, dm = ([float(row[key]) for row in (a, b)] for key in ("time_s", "width_s", "dm"))
    return abs(time[0] - time[1]) / sum(width), abs(dm[0] - dm[1])


def _without_repeats(lists: dict[Part, list[Row]]) -> list[Row]:
    """The ranges of a file come in order. Of a pulse that several list, the first stands."""
    kept: list[Row] = []
    recent: list[Row] = []
    for part, rows in lists.items():
        start = part.from_s or 0
        recent = [] if part.from_s is None else recent
        recent = [
            row
            for row in recent
            if row["file"] == part.label and float(row["time_s"]) > start - 10 * BORDER_S
        ]
        unmatched = list(recent)
        for row in rows:
            may_repeat = float(row["time_s"]) < start + 2 * BORDER_S
            twins = [other for other in unmatched if may_repeat and _apart(row, other)[0] <= 1]
            if twins:
                unmatched.remove(min(twins, key=lambda other: _apart(row, other)))
            else:
                kept.append(row | {"file": part.label})
                recent.append(kept[-1])
    return kept


def _as_path(text: str) -> str:
    """The same file, spelled so that no spreadsheet takes it for a formula."""
    return "./" + text if text[:1] in tuple("=+-@\t\r") else text


def merge(lists: dict[Part, list[Row]], found: Path) -> list[dict[str, Any]]:
    """Writes candidates.csv, and returns its rows."""
    rows = sorted(_without_repeats(lists), key=lambda row: -float(row["snr"]))
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {key: _as_path(row[key]) for key in ("picture", "file")} for row in rows)
    replace_whole(found / "candidates.csv", text.getvalue())
    return [
        {key: float(row[key]) if key in _NUMBERS else row[key] for key in _COLUMNS} for row in rows
    ]
