"""`bifrost fold` on a real pulsar, and on ones whose phase is known exactly."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from bursts import DISPERSION, Band
from formats import write_guppi, write_sigproc


@pytest.mark.parametrize("period", [0.163712, 0.163727, 0.1634])
def test_psr_j1807_folds_at_its_period(bifrost, samples, period):
    file = samples / "gbt_j1807-0847.tim"
    result = bifrost.json("fold", file, "-o", "out", "--period", period, "--nbin", 64)
    assert result["period_s"] == pytest.approx(0.163712, abs=3e-6)
    assert result["snr"] > 200
    assert np.argmax(result["profile"]) == 28
    assert json.loads(Path("out/profile.json").read_text())["profile"] == result["profile"]
    table = np.loadtxt("out/profile.csv", delimiter=",", skiprows=1)
    assert table[:, 1].tolist() == result["profile"]
    assert table[:, 2].sum() == 131130
    assert Path("out/profile.png").read_bytes().startswith(b"\x89PNG")


def phase_of(profile, template):
    """By how many turns the profile lags, from the phases of the first harmonics."""
    cross = (np.fft.rfft(profile) * np.conj(np.fft.rfft(template)))[1:60]
    rates = -2 * np.pi * np.arange(1, 60)
    weights = np.abs(cross) * rates
    return np.sum(weights * np.angle(cross)) / np.sum(weights * rates)


@pytest.mark.parametrize(("nchan", "bandwidth"), [(1, 16), (8, 16), (8, -16)])
def test_an_arrival_time_survives_coherent_dedispersion_to_100_ns(bifrost, nchan, bandwidth):
    period, arrival, sigma, dm, centre = 1.5578e-3, 0.41234e-3, 8e-6, 71.02, 820.0
    width = bandwidth / nchan
    nsample = 2**22 // nchan
    seconds = np.arange(nsample) / (abs(width) * 1e6)
    centres = centre + width * (np.arange(nchan) - (nchan - 1) / 2)
    random = np.random.default_rng(nchan)

    def power_at(times):
        return np.exp(-0.5 * (((times - arrival + period / 2) % period - period / 2) / sigma) ** 2)

    voltages = np.empty((nsample, nchan, 2), complex)
    for channel, pol in np.ndindex(nchan, 2):
        # Random phases of one size, so that the pulses have no noise of their own to blur the test.
        emitted = np.sqrt(power_at(seconds)) * np.exp(2j * np.pi * random.random(nsample))
        sky_mhz = centres[channel] + width * np.fft.fftfreq(nsample)
        # The whole phase of cold plasma, less a delay that makes the top channel's centre the
        # reference. In a lower sideband the voltages are the conjugates of the sky's.
        turns = 1e6 * DISPERSION * dm * (1 / sky_mhz + sky_mhz / centres.max() ** 2)
        response = np.exp(2j * np.pi * np.sign(width) * (turns % 1))
        voltages[:, channel, pol] = 60 * np.fft.ifft(np.fft.fft(emitted) * response)
    voltages += 3 * random.standard_normal((*voltages.shape, 2)) @ [1, 1j]
    # The transform is circular, so the start holds what left the end.
    skipped = nsample // 16
    write_guppi(
        "x.raw",
        np.round(voltages[skipped:-skipped]),
        nsample // 8,
        OBSFREQ=centre,
        OBSBW=bandwidth,
        TBIN=float(seconds[1]),
    )

    result = bifrost.json(
        "fold", "x.raw", "-o", "x.png", "--period", period, "--dm", dm, "--nbin", 1024
    )
    template = power_at(seconds[skipped] + (np.arange(1024) + 0.5) / 1024 * period)
    error = phase_of(result["profile"], template) * period
    assert result["ref_freq_mhz"] == centres.max()
    assert abs(error) < 100e-9
    assert result["width_s"] < 3.5 * sigma


def polycos(spin_hz, turns_at, middles_s, name="1234+56", dm=30.0, freq=1300.0):
    """Sets of one minute, in TEMPO's columns. Times are from MJD 60000.5."""
    text = ""
    for middle in middles_s:
        mjd = 60000.5 + middle / 86400
        minutes = np.linspace(-0.6, 0.6, 99)
        turns = turns_at((round(mjd, 11) - 60000.5) * 86400 + 60 * minutes)
        reference = 89379391394 + round(turns[49] % 1, 6)
        rest = turns - np.floor(turns[49]) - round(turns[49] % 1, 6) - 60 * minutes * spin_hz
        terms = [f"{term:25.17E}".replace("E", "D") for term in np.polyfit(minutes, rest, 7)[::-1]]
        whole = f"{int(reference)}.{round(turns[49] % 1 * 1e6):06}"
        text += f"{name:10}25-Feb-23  120000.00{mjd:20.11f}{dm:21.6f} -0.302-10.245\n"
        text += f"{whole:>20}{spin_hz:18.12f}   ao    1    8{freq:10.3f} 0.9868   0.0811\n"
        text += "".join("".join(terms[i : i + 3]) + "\n" for i in (0, 3, 6))
    return text


def orbiting(seconds):
    return 7.3 * seconds + 2 * np.sin(seconds / 40)


@pytest.fixture
def binary():
    band = Band(8, 1500, -20)
    # TEMPO's constant, and its reference frequency.
    seconds = (np.arange(110_000)[:, None] + 0.5) / 1000 - 30 / 2.41e-4 * (
        band.mhz**-2.0 - 1300**-2.0
    )
    pulses = np.exp(-0.5 * ((orbiting(seconds) % 1 - 0.7) / 0.02) ** 2)
    band.write("x.fil", band.noise(110_000) + pulses, source_name="PSR J1234+5601")
    return polycos(7.3, orbiting, [25, 85])


def test_polycos_follow_an_orbit_and_give_absolute_phase(bifrost, binary):
    Path("polyco.dat").write_text(polycos(3.0, lambda s: 3 * s, [50], name="0531+21") + binary)
    outputs = ["-o", "x.npy", "-o", "x.csv"]
    result = bifrost.json("fold", "x.fil", *outputs, "--polyco", "polyco.dat", "--subint", 25)
    assert result["peak_phase"] == pytest.approx(0.7, abs=1e-3)
    assert result["period_s"] == pytest.approx(1 / 7.35)
    assert (result["dm"], result["ref_freq_mhz"]) == (30, 1300)
    cube = np.load("x.npy")
    assert cube.shape == (5, 1, 8, 128)
    assert np.abs(cube.argmax(axis=-1) - 0.7 * 128).max() < 4

    saved = "\ufeff# for the pulsar\r\n\r\n" + binary.replace("\n", " \r\n").replace("D", "e")
    Path("saved.dat").write_bytes(saved.rstrip().encode())
    again = bifrost.json("fold", "x.fil", "-o", "y.csv", "--polyco", "saved.dat")
    assert again["profile"] == pytest.approx(result["profile"])


def test_bad_polycos_are_named(bifrost, binary):
    def refusal(text):
        Path("p.dat").write_text(text)
        return bifrost.refuses("fold", "x.fil", "-o", "x.png", "--polyco", "p.dat")

    lines = binary.splitlines(keepends=True)
    assert "p.dat: it holds no polycos" in refusal("\n")
    assert "ends at line 9, before the last coefficient" in refusal("".join(lines[:9]))
    assert "line 2 has 'x7.3" in refusal(binary.replace(" 7.3", "x7.3", 1))
    assert "do not cover MJD 60000.5006" in refusal("".join(lines[:5]))
    assert "is none of them" in refusal(binary.replace("1234", "1111", 1).replace("1234", "2222"))


def test_a_period_derivative_holds_from_its_epoch(bifrost):
    seconds = 864 + (np.arange(60_000) + 0.5) / 1000
    turns = seconds / 0.1 - 1e-5 * seconds**2 / (2 * 0.1**2)
    series = np.exp(-0.5 * ((turns % 1 - 0.25) / 0.02) ** 2)
    write_sigproc("x.tim", series[:, None, None], 32, data_type=2, foff=None)
    spin = ["--period", 0.1, "--pdot", 1e-5, "--epoch", 60000.49]
    result = bifrost.json("fold", "x.tim", "-o", "x.json", *spin)
    assert result["peak_phase"] == pytest.approx(0.25, abs=2e-3)
    assert result["period_s"] == pytest.approx(1 / (10 - 1e-3 * 864))


def test_cleaning_saves_a_pulsar_from_a_loud_channel(bifrost):
    band = Band(32)
    data = band.noise(20_000)
    for turn in range(100):
        band.inject(data, 0.1 + 0.2 * turn, 200, 0.005, 3)
    data[:, 7] *= 100
    data[np.random.default_rng(0).random(data.shape) < 0.01] = np.nan
    band.write("x.fil", data)
    fold = ["fold", "x.fil", "-o", "x.png", "--period", 0.2, "--dm", 200]
    assert bifrost.json(*fold)["snr"] < 6
    for option in (["--clean"], ["--mask-channels", 7]):
        assert bifrost.json(*fold, *option)["snr"] == pytest.approx(27, abs=4)


@pytest.mark.parametrize("npadded", [27_000, 40_037, 54_050])
def test_padded_noise_has_no_pulsar(bifrost, npadded):
    data = Band(16).noise(60_000)
    data[:npadded] = -8
    Band(16).write("x.fil", data, nbits=8)
    result = bifrost.json("fold", "x.fil", "-o", "x.png", "--period", 0.1)
    assert result["snr"] < 5
    assert not result["refined"]


def test_the_profile_of_a_few_turns_is_the_mean_in_each_bin(bifrost):
    bins = np.arange(2500) % 1000 // 100
    series = (5 + 4 * np.sin(bins) + 0.01 * Band(1).noise(2500)[:, 0]).astype("f4")
    write_sigproc("x.tim", series[:, None, None], 32, data_type=2, foff=None)
    result = bifrost.json("fold", "x.tim", "-o", "x.csv", "--period", 1, "--nbin", 10)
    assert result["profile"] == pytest.approx(
        np.bincount(bins, series) / np.bincount(bins), abs=1e-3
    )


def test_wrong_input_and_arguments_are_named(bifrost):
    write_sigproc("x.fil", np.full((500, 1, 4), np.nan), 32)
    fold = ["fold", "x.fil", "-o", "x.png"]
    assert "either --period or --polyco" in bifrost.refuses(*fold, code=2)
    assert "less than a period" in bifrost.refuses(*fold, "--period", 1)
    assert "at least two samples" in bifrost.refuses(*fold, "--period", 1e-3)
    assert "gives no profile" in bifrost.refuses(*fold, "--period", 0.1)
    os.rename("x.fil", "x.csv")
    assert "is an input" in bifrost.refuses("fold", "x.csv", "-o", "x.csv", "--period", 0.1)
