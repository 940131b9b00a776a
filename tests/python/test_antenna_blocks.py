"""From antennas' voltages to beams and images, against NumPy and SciPy."""

import contextlib
import threading
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from formats import assert_close
from support import collected, normal

import bifrost as bf

POSITIONS = np.random.default_rng(4).uniform(-1, 1, (24, 3)) * [25, 25, 1]
SITE = [34.07, -107.63, 2130]
LABELS = ["time", "freq", "station", "pol"]


def voltages(data, space="cuda"):
    scales, units = [[1.7e9, 4e-5], [60, 0.025], None, None], ["s", "MHz", None, None]
    return bf.blocks.copy(
        bf.blocks.source(data, 17, labels=LABELS, scales=scales, units=units), space
    )


def sky(**options):
    band = {"nchan": 2, "centre_mhz": 60, "bandwidth_mhz": 0.05, "duration_s": 0.04}
    return bf.blocks.copy(
        bf.blocks.simulate(antennas=POSITIONS, site=SITE, **band | options), "cuda"
    )


def cosines(azimuth, elevation):
    azimuth, elevation = np.radians([azimuth, elevation])
    return np.array(
        [
            np.sin(azimuth) * np.cos(elevation),
            np.cos(azimuth) * np.cos(elevation),
            np.sin(elevation),
        ]
    )


def test_fir_and_polyphase_blocks():
    samples, taps = normal(640, 1, 3, 2, dtype=np.complex64), normal(32, seed=1)
    header, filtered = collected(bf.blocks.fir(voltages(samples), taps, decim=2))
    assert_close(filtered, scipy.signal.lfilter(taps[::-1], 1, samples, axis=0)[::2])
    assert header["_tensor"]["scales"][0] == [1.7e9, 8e-5]

    bf.Pipeline().as_default()
    frames = bf.views.split_axis(voltages(samples), "time", 8, "fine_time")
    spectra = collected(bf.blocks.fft(bf.blocks.polyphase(frames, 4, coeffs=taps), "fine_time"))[1]
    windows = np.lib.stride_tricks.sliding_window_view(samples, 32, axis=0)[::8]
    assert_close(spectra, np.moveaxis(np.fft.fft(windows * taps)[..., ::4], -1, 1))


def test_correlate_and_its_storage(space, optional):
    optional("blas")
    samples = normal(100, 3, 4, 2, dtype=np.complex64)
    x = samples[:96].reshape(3, 32, 3, 4, 2)
    matrix = np.einsum("ntfip,ntfjq->nfipjq", x.conj(), x)
    header, lower = collected(bf.blocks.correlate(voltages(samples, space), 32))
    assert_close(lower, matrix * np.tri(8).reshape(4, 2, 4, 2))
    assert header["_tensor"]["labels"] == [
        "time",
        "freq",
        "station_i",
        "pol_i",
        "station_j",
        "pol_j",
    ]
    assert (header["matrix_fill_mode"], header["gulp_nframe"]) == ("lower", 1)

    bf.Pipeline().as_default()
    stored = bf.blocks.convert_visibilities(
        bf.blocks.correlate(voltages(samples, space), 32), "storage"
    )
    i, j = np.tril_indices(4)
    xx, xy, yx, yy = (matrix[:, :, i, p, j, q].swapaxes(1, 2) for p in (0, 1) for q in (0, 1))
    header, stokes = collected(stored)
    assert_close(stokes, np.stack([xx + yy, xx - yy, xy + yx, 1j * (xy - yx)], -1))
    assert header["_tensor"]["scales"][2] == [60, 0.025]


def test_weights_come_as_arrays_lists_and_files(optional):
    optional("blas")
    samples, weights = (
        normal(40, 3, 4, 2, dtype=np.complex64),
        normal(5, 3, 4, 2, dtype=np.complex128),
    )
    np.save("weights.npy", np.asfortranarray(weights))
    np.savetxt("weights.txt", weights[:, 0, :, 0], header="five beams")
    for given, full in [
        (weights, weights),
        (weights.tolist(), weights),
        (Path("weights.npy"), weights),
        ("weights.txt", weights[:, :1, :, :1]),
        (bf.asarray(weights[:, 0], "cuda").conj(), weights[:, :1].conj()),
        ([1, 0, "2-1j", 0], np.reshape([1, 0, 2 - 1j, 0], (1, 1, 4, 1))),
    ]:
        bf.Pipeline().as_default()
        header, beams = collected(bf.blocks.beamform(voltages(samples), given))
        assert_close(beams, np.einsum("bfsp,tfsp->tfbp", full, samples))
    assert header["_tensor"]["labels"] == ["time", "freq", "beam", "pol"]
    for wrong, words in [
        ([[1, 2], [3]], "differ in length"),
        ([1, np.nan], "must be finite"),
        ("none.npy", "none.npy"),
    ]:
        with pytest.raises(bf.Error, match=words):
            bf.blocks.beamform(voltages(samples), wrong)


@pytest.mark.parametrize("bandwidth", [0.05, -0.05])
def test_sources_land_in_their_beams_and_on_their_pixels(bandwidth):
    sources = [[70, 50, 2], [200, 25, 1]]

    def seen():
        bf.Pipeline().as_default()
        return bf.blocks.quantize(sky(azel_sources=sources, bandwidth_mhz=bandwidth), "ci8")

    directions = [[70, 50], [200, 25], [290, 50], [110, 50]]
    samples = collected(seen())[1]
    samples = samples["re"] + 1j * samples["im"] if samples.dtype.names else samples
    beams = collected(bf.blocks.beamform(seen(), antennas=POSITIONS, azel=directions))[1]
    hertz = np.sign(bandwidth) * 1e6 * (60 + np.array([-0.25, 0.25]) * bandwidth)
    paths = np.array([cosines(*each) for each in directions]) @ POSITIONS.T
    steering = np.exp(-2j * np.pi * hertz[:, None, None] * paths / 299792458)
    assert_close(beams, np.einsum("fbs,tfsp->tfbp", steering, samples))
    powers = (abs(beams) ** 2).mean((0, 1, 3)) / 24**2 / 512
    assert powers == pytest.approx([2, 1, 0, 0], abs=0.35)

    header, images = collected(bf.blocks.image(bf.blocks.correlate(seen(), 1000), POSITIONS, 128))
    picture = images[0, 0, 0] / 1024
    m, east = np.meshgrid(
        *(first + step * np.arange(128) for first, step in header["_tensor"]["scales"][3:]),
        indexing="ij",
    )
    for azimuth, elevation, power in sources:
        distance = np.hypot(
            east - cosines(azimuth, elevation)[0], m - cosines(azimuth, elevation)[1]
        )
        assert np.nanargmax(picture) == distance.argmin()
        assert np.nanmax(picture) == pytest.approx(power, abs=0.3)
        picture[distance < 0.15] = 0


@pytest.mark.parametrize("sideband", [1, -1])
def test_an_image_has_the_stokes_parameters_of_its_source(sideband, optional):
    optional("blas")
    x, y = 2, 1 - 0.5j
    phases = np.exp(2j * np.pi * 60e6 * POSITIONS @ cosines(90, 60) / 299792458)
    samples = (phases[:, None] * [x, y])[None, None].astype(np.complex64)
    stream = voltages(samples if sideband == 1 else samples.conj())
    stream = bf.views.custom(stream, lambda header: header | {"sideband": sideband})
    images = collected(
        bf.blocks.image(bf.blocks.correlate(stream, 1), POSITIONS, 64, stokes="IQUV")
    )[1]
    assert images[0, :, 0, 32, 16] == pytest.approx([5.25, 2.75, 4, 2], rel=1e-3)


def test_a_tone_follows_the_first_source():
    stream = bf.blocks.quantize(sky(azel_sources=[[10, 40, 0]], tones=[[60.0125, 0.5]]), "ci8")
    beams = collected(bf.blocks.beamform(stream, antennas=POSITIONS, azel=[[10, 40], [190, 40]]))[1]
    assert abs(beams.mean((0, 3))) / 24 / 16 == pytest.approx(np.array([[0, 0], [1, 0]]), abs=0.3)


@pytest.mark.parametrize(
    ("table", "gains"),
    [
        ("station,gain\n0,1.5\n1,2.5\n2,3.5\n", [[1.5], [2.5], [3.5]]),
        ("name;X;Y\nA;1;2\nB;3;4,5\nC;5;6\n", [[1, 2], [3, 4.5], [5, 6]]),
        ("# re im\n1 2\n3 4\n5 6\n", [[1 + 2j], [3 + 4j], [5 + 6j]]),
        ("Gains\n1, 2, 3\n", [[1], [2], [3]]),
        ("nan\n1\n2\n3\n", "entry 1 of line 1 is not a number"),
        ("(1.5)\n1\n2\n3\n", "entry 1 of line 1 is not a number"),
        ("station,gain\n1,1.5\n0,2.5\n2,3.5\n", "line 3 is out of order"),
    ],
)
def test_a_table_of_gains(table, gains):
    Path("gains.csv").write_text(table)
    ones = voltages(np.ones((1, 1, 3, 2), np.complex64))
    if isinstance(gains, str):
        with pytest.raises(bf.Error, match=gains):
            bf.blocks.correct(ones, gains="gains.csv")
    else:
        assert (collected(bf.blocks.correct(ones, gains="gains.csv"))[1] == gains).all()


def changed(block, gulps, **values):
    """The answer, or the error, and the gulps up to and past it."""
    outcome = []

    def ask():
        try:
            outcome.append(block.change(timeout_s=100, **values))
        except bf.Error as error:
            outcome.append(str(error))

    seen = [next(gulps)]
    (thread := threading.Thread(target=ask)).start()
    while thread.is_alive() or (
        isinstance(outcome[0], dict) and seen[-1].frame_offset <= outcome[0]["frame"]
    ):
        seen.append(next(gulps))
    return outcome[0], seen


def test_corrections_and_beams_change_at_the_frame_that_is_announced(optional):
    optional("blas")
    wave = np.exp(2j * np.pi * 60e6 * POSITIONS @ cosines(30, 45) / 299792458).astype(np.complex64)
    corrected = bf.blocks.correct(
        voltages(lambda: np.tile(wave[:, None], (17, 1, 1, 1))), max_delay_s=4e-4
    )
    beams = bf.blocks.beamform(corrected, antennas=POSITIONS, azel=[[210, 45]])
    with contextlib.closing(beams.gulps()) as gulps:
        for block, values, after in [
            (beams, {"azel": [[30, 45]]}, 24),
            (corrected, {"gains": np.full(24, 2j)}, 48j),
        ]:
            answer, seen = changed(block, gulps, **values)
            beam = np.concatenate([gulp.data.ravel() for gulp in seen])
            start, step = seen[0].header["_tensor"]["scales"][0]
            assert float(Fraction(answer["time"])) == pytest.approx(
                start + step * answer["frame"], abs=1e-6
            )
            frames = seen[0].frame_offset + np.arange(len(beam))
            assert (np.isclose(beam, after, atol=1e-3) == (frames >= answer["frame"])).all()
        for block, values, words in [
            (beams, {"azel": [[0, 90], [0, 80]]}, "that makes 2 beams, but the stream has 1"),
            (beams, {"weights": np.ones(23)}, "the weights are [23], but"),
            (corrected, {"delays_s": 1e-3}, "25 samples, but there is room for 10"),
        ]:
            answer, seen = changed(block, gulps, **values)
            assert words in answer
            assert seen[-1].data == pytest.approx(48j, abs=1e-3)
