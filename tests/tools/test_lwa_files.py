"""Recordings of the LWA, built from the description of its frames."""

import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from formats import assert_close, read_sigproc, spectra
from packets import LWA_HZ, LWA_SYNC, noise, utc

# More than a double can tell from the next.
TICKS = 1_700_000_000 * LWA_HZ + 7840


def nibbles(data):
    signed = data.view(np.int8)
    return (signed >> 4) + 1j * ((signed << 4) >> 4)


def start(kind, number=0):
    return LWA_SYNC + bytes([kind, 0, 0, number % 256])


def write(frames, name="x.dat"):
    Path(name).write_bytes(b"".join(frames))
    return name


def drx_frames(data, decimation=10, words=(2**30, 2**30 + 2**28), beam=3):
    """`data` is [set, tuning, pol, 4096]."""
    return [
        start(beam | (tuning + 1) << 3 | pol << 7)
        + struct.pack(
            ">IHHQII", 0, decimation, 6660, TICKS + 6660 + i * 4096 * decimation, words[tuning], 0
        )
        + data[i, tuning, pol].tobytes()
        for i, tuning, pol in np.ndindex(data.shape[:3])
    ]


def by_time(sets):
    return np.moveaxis(sets, 3, 1).reshape(-1, *sets.shape[1:3])


def test_drx_has_both_tunings_and_its_time_offset_taken_off(bifrost):
    data = noise(5, 2, 2, 4096)
    voltages = by_time(nibbles(data))
    assert np.array_equal(bifrost.samples_of(write(drx_frames(data))), voltages)
    info = bifrost.json("info", "x.dat")
    assert info["start_utc"] == utc(Fraction(TICKS, LWA_HZ))
    assert (info["format"], info["tunings_mhz"], info["beam"]) == ("lwa-drx", [49, 61.25], 3)

    options = "--nfft", 64, "--nint", 8, "--select", "tuning=1"
    bifrost("spectrometer", "x.dat", "-o", "x.fil", *options)
    header, powers = read_sigproc("x.fil")
    assert_close(powers, spectra(voltages[:, 1:] / 8, 64, 8))
    assert (header["fch1"], header["foff"]) == pytest.approx((61.25 - 9.8, 19.6 / 64))


def test_a_capture_from_mid_set_to_mid_frame_keeps_its_whole_frames(bifrost):
    data = noise(5, 2, 2, 4096)
    Path("x.dat").write_bytes(b"".join(drx_frames(data))[4128 + 99 : -1000])
    data[0, 0] = data[4, 1, 1] = 0
    values = bifrost.samples_of("x.dat", says=f"{4128 - 99 + 3128} bytes are no whole frames")
    assert np.array_equal(values, by_time(nibbles(data)))
    assert bifrost.json("info", "x.dat")["missing_share"] == pytest.approx(3 / 20)


def test_drx_that_is_not_one_stream_is_refused(bifrost):
    data = noise(60, 2, 2, 4096)
    frames = drx_frames(data)
    beams = [each for pair in zip(frames, drx_frames(data, beam=4), strict=True) for each in pair]
    assert "several beams" in bifrost.refuses("info", write(beams))
    retuned = frames[:140] + drx_frames(data, words=(2**29, 2**28))[140:]
    assert "another tuning" in bifrost.refuses("convert", write(retuned), "-o", "x.npy")


def test_tbn_has_its_stands_and_a_rate_from_the_time_tags(bifrost):
    data = noise(4, 3, 2, 512, 2).view(np.int8)
    frames = [
        start(0, i)
        + struct.pack(">IHHQ", 2**30, 2 * (3, 4, 200)[k] - 1 + pol, 20, TICKS + i * 512 * 1960)
        + data[i, k, pol].tobytes()
        for i, k, pol in np.ndindex(4, 3, 2)
    ]
    assert np.array_equal(bifrost.samples_of(write(frames)), by_time(data @ [1, 1j]))
    info = bifrost.json("info", "x.dat")
    assert (info["sample_rate_hz"], info["stand_ids"]) == (100_000, [3, 4, 200])
    assert "--sample-rate" in bifrost.refuses("info", write(frames[:6]))
    wide = [frame[:12] + b"\x80" + frame[13:] for frame in frames]
    assert "TBW" in bifrost.refuses("info", write(wide))


def test_tbf_is_put_in_order_of_channel(bifrost):
    data = noise(3, 4, 12, 256, 2)
    frames = [
        start(1, i)
        + struct.pack(">IHHQ", 0, 2000 + 12 * k, 256, TICKS + i * 7840)
        + data[i, k].tobytes()
        for i in range(3)
        for k in (2, 0, 3, 1)
    ]
    assert np.array_equal(bifrost.samples_of(write(frames)), nibbles(data).reshape(3, 48, 256, 2))
    info = bifrost.json("info", "x.dat")
    assert (info["first_chan_mhz"], info["chan_step_mhz"], info["tsamp_s"]) == (50, 0.025, 4e-5)
    bifrost("convert", "x.dat", "--select", "station=7", "-o", "x.raw")
    one_stand = nibbles(data).reshape(3, 48, 256, 2)[:, :, 7]
    assert np.array_equal(bifrost.samples_of("x.raw"), one_stand)


def test_cor_has_a_triangle_of_baselines(bifrost):
    pairs = [(1, 1), (1, 2), (1, 5), (2, 2), (2, 5), (5, 5)]
    data = noise(2, 6, 2, 72, 2, 2, 2).astype("<f4")
    frames = [
        LWA_SYNC
        + bytes([2, 0, 0, 0])
        + struct.pack(">IHHQIHH", 0, 1584 + 72 * k, 1, TICKS + i * 5 * LWA_HZ, 500, *pairs[b])
        + data[i, b, k].tobytes()
        for i, k, b in np.ndindex(2, 2, 6)
    ]
    assert np.array_equal(
        bifrost.samples_of(write(frames)), data.reshape(2, 6, 144, 2, 2, 2) @ [1, 1j]
    )
    info = bifrost.json("info", "x.dat")
    assert (info["stand_ids"], info["tsamp_s"], info["first_chan_mhz"]) == ([1, 2, 5], 5, 39.6)
    assert "visibilities" in bifrost.refuses("search", "x.dat", "-o", "found", "--max-dm", 10)
