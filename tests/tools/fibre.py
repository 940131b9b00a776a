"""Graphs for `bifrost das`, and their commands as NumPy and SciPy would have them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import signal

START = 1_700_000_000
WITSML = "{http://www.witsml.org/schemas/131}"
NOISE_LOG = [
    {"name": "to_gpu", "in_uid": 0},
    {"name": "fft", "in_uid": 1},
    {
        "name": "multiple_calcs",
        "in_uid": 2,
        "func": "te_from_fft",
        "low_freq": [20, 60],
        "high_freq": [-1, 90],
    },
    {"name": "rms_from_fft", "in_uid": 2},
    {
        "name": "write_witsml",
        "in_uid": 3,
        "gather_uids": [4],
        "directory_out": "fbe",
        "low_freq": [20, 60],
        "high_freq": [-1, 90],
    },
]


def write_system(nodes, graph=None, **keys):
    """Nodes get their places as uids, unless they have their own."""
    numbered = [{"uid": i + 1, **node} for i, node in enumerate(nodes)]
    Path("graph.json").write_text(json.dumps({"command_list": numbered, **(graph or {})}))
    system = {"in_directory": "in", "out_directory": "out", "config": "graph.json", "prf": 200}
    Path("system.json").write_text(
        json.dumps({key: each for key, each in (system | keys).items() if each is not None})
    )
    Path("in").mkdir(exist_ok=True)
    return "system.json"


def write_chunk(second=0, shape=(6, 200), dtype=np.float32):
    Path("in").mkdir(exist_ok=True)
    samples = (100 * np.random.default_rng(second).normal(size=shape)).astype(dtype)
    np.save(f"in/{START + second}.npy", samples)
    return samples


def saved(directory, uid=0):
    return {"name": "write_npy", "in_uid": uid, "directory_out": directory}


def table_of(file):
    rows = ElementTree.parse(file).iter(WITSML + "data")
    return np.array([row.text.replace("NULL", "nan").split(", ") for row in rows], float)


def layout_of(file):
    """All of a log but its numbers."""
    return [
        (each.tag, each.attrib, "" if each.tag == WITSML + "data" else (each.text or "").strip())
        for each in ElementTree.parse(file).iter()
    ]


def assert_near(actual, expected, tolerance, name=""):
    """Against the largest value: of each column, if there are few."""
    assert actual.shape == expected.shape, name
    if expected.dtype.kind in "iu":
        assert (actual == expected).all(), name
    axis = 0 if expected.ndim == 2 and expected.shape[1] <= 8 < len(expected) else None
    error, size = np.abs(actual - expected).max(axis), np.abs(expected).max(axis)
    assert np.all(error <= tolerance * size), (name, error, size)


def energy(samples, low, high, rate):
    count = samples.shape[1]
    power = np.abs(np.fft.fft(samples.astype(float))) ** 2
    first, end = int(low * count / rate), count // 2 if high < 0 else int(high * count / rate)
    return power[:, first] + 2 * power[:, first + 1 : end - 1].sum(1) + power[:, end - 1]


def noise_log(samples, rate=200):
    level = np.sqrt(energy(samples, 0, -1, rate)) / samples.shape[1]
    return np.stack([level, energy(samples, 20, -1, rate), energy(samples, 60, 90, rate)], 1)


def zero_phase(samples, order, freq, kind, rate, axis=1, padtype="even"):
    sections = signal.butter(order, freq, kind, fs=rate, output="sos")
    padlen = 3 * (order * np.size(freq) + 1)
    return signal.sosfiltfilt(
        sections, samples.astype(np.result_type(samples, float)), axis, padtype, padlen
    )


def destriped(samples):
    def ramp(n):
        rising = np.linspace(0, 0.5, n // 2)
        return np.concatenate([rising, np.zeros(n % 2), rising[::-1]])

    k, f = ramp(samples.shape[0])[:, None], ramp(samples.shape[1])
    return np.fft.ifft2(np.fft.fft2(samples) * np.maximum(k**2 / (k**2 + f**2 + 1e-6), 1e-6)).real


def narrow_band(length, freq, ntap, rate):
    j, taps = np.arange(ntap), np.zeros(length, complex)
    taps[j - round(ntap / 2)] = np.hanning(ntap) * np.exp(2j * np.pi * freq * (j - ntap / 2) / rate)
    return np.fft.fft(taps)
