"""`bifrost convert` between formats, and the commands on each of them."""

import itertools
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from bursts import Band, search
from formats import (
    assert_close,
    random_voltages,
    read_sigproc,
    spectra,
    write_guppi,
    write_sigproc,
)
from packets import noise

POWERS = [".fil", ".fits", ".h5", ".dada", ".bf"]
VOLTAGES = [".raw", ".vdif", ".dada", ".bf"]
SKY = {"source_name": "B0329 it's", "src_raj": 33259.37, "src_dej": -3443.57}
COORDINATES = "start_utc", "tsamp_s", "first_chan_mhz", "chan_step_mhz"
BAND = "--first-mhz", 1396.25, "--step-mhz", 2.5


@pytest.mark.parametrize(("first", "second"), itertools.permutations(POWERS, 2))
def test_powers_keep_values_times_frequencies_and_position(bifrost, first, second):
    data = noise(75, 1, 24)
    write_sigproc("in.fil", data, **SKY)
    for source, target in itertools.pairwise(["in.fil", f"a{first}", f"b{second}", "out.fil"]):
        assert "warning" not in bifrost("convert", source, "-o", target).stderr
    (before, _), (after, values) = read_sigproc("in.fil"), read_sigproc("out.fil")
    assert np.array_equal(values, data)
    for key in "tstart", "tsamp", "fch1", "foff", "source_name":
        assert after[key] == before[key]
    assert (after["src_raj"], after["src_dej"]) == pytest.approx((33259.37, -3443.57), abs=1e-4)


@pytest.mark.parametrize(("first", "second"), itertools.permutations(VOLTAGES, 2))
def test_voltages_keep_values_times_and_frequencies(bifrost, first, second):
    voltages = random_voltages((1000, 4, 2), nbits=2)
    write_guppi("in.raw", voltages, 500, nbits=2)
    for source, target in itertools.pairwise(["in.raw", f"a{first}", f"b{second}", "out.dada"]):
        band = [*BAND, "--thread-axis", "pol"] if source.endswith("vdif") else []
        bits = ["--nbits", 2] if target.endswith(("raw", "vdif")) and source[0] == "a" else []
        assert "warning" not in bifrost("convert", source, "-o", target, *band, *bits).stderr
    before, after = bifrost.json("info", "in.raw"), bifrost.json("info", "out.dada")
    assert [after[key] for key in COORDINATES] == [before[key] for key in COORDINATES]
    axes = [after["labels"].index(label) for label in ("time", "freq", "pol")]
    # The outer levels of 2 bits differ by 0.6% between GUPPI and VDIF.
    assert_close(bifrost.samples_of("out.dada").transpose(axes), voltages, 0.006)


@pytest.mark.parametrize(
    ("source", "target", "help_given"),
    [
        *(("v.raw", target, "spectrometer") for target in ("x.fil", "x.fits", "x.h5")),
        ("p.fil", "x.raw", "SIGPROC"),
        ("p.fil", "x.vdif", "SIGPROC"),
        ("three.raw", "x.vdif", "--channels"),
        ("three.fil", "x.fits", "--select"),
        ("bare.npy --sample-rate 10", "x.fits", "--first-mhz"),
        ("bare.npy --sample-rate 10", "x.h5", "--first-mhz"),
        ("bare.npy", "x.fits", "--sample-rate"),
        ("p.fil --nbits 4", "x.h5", "8, 16 or 32"),
        ("p.fil --nbits 4", "x.fil", "--scale"),
    ],
)
def test_a_target_that_cannot_hold_the_data_says_what_would_help(
    bifrost, source, target, help_given
):
    write_guppi("v.raw", random_voltages((100, 4, 2)), 100)
    write_guppi("three.raw", random_voltages((100, 3, 2)), 100)
    write_sigproc("p.fil", noise(10, 1, 8))
    write_sigproc("three.fil", noise(10, 3, 8))
    np.save("bare.npy", noise(10, 1, 8))
    assert help_given in bifrost.refuses("convert", *source.split(), "-o", target)


def test_a_scale_rounds_and_reports_what_it_clips(bifrost):
    data = np.linspace(-3, 150, 400, dtype=np.float32).reshape(50, 1, 8)
    write_sigproc("in.fil", data, 32)
    for name in "x.fil", "x.h5":
        result = bifrost("convert", "in.fil", "-o", name, "--nbits", 8, "--scale", 2)
        assert "were clipped" in result.stderr
        assert np.array_equal(bifrost.samples_of(name), np.clip(np.rint(2 * data), 0, 255))


def test_bare_samples_get_their_meaning_from_options(bifrost):
    data = noise(200, 4, 2, 2).view(np.int8)
    data.tofile("in.bin")
    assert "--binary" in bifrost.refuses("info", "in.bin")
    layout = "--binary", "ci8, freq=4, pol=2", "--sample-rate", 2.5e6
    bifrost(
        "convert", "in.bin", *layout, *BAND, "--start-utc", "2021-02-03T04:05:06.5", "-o", "x.raw"
    )
    info = bifrost.json("info", "x.raw")
    assert [info[key] for key in COORDINATES] == [
        "2021-02-03T04:05:06.500000000",
        4e-7,
        1396.25,
        2.5,
    ]
    assert np.array_equal(bifrost.samples_of("x.raw"), data @ [1, 1j])
    bifrost("convert", "in.bin", *layout, "-o", "out.bin")
    assert Path("out.bin").read_bytes() == data.tobytes()
    assert "'freq' is no axis" in bifrost.refuses("info", "in.bin", "--binary", "u8,freq")


@pytest.mark.parametrize("extension", VOLTAGES)
def test_the_spectrometer_takes_voltages_in_any_format(bifrost, extension):
    voltages = random_voltages((1000, 4, 2), nbits=4)
    write_guppi("in.raw", voltages, 500, nbits=4)
    bifrost("convert", "in.raw", "-o", f"v{extension}")
    is_vdif = extension == ".vdif"
    expected = spectra(voltages / (2.95 if is_vdif else 8), 20, 5, "coherence")
    for target in "x.fil", "x.fits", "x.h5":
        options = "--nfft", 20, "--nint", 5, "--pol", "coherence", *(BAND if is_vdif else ())
        bifrost("spectrometer", f"v{extension}", "-o", target, *options)
        assert_close(bifrost.samples_of(target), expected)
        info = bifrost.json("info", target)
        assert [info[key] for key in COORDINATES[1:]] == pytest.approx([4e-5, 1395, 0.125])


@pytest.mark.parametrize("extension", POWERS[1:])
def test_search_and_fold_take_powers_in_any_format(bifrost, extension):
    band = Band(64)
    data = band.noise(6000)
    band.inject(data, 2.5, 200, 0.003, snr=20)
    band.write("x.fil", data)
    bifrost("convert", "x.fil", "-o", f"x{extension}")
    results = []
    for name in "x.fil", f"x{extension}":
        folded = bifrost.json("fold", name, "-o", "out", "--period", 0.7, "--dm", 200)
        results.append((search(bifrost, file=name), folded["profile"]))
    assert results[0] == results[1]
    assert [round(row["time_s"], 2) for row in results[0][0]] == [2.5]


def test_search_and_fold_take_voltages(bifrost):
    band = Band(16, 400, 1, 1e-6)
    parts = np.random.default_rng(0).standard_normal((600_000, 16, 1, 2), np.float32)
    for channel, delay in enumerate(band.delays(5).astype(int)):
        parts[300_000 + delay :][:2000, channel] *= 1.1
    write_guppi(
        "x.raw", np.rint(20 * parts) @ [1, 1j], 100_000, OBSFREQ=407.5, OBSBW=16.0, TBIN=1e-6
    )
    bifrost("convert", "x.raw", "-o", "x.vdif")
    given = "--first-mhz", 400, "--nfft", 4, "--nint", 64
    (top,) = search(bifrost, *given, file="x.vdif", max_dm=20)
    assert (top["dm"], top["time_s"]) == pytest.approx((5, 0.301), rel=0.1)
    folded = bifrost.json(
        "fold", "x.vdif", *given, "-o", "out", "--period", 0.2, "--dm", 5, "--nbin", 20
    )
    assert np.argmax(folded["profile"]) == 10


def make_file(bifrost, extension, nsample):
    if extension in (".raw", ".vdif"):
        bifrost(
            "simulate",
            "-o",
            "in.raw",
            "--nchan",
            32,
            "--bandwidth",
            32,
            "--block-samples",
            4000,
            "--duration",
            f"{nsample}e-6",
        )
    else:
        write_sigproc("in.fil", noise(nsample, 1, 1 if extension == ".wav" else 128))
    source = "in.raw" if extension in (".raw", ".vdif") else "in.fil"
    bifrost("convert", source, "-o", f"whole{extension}")
    return f"whole{extension}"


@pytest.mark.parametrize("extension", [".fil", ".fits", ".dada", ".raw", ".vdif", ".wav"])
def test_a_growing_file_is_followed_to_its_end(bifrost, extension):
    whole = make_file(bifrost, extension, 40_000)
    content = Path(whole).read_bytes()
    growing = Path(f"growing{extension}")
    words = [
        bifrost.program,
        "convert",
        growing,
        "--follow",
        "100",
        "--nsample",
        "32000",
        "-o",
        "x.npy",
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        with open(growing, "wb", buffering=0) as file:
            for begin, end in itertools.pairwise(
                [0, 7, *np.linspace(101, len(content), 8, dtype=int)]
            ):
                file.write(content[begin:end])
                time.sleep(0.03)
        assert "warning" not in process.communicate(timeout=300)[1]
    assert np.array_equal(np.load("x.npy"), bifrost.samples_of(whole)[:32000])
    assert np.array_equal(bifrost.samples_of(whole, "--follow", 0.05), bifrost.samples_of(whole))


@pytest.mark.unsanitized
@pytest.mark.parametrize("extension", [".fits", ".h5", ".dada", ".vdif"])
def test_memory_does_not_grow_with_the_file(bifrost, extension):
    peaks = []
    for nsample in 400_000, 1_600_000:
        name = make_file(bifrost, extension, nsample)
        os.symlink(os.devnull, sink := f"{nsample}.bin")
        summary = json.loads(bifrost("convert", name, "-o", sink, "--json").stdout)
        peaks.append(summary["peak_memory_bytes"])
    # The file grew by 150 MB.
    assert peaks[1] - peaks[0] < 40e6


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 1, 1)], ids=str)
def test_an_array_of_real_voltages_can_be_given_a_band(bifrost, shape):
    np.save("x.npy", np.cos(np.arange(6400, dtype=np.float32) * np.pi / 4).reshape(shape))
    band = "--sample-rate", 1e6, "--first-mhz", 1400, "--step-mhz=-0.5"
    bifrost("spectrometer", "x.npy", "-o", "x.fil", "--nfft", 64, "--nint", 100, *band)
    header, data = read_sigproc("x.fil")
    assert header["fch1"] + header["foff"] * data.argmax() == 1400.25 - 0.125


def test_following_keeps_the_end_of_blocks_that_overlap(bifrost, samples):
    whole = samples / "puppi_overlap.raw"
    content = whole.read_bytes()
    # With one block to go by, a frame might be taken to be all of it.
    Path("x.raw").write_bytes(content[: len(content) // 4])
    words = [
        bifrost.program,
        "convert",
        "x.raw",
        "--follow",
        "100",
        "--nsample",
        "3904",
        "-o",
        "x.npy",
    ]
    with subprocess.Popen(words) as process:
        while process.poll() is None and not list(Path().glob("x.npy*")):
            time.sleep(0.01)
        with open("x.raw", "ab") as file:
            file.write(content[len(content) // 4 :])
    assert np.array_equal(np.load("x.npy"), bifrost.samples_of(whole, says="warning"))
