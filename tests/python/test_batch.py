"""Many files and time ranges on Dask, against one process."""

import csv
import functools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
from bursts import Band, candidates
from formats import read_sigproc, write_sigproc
from support import BUILD, LIMIT_S

import bifrost as bf
from bifrost import batch

pytestmark = [
    pytest.mark.skipif(os.environ["BIFROST_DEVICE"] != "cpu", reason="it only starts commands"),
    pytest.mark.unsanitized,
]
SEARCH = ["search", "-o", "found", "--max-dm", 300, "--min-snr", 6]


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def command(*words, program="bifrost-batch", code=0):
    result = subprocess.run(
        [BUILD / "bin" / program, *map(str, words)], capture_output=True, text=True, timeout=LIMIT_S
    )
    assert result.returncode == code, result.stderr
    return result


def write_bursts(path, seconds, pulses, seed=0):
    band = Band(nchan=32, foff=-8.0)
    data = band.noise(1000 * seconds, seed)
    for time_s, dm, width_s, snr in pulses:
        band.inject(data, time_s, dm, width_s, snr)
    Path(path).parent.mkdir(exist_ok=True)
    band.write(path, data, 8)


def wait_for(condition):
    end = time.monotonic() + LIMIT_S
    while not (value := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return value


def test_ranges_of_a_file_give_the_candidates_of_one_process(client):
    random = np.random.default_rng(1)
    # On the borders, and with their sweeps across them.
    times = [0.3, 39.9, 80.0, 119.9995, 160.05, 199.7, *np.arange(3, 197, 3.7)]
    pulses = [
        (time_s, random.uniform(60, 280), random.choice([0.002, 0.01]), random.uniform(8, 25))
        for time_s in times
    ]
    write_bursts("long.fil", 200, pulses)
    command("search", "long.fil", *SEARCH[3:], "-o", "whole", "--no-pictures", program="bifrost")
    report = batch.run([*SEARCH, "--no-pictures"], ["long.fil"], scheduler=client, split_seconds=40)
    assert [(part.from_s, part.to_s) for part in report.results] == [
        (None, 40),
        (40, 80),
        (80, 120),
        (120, 160),
        (160, None),
    ]
    assert max(result["searched_s"] for result in report.results.values()) < 80
    whole, merged = (
        sorted(rows, key=lambda row: row["time_s"])
        for rows in (candidates("whole"), report.candidates)
    )
    assert len(whole) > 50
    keys = ("time_s", "utc", "dm", "width_s")
    assert [[row[key] for key in keys] for row in merged] == [
        [row[key] for key in keys] for row in whole
    ]
    assert [row["snr"] for row in merged] == pytest.approx([row["snr"] for row in whole], rel=0.02)


def test_the_command_searches_files_lists_failures_and_resumes():
    files = ["a/x.fil", "b/x.fil", "=SUM(1).fil", "broken.fil"]
    for i, name in enumerate(files[:3]):
        write_bursts(name, 4, [(1 + i / 2, 200, 0.004, 20 + 10 * i)], i)
    Path("broken.fil").write_bytes(b"\1" * 100)
    words = ["--workers", 2, "search", *files, *SEARCH[1:5]]
    result = command(*words, code=1)
    assert result.stdout == "3 done, 1 failed\n3 candidates\n"
    assert "bifrost-batch: failed: broken.fil: " in result.stderr
    with open("found/candidates.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == ["./=SUM(1).fil", "b/x.fil", "a/x.fil"]
    assert [float(row["time_s"]) for row in rows] == pytest.approx([2, 1.5, 1], abs=0.005)
    assert [row["picture"].rpartition("/")[0] for row in rows] == ["./=SUM(1)", "b_x", "a_x"]
    pictures = [Path("found", row["picture"]) for row in rows]
    untouched = pictures[0].stat().st_mtime_ns

    write_bursts("broken.fil", 4, [])
    pictures[1].unlink()
    assert command(*words).stdout == "4 done (2 of them earlier), 0 failed\n3 candidates\n"
    assert (pictures[0].stat().st_mtime_ns, pictures[1].exists()) == (untouched, True)


def test_a_search_that_finds_no_file_leaves_the_last_list(client):
    Path("found").mkdir()
    Path("found/candidates.csv").write_text("mine")
    assert len(batch.run(SEARCH, ["absent.fil"], scheduler=client).failed) == 1
    assert Path("found/candidates.csv").read_text() == "mine"


def test_functions_with_other_arguments_are_done_again(client):
    def result(part, value):
        return value

    options = {"scheduler": client, "state": "state"}
    reports = [
        batch.run(functools.partial(result, value=value), ["x"], **options) for value in (1, 1, 2)
    ]
    assert [(*each.results.values(), each.nresumed) for each in reports] == [(1, 0), (1, 1), (2, 0)]


def test_other_subcommands_name_their_outputs(client):
    values = np.arange(24, dtype=np.uint8).reshape(6, 1, 4)
    write_sigproc("{file} one.fil", values)
    write_sigproc("two.fil", 2 * values)
    files = ["{file} one.fil", "two.fil", "./two.fil"]

    def run(*words, **options):
        return batch.run(words, files, scheduler=client, **options)

    assert run("convert", "-o", "out/{name}.npy").nresumed == 0
    assert (np.load("out/{file} one.npy") == values).all()
    assert [
        run("convert", "--output=out/{name}.npy", *more).nresumed
        for more in ([], ["--nsample", 2], [])
    ] == [2, 0, 0]
    assert run("convert", "-o", "out/{name}.npy", restart=True).nresumed == 0
    assert [result["shape"] for result in run("info").results.values()] == [[6, 1, 4]] * 2

    job = "variables: {in: , out: , axis: freq}\n"
    job += "blocks: [read_sigproc: $in, reverse: $axis, write_sigproc: {filename: $out}]\n"
    Path("job.yaml").write_text(job)
    words = ["run", "job.yaml", "--set", "in={file}", "--set", "out=out/{name}.fil"]
    assert run(*words).failed == []
    assert (read_sigproc("out/two.fil")[1] == 2 * values[..., ::-1]).all()
    assert [run(*words, *more).nresumed for more in ([], ["--set", "axis=pol"], [])] == [2, 0, 0]
    Path("out/two.fil").unlink()
    assert run(*words).nresumed == 1
    Path("job.yaml").write_text(job + "# Changed.\n")
    assert run(*words).nresumed == 0

    for words, options, cause in [
        (["convert", "-o", "out/all.npy"], {}, r"give -o 'out/\{name\}.npy'"),
        (["convert", "-o", "{name}.fil"], {}, "is an input, and would be replaced"),
        (["convert", "-o", "{name}.npy", "--wrong"], {}, "--wrong"),
        (["convert", "-o", "{name}.npy"], {"split_seconds": 1}, "only a search"),
        (["run", "job.yaml"], {}, "must be told its file"),
        (["capture"], {}, "one of convert, "),
    ]:
        with pytest.raises(batch.UsageError, match=cause):
            run(*words, **options)


def test_the_files_of_a_scan_are_one_part(client):
    sky = ["--nchan", 1, "--bandwidth", 1, "--block-samples", 1000, "--duration", 0.004]
    command("simulate", "-o", "scan.raw", *sky, "--blocks-per-file", 2, program="bifrost")
    files = ["scan.0001.raw", "scan.0000.raw"]
    options = ["--nfft", 8, "--nint", 5]
    command("spectrometer", *sorted(files), "-o", "whole.fil", *options, program="bifrost")
    result = command(
        "--scheduler",
        client.scheduler.address,
        "spectrometer",
        *files,
        "-o",
        "{name}.fil",
        *options,
        "--json",
    )
    assert [each["file"] for each in json.loads(result.stdout)["done"]] == ["scan.0000.raw"]
    assert Path("scan.fil").read_bytes() == Path("whole.fil").read_bytes()


def test_a_function_gets_overlapping_ranges(client):
    values = np.random.default_rng(0).integers(0, 99, (1030, 1, 4), np.uint8)
    write_sigproc("x.fil", values, tsamp=0.01)

    def total(part):
        if part.start_sample == 590:
            raise KeyError("mine")
        samples = bf.blocks.slice(
            bf.blocks.read_file(part.files), "time", part.start_sample, part.end_sample
        )
        return sum(gulp.sum(axis=(0, 1)) for gulp in samples)

    options = {"scheduler": client, "split_seconds": 3, "overlap_seconds": 0.1, "state": "state"}
    for nresumed in (0, 2):
        report = batch.run(total, ["x.fil", "absent.fil"], **options)
        assert list(report.results.values()) == [
            values[a:b].sum((0, 1)).tolist() for a, b in [(0, 310), (290, 610)]
        ]
        assert report.nresumed == nresumed
    (last, error), (absent, _) = report.failed
    assert (str(last), last.end_sample, absent.label) == (
        "x.fil from 6 s to the end",
        1030,
        "absent.fil",
    )
    assert error.startswith("KeyError: 'mine' (")


@pytest.mark.parametrize("victim", ["worker", "command", "drained"])
def test_a_part_whose_process_is_killed_is_done_again(client, victim):
    values = np.arange(24, dtype=np.uint8).reshape(6, 1, 4)
    write_sigproc("x.fil", values)
    # While the file is followed, the command cannot end by itself before it is hit.
    Path("job.yaml").write_text(
        "variables: {in: }\n"
        "blocks: [read_sigproc: {filenames: $in, follow: 1000}, write_npy: {filename: x.npy}]"
    )
    words = [
        "--scheduler",
        client.scheduler.address,
        "run",
        "job.yaml",
        "x.fil",
        "--set",
        "in={file}",
    ]
    with subprocess.Popen(
        [BUILD / "bin/bifrost-batch", *words], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            (draft,) = wait_for(lambda: list(Path().glob("x.npy.*.partial")))
            (running,) = [
                each
                for each in psutil.Process().children(recursive=True)
                if each.name() == "bifrost" and each.status() != "zombie"
            ]
            Path("job.yaml").write_text(Path("job.yaml").read_text().replace(", follow: 1000", ""))
            write_sigproc("next.fil", values + 1)
            os.replace("next.fil", "x.fil")
            (running.parent() if victim == "worker" else running).send_signal(
                signal.SIGTERM if victim == "drained" else signal.SIGKILL
            )
            assert process.communicate(timeout=LIMIT_S)[0] == "1 done, 0 failed\n"
        finally:
            process.kill()
    assert (np.load("x.npy") == values + 1).all()
    assert draft.exists() == (victim != "drained")
    wait_for(lambda: not running.is_running() or running.status() == "zombie")


def test_a_part_that_kills_every_worker_is_listed(client):
    def fatal(part):
        if part.name == "bad":
            os.kill(os.getpid(), signal.SIGKILL)

    report = batch.run(fatal, ["bad.fil"], scheduler=client)
    assert [error for _, error in report.failed] == ["each worker that tried it died"]


def test_its_own_cluster_is_private():
    def listening(part):
        family = psutil.Process().parent()
        processes = [family, *family.children()]
        hosts = {
            each.laddr.ip
            for process in processes
            for each in process.net_connections()
            if each.status == "LISTEN"
        }
        return [sorted(hosts), distributed.get_worker().scheduler.address.partition(":")[0]]

    assert list(batch.run(listening, ["x"], workers=1).results.values()) == [[["127.0.0.1"], "tls"]]
