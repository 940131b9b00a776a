"""What a recorder leaves when it is killed, or its disk fills."""

import random
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from live import eventually, running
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
    if subprocess.call(["unshare", "--map-root-user", "--mount", "true"]) != 0:
        pytest.skip("it needs the right to make a mount namespace")
    Path("full.yaml").write_text(recorder(extension, "disk/x", 1e5))
    Path("disk").mkdir()
    script = 'mount -t tmpfs -o size=5m none disk && "$@"; code=$?; cp -r disk kept; exit $code'
    words = [bifrost.program, "run", "full.yaml", "--plugin", build / "examples/libthrottle.so"]
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *words],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 1, result.stderr
    assert "No space left on device" in result.stderr
    shutil.copytree("kept", "disk", dirs_exist_ok=True)
    check_what_is_left(bifrost, build, extension, 2_000_000)


def test_a_killed_capture_still_flags_what_it_lost(bifrost):
    frames = noise(3000, 3, 2, 32)
    packets = chips_stream(frames)
    del packets[401], packets[20]
    arguments = "--format", "chips", "--nsrc", 2, "--listen", "127.0.0.1:0", "-o", "x.dada"
    with listening(bifrost, *arguments) as capture:
        for first in range(0, len(packets), 100):
            capture.send(packets[first : first + 100])
            time.sleep(0.002)
        (draft,) = eventually(
            lambda: [each for each in Path().glob("x.dada.[0-9]*") if each.stat().st_size > 100_000]
        )
    bifrost("convert", draft, "-o", "left.npy")
    gaps = np.loadtxt("left.npy.gaps.csv", delimiter=",", skiprows=1)
    for lost in (10, 200):
        assert any(first <= lost < first + count for first, count in gaps[:, :2])
