"""FBH5, against h5py and blimpy."""

from pathlib import Path

import blimpy
import h5py
import hdf5plugin
import numpy as np
import pytest
from formats import read_sigproc, write_sigproc
from packets import noise

FIELDS = {"fch1": 1500.0, "foff": -0.5, "tsamp": 0.001, "tstart": 60000.5, "nchans": 203}
FIELDS |= {"source_name": "Sgr B2", "src_raj": 3.5, "src_dej": -0.51, "telescope_id": 6}


def write(data, fields=(), **storage):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("data", data=data, **storage).attrs.update(FIELDS | dict(fields))
    return "x.h5"


def powers(dtype):
    return (noise(37, 2, 203) * (1 if dtype == "u1" else 77.0)).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "<u2", "<f4", ">f4", "<f8"])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (1, 1, 203)},
        {"chunks": (5, 1, 67), **hdf5plugin.Bitshuffle()},
        {"chunks": (37, 2, 203), **hdf5plugin.Bitshuffle(nelems=1024, cname="zstd")},
        {"chunks": (37, 2, 203), **hdf5plugin.Bitshuffle(cname="none")},
        {"chunks": (8, 2, 64), "compression": "gzip", "shuffle": True},
    ],
)
def test_every_way_of_storing_gives_the_same(bifrost, dtype, storage):
    data = powers(dtype)
    assert np.array_equal(bifrost.samples_of(write(data, **storage)), data)
    part = bifrost.samples_of("x.h5", "--start-sample", 3, "--nsample", 20, "--channels", "60:140")
    assert np.array_equal(part, data[3:23, :, 60:140])


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"source_name": np.bytes_("Sgr B2"), "nchans": np.int32(203), "foff": np.float32(-0.5)},
        {"source_name": np.array([b"Sgr B2  "]), "nchans": 203.0, "fch1": [1500], "tsamp": "1e-3"},
        {"src_raj": 33000.0, "src_dej": -3036.0},
    ],
)
def test_attributes_of_any_type_reach_sigproc(bifrost, fields):
    with h5py.File(write(powers("<f4"), fields), "a") as file:
        if fields:
            file["mask"] = np.zeros((37, 2, 203), np.uint8)
    assert not bifrost("convert", "x.h5", "-o", "x.fil").stderr.count("warning")
    header, _ = read_sigproc("x.fil")
    expected = FIELDS | {"src_raj": 33000, "src_dej": -3036}
    assert {key: header[key] for key in expected} == pytest.approx(expected)


def test_chunks_that_were_never_written_are_gaps(bifrost):
    data = powers("<f4")
    with h5py.File(
        write(None, shape=data.shape, dtype="f4", chunks=(4, 2, 203), fillvalue=9), "a"
    ) as file:
        file["data"][:8], file["data"][12:] = data[:8], data[12:]
    data[8:12] = 0
    assert np.array_equal(bifrost.samples_of("x.h5", says="gaps.csv"), data)


def test_info_sees_the_gaps_of_a_later_file(bifrost):
    data = powers("<f4")[:32]
    Path(write(data)).rename("first.h5")
    later = {"tstart": FIELDS["tstart"] + 32 * FIELDS["tsamp"] / 86400}
    with h5py.File(
        write(None, later, shape=data.shape, dtype="f4", chunks=(4, 2, 203)), "a"
    ) as file:
        file["data"][8:] = data[8:]
    assert bifrost.json("info", "first.h5", "x.h5")["missing_share"] == 8 / 64


def test_what_is_not_read_is_refused_by_name(bifrost):
    data = powers("<f4")
    assert "has 2 axes" in bifrost.refuses("info", write(data[0]))
    assert "neither integers nor" in bifrost.refuses("info", write(data.astype(complex)))
    assert "filter 32001" in bifrost.refuses("info", write(data, **hdf5plugin.Blosc()))
    assert "were ever written" in bifrost.refuses(
        "info", write(None, shape=(2**40, 1, 203), dtype="f4", chunks=(1, 1, 203))
    )
    assert "in other files" in bifrost.refuses(
        "info", write(data, external=[("raw", 0, data.nbytes)])
    )

    with h5py.File(write(data, chunks=data.shape, **hdf5plugin.Bitshuffle())) as file:
        start = file["data"].id.get_chunk_info(0).byte_offset
    content = Path("x.h5").read_bytes()
    Path("x.h5").write_bytes(content[: start + 12] + b"\x7f" * 4 + content[start + 16 :])
    assert "chunk is damaged" in bifrost.refuses("convert", "x.h5", "-o", "x.npy")
    Path("x.h5").write_bytes(content[:-100])
    assert "cut short" in bifrost.refuses("info", "x.h5")
    h5py.File("x.h5", "w").close()
    assert "no dataset called data" in bifrost.refuses("info", "x.h5")


@pytest.mark.parametrize("compress", [[], ["--compress"]])
@pytest.mark.parametrize(("nbit", "dtype"), [(8, "u1"), (16, "<u2"), (32, "<f4")])
def test_what_we_write_is_read_back(bifrost, nbit, dtype, compress):
    data = np.tile(powers(dtype), (40, 1, 1))[:-1]
    write_sigproc(
        "x.fil", data, nbit, source_name="Sgr B2", src_raj=33000.0, src_dej=-3036.0, telescope_id=6
    )
    bifrost("convert", "x.fil", "-o", "x.h5", *compress)
    with h5py.File("x.h5") as file:
        stored = file["data"]
        assert stored.dtype == dtype
        assert np.array_equal(stored, data)
        assert stored.id.get_create_plist().get_nfilters() == len(compress)
        assert {key: stored.attrs[key] for key in FIELDS} == pytest.approx(FIELDS)
    waterfall = blimpy.Waterfall("x.h5")
    assert np.array_equal(waterfall.data, data)
    assert waterfall.header["src_dej"].deg == pytest.approx(-0.51)
    assert np.array_equal(waterfall.container.populate_freqs(), 1500 - np.arange(203) / 2)


def test_what_blimpy_converts_comes_back(bifrost):
    data = powers("<f4")
    write_sigproc("x.fil", data, 32, source_name="x", src_raj=174715.0, src_dej=-282259.16)
    blimpy.Waterfall("x.fil").write_to_hdf5("x.h5")
    bifrost("convert", "x.h5", "-o", "y.fil")
    header, values = read_sigproc("y.fil")
    assert np.array_equal(values, data)
    assert np.array_equal(blimpy.Waterfall("y.fil").data, data)
    assert (header["src_raj"], header["src_dej"]) == pytest.approx((174715, -282259.16))


def test_a_chunk_that_unpacks_to_too_little_is_refused(bifrost):
    with h5py.File(write(powers("f4"), chunks=(1, 1, 203), **hdf5plugin.Bitshuffle())) as file:
        _, short = file["data"].id.read_direct_chunk((0, 0, 0))
    write(powers("f4"), chunks=(37, 2, 203), **hdf5plugin.Bitshuffle())
    with h5py.File("x.h5", "r+") as file:
        file["data"].id.write_direct_chunk((0, 0, 0), short)
    assert "claims 812 bytes" in bifrost.refuses("convert", "x.h5", "-o", "x.npy")
