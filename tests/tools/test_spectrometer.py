from pathlib import Path

import numpy as np
import pytest
from formats import assert_close, guppi_blocks, random_voltages, read_sigproc, spectra, write_guppi
from scipy.io import wavfile


def frequencies(header):
    return header["fch1"] + header["foff"] * np.arange(header["nchans"])


@pytest.mark.parametrize(
    "options", [[], ["--no-fuse"], ["--threads", 1], ["--threads", 5]], ids=str
)
@pytest.mark.parametrize(
    ("nfft", "nint", "pol"),
    [(1, 100, "I"), (8, 128, "IQUV"), (1024, 5, "I"), (1001, 3, "coherence"), (16384, 2, "IQUV")],
)
def test_spectra_match_numpy_even_across_blocks(bifrost, nfft, nint, pol, options):
    voltages = random_voltages((36_000, 3, 2))
    write_guppi("in.raw", voltages, 6000, OBSBW=-7.5)
    bifrost(
        "spectrometer",
        "in.raw",
        "-o",
        "x.fil",
        "--nfft",
        nfft,
        "--nint",
        nint,
        "--pol",
        pol,
        *options,
    )
    header, data = read_sigproc("x.fil")
    assert data.dtype == np.float32
    assert_close(data, spectra(voltages / 128, nfft, nint, pol))
    centres = np.array([1402.5, 1400, 1397.5])[:, None]
    expected = centres + (np.arange(nfft) - nfft // 2) * -2.5 / nfft
    assert frequencies(header) == pytest.approx(expected.ravel(), rel=1e-14)
    assert header["tsamp"] == pytest.approx(4e-7 * nfft * nint, rel=1e-15)


@pytest.mark.parametrize(
    ("nbits", "npol", "unity"), [(2, 2, 1), (2, 1, 1), (4, 2, 8), (8, 1, 128), (16, 2, 32768)]
)
def test_every_width(bifrost, nbits, npol, unity):
    voltages = random_voltages((4096, 2, npol), nbits)
    write_guppi("in.raw", voltages, 1024, nbits)
    bifrost("spectrometer", "in.raw", "-o", "x.fil", "--nfft", 256, "--nint", 3)
    assert_close(read_sigproc("x.fil")[1], spectra(voltages / unity, 256, 3))


def test_several_products_come_from_one_pass_over_a_scan(bifrost):
    voltages = random_voltages((32_768, 2, 2))
    blocks = guppi_blocks(voltages, 2048)
    Path("a.raw").write_bytes(b"".join(blocks[:5]))
    Path("b.raw").write_bytes(b"".join(blocks[5:]))
    products = [(8192, 3, "I"), (8, 128, "IQUV"), (128, 51, "I")]
    lists = ["--nfft", "8192,8,128", "--nint", "3,128,51", "--pol", "I,iquv,I"]
    summary = bifrost.json("spectrometer", *lists, "-o", "x.fil", "a.raw", "b.raw")
    for i, product in enumerate(products):
        assert_close(read_sigproc(f"x.{i:04}.fil")[1], spectra(voltages / 128, *product))
    assert sum(block["name"].startswith("read") for block in summary["blocks"]) == 1
    assert sum(block["merged_into"] is not None for block in summary["blocks"]) == 6


@pytest.mark.parametrize("nchannel", [1, 2, 3])
def test_sound_gives_the_frequencies_from_zero_up(bifrost, nchannel):
    sound = np.random.default_rng(0).integers(-9000, 9000, (5000, nchannel)).astype(np.int16)
    wavfile.write("in.wav", 8000, sound)
    bifrost("spectrometer", "in.wav", "-o", "x.fil", "--nfft", 100, "--nint", 4)
    header, data = read_sigproc("x.fil")
    assert_close(data, spectra(sound[:, None] / 32768, 100, 4))
    assert frequencies(header) * 1e6 == pytest.approx(np.fft.rfftfreq(100, 1 / 8000))


def test_an_array_needs_its_sample_rate(bifrost):
    voltages = random_voltages((640, 1, 1))
    np.save("in.npy", voltages.ravel())
    job = ["spectrometer", "in.npy", "-o", "x.fil", "--nfft", 64, "--nint", 5]
    assert "give --sample-rate" in bifrost.refuses(*job)
    bifrost(*job, "--sample-rate", "64e6")
    header, data = read_sigproc("x.fil")
    assert_close(data, spectra(voltages, 64, 5))
    assert (header["fch1"], header["foff"]) == (-32, 1)


def test_measured_plans_are_remembered_and_a_damaged_cache_is_harmless(bifrost, monkeypatch):
    monkeypatch.setenv("BIFROST_FFT_PLANNING", "measure")
    monkeypatch.setenv("BIFROST_CACHE_DIR", "cache")
    voltages = random_voltages((600, 1, 2))
    write_guppi("in.raw", voltages, 100)
    for _ in range(2):
        bifrost("spectrometer", "in.raw", "-o", "x.fil", "--nfft", 30, "--nint", 2)
        assert_close(read_sigproc("x.fil")[1], spectra(voltages / 128, 30, 2))
        assert "fftwf_codelet" in Path("cache/fftwf-wisdom").read_text()
        Path("cache/fftwf-wisdom").write_text("(damaged")


@pytest.mark.parametrize("bandwidth", [4, -4])
@pytest.mark.parametrize("output", ["sky.raw", "sky.fil"])
def test_simulated_signals_appear_where_physics_puts_them(bifrost, bandwidth, output):
    sky = ["--centre", 400, f"--bandwidth={bandwidth}", "--duration", 0.2, "--tone", "401.25:0.2"]
    sky += ["--pulse", "0.05:200:0.002:30", "--nchan", 4 if output == "sky.raw" else 64]
    bifrost("simulate", "-o", output, *sky)
    if output == "sky.raw":
        bifrost("spectrometer", output, "-o", "sky.fil", "--nfft", 16, "--nint", 16)
    header, data = read_sigproc("sky.fil")
    band, power = frequencies(header), data[:, 0]
    assert abs(band[np.median(power, axis=0).argmax()] - 401.25) <= 1 / 32
    top = 401.5 if output == "sky.raw" else band.max()
    expected = 0.05 + 4148.808 * 200 * (band**-2 - top**-2)
    arrivals = (power.argmax(axis=0) + 0.5) * header["tsamp"]
    # The outermost fine channels of a coarse one hold both of its edges.
    inner = np.abs((band - 398) % 1 - 0.5) < 0.45
    assert np.abs(arrivals - expected)[inner].max() < 0.0015


def test_a_simulation_is_normal_noise_that_depends_only_on_its_seed(bifrost):
    sky = [
        "--nchan",
        2,
        "--duration",
        0.01,
        "--nbits",
        16,
        "--pulsar",
        "0.004:5:0.0001:0.1",
        "--tone",
        "1404.5:0.001",
    ]
    bifrost("simulate", "-o", "a.npy", *sky, "--threads", 1)
    bifrost("simulate", "-o", "b.npy", *sky, "--no-fuse", "--block-samples", 1000)
    bifrost("simulate", "-o", "c.npy", *sky, "--seed", 2)
    a, b, c = (
        np.load(name)[:80_000].view(np.float32).ravel() / 1024
        for name in ("a.npy", "b.npy", "c.npy")
    )
    assert np.array_equal(a, b)
    assert (a.mean(), a.std(), np.mean(a * c)) == pytest.approx((0, 1, 0), abs=0.01)
    assert np.mean(a**4) == pytest.approx(3, abs=0.05)
