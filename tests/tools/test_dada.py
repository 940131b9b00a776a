"""DADA, and the original Bifrost's serialize format."""

import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from formats import random_voltages, write_guppi
from packets import Stream, dada_start, noise, read_dada

HEADER = """\
HDR_SIZE 4096   # a comment
UTC_START 2020-01-02-03:04:05
OBS_OFFSET 24000000000
TSAMP 0.5
FREQ 1000
BW -6
NBIT 8
NDIM 2
NPOL 2
NCHAN 3
ORDER TFP
FILE_SIZE 99999999
"""


def write_dada(path, data, header=HEADER):
    Path(path).write_bytes(header.encode().ljust(4096, b"\0") + data.tobytes())


def converted(bifrost, *inputs):
    bifrost("convert", *inputs, "-o", "x.npy")
    return np.load("x.npy")


@pytest.mark.parametrize(
    "header", [HEADER, "\ufeff" + HEADER.replace("\n", "\r\n").replace(" ", "\t")]
)
def test_a_foreign_file_gives_its_samples_and_coordinates(bifrost, header):
    data = noise(50, 3, 2, 2).view(np.int8)
    write_dada("in", data.ravel()[:-5], header)
    assert np.array_equal(converted(bifrost, "in"), data[:49] @ [1, 1j])
    info = bifrost.json("info", "in")
    assert info["start_utc"].startswith("2020-01-02T03:20:45.000000000")
    assert (info["tsamp_s"], info["first_chan_mhz"], info["chan_step_mhz"]) == (5e-7, 1002, -2)
    assert np.array_equal(
        converted(bifrost, "in", "--order", "TPF"),
        (data[:49] @ [1, 1j]).reshape(49, 2, 3).swapaxes(1, 2),
    )


@pytest.mark.parametrize(("cut", "overlap"), [(240, 0), (245, 0), (240, 24)])
def test_the_files_of_one_run_are_one_stream_wherever_they_are_cut(bifrost, cut, overlap):
    data = noise(50, 3, 2, 2).view(np.int8)
    header = HEADER + f"OBS_OVERLAP {overlap}\n"
    write_dada("a", data.ravel()[: cut + overlap], header)
    write_dada("b", data.ravel()[cut:], header.replace("24000000000", f"{24000000000 + cut}"))
    assert np.array_equal(bifrost.samples_of("a", "b"), data @ [1, 1j])
    write_dada("c", data, HEADER.replace("24000000000", "24000001200"))
    assert "by its OBS_OFFSET" in bifrost.refuses("info", "a", "b", "c")


def test_a_header_as_a_person_types_it(bifrost):
    typed = HEADER.replace("TSAMP 0.5", "  tsamp = 5.0E-01").replace(
        "NCHAN 3", "NCHAN +3.0 # three"
    )
    typed = typed.replace("ORDER TFP", "\n\nORDER 'TFP'\nSOURCE \"Crab pulsar\"").replace(
        "\n", "\r"
    )
    write_dada("clean", noise(120))
    write_dada("typed", noise(120), typed)
    assert bifrost.json("info", "typed") == bifrost.json("info", "clean") | {
        "source_name": "Crab pulsar"
    }


@pytest.mark.parametrize(
    ("keys", "dtype", "stored", "to_time_first"),
    [
        ("INSTRUMENT MKBF\nNPOL 2\nNCHAN 3\nNDIM 2", "i1", (2, 2, 3, 256), (0, 3, 2, 1)),
        ("INSTRUMENT CASPSR\nNPOL 2", "i1", (9, 2, 1, 4), (0, 3, 2, 1)),
        ("INSTRUMENT UWB\nNPOL 2\nNDIM 2", "<u2", (2, 2, 1, 2048), (0, 3, 2, 1)),
        ("ORDER TAFT16P\nNANT 5\nNPOL 2\nNCHAN 3", "<f4", (4, 5, 3, 16, 2), (0, 3, 1, 2, 4)),
        ("ORDER TFP\nNPOL 2\nNCHAN 3\nENDIAN BIG", ">i2", (9, 1, 3, 2), (0, 1, 2, 3)),
    ],
)
def test_the_orders_of_instruments(bifrost, keys, dtype, stored, to_time_first):
    parts = [1, 1j] if "NDIM 2" in keys else [1]
    data = noise(*stored, len(parts)).astype(dtype)
    write_dada("in", data, f"TSAMP 1\nNBIT {8 * data.itemsize}\n{keys}\n")
    expected = (data @ parts).transpose(to_time_first)
    assert np.array_equal(bifrost.samples_of("in"), expected.reshape(-1, *expected.shape[2:]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("NBIT 8", "NBIT 2", "NBIT is 2"),
        ("NCHAN 3", "NCHAN 0", "NCHAN is '0'"),
        ("TSAMP 0.5", "", "give the sample rate"),
        ("TSAMP 0.5", "TSAMP fast", "TSAMP is 'fast'"),
        ("ORDER TFP", "ORDER FTP", "'FTP' is not read"),
        ("ORDER TFP", "INSTRUMENT CASPSR", "CASPSR"),
        ("ORDER TFP", "NANT 4", "no ORDER"),
        ("NCHAN 3", "NCHAN 999999999999", "frames of"),
        ("4096", "999999", "ends inside its header"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(bifrost, old, new, cause):
    write_dada("in", noise(120), HEADER.replace(old, new))
    assert cause in bifrost.refuses("convert", "in", "-o", "x.npy")


def test_our_files_have_the_standard_keys_and_keep_the_exact_time(bifrost):
    voltages = random_voltages((300, 4, 2))
    write_guppi("in.raw", voltages, 100)
    source = bifrost.json("info", "in.raw")
    bifrost("convert", "in.raw", "-o", "x.dada", "--out-order", "TFP")
    keys, data = read_dada("x.dada")
    assert np.array_equal(np.frombuffer(data, np.int8).reshape(300, 4, 2, 2) @ [1, 1j], voltages)
    assert [keys[key] for key in ("NBIT", "NDIM", "NPOL", "NCHAN", "FILE_SIZE")] == [
        "8",
        "2",
        "2",
        "4",
        "4800",
    ]
    assert float(keys["FREQ"]) == source["first_chan_mhz"] + 1.5 * source["chan_step_mhz"]
    assert abs((Fraction(keys["MJD_START"]) - 40587) * 86400 - dada_start(keys)) < 1e-11

    # As a program that knows only the standard keys would rewrite it.
    write_dada(
        "plain",
        np.frombuffer(data, np.int8),
        "".join(f"{key} {value}\n" for key, value in keys.items() if "BIFROST" not in key),
    )
    bifrost("convert", "x.dada", "-o", "x.bf")
    for name in "x.dada", "plain", "x.bf", "x.bf.json":
        info = bifrost.json("info", name)
        for key in "start_utc", "tsamp_s", "first_chan_mhz", "chan_step_mhz", "shape":
            assert info[key] == source[key]
        assert np.array_equal(converted(bifrost, name), voltages)


@pytest.mark.parametrize("name", ["plain", "ringlets"])
def test_what_the_original_bifrost_serialized(bifrost, samples, name):
    shutil.copytree(samples.parent / "serialize", "in", copy_function=shutil.copyfile)
    t, p, f = np.indices((20, 2, 4))
    expected = (100 * t + 10 * p + f).astype("<f4")
    assert np.array_equal(converted(bifrost, f"in/{name}.bf"), expected)
    bifrost("convert", f"in/{name}.bf", "-o", "out.bf")
    theirs, ours = Stream(f"in/{name}.bf"), Stream()
    assert (ours.scales, ours.bytes) == (theirs.scales, expected.tobytes())

    Path("in").chmod(0o755)
    for path in Path("in").glob(f"{name}.bf.000000000008*"):
        path.unlink()
    expected[8:16] = 0
    assert "frames 8 to 15" in bifrost("convert", f"in/{name}.bf", "-o", "x.npy").stderr
    assert np.array_equal(np.load("x.npy"), expected)


@pytest.mark.parametrize("line", ["ENDIAN PDP", "ENCODING SIGN_MAGNITUDE"])
def test_an_unknown_way_of_storing_numbers_is_refused(bifrost, line):
    write_dada("x.dada", noise(4, 12), f"{HEADER}{line}\n")
    assert line.split()[1] in bifrost.refuses("info", "x.dada")


def test_files_one_sample_apart_are_not_joined(bifrost):
    write_dada("x.dada", noise(40, 12))
    for name, start in ("a.dada", 0), ("b.dada", 10), ("c.dada", 11):
        bifrost("convert", "x.dada", "-o", name, "--start-sample", start, "--nsample", 10)
    assert bifrost.json("info", "a.dada", "b.dada")["shape"][0] == 20
    assert "5e-07 s after" in bifrost.refuses("info", "a.dada", "c.dada")


def test_less_than_one_frame_is_reported(bifrost):
    write_dada("x.dada", noise(11))
    assert len(bifrost.samples_of("x.dada", says="11 bytes after its 0 whole frames")) == 0


@pytest.mark.parametrize(
    ("old", "new"), [("\n", "\r"), ("\n", "\r\n,,\r\n"), (",", ";"), (",", "\t"), (",f", ", F")]
)
def test_a_list_of_gaps_as_a_spreadsheet_saves_it(bifrost, root, old, new):
    kept = root / "tests/compatibility/0.1"
    Path("x.dada").write_bytes((kept / "capture.dada").read_bytes())
    rows = (kept / "capture.dada.gaps.csv").read_text()
    Path("x.dada.gaps.csv").write_bytes(rows.replace(old, new).encode())
    assert bifrost.json("info", "x.dada")["missing_share"] == 1 / 16
