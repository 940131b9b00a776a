"""Each packet format: from its description, from the original Bifrost, and from telescopes."""

import json
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from packets import LWA_HZ, LWA_SYNC, Stream, chips, noise, replay, utc, vdif
from test_samples import assert_checksums

TAG = 333_200_000_000_000_000
WORD = 1 << 30


def snap2(ninput):
    def header(t, s):
        fields = 1_700_000_000, ninput, 2 * ninput, 4, 8, s // 2, 400 + s // 2 * 4, s % 2 * ninput
        return struct.pack(">QI4H3I", 8192 + t, *fields)

    return header


def cor(length):
    def header(t, s):
        stands = [(1, 1), (1, 2), (2, 2)][s // 2]
        fields = 2, 4, 2, 1 + s % 2, 0, 600 + 8 * (s % 2), 0, TAG + t * 98_000_000, length, *stands
        return LWA_SYNC + struct.pack(">4BI2HQI2H", *fields)

    return header


def drx(bit):
    def header(t, s):
        identity = 3 | (1 + s // 2) << 3 | bit | s % 2 << 7
        fields = identity, 20, 77, TAG + 77 + t * 81_920, WORD >> 1 - s // 2, 0
        return LWA_SYNC + struct.pack(">B7x2HQ2I", *fields)

    return header


SNAP_START = 1_700_000_000 + Fraction(8192 * 8192, LWA_HZ)
SNAP_MHZ = 196 / 8192
# For each format: the header of packet (time, source), the sources, a payload's bytes, how the
# payloads of one time are interleaved, and the type, shape, start, step and band of the stream.
FORMATS = {
    "simple": (
        lambda t, s: struct.pack(">Q", 5 + t),
        (1, 8192, lambda x: x),
        ("ci16", [-1], None, None, None),
    ),
    "generic_48": (lambda t, s: b"", (3, 48, lambda x: x), ("u8", [-1, 3, 48], None, None, None)),
    "chips": (
        lambda t, s: chips(50_000 + t, s, noise(96))[:16],
        (2, 96, lambda x: x.reshape(2, 3, 32).swapaxes(0, 1)),
        ("ci4", [-1, 3, 32, 2], 2, 40e-6, [2.5, 0.025]),
    ),
    "snap2": (
        snap2(64),
        (4, 256, lambda x: x.reshape(2, 2, 4, 64).swapaxes(1, 2)),
        ("ci4", [-1, 8, 64, 2], SNAP_START, 8192 / LWA_HZ, [400 * SNAP_MHZ, SNAP_MHZ]),
    ),
    "zcu102": (
        snap2(32),
        (4, 128, lambda x: x.reshape(2, 2, 4, 32).swapaxes(1, 2)),
        ("ci4", [-1, 8, 32, 2], SNAP_START, 8192 / LWA_HZ, [400 * SNAP_MHZ, SNAP_MHZ]),
    ),
    "ibeam": (
        lambda t, s: struct.pack(">5BHQ", s + 1, 0, 4, 2, 3, 40 + 4 * s, 25_001 + t),
        (3, 128, lambda x: x),
        ("cf32", [-1, 12, 2, 2], 1, 40e-6, [1, 0.025]),
    ),
    "ibeam-wide": (
        lambda t, s: struct.pack(">6HQ", s + 1, 0, 300, 1, 2, 40 + 300 * s, 25_001 + t),
        (2, 4800, lambda x: x),
        ("cf32", [-1, 600, 1, 2], 1, 40e-6, [1, 0.025]),
    ),
    "pbeam": (
        lambda t, s: struct.pack(
            ">6B2HQ", 1 + s % 2, 1 + s // 2, 0, 4, 1, 2, 300, 40 + s % 2 * 4, 25_000 + 300 * t
        ),
        (4, 64, lambda x: x),
        ("f32", [-1, 2, 8, 4], 1, 0.012, [1, 0.025]),
    ),
    "vbeam": (
        lambda t, s: bytes.fromhex("00000000ddccbbaa") + struct.pack(">8xQ28x", 25_000 + t),
        (1, 80, lambda x: x),
        ("cf32", [-1, 5, 2], 1, 40e-6, None),
    ),
    "cor": (cor(50), (6, 64, lambda x: x), ("cf32", [-1, 3, 4, 2, 2], 17e8, 0.5, [15.0375, 0.1])),
    "cor-ticks": (
        cor(98_000_000),
        (6, 64, lambda x: x),
        ("cf32", [-1, 3, 4, 2, 2], 17e8, 0.5, [15.0375, 0.1]),
    ),
    "tbn": (
        lambda t, s: LWA_SYNC + struct.pack(">2I2HQ", t, WORD, s + 1, 0, TAG + t * 1_003_520),
        (4, 1024, lambda x: x.reshape(4, 512, 2).swapaxes(0, 1)),
        ("ci8", [-1, 2, 2], 17e8, 1e-5, None),
    ),
    "drx": (drx(0), (4, 4096, lambda x: x.T), ("ci4", [-1, 2, 2], 17e8, 20 / LWA_HZ, [24.5, 24.5])),
    "drx8": (
        drx(64),
        (4, 8192, lambda x: x.reshape(4, 4096, 2).swapaxes(0, 1)),
        ("ci8", [-1, 2, 2], 17e8, 20 / LWA_HZ, [24.5, 24.5]),
    ),
    "tbf": (
        lambda t, s: LWA_SYNC + struct.pack(">B7x2HQ", 1, 1200 + 12 * s, 256, TAG + 7840 * t),
        (2, 6144, lambda x: x),
        ("ci4", [-1, 24, 256, 2], 17e8, 40e-6, [30, 0.025]),
    ),
    "tbx": (
        lambda t, s: LWA_SYNC + struct.pack(">B7xI2HQ", 8, 800 + 16 * s, 64, 16, TAG + 8192 * t),
        (3, 2048, lambda x: x),
        ("ci4", [-1, 48, 64, 2], 17e8, 8192 / LWA_HZ, [800 * SNAP_MHZ, SNAP_MHZ]),
    ),
}


def stream_of(name, ntime=12):
    header, (nsrc, nbyte, _), _ = FORMATS[name]
    payloads = noise(ntime, nsrc, nbyte)
    packets = [header(t, s) + payloads[t, s].tobytes() for t, s in np.ndindex(ntime, nsrc)]
    return payloads, packets


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_its_samples_times_and_frequencies(bifrost, name):
    _, (nsrc, _, interleave), (dtype, shape, start, step, band) = FORMATS[name]
    payloads, packets = stream_of(name)
    Path("in.bin").write_bytes(b"".join(packets))
    bifrost("capture", "--format", name, "--nsrc", nsrc, "--packets", "in.bin", "-o", "out.bf")
    stream = Stream()
    assert (stream.dtype, stream.shape) == (dtype, shape)
    assert stream.bytes == b"".join(interleave(each).tobytes() for each in payloads)
    if start:
        assert bifrost.json("info", "out.bf")["start_utc"].startswith(utc(start))
        assert stream.scales["time"][1] == pytest.approx(step, rel=1e-14)
    if band:
        assert stream.scales.get("freq", stream.scales.get("tuning")) == pytest.approx(band)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "generic_48"])
def test_a_format_survives_disorder_loss_and_wrong_sizes(bifrost, name):
    _, (nsrc, _, interleave), _ = FORMATS[name]
    payloads, packets = stream_of(name)
    lost = packets.pop(6 * nsrc - 1)
    payloads[5, -1] = 0
    packets[:4] = packets[3::-1]
    packets[8:8] = [lost[:-1], lost + b"?", lost[:5], b"", packets[2]]
    stats = replay(bifrost, packets, "--format", name, "--nsrc", nsrc)
    assert Stream().bytes == b"".join(interleave(each).tobytes() for each in payloads)
    assert [stats[f"packets_{kind}"] for kind in ("good", "missing", "duplicate", "invalid")] == [
        12 * nsrc - 1,
        1,
        1,
        4,
    ]


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "generic_48"])
@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_no_value_in_a_header_derails_a_capture(bifrost, name, byte):
    header, (nsrc, _, interleave), _ = FORMATS[name]
    payloads, packets = stream_of(name, 160)
    # Each is a damaged repeat, of a packet that is already in its place.
    for i, (offset, width) in enumerate(np.ndindex(len(header(0, 0)), 3)):
        place = (159 - i) * nsrc + nsrc - 1
        packet = packets[place]
        end = min(offset + 2**width, len(header(0, 0)))
        packets.insert(place + 1, packet[:offset] + byte * (end - offset) + packet[end:])
    stats = replay(bifrost, packets, "--format", name, "--nsrc", nsrc, "--window", 2)
    assert stats["sequences"] == 1
    expected = b"".join(interleave(each).tobytes() for each in payloads)
    assert Stream().bytes[: len(expected) // 2] == expected[: len(expected) // 2]
    assert stats["packets_good"] >= 160 * nsrc


def test_tbn_follows_a_change_of_rate_and_loses_no_frame_to_learn_it(bifrost):
    tags = [TAG + 1_003_520 * t for t in range(20)]
    tags += [tags[-1] + 1_003_520 + 2_007_040 * t for t in range(20)]
    payloads = noise(40, 1024)
    packets = [
        LWA_SYNC + struct.pack(">2I2HQ", t, WORD, 1, 0, tag) + payloads[t].tobytes()
        for t, tag in enumerate(tags)
    ]
    del packets[1]
    payloads[1] = 0
    stats = replay(bifrost, packets, "--format", "tbn")
    first, second = Stream(), Stream("out.1.bf")
    assert (stats["sequences"], stats["packets_good"]) == (2, 39)
    assert (first.scales["time"][1], second.scales["time"][1]) == (1e-5, 2e-5)
    assert first.bytes + second.bytes == payloads.tobytes()
    assert first.header["cfreq"] == 49


def test_vdif_learns_its_rate_and_keeps_the_first_second(bifrost):
    payloads = noise(250, 2, 64)
    packets = [
        vdif(3 + (70 + t) // 100, (70 + t) % 100, thread, payloads[t, thread], invalid=t == 9)
        for t, thread in np.ndindex(250, 2)
    ]
    payloads[9] = 0
    stats = replay(bifrost, packets, "--format", "vdif", "--nsrc", 2, output="out.npy")
    assert np.array_equal(np.load("out.npy")[..., 0], payloads.swapaxes(1, 2).reshape(-1, 2))
    assert (stats["invalid_flag"], stats["packets_missing"]) == (2, 2)
    replay(bifrost, packets, "--format", "vdif", "--nsrc", 2, output="out.dada")
    info = bifrost.json("info", "out.dada")
    assert info["start_utc"].startswith("2024-01-01T00:00:03.700000000")
    assert info["tsamp_s"] == 1 / 6400

    stats = replay(bifrost, packets[:20], "--format", "vdif", "--nsrc", 2, code=1)
    assert "give the sample rate" in stats["stderr"]


def test_vdif_learns_each_mode_and_no_stray_misleads_it(bifrost):
    packets = [vdif(t // 100, t % 100, 0, noise(64)) for t in range(500)]
    packets.insert(95, vdif(0, 130, 0, noise(64)))
    packets += [vdif(5 + t // 50, t % 50, 0, noise(128)) for t in range(600)]
    stats = replay(bifrost, packets, "--format", "vdif")
    assert [Stream(name).scales["time"][1] for name in ("out.bf", "out.1.bf")] == [0.01, 0.02]
    assert (stats["packets_good"], stats["packets_missing"]) == (1100, 0)


@pytest.mark.parametrize("rate", [99, 101])
def test_vdif_corrects_its_rate_aloud(bifrost, rate):
    packets = [
        vdif(s, frame, 0, noise(64)) for s in range(18) for frame in range(100 if s < 7 else rate)
    ]
    assert (
        f"has {rate} frames a second, not 100"
        in replay(bifrost, packets, "--format", "vdif")["stderr"]
    )
    assert Stream("out.1.bf").scales["time"][1] == 1 / rate


@pytest.mark.parametrize("shift", [2, -1])
def test_tbx_follows_a_retune_that_overlaps_the_old_band(bifrost, shift):
    header = FORMATS["tbx"][0]
    packets = [
        header(t, s + shift * (t >= 600)) + bytes([t % 256, s]) * 1024
        for t, s in np.ndindex(900, 3)
    ]
    stats = replay(bifrost, packets, "--format", "tbx", "--nsrc", 3)
    assert Stream("out.1.bf").scales["freq"][0] == (800 + 16 * shift) * SNAP_MHZ
    assert Stream("out.1.bf").bytes.endswith(b"".join(each[28:] for each in packets[1900:]))
    assert stats["packets_good"] >= 2700 - 16


def test_drx_never_labels_a_polarisation_with_the_others_tuning(bifrost):
    def packet(t, s):
        word = WORD + (1 << 20) * (t >= 400 + 20 * s)
        return (
            FORMATS["drx"][0](t, s)[:24]
            + struct.pack(">2I", word, 0)
            + bytes([word >> 20 & 1 | 2]) * 4096
        )

    packets = [packet(t, 1 - s) for t, s in np.ndindex(800, 2)]
    replay(bifrost, packets, "--format", "drx", "--nsrc", 2)
    assert set(Stream().bytes) <= {0, 2}
    assert set(Stream("out.1.bf").bytes) <= {0, 3}


def formula(sample):
    t, s, k = np.indices((sample["ntime"], sample["nsource"], sample["payload_bytes"]))
    if sample["payload_formula"] == "bytes":
        return ((31 * t + 17 * s + 7 * k + (k >> 8) + 1) % 256).astype(np.uint8)
    return (1000 * t + 100 * s + k / 16 + 1)[..., ::4].astype("<f4").view(np.uint8)


def test_the_files_of_the_original_bifrost(bifrost, samples):
    folder = samples.parent / "packets"
    listed = json.loads((folder / "packets.json").read_text())["samples"]
    assert len(listed) == 14
    for name, sample in listed.items():
        print(name)
        nsrc, payloads = sample["nsource"], formula(sample)
        where = "--packets", folder / sample["file"], "-o", f"{name}.bf"
        stats = bifrost.json("capture", "--format", sample["writer_format"], "--nsrc", nsrc, *where)
        assert (stats["packets_good"], stats["packets_missing"]) == (nsrc * sample["ntime"], 0)
        unit = {"chips": 32, "tbn": 2, "drx": 1, "drx8": 2}.get(name, payloads.shape[2])
        expected = payloads.reshape(sample["ntime"], nsrc, -1, unit).swapaxes(1, 2)
        assert Stream(f"{name}.bf").bytes == expected.tobytes()


@pytest.fixture
def expected(samples):
    files = json.loads((samples / "manifest.json").read_text())["files"]
    return {entry["file"]: entry["expected"] for entry in files}


def capture_sample(bifrost, path, expected, *arguments):
    bifrost("capture", "--packets", path, "-o", "out.bf", *arguments)
    info = bifrost.json("info", "out.bf")
    late = np.datetime64(info["start_utc"]) - np.datetime64(expected["start_utc"])
    assert abs(late) <= np.timedelta64(1, "ns")
    stats = bifrost.json("capture", "--packets", path, "-o", "out.npy", *arguments)
    return np.load("out.npy"), Stream(), stats


def test_real_drx(bifrost, samples, expected):
    known = expected["lwa_drx.dat"]
    data, stream, stats = capture_sample(
        bifrost, samples / "lwa_drx.dat", known, "--format", "drx", "--nsrc", 4
    )
    frames = data.reshape(9, 4096, 4).swapaxes(1, 2).reshape(36, 4096)
    assert_checksums(frames[1:33].copy(), known["values"])
    assert (stats["packets_good"], stats["packets_missing"]) == (32, 4)
    assert stream.scales["time"][1] == 1 / known["sample_rate_hz"]


def test_real_tbn(bifrost, samples, expected):
    known = expected["lwa_tbn.dat"]
    data, stream, stats = capture_sample(
        bifrost, samples / "lwa_tbn.dat", known, "--format", "tbn", "--nsrc", 20
    )
    frames = data.reshape(2, 512, 20).swapaxes(1, 2).reshape(40, 512)
    assert_checksums(frames[:29].copy(), known["values"])
    assert (stats["packets_missing"], stats["invalid_size"]) == (11, 1)
    assert stream.scales["time"][1] == 1 / known["sample_rate_hz"]
    assert stream.header["cfreq"] * 1e6 == pytest.approx(known["centre_hz"])


@pytest.mark.parametrize(("name", "nsrc"), [("tbf", 5), ("cor", 65 * 66 // 2)])
def test_real_spectra(bifrost, samples, expected, name, nsrc):
    known = expected[f"lwa_{name}.dat"]
    data, stream, stats = capture_sample(
        bifrost, samples / f"lwa_{name}.dat", known, "--format", name, "--nsrc", nsrc
    )
    assert_checksums(data[0, :65], known["values"])
    assert stats["packets_good"] == known["frames"]
    assert stream.scales["freq"] == [known["first_frame_first_chan_hz"] / 1e6, 0.025]


@pytest.mark.parametrize(
    "name", ["evn_edv3_8threads", "evn_edv1", "evn_legacy", "aro_chime_4bit", "edv0_1bit_16chan"]
)
def test_real_vdif(bifrost, samples, expected, name):
    known = expected[f"{name}.vdif"]
    rate = () if known["sample_rate_in_file"] else ("--sample-rate", known["sample_rate_hz"])
    options = "--format", "vdif", "--nsrc", known["shape"][1], *rate
    data, stream, _ = capture_sample(bifrost, samples / f"{name}.vdif", known, *options)
    assert list(data.shape) == known["shape"][:3]
    assert_checksums(data, known["values"])
    assert stream.scales["fine_time"][1] == known["tsamp_s"]


def test_real_vdif_whose_threads_disagree_by_months(bifrost, samples):
    where = "--packets", samples / "evn_bad_thread_clock.vdif", "-o", "out.bf"
    result = bifrost("capture", "--format", "vdif", "--nsrc", 8, *where)
    assert "silent" in result.stderr
    assert "disagree" in result.stderr
    assert sum(path.stat().st_size for path in Path().iterdir()) < 1e6


def test_a_real_recording_of_other_traffic(bifrost, samples):
    where = "--pcap", samples / "udp_among_icmp.pcap", "-o", "out.bf"
    stats = bifrost.json("capture", "--format", "generic_38", *where)
    assert (stats["packets_good"], stats["invalid_size"], stats["packets_unrelated"]) == (3, 2, 27)
    assert list(Stream().bytes[:8]) == [82, 142, 1, 0, 0, 1, 0, 0]
