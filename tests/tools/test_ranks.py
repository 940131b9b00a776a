"""Pipeline files as jobs of several ranks."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from launching import Cluster, finished, launched, mpirun
from live import eventually

CORRELATOR = """

blocks:
  - read_npy: {filenames: antennas$(rank).npy, sample_rate: 1000, gulp_nframe: $(100 + 37 * rank)}
  - reinterpret_axis: {axis: axis1, label: freq, scale: [60, 0.025], units: MHz}
  - rename_axis: {old: axis2, new: station}
  - rename_axis: {old: axis3, new: pol}
  - quantize: ci8
  - corner_turn
  - correlate: 500
  - send: visibilities
  - gather: {link: visibilities, axis: freq, ranks: $(nrank - 1)}
  - write_npy: {filename: spread.npy, ranks: $(nrank - 1)}
"""
# Rank 1 finishes one file at once, and never another.
ENDLESS = """
blocks:
  - with:
      ranks: 0
      blocks:
        - simulate: {voltages: false, nchan: 8, frame_nsample: 64, duration_s: 1e6, gulp_nframe: 8}
        - throttle: 0.005
        - scatter: {link: band, axis: freq}
  - with:
      ranks: 1-
      blocks:
        - simulate: {voltages: false, nchan: 4, frame_nsample: 64, duration_s: 0.01}
        - write_npy: {filename: whole$(rank).npy}
        - receive: band
        - write_npy: {name: endless, filename: part$(rank).npy}
"""


@pytest.fixture
def cluster():
    hosts = Cluster(4)
    yield hosts
    hosts.close()


@pytest.fixture
def run(build):
    def words(text):
        Path("job.yaml").write_text(text)
        plugin = build / "examples/libthrottle.so"
        return build / "bin/bifrost", "run", "job.yaml", "--plugin", plugin

    return words


def ranks_at_work(tool, nrank):
    """Waits until the monitors here show data on the last rank. Gives each rank's pipeline."""

    def look():
        found = [each for process in tool("like_ps").json() for each in process["pipelines"]]
        found.sort(key=lambda each: each["rank"]["number"])
        is_busy = len(found) == nrank and all(each["blocks"][-1]["frames_in"] for each in found)
        return is_busy and len(list(Path().glob("whole*.npy"))) == nrank - 1 and found

    return eventually(look)


def assert_only_whole_files(nrank):
    assert not list(Path().glob("part*.npy"))
    for rank in range(1, nrank):
        assert np.load(f"whole{rank}.npy").shape == (625, 1, 4)


def test_a_correlator_on_four_hosts_gives_the_visibilities_of_one_process(
    build, bifrost, cluster, run
):
    parts = np.random.default_rng(1).integers(-127, 128, (2, 2000, 10, 18, 2))
    voltages = (parts[0] + 1j * parts[1]).astype(np.complex64)
    np.save("antennas0.npy", voltages)
    bifrost(*run(re.sub(r"  - (corner_turn|send|gather).*\n", "", CORRELATOR))[1:])
    alone = np.load("spread.npy")
    Path("spread.npy").unlink()

    for rank, part in enumerate(np.split(voltages, [3, 8, 12], axis=2)):
        np.save(f"antennas{rank}.npy", np.ascontiguousarray(part))
    output, _ = finished(*cluster.mpirun(build), *run(CORRELATOR), "--json")
    ranks = json.loads(output)["ranks"]
    assert [each["rank"]["host"] for each in ranks] == ["node0", "node1", "node2", "node3"]
    assert np.array_equal(np.load("spread.npy"), alone)

    inputs = voltages.reshape(4, 500, 10, 36).astype(complex)
    products = np.tril(np.einsum("ntfi,ntfj->nfij", inputs.conj(), inputs))
    assert np.array_equal(alone.reshape(products.shape), products.astype(np.complex64))
    # What rank 0 had for the others really crossed its wire.
    link = json.loads(cluster.hosts[0]("ip", "-json", "-stats", "link", "show", "wire"))[0]
    assert link["stats64"]["tx"]["bytes"] > 2000 * 8 * 3 * 2 * 2


def test_rank_zeros_host_shows_all_ranks_and_a_cut_wire_ends_the_job(
    build, tool, cluster, run, monkeypatch
):
    monkeypatch.setenv("BIFROST_RANK_TIMEOUT", "8")
    with launched(*cluster.mpirun(build), *run(ENDLESS)) as job:
        monkeypatch.setenv("BIFROST_RUNTIME_DIR", "node0")
        ranks = ranks_at_work(tool, 4)
        assert [each["relayed"] for each in ranks] == [False, True, True, True]
        screen = tool("like_top")("--once").stdout
        for rank in range(4):
            assert (
                f"job  rank {rank} of 4 on node{rank}  PID {ranks[rank]['rank']['pid']}" in screen
            )
        graph = tool("pipeline2dot")(ranks[0]["rank"]["pid"]).stdout
        layout = subprocess.run(["dot", "-Tplain"], input=graph, text=True, capture_output=True)
        assert len(re.findall(r"^edge (r0n2 link0|link0 r[123]n\d) ", layout.stdout, re.M)) == 4

        cluster.hub.configure("link set port2 down")
        job.logged("rank 2 on node2 has said nothing for 8 s")
        cluster.hub.configure("link set port2 up")
        assert job.process.wait(300) != 0
    assert_only_whole_files(4)


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_ends_the_job_and_finished_files_stay_whole(build, tool, run, victim):
    with launched(*mpirun(build, "-n", 3), *run(ENDLESS)) as job:
        ranks = ranks_at_work(tool, 3)
        assert not any(each["relayed"] for each in ranks)
        os.kill(ranks[victim]["rank"]["pid"], signal.SIGKILL)
        assert job.process.wait(300) != 0
    said = job.log.read_text() + Path("job.out").read_text()
    assert re.search(rf"rank {victim} .*\s*exited on signal 9", said)
    assert np.load("whole1.npy").shape == (625, 1, 4)
    # The others may have been stopped cleanly first, and then theirs is whole too.
    assert not Path("part2.npy").exists()
    assert all(np.load(file).shape[1:] == (1, 4) for file in Path().glob("part*.npy"))


def test_a_failing_block_ends_every_rank_with_its_cause(build, run):
    failing = "  - {write_dada: {filename: /dev/full, ranks: 2, from: receive_0}}\n"
    _, messages = finished(*mpirun(build, "-n", 3), *run(ENDLESS + failing), code=1)
    assert re.search(r"error: rank 2\b.* write_dada_0: .*No space left", messages)
    assert not list(Path().glob("*part*"))


@pytest.mark.parametrize("whom", ["launcher", "rank"])
def test_a_signal_drains_the_whole_job(build, tool, run, whom):
    with launched(*mpirun(build, "-n", 3), *run(ENDLESS), "--json") as job:
        last = ranks_at_work(tool, 3)[2]["rank"]["pid"]
        os.kill(*((job.pid, signal.SIGUSR1) if whom == "launcher" else (last, signal.SIGTERM)))
        assert job.process.wait(300) == 0, job.log.read_text()
    nframe = json.loads(Path("job.out").read_text())["blocks"][-1]["frames_in"]
    assert np.load("part1.npy").shape == np.load("part2.npy").shape == (nframe, 1, 4)


def test_a_check_follows_the_headers_across_ranks(build, bifrost, run):
    output, _ = finished(*mpirun(build, "-n", 3), *run(ENDLESS), "--check", "--json")
    for report in json.loads(output), bifrost.json(*run(ENDLESS)[1:], "--check", "--ranks", 3):
        pieces = [each["headers"]["receive_0"]["_tensor"] for each in report["ranks"][1:]]
        assert [each["scales"][2] for each in pieces] == [[1393, 2], [1401, 2]]
    assert not list(Path().glob("*.npy"))


def test_the_example_gives_the_same_on_any_number_of_ranks(bifrost, root):
    folder = root / "docs/examples/pipelines"
    text = (folder / "correlator.yaml").read_text()
    Path("job.yaml").write_text(re.sub(r"write_uvh5: .*", "write_npy: {path: $folder}", text))
    settings = "--set", f"antennas={folder}/antennas.csv", "--set", "seconds=0.5"
    for nrank in 1, 3:
        bifrost("run", "job.yaml", *settings, "--set", f"folder={nrank}", "--ranks", nrank)
    one, three = (np.load(next(Path(name).iterdir())) for name in "13")
    assert one.shape == (1, 8, 64, 2, 64, 2)
    assert np.array_equal(one, three)


def test_the_deployment_gives_each_rank_its_own_boards(bifrost, root):
    places = np.random.default_rng(2).uniform(-50, 50, (256, 3))
    np.savetxt("antennas.txt", places)
    sky = "simulate: {antennas: antennas.txt, nchan: 4, centre_mhz: 60.0375, bandwidth_mhz: 0.1"
    Path("sky.yaml").write_text(
        f"blocks: [{sky}, noise_rms: 2, duration_s: 0.02}}, quantize: ci4,"
        " transmit: {format: chips, file: packets}]"
    )
    bifrost("run", "sky.yaml")
    text = (root / "docs/examples/deployment/array.yaml").read_text()
    text = re.sub(r"write_uvh5: .*", "write_npy: {filename: $(nrank).npy}", text)
    text = text.replace("listen: $listen", "files: packets").replace("timeout_s: 0.5,", "")
    Path("job.yaml").write_text(text)
    for nrank in 1, 4:
        bifrost("run", "job.yaml", "--set", "integration_s=0.02", "--ranks", nrank, "--threads", 1)
    assert np.load("1.npy").reshape(4, 512, 512).diagonal(0, 1, 2).real.min() > 0
    assert np.array_equal(np.load("1.npy"), np.load("4.npy"))


PLACED = "blocks:\n  - simulate: {duration_s: 0.02, ranks: %s}\n"


@pytest.mark.parametrize(
    ("ranks", "chosen"),
    [
        ("2", [2]),
        ("[0, 3]", [0, 3]),
        ("'0, 2 - 3'", [0, 2, 3]),
        ("1-", [1, 2, 3]),
        ("1-$(nrank - 2)", [1, 2]),
        ("All", [0, 1, 2, 3]),
    ],
)
def test_steps_run_on_the_ranks_that_they_name(bifrost, run, ranks, chosen):
    statuses = bifrost.json(*run(PLACED % ranks)[1:], "--ranks", 4)["ranks"]
    assert [each["rank"]["number"] for each in statuses if each["blocks"]] == chosen


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLACED % "4", "there is no rank 4, since the job has 4: start it with mpirun -n 5"),
        (PLACED % "-1", "'-1' is not a rank"),
        (PLACED % "3-1", "runs backwards"),
        (PLACED % "[]", "it names no rank"),
        (
            PLACED % "0" + "  - detect: stokes\n",
            "rank 1: job.yaml: line 3: detect: it has no input",
        ),
        (PLACED % "all" + "  - write_npy: {filename: out.npy}\n", "both write"),
    ],
)
def test_mistakes_in_placing_are_named(bifrost, run, text, message):
    assert message in bifrost.refuses(*run(text)[1:], "--ranks", 4, "--check")


def test_tasks_that_slurm_started_without_mpi_are_refused(bifrost, run, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "srun --mpi=pmix" in bifrost.refuses(*run(PLACED % "0")[1:])


@pytest.mark.long
def test_a_frame_of_over_two_gibibytes_crosses(build, run):
    text = """
    blocks:
      - read_npy: {filenames: in.npy, sample_rate: 1, ranks: 0}
      - send: {link: x, ranks: 0}
      - receive: {link: x, ranks: 1}
      - slice: {axis: 1, begin: -5, ranks: 1}
      - write_npy: {filename: out.npy, ranks: 1}
    """
    frame = np.lib.format.open_memmap("in.npy", "w+", np.uint8, (1, 2**31 + 3))
    frame[0, -5:] = 1, 2, 3, 4, 5
    frame.flush()
    finished(*mpirun(build, "-n", 2), *run(text))
    assert np.load("out.npy").ravel().tolist() == [1, 2, 3, 4, 5]
