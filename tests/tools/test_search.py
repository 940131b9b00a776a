"""`bifrost search` on real bursts, on injected ones, and on what must not pass for one."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from bursts import Band, candidates, search
from formats import random_voltages, read_sigproc, write_guppi, write_sigproc


@pytest.mark.parametrize("name", ["beam28", "16bit_ascending"])
def test_frb_180417_is_the_top_candidate(bifrost, samples, name):
    file = f"askap_frb180417_{name}.fil"
    entries = json.loads((samples / "manifest.json").read_text())["files"]
    known = next(entry for entry in entries if entry["file"] == file)["expected"]
    bifrost("search", samples / file, "-o", "found", "--max-dm", 1000)
    (top,) = candidates()
    assert top["dm"] == pytest.approx(475, abs=3)
    assert top["time_s"] == pytest.approx(known["pulse"]["time_s"], abs=3 * known["tsamp_s"])
    assert top["snr"] >= 0.85 * known["pulse"]["snr"]
    assert top["ref_freq_mhz"] == 1465
    assert (top["mjd"] - known["start_mjd"]) * 86400 == pytest.approx(top["time_s"], abs=1e-5)
    assert set(os.listdir("found")) == {"candidates.csv", top["picture"]}
    assert Path("found", top["picture"]).read_bytes().startswith(b"\x89PNG")


def test_a_real_pulsars_series_gives_one_candidate_a_turn(bifrost, samples):
    found = search(bifrost, file=samples / "gbt_j1807-0847.tim")
    turns = sorted(int(row["time_s"] / 0.163712) for row in found)
    assert turns == list(range(131))
    assert {round(row["dm"], 2) for row in found} == {112.38}


def test_200_injections_of_snr_10_are_found_once_each(bifrost):
    band = Band(256, 1500, -1, 256e-6)
    random = np.random.default_rng(1)
    # Their sweeps reach into the third tier, and overlap.
    times = 0.9 * np.arange(200) + random.uniform(0, 0.7, 200)
    dms = random.uniform(20, 1500, 200)
    widths = band.tsamp * 2 ** random.uniform(0, 6, 200)
    data = band.noise(int(182 / band.tsamp), seed=2)
    for pulse in zip(times, dms, widths, strict=True):
        band.inject(data, *pulse, snr=10)
    band.write("x.fil", data, nbits=8)
    found = search(bifrost, "--min-snr", 6, max_dm=1600)
    assert [row["snr"] for row in found] == sorted((row["snr"] for row in found), reverse=True)

    counts, snrs = [], []
    for time, dm, width in zip(times, dms, widths, strict=True):
        near = [
            row for row in found if abs(row["time_s"] - time) < 0.1 and abs(row["dm"] - dm) < 100
        ]
        slack = 2 * width + (4 + band.delays(dm).max() / 128) * band.tsamp
        right = [
            row["snr"]
            for row in near
            if abs(row["time_s"] - time) < slack
            and band.delays(abs(row["dm"] - dm)).max() * band.tsamp < 2 * slack
        ]
        counts.append(len(right) == len(near) == 1)
        snrs += right
    assert sum(counts) >= 190
    assert 8.5 < np.median(snrs) < 10.5
    assert len(found) - len(snrs) <= 5


@pytest.mark.parametrize(
    ("nchan", "tsamp"), [(128, 1e-3), pytest.param(512, 128e-6, marks=pytest.mark.long)]
)
def test_ten_minutes_of_noise_give_nothing_above_8(bifrost, nchan, tsamp):
    sky = ["--nchan", nchan, "--centre", 1350, "--bandwidth", -300, "--tsamp", tsamp]
    bifrost("simulate", "-o", "x.fil", *sky, "--duration", 600, "--nbits", 8)
    found = search(bifrost, "--min-snr", 5.5, max_dm=2000)
    os.remove("x.fil")
    assert 5.5 <= found[0]["snr"] < 8


@pytest.mark.parametrize(
    "pulse",
    [
        {"dm": 300, "width_s": 0.001, "snr": 3000},
        {"dm": 40, "width_s": 0.002, "snr": 300},
        {"dm": 400, "width_s": 0.05, "snr": 500},
        {"dm": 300, "width_s": 0.002, "snr": 400, "tail_s": 0.02},
        {"dm": 300, "width_s": 0.003, "snr": 200, "weights": np.abs(np.arange(128) - 40) < 12},
        {"dm": 2400, "width_s": 0.004, "snr": 1000},
    ],
    ids=["narrow", "near", "wide", "scattered", "part_of_the_band", "between_tiers"],
)
@pytest.mark.parametrize("options", [[], ["--no-zero-dm"]], ids=str)
def test_a_very_bright_pulse_is_one_candidate(bifrost, pulse, options):
    band = Band()
    data = band.noise(12_000)
    band.inject(data, 4.05, **pulse)
    band.write("x.fil", data)
    (found,) = search(bifrost, *options, max_dm=5000)
    assert found["dm"] == pytest.approx(pulse["dm"], abs=8)
    assert found["time_s"] == pytest.approx(4.05, abs=0.02)
    assert found["snr"] > (0.35 if "weights" in pulse else 0.6) * pulse["snr"]


@pytest.mark.parametrize(
    "shape", [np.linspace(0, 2, 128), np.arange(128) // 20 == 2], ids=["sloped", "block"]
)
def test_pulses_that_cross_interference_are_found(bifrost, shape):
    band = Band()
    data = band.noise(22_000)
    for i in range(10):
        band.inject(data, 1 + 2 * i, 500, 0.003, 20)
        data[1020 + 2040 * i :][:5] += 5 * shape
    band.write("x.fil", data)
    found = search(bifrost, max_dm=600)
    assert sorted(row["time_s"] for row in found) == pytest.approx(range(1, 20, 2), abs=0.004)
    assert len(search(bifrost, "--keep-interference", max_dm=600)) >= 20


def test_a_faint_pulse_that_crosses_a_bright_one_is_found(bifrost):
    band = Band()
    data = band.noise(6000)
    band.inject(data, 3, 300, 0.002, 100)
    band.inject(data, 2.9, 450, 0.002, 25)
    band.write("x.fil", data)
    assert [row["dm"] for row in search(bifrost)] == pytest.approx([300, 450], abs=2)


@pytest.mark.parametrize(
    ("dm", "width", "nchan"), [(300, 0.03, 16), (100, 0.03, 64), (80, 0.005, 16)]
)
def test_a_burst_in_a_part_of_the_band_is_not_interference(bifrost, dm, width, nchan):
    band = Band()
    data = band.noise(6000)
    band.inject(data, 3, dm, width, 60, weights=np.arange(128) < nchan)
    band.write("x.fil", data)
    (found,) = search(bifrost, "--max-width", 0.02)
    assert found["time_s"] == pytest.approx(3, abs=width)
    assert found["width_s"] <= 0.02


@pytest.mark.parametrize("unit", [1e-12, 1e8, 1e14])
def test_the_unit_of_the_samples_changes_nothing(bifrost, unit):
    band = Band()
    data = band.noise(3000)
    band.inject(data, 1, 200, 0.002, 15)
    band.write("x.fil", data)
    (expected,) = search(bifrost)
    header, powers = read_sigproc("x.fil")
    write_sigproc("x.fil", powers * unit, **header)
    assert search(bifrost) == [pytest.approx(expected, rel=1e-3)]


def spoil(name, data):
    random = np.random.default_rng(3)
    times = np.arange(len(data))[:, None]
    if name == "nans":
        data[random.random(data.shape) < 0.02] = np.nan
        data[1000:1900] = np.nan
        data[:, 5] = np.inf
    elif name == "dead_channels":
        data[:, :20] = -8
        data[3000:, 60:70] = 0
    elif name == "padding":
        data[:777] = data[-1234:] = data[2000:2003] = -8
        data[3000:3500] = 0
    elif name == "lost_subbands":
        for start in random.integers(0, 5000, 40):
            data[start : start + random.integers(1, 90), start % 8 * 16 :][:, :16] = -8
    elif name == "gain_steps":
        data += (8 + data) * (0.2 * (times > 2100) + 0.1 * np.sin(times / 900))
    elif name == "broadband_bursts":
        for start in random.integers(0, 5000, 12):
            data[start : start + random.integers(1, 20)] += 30 * random.random(data.shape[1])
    elif name == "narrowband_bursts":
        for start in random.integers(0, 5000, 20):
            data[start : start + 2 ** random.integers(0, 9), random.integers(128)] += 50
    elif name == "mains":
        data[:, 30:34] += 5 * np.sin(times * 2 * np.pi * 0.05)
        data += 0.3 * np.sin(times * 2 * np.pi * 0.1)


@pytest.mark.parametrize(
    "fault",
    [
        "nans",
        "dead_channels",
        "padding",
        "lost_subbands",
        "gain_steps",
        "broadband_bursts",
        "narrowband_bursts",
        "mains",
    ],
)
def test_bad_data_make_no_candidates_and_hide_none(bifrost, fault):
    band = Band()
    data = band.noise(8000)
    band.inject(data, 6, 250, 0.003, 15)
    spoil(fault, data)
    band.write("x.fil", data)
    (found,) = search(bifrost)
    assert (found["dm"], found["time_s"] * 1000) == pytest.approx((250, 6000), abs=4)
    assert 11 < found["snr"] < 18


@pytest.mark.parametrize("fill", [0, 7, np.nan])
def test_a_file_without_noise_gives_a_warning_and_an_empty_list(bifrost, fill):
    write_sigproc("x.fil", np.full((3000, 1, 64), fill), 32)
    assert "no sample is valid" in bifrost("search", "x.fil", "-o", "found", "--max-dm", 100).stderr
    assert candidates() == []


@pytest.mark.parametrize("nsample", [1, 10, 300])
def test_a_dm_range_too_long_for_the_data_is_cut_with_a_warning(bifrost, nsample):
    Band().write("x.fil", Band().noise(nsample))
    result = bifrost("search", "x.fil", "-o", "found", "--max-dm", 1e9, "--json")
    assert "the data last only as long as the sweep at DM" in result.stderr
    assert Band().delays(json.loads(result.stdout)["max_dm"]).max() == pytest.approx(4 * nsample)
    assert candidates() == []


def test_a_time_series_is_searched_at_its_own_dm(bifrost):
    series = Band(1).noise(5000)
    series[3000:3004] += 8
    write_sigproc("x.tim", series[:, None], 32, data_type=2, refdm=56.7, fch1=None, foff=None)
    result = bifrost("search", "x.tim", "-o", "found", "--max-dm", 500)
    assert "a time series has no band" in result.stderr
    (found,) = candidates()
    assert (found["dm"], found["time_s"], found["width_s"]) == (56.7, 3.002, 0.004)


@pytest.mark.parametrize("products", ["two", "coherence", "stokes"])
def test_polarisations_are_searched_as_total_intensity(bifrost, products):
    band = Band(64)
    x, y = band.noise(3000, 1), band.noise(3000, 2)
    band.inject(y, 1.5, 100, 0.004, 30)
    cross = [band.noise(3000, 3), band.noise(3000, 4)]
    planes = {
        "two": [50 + x, 50 + y],
        "coherence": [50 + x, 50 + y, *cross],
        "stokes": [100 + x + y, x - y, *cross],
    }
    data = np.stack(planes[products], axis=1)
    data[:300] = 0
    write_sigproc("x.fil", data, 32, **band.fields)
    (found,) = search(bifrost)
    assert found["snr"] == pytest.approx(0.93 * 30 / np.sqrt(2), abs=3)


def test_files_band_order_and_threads_change_nothing(bifrost):
    band = Band()
    data = band.noise(5000)
    band.inject(data, 2.4, 300, 0.002, 20)
    band.write("x.fil", data)
    (expected,) = search(bifrost)
    band.write("a.fil", data[:2500])
    band.write("b.fil", data[2500:], tstart=60000.5 + 2.5 / 86400)
    assert search(bifrost, "b.fil", "--threads", 1, file="a.fil") == [expected]
    Band(fch1=band.mhz[-1], foff=2.0).write("up.fil", data[:, ::-1])
    (rising,) = search(bifrost, file="up.fil")
    assert rising == pytest.approx(expected, rel=1e-3)


@pytest.mark.unsanitized
def test_memory_grows_neither_with_the_file_nor_much_with_the_dm(bifrost):
    def peak(duration, max_dm):
        sky = ["--nchan", 128, "--centre", 500, "--bandwidth", 200, "--nbits", 8]
        bifrost("simulate", "-o", "x.fil", *sky, "--duration", duration)
        return bifrost.json("search", "x.fil", "-o", "f", "--max-dm", max_dm)["peak_memory_bytes"]

    short = peak(20, 100)
    assert peak(120, 100) < 1.1 * short
    assert peak(120, 3200) < 3 * short


def test_wrong_input_and_arguments_are_named(bifrost):
    def refusal(file, *arguments, code=1):
        return bifrost.refuses("search", file, "-o", "found", "--max-dm", 9, *arguments, code=code)

    write_guppi("x.raw", random_voltages((64, 2, 2)), 64)
    assert "x.raw: it has 64 samples a channel, too few" in refusal("x.raw")
    write_sigproc("x.fil", np.ones((9, 1, 4)), foff=None)
    assert "x.fil: a DM needs its frequencies" in refusal("x.fil")
    write_sigproc("x.fil", np.ones((0, 1, 4)))
    assert "x.fil: it holds no samples" in refusal("x.fil")
    write_sigproc("x.fil", np.ones((9, 1, 4)))
    assert "min_snr is 1" in refusal("x.fil", "--min-snr", 1, code=2)
    assert "has 'x'" in refusal("x.fil", "--mask-channels", "1,x", code=2)
    assert "they run from 0 to 3" in refusal("x.fil", "--mask-channels", 4)
    assert "limit" in refusal("x.fil", "--memory-limit", "1k")
    assert "cannot make the folder" in bifrost.refuses(
        "search", "x.fil", "-o", "x.fil", "--max-dm", 9
    )
