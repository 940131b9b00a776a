"""Each format in both directions, against independent readers and writers."""

import struct
from pathlib import Path

import numpy as np
import pytest
from formats import (
    assert_close,
    guppi_blocks,
    random_voltages,
    read_guppi,
    read_sigproc,
    write_guppi,
    write_sigproc,
)
from scipy.io import wavfile


@pytest.fixture
def load(bifrost):
    def through_npy(*arguments):
        bifrost("convert", *arguments, "-o", "loaded.npy")
        return np.load("loaded.npy")

    return through_npy


@pytest.mark.parametrize("npol", [1, 2])
@pytest.mark.parametrize("nbits", [2, 4, 8, 16])
def test_guppi_of_every_width_is_read_and_written(bifrost, load, nbits, npol):
    voltages = random_voltages((6144, 3, npol), nbits)
    write_guppi("in.raw", voltages, 2048, nbits, OBSBW=-7.5)
    assert bifrost.json("info", "in.raw")["dtype"] == f"ci{nbits}"
    assert_close(load("in.raw"), voltages, 1e-6)
    bifrost(
        "convert",
        "in.raw",
        "-o",
        "out.raw",
        "--start-sample",
        7,
        "--nsample",
        5000,
        "--channels",
        "1:3",
    )
    header, written = read_guppi("out.raw")
    assert np.array_equal(written, voltages[7:5007, 1:])
    assert [float(header[key]) for key in ("OBSFREQ", "OBSBW", "NBITS")] == [1398.75, -5, nbits]
    assert bifrost.json("info", "out.raw")["start_utc"] == "2023-02-25T01:00:00.000002800"
    assert_close(load("out.raw"), written, 1e-6)


@pytest.mark.parametrize(
    "cards",
    [
        {"DIRECTIO": 1},
        {"DIRECTIO": "1", "OBSNCHAN": "4", "OBSBW": "1.0D+01", "NBITS": 8.0},
        {"DIRECTIO": 0},
        {"DIRECTIO": 1} | {f"PAD{i}": i for i in range(17)},
        {"PKTFMT": "SIMPLE"},
        {"PKTFMT": "SIMPLE", "OVERLAP": 16},
        {"OVERLAP": 48},
        {"NPOL": 2, "OBSBW": None, "CHAN_BW": 2.5, "TBIN": None, "NBITS": None},
        {"PKTIDX": None, "PKTSIZE": None},
        {"packets_per_block": 64},
        {"packets_per_block": 1000, "PIPERBLK": 1000},
    ],
    ids=str,
)
def test_guppi_as_recorders_write_it(bifrost, load, cards):
    voltages = random_voltages((256, 4, 2))
    write_guppi("in.raw", voltages, 64, **cards)
    assert np.array_equal(load("in.raw"), voltages)
    info = bifrost.json("info", "in.raw")
    assert (info["first_chan_mhz"], info["chan_step_mhz"], info["tsamp_s"]) == (1396.25, 2.5, 4e-7)


@pytest.mark.parametrize("overlap", [0, 16])
def test_a_scan_of_several_files_is_one_stream(bifrost, load, overlap):
    voltages = random_voltages((6 * (64 - overlap) + overlap, 2, 2))
    blocks = guppi_blocks(voltages, 64, OVERLAP=overlap)
    for name, part in {"0.raw": blocks[:1], "1.raw": blocks[1:4], "2.raw": blocks[4:]}.items():
        Path(name).write_bytes(b"".join(part))
    assert np.array_equal(load("0.raw", "1.raw", "2.raw"), voltages)
    start = bifrost.json("info", "1.raw")["start_utc"]
    assert start == f"2023-02-25T01:00:00.{400 * (64 - overlap):09}"
    assert "0.raw does not continue 1.raw" in bifrost.refuses(
        "convert", "1.raw", "0.raw", "-o", "x.npy"
    )


def test_missing_blocks_are_zeros_that_keep_later_times_and_are_reported(bifrost):
    voltages = random_voltages((384, 2, 2))
    blocks = guppi_blocks(voltages, 64)
    Path("in.raw").write_bytes(b"".join(blocks[:2] + blocks[4:]))
    assert "33.3% of the samples" in bifrost("convert", "in.raw", "-o", "x.npy").stderr
    voltages[128:256] = 0
    assert np.array_equal(np.load("x.npy"), voltages)
    assert Path("x.npy.gaps.csv").read_text().splitlines()[1:] == ["128,128,0,2,0,2,1"]
    assert bifrost.json("info", "in.raw")["missing_share"] == pytest.approx(1 / 3)
    bifrost("spectrometer", "in.raw", "-o", "x.fil", "--nfft", 32, "--nint", 6)
    report = np.loadtxt("x.fil.gaps.csv", delimiter=",", skiprows=1, ndmin=2)
    assert report == pytest.approx(np.array([[0, 2, 0, 1, 0, 64, 1 / 3]]))


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_sigproc_of_every_width_is_read_and_written(bifrost, load, nbits):
    data = np.random.default_rng(0).integers(0, 2 ** min(nbits, 20), (1001, 2, 24))
    write_sigproc("in.fil", data, nbits, src_raj=53431.9, src_dej=-52.5, refdm=1.0, nbeams=3)
    assert np.array_equal(load("in.fil"), data)
    assert np.array_equal(
        load("in.fil", "--channels", "3:10", "--start-sample", 999), data[999:, :, 3:10]
    )
    bifrost("convert", "in.fil", "-o", "out.fil", "--start-sample", 864, "--channels", "8:")
    header, written = read_sigproc("out.fil")
    assert np.array_equal(written, data[864:, :, 8:])
    assert header.items() >= {"nbits": nbits, "fch1": 1496, "src_dej": -52.5, "nbeams": 3}.items()
    assert header["tstart"] == pytest.approx(60000.50001, abs=1e-11)
    assert not header.keys() & {"refdm", "signed", "nsamples"}


def test_sigproc_variants(bifrost, load):
    data = np.arange(-6, 6).reshape(12, 1, 1)
    write_sigproc(
        "in.tim", data, signed=1, data_type=2, foff=None, nchans=None, nifs=None, refdm=9.5
    )
    assert np.array_equal(load("in.tim"), data)
    bifrost("convert", "in.tim", "-o", "out.tim")
    header, written = read_sigproc("out.tim")
    assert header.items() >= {"data_type": 2, "signed": 1, "refdm": 9.5, "nifs": 1}.items()
    assert np.array_equal(written, data)
    write_sigproc(
        "table.fil", data.reshape(4, 1, 3), fch1=None, foff=None, fchannel=[9.0, 7.0, 5.0]
    )
    assert bifrost.json("info", "table.fil")["chan_step_mhz"] == -2


def test_filterbanks_join_only_if_they_continue(bifrost, load):
    data = np.random.default_rng(0).integers(0, 256, (100, 1, 8))
    write_sigproc("a.fil", data[:30])
    write_sigproc("b.fil", data[30:], tstart=60000.5 + 0.03 / 86400)
    write_sigproc("late.fil", data[30:], tstart=60000.5 + 0.031 / 86400)
    assert np.array_equal(load("a.fil", "b.fil"), data)
    assert "s after the other ends" in bifrost.refuses(
        "convert", "a.fil", "late.fil", "-o", "x.npy"
    )


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
def test_wav_agrees_with_scipy(bifrost, load, dtype):
    sound = np.random.default_rng(0).integers(-(2**31), 2**31, (3001, 3)).astype(dtype)
    wavfile.write("in.wav", 22050, sound)
    assert load("in.wav").dtype == sound.dtype
    assert np.array_equal(load("in.wav", "in.wav"), np.concatenate([sound, sound]))
    bifrost("convert", "in.wav", "-o", "out.wav", "--channels", "1:3")
    rate, written = wavfile.read("out.wav")
    assert (rate, written.dtype) == (22050, sound.dtype)
    assert np.array_equal(written, sound[:, 1:])


def test_wav_with_other_chunks_of_odd_length(load):
    def chunk(name, body):
        return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)

    form = chunk(b"fmt ", struct.pack("<2H2I2H", 1, 1, 8000, 8000, 1, 8))
    parts = [
        b"WAVE",
        chunk(b"odd ", b"abc"),
        form,
        chunk(b"data", bytes([0, 128, 255])),
        chunk(b"end ", b"x"),
    ]
    Path("in.wav").write_bytes(chunk(b"RIFF", b"".join(parts)))
    assert load("in.wav").tolist() == [[0], [128], [255]]


def test_the_least_that_a_file_can_hold(bifrost, load):
    data = np.arange(200, 212).reshape(4, 1, 3)
    write_sigproc("zero.fil", data, data_type=0)
    assert np.array_equal(load("zero.fil"), data)
    write_sigproc("header.fil", data[:0])
    assert bifrost.json("info", "header.fil")["shape"] == [0, 1, 3]
    voltages = random_voltages((64, 2, 2))
    write_guppi("one.raw", voltages, 64)
    assert np.array_equal(load("one.raw"), voltages)


def test_24_bit_wav_keeps_its_own_values(bifrost, load):
    sound = np.array([-(2**23), -1, 0, 2**23 - 1, 5], np.int32)
    np.save("in.npy", sound)
    bifrost("convert", "in.npy", "-o", "out.wav", "--sample-rate", 8000, "--nbits", 24)
    assert np.array_equal(wavfile.read("out.wav")[1], sound << 8)
    assert np.array_equal(load("out.wav")[:, 0], sound)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["?", "i1", ">i2", "u8", "f2", ">f8", "c8", ">c16"])
def test_npy_agrees_with_numpy(load, dtype, order):
    array = np.random.default_rng(0).integers(0, 100, (700, 5, 3)).astype(dtype, order=order)
    np.save("in.npy", array)
    assert np.array_equal(load("in.npy", "--start-sample", 3), array[3:])


@pytest.mark.parametrize("name", ["in.raw", "in.fil", "in.wav", "in.npy"])
def test_a_file_cut_short_gives_its_whole_frames_and_a_warning(bifrost, name):
    data = np.arange(800, dtype=np.int16).reshape(100, 1, 8)
    voltages = random_voltages((100, 2, 2))
    write_guppi("in.raw", voltages, 20)
    write_sigproc("in.fil", data, 16)
    wavfile.write("in.wav", 8000, data[:, 0])
    np.save("in.npy", data)
    Path(name).write_bytes(Path(name).read_bytes()[:-5])
    assert f"{name}: the file is cut short" in bifrost("convert", name, "-o", "x.npy").stderr
    expected = voltages[:80] if name == "in.raw" else data[:99]
    assert np.array_equal(np.load("x.npy").ravel(), expected.ravel())


def test_any_text_in_a_header_or_a_name_stays_text(bifrost):
    name = "caf\udce9 $(x) {0}.fil"
    write_sigproc(name, np.ones((4, 1, 2)), source_name="a\x1b[2J\n'b'")
    assert bifrost.json("info", name)["source_name"] == "a\x1b[2J\n'b'"
    assert r"a\x1b[2J\x0a'b'" in bifrost("info", name).stdout
    bifrost("convert", name, "-o", name + ".png")
    picture = Path(name + ".png").read_bytes()
    assert picture[1:4] == b"PNG"
    assert struct.unpack(">II", picture[16:24]) == (1268, 642)


def test_a_steady_loss_of_blocks_is_a_gap_and_survives_a_copy(bifrost, load):
    voltages = random_voltages((6 * 1024, 2, 2))
    Path("in.raw").write_bytes(b"".join(guppi_blocks(voltages, 1024)[1::2]))
    voltages.reshape(6, -1)[::2] = 0
    bifrost("convert", "in.raw", "-o", "out.raw")
    for name in ("in.raw", "out.raw"):
        assert np.array_equal(load(name), voltages[1024:])
        info = bifrost.json("info", name)
        assert (info["start_utc"][-9:], info["missing_share"]) == ("000409600", pytest.approx(0.4))


def test_a_last_file_of_one_block_joins_without_a_packet_size(load):
    voltages = random_voltages((256, 2, 2))
    blocks = guppi_blocks(voltages, 64, PKTSIZE=None)
    Path("a.raw").write_bytes(b"".join(blocks[:3]))
    Path("b.raw").write_bytes(blocks[3])
    assert np.array_equal(load("a.raw", "b.raw"), voltages)


def test_padded_blocks_and_a_tail_of_zeros(bifrost):
    voltages = random_voltages((300, 2, 2))
    blocks = [block + bytes(-len(block) % 512) for block in guppi_blocks(voltages, 100, DIRECTIO=1)]
    for tail in (0, 4096):
        Path("in.raw").write_bytes(b"".join(blocks) + bytes(tail))
        assert ("cut short" in bifrost("convert", "in.raw", "-o", "x.npy").stderr) == (tail > 0)
        assert np.array_equal(np.load("x.npy"), voltages)


def test_another_beam_or_width_does_not_continue_a_file(bifrost):
    write_sigproc("a.fil", np.ones((30, 1, 8)), ibeam=0)
    for fields, cause in [({"ibeam": 1}, "ibeam differs"), ({"ibeam": 0, "nbits": 4}, "4 bits")]:
        write_sigproc("b.fil", np.ones((30, 1, 8)), tstart=60000.5 + 0.03 / 86400, **fields)
        assert cause in bifrost.refuses("convert", "a.fil", "b.fil", "-o", "x.npy")
