"""UVH5 and FITS images, as pyuvdata and astropy see them."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from formats import assert_close
from live import eventually, fill_a_disk, running
from pyuvdata import UVData
from pyuvdata.utils import ECEF_from_ENU

POSITIONS = np.random.default_rng(7).uniform(-1, 1, (16, 3)) * [150, 150, 3]
SITE = [34.0688, -107.6283, 2133.0]
PLACE = EarthLocation.from_geodetic(SITE[1], SITE[0], SITE[2])
START = Time("2024-06-01T09:30:00")
CYGNUS_A = SkyCoord(299.8682, 40.7339, unit="deg")
CASSIOPEIA_A = SkyCoord(350.8584, 58.8113, unit="deg")


def run(bifrost, *blocks):
    Path("job.yaml").write_text(json.dumps({"blocks": blocks}))
    return bifrost("run", "job.yaml")


def sky(source, **options):
    return {
        "simulate": {
            "antennas": POSITIONS.tolist(),
            "site": SITE,
            "ut1_utc_s": float(START.delta_ut1_utc),
            "start_utc": START.isot,
            "sources": [[source.ra.deg, source.dec.deg, 100]],
            "nchan": 4,
            "centre_mhz": 74,
            "bandwidth_mhz": 0.1,
            "duration_s": 0.12,
            "noise_rms": 2,
        }
        | options
    }


def read_uvh5(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return UVData.from_file(name, strict_uvw_antpos_check=True, fix_autos=False)


@pytest.mark.parametrize(("bandwidth", "npol"), [(0.1, 2), (-0.1, 1)])
def test_pyuvdata_finds_the_source_where_it_was_put(bifrost, bandwidth, npol):
    rows = [f"Stand {i},{e},{n},{u}" for i, (e, n, u) in enumerate(POSITIONS)]
    Path("antennas.csv").write_text("\n".join(["name,east,north,up", *rows]))
    writer = {"write_uvh5": {"antennas": "antennas.csv", "filename": "sky.uvh5"}}
    run(
        bifrost,
        sky(CASSIOPEIA_A, bandwidth_mhz=bandwidth, npol=npol),
        {"quantize": "ci8"},
        {"correlate": 1000},
        writer,
    )
    data = read_uvh5("sky.uvh5")
    assert (data.Nbls, data.Ntimes, data.get_pols()) == (
        136,
        3,
        ["nn", "ee", "ne", "en"][: npol**2],
    )
    assert data.telescope.antenna_names[3] == "Stand 3"
    assert data.telescope.get_enu_antpos() == pytest.approx(POSITIONS, abs=1e-6)
    assert data.uvw_array == pytest.approx(
        POSITIONS[data.ant_2_array] - POSITIONS[data.ant_1_array]
    )
    assert (Time(np.unique(data.time_array), format="jd") - START).sec == pytest.approx(
        [0.02, 0.06, 0.1], abs=5e-5
    )
    assert data.freq_array == pytest.approx(
        74e6 + 1e6 * bandwidth * (np.arange(4) - 1.5) / 4, abs=1e-3
    )
    assert data.integration_time == pytest.approx(0.04)
    assert (data.nsample_array == 1).all()
    assert not data.flag_array.any()

    data.phase(ra=CASSIOPEIA_A.ra.rad, dec=CASSIOPEIA_A.dec.rad, cat_name="Cas A")
    crosses = data.data_array[data.ant_1_array != data.ant_2_array, :, :npol]
    assert abs(np.angle(crosses)).max() < 0.03
    assert crosses.real.mean() == pytest.approx(800, rel=0.03)


def test_uvh5_has_every_product_and_weighs_lost_packets(bifrost):
    band = ["--nchan", 2, "--centre", 60, "--bandwidth", 0.05, "--duration", 0.004]
    places = np.vstack([POSITIONS, POSITIONS + 1])
    np.savetxt("antennas.txt", places)
    bifrost(
        "simulate",
        "--antennas",
        "antennas.txt",
        *band,
        "--format",
        "chips",
        "--loss",
        0.3,
        "-o",
        "packets.dat",
    )
    source = {"capture": {"format": "chips", "files": "packets.dat", "nsrc": 2}}
    run(bifrost, source, {"unpack": "cf32"}, {"write_npy": {"filename": "voltages.npy"}})
    writer = {"write_uvh5": {"antennas": "antennas.txt", "site": SITE, "filename": "lossy.uvh5"}}
    assert "as its weights say" in run(bifrost, source, {"correlate": 4}, writer).stderr
    data = read_uvh5("lossy.uvh5")
    x = np.load("voltages.npy")[: 4 * data.Ntimes].reshape(-1, 4, 2, 32, 2)
    # A board's packet is there unless all of its samples are zero.
    valid = x.reshape(-1, 4, 2, 2, 32).any((2, 4)).repeat(16, -1).astype(float)
    time, first, second = np.arange(data.Nblts) // data.Nbls, data.ant_1_array, data.ant_2_array
    counts = np.einsum("nti,ntj->nij", valid, valid)[time, first, second][:, None, None]
    sums = np.einsum("ntfip,ntfjq->nijfpq", x.conj(), x)[time, first, second][
        ..., [0, 1, 0, 1], [0, 1, 1, 0]
    ]
    assert set(counts.ravel()) == {0, 1, 2, 3, 4}
    assert (data.nsample_array == counts / 4).all()
    assert (data.flag_array == (counts == 0)).all()
    assert_close(data.data_array, sums / np.maximum(counts, 1))


@pytest.mark.parametrize("style", ["geocentric", "geodetic"])
def test_a_table_may_place_its_antennas_on_the_earth(bifrost, style):
    places = ECEF_from_ENU(POSITIONS, center_loc=PLACE)
    if style == "geocentric":
        np.savetxt(
            "antennas.cfg", np.column_stack([places, np.full(16, 25)]), header="coordsys=XYZ"
        )
    else:
        lon, lat, height = EarthLocation.from_geocentric(*places.T, unit="m").geodetic
        np.savetxt(
            "antennas.cfg",
            np.column_stack([lon.deg, lat.deg, height.value]),
            header="lon lat height",
        )
    writer = {"write_uvh5": {"antennas": "antennas.cfg", "filename": "sky.uvh5"}}
    run(
        bifrost,
        sky(CYGNUS_A, duration_s=0.004),
        {"quantize": "ci8"},
        {"correlate": 100},
        writer,
        {"write_uvh5": writer["write_uvh5"] | {"filename": "moved.uvh5", "site": SITE}},
    )
    for name in ["sky.uvh5", "moved.uvh5"]:
        telescope = read_uvh5(name).telescope
        assert telescope.antenna_positions + units.Quantity(
            telescope.location.geocentric
        ).value == pytest.approx(places, abs=1e-4)
    assert telescope.get_enu_antpos() == pytest.approx(POSITIONS, abs=1e-4)


@pytest.mark.parametrize(("source", "fov"), [(CYGNUS_A, 40), (CASSIOPEIA_A, 180)])
def test_astropy_finds_the_source_on_its_pixel(bifrost, source, fov):
    options = {
        "antennas": POSITIONS.tolist(),
        "npix": 512,
        "fov_deg": fov,
        "stokes": "IQUV",
        "nchan": 2,
    }
    options["ut1_utc_s"] = float(START.delta_ut1_utc)
    run(
        bifrost,
        sky(source, duration_s=0.08),
        {"quantize": "ci8"},
        {"correlate": 1000},
        {"image": options},
        {"write_image": "sky.fits"},
    )
    with warnings.catch_warnings(), fits.open("sky.000001.fits") as file:
        warnings.simplefilter("error")
        file.verify("exception")
        header, cube, coordinates = file[0].header, file[0].data.copy(), WCS(file[0].header)
    assert cube.shape == (4, 2, 512, 512)
    assert (Time(header["DATE-OBS"]) - START).sec == pytest.approx(0.04, abs=1e-6)
    assert coordinates.spectral.pixel_to_world([0, 1]).to_value("MHz") == pytest.approx(
        [73.975, 74.025]
    )
    assert list(coordinates.sub(["stokes"]).pixel_to_world(np.arange(4)).symbol) == list("IQUV")

    # The top of a parabola through the brightest pixel, on each axis.
    picture = cube[0, 0]
    y, x = np.unravel_index(np.nanargmax(picture), picture.shape)
    top = [
        centre + (a - c) / (2 * (a - 2 * b + c))
        for centre, (a, b, c) in [(x, picture[y, x - 1 : x + 2]), (y, picture[y - 1 : y + 2, x])]
    ]
    assert top == pytest.approx(np.array(coordinates.celestial.world_to_pixel(source)), abs=0.15)

    local = AltAz(obstime=Time(header["DATE-AVG"]), location=PLACE)
    zenith, north = (
        coordinates.celestial.pixel_to_world(256, row).transform_to(local) for row in (256, 456)
    )
    assert (90 * units.deg - zenith.alt).to_value("arcsec") < 1
    assert abs(north.az.wrap_at("180d").arcsec) < 30


def test_a_beam_follows_its_source_across_the_sky(bifrost):
    slow = sky(CYGNUS_A, nchan=1, bandwidth_mhz=1e-6, duration_s=3600)
    start = CYGNUS_A.transform_to(AltAz(obstime=START, location=PLACE))
    beams = {
        "antennas": POSITIONS.tolist(),
        "azel": [[start.az.deg, start.alt.deg]],
        "radec": [[CYGNUS_A.ra.deg, CYGNUS_A.dec.deg]],
    }
    run(
        bifrost,
        slow,
        {"quantize": "ci8"},
        {"beamform": beams},
        {"write_npy": {"filename": "beams.npy"}},
    )
    fixed, following = (abs(np.load("beams.npy")[:, 0]) ** 2).mean(2).T / 16**2 / 800
    assert fixed[:3] == pytest.approx(following[:3], rel=0.01)
    assert following.reshape(6, -1).mean(1) == pytest.approx(1, abs=0.12)
    assert fixed[1800:].mean() < 0.25


@pytest.mark.parametrize("mishap", ["kill", "full disk"])
def test_an_unfinished_file_has_its_whole_integrations(bifrost, build, mishap):
    def steps(seconds, name):
        writer = {"antennas": POSITIONS.tolist(), "filename": name, "keep_partial": True}
        return [sky(CYGNUS_A, duration_s=seconds), {"correlate": 1000}, {"write_uvh5": writer}]

    text = json.dumps({"blocks": steps(1e4, "disk/x.uvh5")})
    if mishap == "kill":
        Path("disk").mkdir()
        with running(build, text):
            eventually(lambda: sum(each.stat().st_size for each in Path().glob("disk/*")) > 8e6)
    else:
        Path("full.yaml").write_text(text)
        fill_a_disk(bifrost.program, "run", "full.yaml", size="8m")
    (draft,) = Path("disk").iterdir()
    with h5py.File(draft) as file:
        # This count is written last, so it holds even after a kill within a checkpoint.
        nrow = file["Header/Nblts"][()]
        ntime = nrow // 136
        left = file["Data/visdata"][:nrow]
    assert ntime > 10
    run(bifrost, *steps(0.04 * ntime + 0.1, "whole.uvh5"))
    assert (left == read_uvh5("whole.uvh5").data_array[: 136 * ntime]).all()
    if mishap != "kill":
        assert read_uvh5(draft.rename("left.uvh5")).Ntimes == ntime
