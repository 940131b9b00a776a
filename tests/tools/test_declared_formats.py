"""Packet layouts that a YAML file declares."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from packets import Stream, noise, replay

# Two boards each send four channels of eight samples, in big-endian 16 bits.
BOARDS = """\
header_bytes: 16
trailer_bytes: 2
constants:
  - {offset: 0, width: 2, value: 0xF00D}
sequence: {offset: 2, width: 2, byte_order: little}
source: {offset: 4, width: 1, lowest_bit: 4, bits: 3, first: 1, axis: freq}
time: {offset: 8, width: 8, ticks_per_second: 1e9}
sample_rate: 8000
payload:
  dtype: ci16
  byte_order: big
  axes:
    - {label: time, length: 8}
    - {label: freq, length: 4, first: 1400, step: -0.008}
"""


def board_packets(values, first=0):
    return [
        struct.pack(
            ">H2sB3xQ",
            0xF00D,
            ((65_500 + first + t) % 65536).to_bytes(2, "little"),
            0x8F | (s + 1) << 4,
            1_700_000_000_250_000_000 + (first + t) * 10**6,
        )
        + values[t, :, s].astype(">i2").tobytes()
        + b"CS"
        for t, s in np.ndindex(len(values), 2)
    ]


def board_values():
    return np.random.default_rng(0).integers(-30_000, 30_000, (100, 8, 2, 4, 2))


def test_a_new_layout_needs_no_rebuild(bifrost):
    Path("boards.yaml").write_text(BOARDS)
    values = board_values()
    packets = board_packets(values)
    packets[70:80] = packets[79:69:-1]
    packets[151] = b"\xba\xad" + packets[151][2:]
    values[75, :, 1] = 0
    stats = replay(bifrost, packets, "--format", "boards.yaml", "--nsrc", 2)
    assert Stream().bytes == values.astype("<i2").tobytes()
    assert (stats["sequences"], stats["invalid_header"], stats["packets_missing"]) == (1, 1, 1)
    info = bifrost.json("info", "out.bf")
    assert info["start_utc"].startswith("2023-11-14T22:13:20.250000000")
    facts = [info[key] for key in ("shape", "tsamp_s", "first_chan_mhz", "chan_step_mhz")]
    assert facts == [[800, 8], 1 / 8000, 1400, -0.008]


@pytest.mark.parametrize(
    ("fields", "header"),
    [
        ("sequence: {offset: 0, width: 8, step: 16}", lambda t: struct.pack(">Q", 16 * (995 + t))),
        (
            "time: {offset: 0, width: 8, ticks_per_second: 1000}",
            lambda t: struct.pack(">Q", 9950 + 10 * t),
        ),
        (
            "sequence: {offset: 0, width: 4}\ntime: {offset: 4, width: 4, marks: reset}",
            lambda t: struct.pack(">2I", (995 + t) % 100, (995 + t) // 100),
        ),
        (
            "sequence: {offset: 0, width: 4, first: 1}\ntime: {offset: 4, width: 4, marks: start}",
            lambda t: struct.pack(">2I", 296 + t, 7),
        ),
    ],
)
def test_each_way_of_telling_time_in_both_directions(bifrost, fields, header):
    payload = "{dtype: ci8, axes: [{label: time, length: 16}]}"
    Path("f.yaml").write_text(
        f"header_bytes: 8\n{fields}\nsample_rate: 1600\n"
        f"epoch_utc: 2025-01-01T00:00:00\npayload: {payload}"
    )
    values = noise(20, 32)
    replay(bifrost, [header(t) + values[t].tobytes() for t in range(20)], "--format", "f.yaml")
    assert Stream().bytes == values.tobytes()
    assert bifrost.json("info", "out.bf")["start_utc"].startswith("2025-01-01T00:00:09.950000000")

    sky = "simulate", "--nchan", 1, "--npol", 1, "--bandwidth", 0.0016, "--duration", 2.56
    bifrost(*sky, "--format", "f.yaml", "-o", "packets")
    bifrost(*sky, "-o", "direct.bf")
    bifrost("capture", "--format", "f.yaml", "--packets", "packets", "-o", "out.bf")
    assert Stream().bytes == Stream("direct.bf").bytes
    assert Stream().scales["time"] == Stream("direct.bf").scales["time"]


@pytest.mark.parametrize(("width", "first"), [(1, 0), (1, 200), (2, 65_000)])
def test_a_counter_that_wraps_keeps_the_time_whatever_strays_come(bifrost, width, first):
    payload = "{dtype: u16, axes: [{label: time, length: 1}]}"
    Path("f.yaml").write_text(
        f"header_bytes: {width}\nsequence: {{offset: 0, width: {width}}}\npayload: {payload}"
    )
    numbers = [(first + t) % 256**width for t in range(2000)]
    packets = [number.to_bytes(width) + t.to_bytes(2, "little") for t, number in enumerate(numbers)]
    if width == 2:
        packets[900:900] = [(numbers[900] ^ 0x8000).to_bytes(2) + b"??"] * 2
    stats = replay(bifrost, packets, "--format", "f.yaml", "--sample-rate", 1000)
    assert Stream().bytes == np.arange(2000, dtype="<u2").tobytes()
    assert (Stream().scales["time"][0], stats["sequences"]) == (first / 1000, 1)


@pytest.mark.parametrize("rate", [8000, 4000])
def test_the_time_field_dates_a_narrow_counter_and_checks_the_rate(bifrost, rate):
    Path("boards.yaml").write_text(BOARDS.replace("offset: 2, width: 2", "offset: 2, width: 1"))
    values = np.tile(board_values(), (9, 1, 1, 1, 1))
    options = "--format", "boards.yaml", "--nsrc", 2, "--sample-rate", rate
    stats = replay(bifrost, board_packets(values), *options)
    assert Stream().bytes == values.astype("<i2").tobytes()
    assert ("is sample_rate right?" in stats["stderr"]) == (rate != 8000)
    assert (Stream().scales["time"][0] == 1_700_000_000.25) == (rate == 8000)


def test_the_time_field_tells_how_often_a_counter_wrapped_in_an_outage(bifrost):
    Path("boards.yaml").write_text(BOARDS)
    values = board_values()
    packets = board_packets(values) + board_packets(values, 65_536 + 150)
    replay(bifrost, packets, "--format", "boards.yaml", "--nsrc", 2)
    assert Stream("out.1.bf").scales["time"][0] == 1_700_000_065.936


def test_packed_samples_and_a_channel_field_that_retunes(bifrost):
    Path("f.yaml").write_text("""
        header_bytes: 4
        sequence: {offset: 0, width: 2}
        channel: {offset: 2, width: 2}
        payload:
          dtype: u4
          packing: low_first
          axes: [{label: freq, length: 2, first: 10, step: 2}]
    """)
    packets = [struct.pack(">2HB", t, 5 if t < 13 else 6, 0x21) for t in range(30)]
    replay(bifrost, packets, "--format", "f.yaml", "--sample-rate", 10, output="x.npy")
    assert np.load("x.npy").tolist() == [[1, 2]] * 13
    replay(bifrost, packets, "--format", "f.yaml", "--sample-rate", 10)
    assert Stream("out.1.bf").scales == {"time": [1.3, 0.1], "freq": [22, 2]}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("# Café\n---\n" + text.replace("\n", "  \n\n").rstrip()).encode("latin-1"),
    ],
)
def test_a_file_as_editors_save_it(bifrost, save):
    Path("boards.yaml").write_bytes(save(BOARDS))
    replay(bifrost, board_packets(board_values()), "--format", "boards.yaml", "--nsrc", 2)
    assert Stream().bytes == board_values().astype("<i2").tobytes()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sequence:", "sequnce:", "line 5.*did you mean 'sequence'"),
        ("offset: 8,", "offset: 9,", "line 7.*past the header's 16"),
        ("width: 1,", "width: 0,", "line 6.*width"),
        ("order: big", "order:", "line 11.*has no value"),
        ("ci16", "ci17", "line 10.*ci17"),
        ("sample_rate: 8000", "sample_rate: 0", "line 8.*above 0"),
        ("sample_rate: 8000", "", "needs a sample_rate"),
        ("length: 8", "length: 80000", "the most that fit"),
        ("header_bytes: 16", "header_bytes: 16\nheader_bytes: 18", "line 2.*header_bytes"),
        ("  dtype", "\tdtype", "line 10"),
        ("{label: time, length: 8}", "{label: time, length: 8", "line 1[345]"),
    ],
)
def test_a_mistake_is_named_with_its_line(bifrost, old, new, cause):
    Path("boards.yaml").write_text(BOARDS.replace(old, new))
    error = bifrost.refuses(
        "capture", "--format", "boards.yaml", "--listen", "127.0.0.1:0", "-o", "x.bf"
    )
    assert re.search(f"boards.yaml.*{cause}", error), error
