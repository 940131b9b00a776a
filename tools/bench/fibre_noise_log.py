"""Runs a noise log, and prints the seconds that a chunk took: distpy|numpy FOLDER CHUNK"""

import contextlib
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def with_distpy(chunk: Path, graph: dict[str, Any], out: Path, rate: int) -> None:
    from distpy.workers.strainrate2summary import strainrate2summary

    with contextlib.redirect_stdout(None):
        strainrate2summary(str(chunk), None, rate, str(out), graph, [], None)


def with_numpy(chunk: Path, graph: dict[str, Any], out: Path, rate: int) -> None:
    samples = np.load(chunk)
    count = samples.shape[1]
    power = np.abs(np.fft.rfft(samples)[:, : count // 2]) ** 2
    firsts = [low * count // rate for low in [0, *graph["command_list"][-1]["low_freq"]]]
    bands = [2 * power[:, k:].sum(1, dtype=float) - power[:, k] - power[:, -1] for k in firsts]
    table = np.column_stack([np.arange(len(samples)), np.sqrt(bands[0]) / count, *bands[1:]])
    rows = (f"<data>{', '.join(map(repr, row))}</data>" for row in table.tolist())
    (out / "fbe").mkdir()
    (out / "fbe" / f"{chunk.stem}.fbe").write_text("\n".join(rows))


def energies_in(log: Path) -> Any:
    rows = [line.split(">")[1].split("<")[0] for line in log.read_text().split("<data")[2:]]
    return np.array([row.split(", ")[2:] for row in rows[-100:]], float)


def main() -> None:
    side, folder, chunk = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    graph = json.loads((folder / "graph.json").read_text())
    rate = json.loads((folder / "system.json").read_text())["prf"]
    out = folder / side
    # The first time, distpy is imported and compiles its kernels.
    for _ in range(2):
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        start = time.perf_counter()
        (with_distpy if side == "distpy" else with_numpy)(chunk, graph, out, rate)
        seconds = time.perf_counter() - start
    name = f"fbe/{chunk.stem}.fbe"
    np.testing.assert_allclose(energies_in(out / name), energies_in(folder / "out" / name), 1e-4)
    print(seconds)


main()
