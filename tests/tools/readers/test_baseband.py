"""Voltages, against baseband."""

import astropy.units as u
import numpy as np
import pytest
from astropy.time import Time
from baseband import dada, guppi, vdif
from formats import assert_close, random_voltages, write_guppi

START = Time("2019-05-06T07:08:09.25", precision=9)
GUPPI_START = Time("2023-02-25T01:00:00")


def assert_same_time(one, other):
    assert abs(Time(one) - other) < 1 * u.ns


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("nbit", "edv"), [(1, 0), (2, False), (2, 1), (2, 3), (4, 0), (8, 1)])
def test_vdif_goes_both_ways(bifrost, nbit, edv, is_complex):
    nsample = 10_000 // nbit // (1 + is_complex)
    shape = 6 * nsample, 3, 4
    parts = np.random.default_rng(0).normal(0, 2, (*shape, 2))
    rate = 200 * nsample
    with vdif.open(
        "x.vdif",
        "ws",
        edv=edv,
        time=START,
        sample_rate=rate * u.Hz,
        samples_per_frame=nsample,
        nthread=3,
        nchan=4,
        bps=nbit,
        complex_data=is_complex,
    ) as file:
        file.write(parts @ [1, 1j] if is_complex else parts[..., 0])
    with vdif.open("x.vdif", "rs", sample_rate=rate * u.Hz) as file:
        theirs = file.read()

    given = [] if edv else ["--sample-rate", rate]
    assert_close(bifrost.samples_of("x.vdif", *given), theirs, 1e-6)
    assert_same_time(bifrost.json("info", "x.vdif", *given)["start_utc"], START)
    bifrost("convert", "x.vdif", *given, "-o", "y.vdif")
    with vdif.open("y.vdif", "rs") as file:
        assert np.array_equal(file.read(), theirs)
        assert file.sample_rate == rate * u.Hz
        assert_same_time(file.start_time, START)


@pytest.mark.parametrize(("nbit", "unit", "shift"), [(4, 2.95, 0), (8, 35.5, 0.5 + 0.5j)])
def test_guppi_voltages_arrive_in_vdif(bifrost, nbit, unit, shift):
    voltages = random_voltages((1000, 4, 2), nbit)
    write_guppi("x.raw", voltages, 500, nbit)
    bifrost("convert", "x.raw", "-o", "x.vdif")
    with vdif.open("x.vdif", "rs") as file:
        assert_close(file.read().swapaxes(1, 2), (voltages + shift) / unit, 1e-6)
        assert_same_time(file.start_time, GUPPI_START)


def test_frames_that_were_lost_are_invalid(bifrost):
    with vdif.open(
        "x.vdif",
        "ws",
        edv=1,
        time=START,
        sample_rate=1 * u.MHz,
        samples_per_frame=1000,
        bps=2,
        nchan=4,
        complex_data=True,
    ) as file:
        for number in range(8):
            file.write(np.ones((1000, 4), complex), valid=number != 3)
    bifrost("convert", "x.vdif", "-o", "y.vdif")
    with vdif.open("y.vdif", "rs", fill_value=np.nan) as file:
        assert np.isnan(file.read()[:, 0]).nonzero()[0].tolist() == list(range(3000, 4000))


@pytest.mark.parametrize(("module", "name"), [(dada, "y.dada"), (guppi, "y.raw")])
def test_dada_and_guppi_are_read_back(bifrost, module, name):
    voltages = random_voltages((4096, 4, 2))
    write_guppi("x.raw", voltages, 2048)
    bifrost("convert", "x.raw", "-o", name)
    with module.open(name, "rs") as file:
        assert np.array_equal(file.read().swapaxes(1, 2), voltages)
        assert file.sample_rate.to_value(u.MHz) == pytest.approx(2.5)
        assert_same_time(file.start_time, GUPPI_START)


def test_a_sequence_of_dada_files_is_one_stream(bifrost):
    voltages = random_voltages((3000, 2, 4))
    names = [f"{number}.dada" for number in range(3)]
    with dada.open(
        names,
        "ws",
        time=START,
        sample_rate=16 * u.MHz,
        samples_per_frame=1000,
        npol=2,
        nchan=4,
        bps=8,
        complex_data=True,
    ) as file:
        file.write(voltages)
    assert np.array_equal(bifrost.samples_of(*names, "--order", "TPF"), voltages.swapaxes(1, 2))
    assert_same_time(bifrost.json("info", names[1])["start_utc"], START + 62.5 * u.us)
