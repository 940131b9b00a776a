"""One clear message, the right exit code, and no damaged output."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from formats import guppi_blocks, random_voltages, read_sigproc, write_guppi, write_sigproc
from scipy.io import wavfile

VOLTAGES = random_voltages((4096, 4, 2))
POWERS = np.ones((4, 1, 8))
SPECTROMETER = ["spectrometer", "in.raw", "-o", "x.fil", "--nfft", 8, "--nint", 2]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"just some words\n" * 99, "format is none of those"),
        (b"SIMPLE  =                    T".ljust(2880), "FITS headers are not usable"),
        (b"BACKEND = 'GUPPI'".ljust(400), "ends inside its first header"),
        (b"BACKEND = 'GUPPI'".ljust(300_000), "has no END"),
        (b"\x0c\0\0\0HEADER_START\xff\xff\xff\x7f", "damaged at byte 16"),
        (b"\0\0\0\x0cHEADER_START", "big-endian"),
        (b"RIFF\x24\0\0\0WAVEjunk", "not a usable WAV"),
        (b"\x93NUMPY\x01\0\x20\0{'descr': '|O', 'shape': (1,), }", "type '|O'"),
    ],
    ids=range(10),
)
def test_a_missing_empty_or_foreign_file(bifrost, contents, cause):
    if contents is not None:
        Path("in.raw").write_bytes(contents)
    for command in (["info", "in.raw"], ["convert", "in.raw", "-o", "x.npy"], SPECTROMETER):
        error = bifrost.refuses(*command)
        assert "in.raw: " in error
        assert cause in error


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"OBSNCHAN": 0}, "OBSNCHAN is 0"),
        ({"OBSNCHAN": "many"}, "OBSNCHAN is 'many'"),
        ({"NBITS": 3}, "NBITS is 3"),
        ({"NPOL": None}, "no NPOL"),
        ({"BLOCSIZE": -16}, "BLOCSIZE is -16"),
        ({"BLOCSIZE": 2**62}, "BLOCSIZE is 4611686018427387904"),
        ({"BLOCSIZE": 1600}, "no header card at byte"),
        ({"BLOCSIZE": 2**33}, "but the file has"),
        ({"OVERLAP": -1}, "OVERLAP is -1"),
        ({"TBIN": 0}, "TBIN is 0"),
        ({"OBSFREQ": 1e300}, "cannot be a coordinate"),
        ({"STT_IMJD": 1e12}, "not a possible time"),
        ({"PKTIDX": -(2**63)}, "PKTIDX is -9223372036854775808"),
        ({"NANTS": 2}, "2 antennas"),
        ({"packets_per_block": -4}, "PKTIDX jumps from 0 to -4"),
    ],
    ids=str,
)
def test_an_impossible_guppi_header(bifrost, cards, cause):
    write_guppi("in.raw", VOLTAGES, 1024, **cards)
    assert cause in bifrost.refuses(*SPECTROMETER)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"nchans": -3}, "nchans is -3"),
        ({"nchans": 2**31 - 1, "nifs": 2**31 - 1}, "too large"),
        ({"tsamp": float("nan")}, "tsamp"),
        ({"nchans": 2**27}, "frames of 128.0 MiB"),
        ({"tsamp": -1.0}, "must be positive"),
        ({"tsamp": None}, "no tsamp"),
        ({"data_type": 3}, "data_type is 3"),
        ({"colour": 1}, "unknown key 'colour'"),
        ({"fchannel": [1.0, 2, 3, 4, 5, 6, 7, 18]}, "unevenly spaced"),
    ],
    ids=str,
)
def test_an_impossible_sigproc_header(bifrost, fields, cause):
    write_sigproc("in.fil", POWERS, **fields)
    assert cause in bifrost.refuses("convert", "in.fil", "-o", "x.npy")


@pytest.mark.parametrize("name", ["in.raw", "in.fil", "in.wav", "in.npy"])
def test_damage_anywhere_in_a_header_never_crashes(bifrost, name):
    write_guppi("in.raw", VOLTAGES[:64], 32)
    write_sigproc("in.fil", POWERS, source_name="x")
    wavfile.write("in.wav", 8000, np.ones((9, 2), np.int16))
    np.save("in.npy", POWERS)
    clean = Path(name).read_bytes()
    random = np.random.default_rng(0)
    for _ in range(40):
        damaged = bytearray(clean)
        for place in random.integers(0, min(len(clean), 1100), 2):
            damaged[place] = random.choice([0, 255, *b"9-e. "])
        Path("damaged").write_bytes(damaged)
        words = [bifrost.program, "convert", "damaged", "-o", "x.npy"]
        result = subprocess.run(words, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0 or result.stderr.splitlines()[-1].startswith(
            "bifrost: error: "
        )
        assert result.returncode in (0, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*SPECTROMETER[:-1], 5000], "too few for one spectrum"),
        ([*SPECTROMETER, "--gpu", 1000], "GPU"),
        ([*SPECTROMETER, "--memory-limit", "1k"], "the memory limit is 1.0 KiB"),
        (["spectrometer", "in.fil", *SPECTROMETER[2:]], "holds powers"),
        (["convert", "in.raw", "-o", "x.fil"], "SIGPROC holds powers"),
        (["convert", "in.raw", "-o", "no/folder/x.npy"], "no/folder/x.npy: cannot create it"),
        (["convert", "in.raw", "-o", "x.npy", "--channels", "2:5"], "past its 4 channels"),
        (["convert", "in.raw", "-o", "x.npy", "--start-sample", 4096], "it has 4096 samples"),
        (
            ["convert", "in.raw", "-o", "x.raw", "--nbits", 4],
            "does not fit in the range from -8 to 7",
        ),
        (["convert", "in.raw", "in.fil", "-o", "x.npy"], "it is sigproc, not guppi"),
        (["convert", "in.fil", "-o", "./in.fil"], "is an input"),
        (["convert", "in.fil", "-o", "link.fil"], "is an input"),
        (["convert", "link.fil", "-o", "hard.fil"], "is an input"),
        (["convert", "in.raw", "-o", "x.raw", "--nbits", 2], "cannot hold ci8"),
        (["info", "."], "is a folder"),
        (["blocks", "ftt"], "did you mean 'fft'"),
    ],
    ids=str,
)
def test_a_job_that_cannot_be_done(bifrost, arguments, cause):
    write_guppi("in.raw", VOLTAGES, 1024)
    write_sigproc("in.fil", POWERS)
    os.symlink("in.fil", "link.fil")
    os.link("in.fil", "hard.fil")
    assert cause in bifrost.refuses(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate", "x"], "no subcommand 'frobnicate'"),
        (SPECTROMETER[:-2], "--nint is required"),
        ([*SPECTROMETER[:-1], 0], "'0' is not a whole number from 1"),
        ([*SPECTROMETER[:-1], "1,2", "--pol", "I,I,I"], "--nint has 2 values for 3 products"),
        ([*SPECTROMETER, "--pol", "XY"], "XY"),
        (["convert", "in.raw", "-o", "x.mp3"], "must be one of .raw"),
        (["convert", "in.raw", "-o", "x.npy", "--channels", "3"], "FIRST:END"),
        (["simulate", "-o", "x.raw", "--pulse", "1"], "takes 2 to 4 numbers"),
        (["simulate", "-o", "x.raw", "--tone", "9"], "outside the band"),
    ],
    ids=str,
)
def test_wrong_usage(bifrost, arguments, cause):
    assert cause in bifrost.refuses(*arguments, code=2)


@pytest.mark.parametrize("output", ["x.fil", "x.npy", "x.png", "x.raw", "x.wav"])
def test_a_full_disk_leaves_the_old_file(bifrost, output):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    write_guppi("in.raw", VOLTAGES, 1024)
    wavfile.write("in.wav", 8000, np.ones(9000, np.int16))
    Path(output).write_text("the last good result")
    source = "in.raw" if output == "x.raw" else "in.wav"
    error = bifrost.refuses("convert", source, "-o", output, preexec_fn=small_disk)
    assert f"{output}: cannot write it" in error
    assert "File too large" in error


def test_a_device_is_written_to_and_not_replaced(bifrost):
    write_guppi("in.raw", VOLTAGES, 1024)
    os.symlink("/dev/full", "x.fil")
    assert "No space left on device" in bifrost.refuses(*SPECTROMETER)
    assert Path("x.fil").is_char_device()


def test_a_retune_within_a_file_is_refused(bifrost):
    blocks = guppi_blocks(VOLTAGES, 1024)[:2] + guppi_blocks(VOLTAGES, 1024, OBSFREQ=900.0)[2:]
    Path("in.raw").write_bytes(b"".join(blocks))
    assert "block 2: its band or sample format differs" in bifrost.refuses(*SPECTROMETER)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_long_job_with_a_whole_file(bifrost, stop):
    words = [bifrost.program, "simulate", "-o", "x.fil", "--duration", "1e6", "--tsamp", "1e-3"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not any(p.stat().st_size > 999 for p in Path().iterdir()):
            time.sleep(0.002)
        assert not Path("x.fil").exists()
        process.send_signal(stop)
        assert process.wait(timeout=300) == 0
    assert [path.name for path in Path().iterdir()] == ["x.fil"]
    assert read_sigproc("x.fil")[1].mean(dtype=float) == pytest.approx(1, abs=0.01)
