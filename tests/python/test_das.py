"""Commands in Python, and the blocks that graphs share with other pipelines."""

import os

import numpy as np
import pytest
from fibre import START, assert_near, saved, write_chunk, write_system, zero_phase
from scipy import ndimage, signal
from support import collected, normal

import bifrost as bf


@pytest.fixture(autouse=True)
def _no_commands(monkeypatch):
    monkeypatch.setattr(bf.das, "_commands", {})


def test_commands_get_their_inputs_where_they_can_use_them():
    spaces = []

    @bf.das.command
    def median_filter(x, distance=3):
        assert type(x) is np.ndarray
        x[...] = ndimage.median_filter(x, distance)
        return x

    @bf.das.command(name="mean", gpu=True)
    def weighted(x, g, *, prf, depths):
        spaces.append(bf.asarray(x).bf.space)
        return (x * g).sum(1) / prf + depths[-1]

    @bf.das.writer("txt")
    def listing(file, x, comment=""):
        np.savetxt(file, x, header=comment)

    x = write_chunk()
    nodes = [
        {"name": "to_gpu", "in_uid": 0},
        {"name": "median_filter", "in_uid": 1, "distance": 5},
        {"name": "mean", "in_uid": 2, "gather_uids": [0]},
        {"name": "listing", "in_uid": 3, "directory_out": "text"},
        saved("array", 4),
    ]
    assert bf.das.run(write_system(nodes)) == bf.das.Report(1, 0, [], [])
    expected = (ndimage.median_filter(x, 5) * x).sum(1) / 200 + 5
    assert_near(np.load(f"out/array/{START}.npy"), expected, 1e-5)
    assert_near(np.loadtxt(f"out/text/{START}.txt"), expected, 1e-5)
    assert os.listdir("out/text") == [f"{START}.txt"]
    assert spaces[-1] == ("cuda" if os.environ["BIFROST_DEVICE"] == "cuda" else "system")
    assert bf.das.run("system.json").skipped == 1


def test_a_commands_mistakes_are_reported():
    write_chunk()
    system = write_system([{"name": "mine", "in_uid": 0}, saved("a", 1)])
    bf.das.command(lambda x, width: x, name="mine")
    with pytest.raises(bf.Error, match=r"(?s)node 1 \(mine\).*'width'"):
        bf.das.run(system)
    bf.das.command(lambda x: x[x > 0], name="mine")
    assert "but float32 (1200,) before" in bf.das.run(system).failures[0]
    assert not os.path.exists("out")


def test_a_command_that_fails_on_a_chunk_costs_only_that_chunk():
    chunks = [write_chunk(second) for second in range(4)]

    @bf.das.command
    def fussy(x):
        if x[0, 0] == chunks[1][0, 0]:
            raise ValueError("clipped")
        return x

    @bf.das.writer(".txt")
    def fussy_writer(path, x):
        assert x.any()
        path.write_text(str(1 / int(x[0, 0] != chunks[2][0, 0])))

    writer = {"name": "fussy_writer", "in_uid": 1, "directory_out": "a"}
    with pytest.warns(UserWarning, match="fussy takes no 'width'"):
        report = bf.das.run(write_system([{"name": "fussy", "in_uid": 0, "width": 3}, writer]))
    assert sorted(os.listdir("out/a")) == [f"{START}.txt", f"{START + 3}.txt"]
    assert report.processed == 2
    first, second = report.failures
    assert all(each in first for each in (f"{START + 1}.npy", "node 1 (fussy)", "clipped"))
    assert all(each in second for each in (f"{START + 2}.npy", "node 2", "ZeroDivisionError"))


def through(values, space, block, labels, steps, gulp_nframe=None, **options):
    bc = bf.BlockChainer()
    units = ["m" if label == "locus" else "s" for label in labels]
    bc.blocks.source(values, labels=labels, scales=[[0, each] for each in steps], units=units)
    bc.blocks.copy(space)
    return collected(getattr(bc.blocks, block)(gulp_nframe=gulp_nframe, **options))


@pytest.mark.parametrize("kind", ["lowpass", "highpass", "bandpass", "bandstop"])
@pytest.mark.parametrize("order", [1, 4, 7])
def test_butterworth_along_a_stream_and_within_a_frame(space, kind, order):
    freq = [5, 320] if kind.startswith("band") else [40]
    options = {"freq": freq, "type": kind, "order": order}
    values = normal(300, 21, dtype=np.complex128)
    _, causal = through(values, space, "butterworth", ["time", "locus"], [1e-3, 1], 37, **options)
    sections = signal.butter(order, np.squeeze(freq), kind, fs=1000, output="sos")
    # SciPy's own rounding reaches 2e-10 in a wide bandstop.
    assert_near(causal, signal.sosfilt(sections, values, 0), 1e-9)
    bf.Pipeline().as_default()
    labels, steps = ["time", "fine_time"], [0.3, 1e-3]
    _, both = through(
        values.T, space, "butterworth", labels, steps, axis=1, padding="odd", **options
    )
    assert_near(
        both, zero_phase(values.T, order, np.squeeze(freq), kind, 1000, padtype="odd"), 1e-9
    )


@pytest.mark.parametrize("count", [500, 501])
def test_band_energy_is_that_of_the_filtered_samples(space, count):
    values = (50 * normal(4, count, 3) + 9).astype(np.int16)
    edges = [0, 1, 2, 3.5, *range(6, 206, 3), count / 2]
    lows, highs = [0, *edges[:-1]], [-1, *edges[1:]]
    labels, steps = ["time", "fine_time", "locus"], [1, 1 / count, 1]
    header, result = through(
        values, space, "band_energy", labels, steps, axis=1, low=lows, high=highs
    )
    assert_near(result[:, 0], (values.astype(float) ** 2).sum(1), 1e-6)
    assert_near(result[:, 1:].sum(1), result[:, 0], 1e-12)
    bins = np.arange(count // 2 + 1)[:, None]
    for band in range(1, len(lows) - 1):
        kept = np.fft.rfft(values, axis=1) * ((lows[band] <= bins) & (bins < highs[band]))
        assert_near(result[:, band], (np.fft.irfft(kept, count, 1) ** 2).sum(1), 1e-5, band)
    assert header["_tensor"]["labels"] == ["time", "band", "locus"]


def test_the_rms_of_a_band_is_that_of_its_tone(space):
    tones = sum(
        size * np.sin(2 * np.pi * hz * np.arange(1000) / 1000) for size, hz in ((3, 50), (9, 300))
    )
    options = {"low": [20, 200], "high": [80, -1], "rms": True}
    _, result = through(
        tones[None], space, "band_energy", ["time", "fine_time"], [1, 1e-3], **options
    )
    assert result[0] == pytest.approx(np.array([3, 9]) / np.sqrt(2))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"direction": "down"}, [1, 0, 1, 0.5]),
        ({"direction": "up"}, [0, 1, 0, 0.5]),
        ({"min_speed": 1000}, [0, 1, 1, 1]),
        ({"max_speed": 1000, "taper": 0.56}, [1, 0.5, 0, 0]),
    ],
)
def test_fk_filter_keeps_waves_by_direction_and_speed(space, options, weights):
    x, t = 2.0 * np.arange(32)[:, None], np.arange(100) / 1000
    waves = np.array(
        [
            np.cos(2 * np.pi * hz * (t - x / speed))
            for hz, speed in ((20, 320), (60, -1280), (50, 3200), (30, np.inf))
        ]
    )
    labels, steps = ["time", "locus", "fine_time"], [0.1, 2, 1e-3]
    _, result = through(waves.sum(0)[None], space, "fk_filter", labels, steps, **options)
    assert_near(result[0], np.tensordot(weights, waves, 1), 1e-5)
