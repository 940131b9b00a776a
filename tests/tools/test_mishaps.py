"""What a recorder leaves when it is killed, or its disk fills."""

import json
import random
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from live import eventually, fill_a_disk, running
from packets import chips_stream, listening, noise

VOLTAGES = """
  - simulate: {nchan: 2, bandwidth_mhz: 0.2, frame_nsample: 1000,
               duration_s: $seconds, gulp_nframe: 2}
  - quantize: ci8"""
POWERS = """
  - simulate: {voltages: false, nchan: 64, npol: 1, bandwidth_mhz: 0.64, frame_nsample: 10,
               duration_s: $seconds, gulp_nframe: 100}"""
SOUND = """
  - read_npy: {filenames: sound.npy, sample_rate: 8000, gulp_nframe: 2000}"""
WRITERS = {
    "raw": (VOLTAGES, "write_guppi_raw", "block_nsample: 1000"),
    "dada": (VOLTAGES, "write_dada", ""),
    "vdif": (VOLTAGES, "write_vdif", ""),
    "npy": (VOLTAGES, "write_npy", ""),
    "bf": (VOLTAGES, "serialize", ""),
    "fil": (POWERS, "write_sigproc", ""),
    "fits": (POWERS, "write_psrfits", "block_nsample: 100"),
    "h5": (POWERS, "write_fbh5", ""),
    "wav": (SOUND, "write_wav", ""),
}


def recorder(extension, name, seconds, pause_s=0):
    if extension == "wav":
        np.save("sound.npy", np.random.default_rng(0).integers(-999, 999, (3_000_000, 2), np.int16))
    source, writer, options = WRITERS[extension]
    return f"""variables: {{seconds: {seconds}}}
blocks:{source}
  - throttle: {{seconds: {pause_s}}}
  - {writer}: {{filename: {name}.{extension}, keep_partial: true, {options}}}
"""


def send_gently(capture, packets):
    for first in range(0, len(packets), 100):
        capture.send(packets[first : first + 100])
        time.sleep(0.002)


def larger_than(nbyte, paths):
    return [path for path in paths if path.stat().st_size > nbyte]


def recorded_nbyte():
    return sum(path.stat().st_size for path in Path("disk").iterdir())


def check_what_is_left(bifrost, build, extension, least_nbyte):
    """It is the start of what a whole run gives."""
    assert not Path(f"disk/x.{extension}").exists()
    for each in Path("disk").glob("x.bf.*.partial"):
        each.rename(each.with_suffix("").with_suffix(""))
    (draft,) = Path("disk").glob("x.bf.json" if extension == "bf" else "*.partial")
    bifrost("convert", draft, "-o", "left.npy")
    left = np.load("left.npy")
    # VDIF may end with a time that only some threads have reached.
    if Path("left.npy.gaps.csv").exists():
        left = left[
            : int(np.loadtxt("left.npy.gaps.csv", delimiter=",", skiprows=1, ndmin=2)[0, 0])
        ]
    assert left.nbytes >= least_nbyte
    seconds = np.ceil(bifrost.json("info", draft).get("duration_s", len(left) / 100)) + 1
    with running(build, recorder(extension, "whole", seconds)) as live:
        assert live.process.wait(300) == 0, live.log.read_text()
    assert (left == bifrost.samples_of(f"whole.{extension}")[: len(left)]).all()


@pytest.mark.parametrize("extension", WRITERS)
def test_what_a_killed_recorder_wrote_can_be_read(bifrost, build, extension):
    Path("disk").mkdir()
    with running(build, recorder(extension, "disk/x", 1e5, 0.002)) as live:
        enough = random.Random(extension).randrange(2_500_000, 3_500_000)
        eventually(lambda: live.process.poll() is not None or recorded_nbyte() > enough)
        assert live.process.poll() is None, live.log.read_text()
    check_what_is_left(bifrost, build, extension, enough // 2)
    with running(build, recorder(extension, "disk/x", 0.1)) as live:
        assert live.process.wait(300) == 0, live.log.read_text()
    bifrost("info", f"disk/x.{extension}")


@pytest.mark.parametrize("extension", WRITERS)
def test_what_fitted_on_a_full_disk_can_be_read(bifrost, build, extension):
    Path("full.yaml").write_text(recorder(extension, "disk/x", 1e5))
    fill_a_disk(bifrost.program, "run", "full.yaml", "--plugin", build / "examples/libthrottle.so")
    check_what_is_left(bifrost, build, extension, 2_000_000)


def test_a_dump_keeps_what_fitted_on_a_full_disk(bifrost):
    bifrost(
        "simulate", "-o", "sky.dada", "--nchan", 16, "--duration", 0.4, "--pulse", "0.2:20:2e-3:3"
    )
    Path("full.yaml").write_text(
        """blocks:
  - read_dada: sky.dada
  - dump: {name: dump, path: disk, seconds: 1, hold_back: true}
  - detect: stokes_i
  - scrunch: 100
  - delete_axis: pol
  - clean: {}
  - search: {max_dm: 40, dump: dump, pictures: false, path: found}
"""
    )
    fill_a_disk(bifrost.program, "run", "full.yaml", size="100k", code=0)
    (draft,) = Path("disk").glob("*.dada.*.partial")
    left, sky = bifrost.json("info", draft), bifrost.json("info", "sky.dada")
    first = round((left["start_mjd"] - sky["start_mjd"]) * 86400 / sky["tsamp_s"])
    samples = bifrost.samples_of(draft, says="")
    assert len(samples) > 1000
    assert (samples == bifrost.samples_of("sky.dada")[first : first + len(samples)]).all()


def test_a_killed_dump_leaves_its_request_and_its_start(bifrost, build):
    text = f"""variables: {{seconds: 1e5}}
blocks:{VOLTAGES}
  - throttle: {{seconds: 0.002}}
  - dump: {{path: dumps, seconds: 100}}
"""

    def trigger(live, *arguments):
        words = [bifrost.program, "trigger", str(live.pid), "--name", "x", *map(str, arguments)]
        eventually(lambda: subprocess.run(words, capture_output=True).returncode == 0)

    with running(build, text) as live:
        trigger(live, "--last", 0.01)
        trigger(live, "--start", "2025-01-01T00:00:00", "--duration", 1e4, "--no-wait")
        (draft,) = eventually(lambda: larger_than(1e6, Path("dumps").glob("x*.dada.[0-9]*")))
    record = json.loads(Path("dumps", draft.name.split(".")[0] + ".json").read_text())
    assert (record["outcome"], record["request"]["duration_s"]) == ("unfinished", 1e4)
    left = bifrost.samples_of(draft, says="")
    with running(build, recorder("dada", "whole", 1 + len(left) / 1e5)) as live:
        assert live.process.wait(300) == 0, live.log.read_text()
    assert (left == bifrost.samples_of("whole.dada")[: len(left)]).all()

    with running(build, text) as live:
        trigger(live, "--last", 0.01)
    assert draft.exists()
    assert len(list(Path("dumps").glob("x*.dada"))) == 2


def test_a_killed_search_leaves_its_candidates_and_the_next_run_keeps_them(build):
    text = """variables: {seconds: 1e5}
blocks:
  - simulate: {voltages: false, nchan: 64, npol: 1, bandwidth_mhz: 64, frame_nsample: 1000,
               duration_s: $seconds, pulses: [[1, 300, 0.004, 0.2, 2]]}
  - clean: {}
  - search: {max_dm: 400, path: found, pictures: false}
"""
    rows = Path("found/candidates.unsorted.csv")
    with running(build, text):
        eventually(lambda: rows.exists() and rows.read_text().count("\n") > 3)
    before = rows.read_text()
    found = np.loadtxt(rows, delimiter=",", skiprows=1, usecols=(0, 2))
    assert found[found[:, 0] > 10, 1] % 2 == pytest.approx(1, abs=0.02)
    with running(build, text, "--set", "seconds=5") as live:
        assert live.process.wait(300) == 0, live.log.read_text()
    assert rows.read_text().startswith(before)
    assert Path("found/candidates.csv").read_text().count("\n") >= 3


@pytest.mark.long
@pytest.mark.parametrize("extension", WRITERS)
def test_a_kill_at_any_moment_leaves_a_whole_file_or_none(bifrost, build, extension):
    """The moments run from before the first block exists to after the last rename."""
    Path("disk").mkdir()
    name = f"disk/x.{extension}"
    text = recorder(extension, "disk/x", 1)
    start = time.monotonic()
    with running(build, text) as live:
        assert live.process.wait(300) == 0, live.log.read_text()
    longest = 1.2 * (time.monotonic() - start)
    whole = bifrost.samples_of(name)
    for _ in range(30):
        with running(build, text):
            time.sleep(moment := random.uniform(0, longest))
        assert np.array_equal(bifrost.samples_of(name), whole), moment
    with running(build, text) as live:
        assert live.process.wait(300) == 0, live.log.read_text()


def test_a_killed_capture_still_flags_what_it_lost(bifrost):
    frames = noise(3000, 3, 2, 32)
    packets = chips_stream(frames)
    del packets[401], packets[20]
    arguments = "--format", "chips", "--nsrc", 2, "--listen", "127.0.0.1:0", "-o", "x.dada"
    with listening(bifrost, *arguments) as capture:
        send_gently(capture, packets)
        (draft,) = eventually(lambda: larger_than(100_000, Path().glob("x.dada.[0-9]*")))
    bifrost("convert", draft, "-o", "left.npy")
    gaps = np.loadtxt("left.npy.gaps.csv", delimiter=",", skiprows=1)
    for lost in (10, 200):
        assert any(first <= lost < first + count for first, count in gaps[:, :2])
