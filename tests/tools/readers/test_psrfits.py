"""PSRFITS, against astropy and sigpyproc."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from bursts import Band, search
from formats import assert_close, read_sigproc, write_sigproc
from packets import noise
from sigpyproc.readers import FilReader, PFITSReader

NSBLK, TBIN = 32, 0.001


def write(name, codes, nbit=8, primary=(), table=(), before=0, extra=(), **cells):
    """`codes` is [time, pol, freq]. A cell or a key that is None is left out."""
    _, npol, nchan = codes.shape
    rows = codes.reshape(-1, NSBLK * npol * nchan)
    if nbit < 8:
        bits = rows[..., None].astype(np.uint8) >> np.arange(nbit)[::-1] & 1
        rows = np.packbits(bits.reshape(len(rows), -1), axis=1)
    kind = "E" if codes.dtype.kind == "f" else {16: "I", 32: "J"}.get(nbit, "B")
    cells = {
        "OFFS_SUB": (before + np.arange(len(rows)) + 0.5) * NSBLK * TBIN,
        "DAT_FREQ": np.tile(1500 - 0.5 * np.arange(nchan, dtype=np.float32), (len(rows), 1)),
    } | cells
    columns = [
        fits.Column(
            key,
            f"{each[0].size}{'D' if each.dtype == float else 'E'}",
            array=each.reshape(len(rows), -1),
        )
        for key, each in cells.items()
        if each is not None
    ]
    columns.append(fits.Column("DATA", f"{rows.shape[1]}{kind}", array=rows))
    head, subint = fits.PrimaryHDU(), fits.BinTableHDU.from_columns(columns, name="SUBINT")
    scan = {
        "OBS_MODE": "SEARCH",
        "OBSFREQ": 1.0,
        "OBSBW": 0,
        "RA": "03:32:59.37",
        "DEC": "-00:34:43.57",
    }
    scan |= {"STT_IMJD": 60000, "STT_SMJD": 3600, "STT_OFFS": 0.25}
    shape = {"NPOL": npol, "NCHAN": nchan, "NBITS": nbit, "NSBLK": NSBLK, "TBIN": TBIN}
    shape |= {"NSUBOFFS": before, "POL_TYPE": {1: "AA+BB", 2: "AABB", 4: "IQUV"}[npol]}
    for unit, keys in (head, scan | dict(primary)), (subint, shape | dict(table)):
        unit.header.update({key: value for key, value in keys.items() if value is not None})
    fits.HDUList([head, *extra, subint]).writeto(name, overwrite=True)
    return name


def read(name):
    with fits.open(name, checksum=True) as units:
        units.verify("exception")
        keys, rows = units["SUBINT"].header, units["SUBINT"].data
        nbit, shape = keys["NBITS"], (len(rows), -1, keys["NPOL"], keys["NCHAN"])
        codes = rows["DATA"].ravel()
        if nbit < 8:
            codes = np.unpackbits(codes).reshape(-1, nbit) @ 2 ** np.arange(nbit)[::-1]
        values = (codes.reshape(shape) - keys["ZERO_OFF"]) * rows["DAT_SCL"].reshape(shape)
        values += rows["DAT_OFFS"].reshape(shape)
        values *= rows["DAT_WTS"].reshape(len(rows), 1, 1, -1)
        return values.reshape(shape[1:])[: keys["NSTOT"]]


@pytest.mark.parametrize(
    ("nbit", "npol"), [(1, 1), (2, 2), (4, 4), (8, 1), (8, 4), (16, 2), (32, 1), (-32, 4)]
)
def test_every_width_is_scaled_by_row_polarisation_and_channel(bifrost, nbit, npol):
    random = np.random.default_rng(abs(nbit))
    shape = 5 * NSBLK, npol, 13
    if nbit < 0:
        codes = random.standard_normal(shape, np.float32)
    else:
        codes = random.integers(0, 2**nbit, shape) - (2 ** (nbit - 1) if nbit > 8 else 0)
    scales, offsets = random.uniform(1, 9, (2, 5, 1, npol, 13)).astype(np.float32)
    weights = random.uniform(0.5, 1, (5, 1, 1, 13)).astype(np.float32)
    history = fits.BinTableHDU.from_columns(
        [fits.Column("X", "J", array=np.arange(999))], name="HISTORY"
    )
    write(
        "x.sf",
        codes,
        abs(nbit),
        table={"ZERO_OFF": 0.5},
        extra=[history],
        DAT_SCL=scales,
        DAT_OFFS=offsets,
        DAT_WTS=weights,
    )
    expected = (((codes.reshape(5, -1, npol, 13) - 0.5) * scales + offsets) * weights).reshape(
        shape
    )
    assert_close(bifrost.samples_of("x.sf"), expected, 1e-6)
    part = bifrost.samples_of("x.sf", "--start-sample", 37, "--nsample", 61, "--channels", "3:10")
    assert_close(part, expected[37:98, :, 3:10], 1e-6)
    info = bifrost.json("info", "x.sf")
    assert (info["first_chan_mhz"], info["chan_step_mhz"]) == (1500, -0.5)
    assert info["start_utc"] == "2023-02-25T01:00:00.250000000"


def test_signed_bytes_and_frequencies_in_double_precision(bifrost):
    codes = noise(NSBLK, 1, 8)
    band = 8421.38671875 + 2.793967724e-6 * np.arange(8)[None]
    write("x.sf", codes, table={"SIGNINT": 1}, DAT_FREQ=band)
    assert np.array_equal(bifrost.samples_of("x.sf"), codes.view(np.int8))
    assert bifrost.json("info", "x.sf")["chan_step_mhz"] == pytest.approx(2.793967724e-6, rel=1e-6)


def test_the_files_of_a_scan_are_one_stream_and_lost_rows_are_gaps(bifrost):
    codes = noise(6 * NSBLK, 1, 8)
    names = write("a.sf", codes[:64]), write("b.sf", codes[64:], before=2)
    assert np.array_equal(bifrost.samples_of(*names), codes)
    assert bifrost.json("info", "b.sf")["start_utc"].endswith("00.314000000")
    assert "does not continue" in bifrost.refuses("info", *reversed(names))

    weights = np.ones((5, 8), np.float32)
    weights[0, 2] = 0
    middles = (np.array([0, 1, 3, 4, 5]) + 0.5) * NSBLK * TBIN
    write("x.sf", np.delete(codes, np.s_[64:96], 0), OFFS_SUB=middles, DAT_WTS=weights)
    codes[64:96] = codes[:32, :, 2] = 0
    assert np.array_equal(bifrost.samples_of("x.sf", says="gaps.csv"), codes)
    assert bifrost.json("info", "x.sf")["missing_share"] == pytest.approx(9 / 48)
    bifrost("convert", "x.sf", "-o", "y.sf")
    assert np.array_equal(read("y.sf"), codes)


def test_a_file_that_is_cut_short_gives_its_whole_rows(bifrost):
    codes = noise(6 * NSBLK, 1, 256)
    content = Path(write("x.sf", codes)).read_bytes()
    Path("x.sf").write_bytes(content[:-5000])
    assert np.array_equal(bifrost.samples_of("x.sf", says="5 of its 6 rows"), codes[:160])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"primary": {"OBS_MODE": "PSR"}}, "only search mode is read"),
        ({"table": {"NCHAN": 2**40}}, "DATA column has"),
        ({"table": {"NBITS": 3}}, "NBITS is 3"),
        ({"table": {"NSBLK": None}}, "NSBLK"),
        ({"table": {"TBIN": None}}, "TBIN"),
        ({"table": {"EXTNAME": "OTHER"}}, "no SUBINT"),
        ({"DAT_SCL": np.ones((1, 5))}, "DAT_SCL has 5 entries"),
        ({"DAT_FREQ": np.arange(8.0)[None] ** 2}, "unevenly spaced"),
    ],
)
def test_what_is_not_read_is_refused_by_name(bifrost, changes, cause):
    assert cause in bifrost.refuses("info", write("x.sf", noise(NSBLK, 1, 8), **changes))


@pytest.mark.parametrize(("pol_type", "nsummed"), [("AABB", 2), ("AABBCRCI", 2), ("IQUV", 1)])
def test_a_search_takes_the_intensity_and_passes_over_padding(bifrost, pol_type, nsummed):
    band = Band(64, 1500, -0.5)
    data = np.stack([band.noise(6400, seed) for seed in range(2 if pol_type == "AABB" else 4)], 1)
    for pol in range(data.shape[1]):
        band.inject(data[:, pol], 1 + pol, 100, 0.003, snr=25)
    codes = np.clip(np.rint(128 + 10 * data), 0, 255)
    codes[-20:] = 0
    write("x.sf", codes.astype(np.uint8), table={"POL_TYPE": pol_type})
    found = search(bifrost, file="x.sf")
    assert sorted(round(row["time_s"]) for row in found) == [1, 2][:nsummed]


@pytest.mark.parametrize("nbit", [1, 2, 4, 8, 16, 32])
def test_what_we_write_is_read_back(bifrost, nbit):
    data = np.random.default_rng(0).integers(0, 2 ** min(nbit, 16), (4099, 1, 16))
    write_sigproc("x.fil", data, nbit, source_name="it's", src_raj=33259.37, src_dej=-3443.57)
    bifrost("convert", "x.fil", "-o", "x.fits")
    assert np.array_equal(read("x.fits"), data)
    head, keys = fits.getheader("x.fits"), fits.getheader("x.fits", "SUBINT")
    assert (keys["NBITS"], keys["TBIN"], head["SRC_NAME"]) == (nbit, 0.001, "it's")
    assert (head["STT_IMJD"], head["STT_SMJD"], head["STT_OFFS"]) == (60000, 43200, 0)
    assert (head["RA"][:11], head["DEC"][:12]) == ("03:32:59.37", "-00:34:43.57")
    assert np.array_equal(
        fits.getdata("x.fits", "SUBINT")["DAT_FREQ"][-1], 1500 - np.arange(16) / 2
    )
    bifrost("convert", "x.fits", "-o", "y.fil")
    assert read_sigproc("y.fil")[0]["nbits"] == nbit or nbit == 16
    assert np.array_equal(read_sigproc("y.fil")[1], data)


@pytest.mark.parametrize(("nbit", "loss"), [(1, 0.61), (2, 0.35), (4, 0.11), (8, 0.01), (16, 1e-4)])
def test_floats_are_scaled_to_fewer_bits_with_the_least_loss(bifrost, nbit, loss):
    gains = 1.5 ** np.arange(16)
    data = (gains * np.random.default_rng(0).normal(50, 1, (4096, 1, 16))).astype(np.float32)
    write_sigproc("x.fil", data, 32)
    assert "rounded" in bifrost("convert", "x.fil", "-o", "x.fits", "--nbits", nbit).stderr
    assert np.sqrt(np.mean(((read("x.fits") - data) / gains) ** 2)) < loss


@pytest.mark.parametrize(("reader", "name"), [(PFITSReader, "y.fits"), (FilReader, "y.fil")])
@pytest.mark.parametrize("nbit", [2, 4, 8])
def test_sigpyproc_agrees(bifrost, reader, name, nbit):
    data = noise(4096, 1, 16) >> 8 - nbit
    write_sigproc("x.fil", data, nbit, src_raj=33259.37, src_dej=-123443.57, telescope_id=4)
    bifrost("convert", "x.fil", "-o", "x.h5")
    bifrost("convert", "x.h5", "-o", name, "--nbits", nbit)
    file = reader(name)
    if (reader, nbit) == (PFITSReader, 2):
        # It gives these codes levels of its own.
        data = np.array([-2, -0.5, 0.5, 2])[data]
    assert np.array_equal(file.read_block(0, 4096).data.T, data[:, 0])
    header = file.header
    assert (header.fch1, header.foff, header.tsamp, header.tstart) == (1500, -0.5, 0.001, 60000.5)
    assert header.coord.dec.deg == pytest.approx(-(12 + 34 / 60 + 43.57 / 3600))


def test_the_count_of_samples_holds_when_rows_are_lost(bifrost):
    middles = (np.array([0, 1, 3, 4]) + 0.5) * NSBLK * TBIN
    write("x.sf", noise(4 * NSBLK, 1, 8), table={"NSTOT": 4 * NSBLK - 10}, OFFS_SUB=middles)
    assert bifrost.json("info", "x.sf")["shape"][0] == 5 * NSBLK - 10


def test_rows_that_differ_in_ways_that_a_stream_cannot_hold_are_reported(bifrost):
    codes = noise(3 * NSBLK, 2, 8)
    band = 1500 - np.outer([1, 2, 1], np.arange(8.0))
    bifrost.samples_of(write("x.sf", codes, DAT_FREQ=band), says="band moves")
    weights = np.tile(np.arange(16, dtype=np.float32), (3, 1))
    write("x.sf", codes, DAT_WTS=weights)
    assert "differs between polarisations" in bifrost.refuses("convert", "x.sf", "-o", "x.npy")


def test_products_keep_their_meaning(bifrost):
    feed = {"FD_POLN": "CIRC", "FD_HAND": -1, "FD_SANG": 45.0}
    bifrost("convert", write("x.sf", noise(NSBLK, 4, 8), primary=feed), "-o", "y.sf")
    assert {key: fits.getval("y.sf", key) for key in feed} == feed
    for part, names in ("3", "not V"), ("2:4", "not U, V"):
        assert names in bifrost.refuses("convert", "x.sf", "-o", "z.sf", "--select", f"pol={part}")
