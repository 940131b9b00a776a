"""What graphs compute, on the CPU and on the emulator."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from fibre import (
    NOISE_LOG,
    START,
    assert_near,
    destriped,
    energy,
    layout_of,
    narrow_band,
    noise_log,
    saved,
    table_of,
    write_chunk,
    write_system,
    zero_phase,
)

CASES = [
    "01_noise_log",
    "02_bands_three_chunks",
    "03_filters",
    "04_reductions",
    "05_pointwise",
    "06_phase",
    "07_fk",
    "08_windows",
]


@pytest.fixture(params=["cpu", "cuda"])
def device(request, build, monkeypatch):
    if request.param == "cuda":
        if (
            not (build / "emulator").is_dir()
            or "Left out: the CUDA" in (build / "configure.log").read_text()
        ):
            pytest.skip("this build has no CUDA")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "emulator"), os.pathsep)
    monkeypatch.setenv("BIFROST_DEVICE", request.param)
    return request.param


def starting_on_the_gpu(nodes):
    def moved(uid):
        return 999 if uid == 0 else uid

    return [{"name": "to_gpu", "uid": 999, "in_uid": 0}] + [
        node
        | {
            "uid": node.get("uid", i + 1),
            "in_uid": moved(node["in_uid"]),
            "gather_uids": [*map(moved, node.get("gather_uids", []))],
        }
        for i, node in enumerate(nodes)
    ]


@pytest.mark.parametrize(
    ("case", "switches"),
    [
        *((case, []) for case in CASES),
        *((case, ["--distpy-compat"]) for case in CASES),
        ("06_phase", ["--double"]),
    ],
)
def test_distpys_own_results(bifrost, samples, device, case, switches):
    source = samples.parent / "distpy" / case
    shutil.copytree(source.parent / "inputs", "inputs")
    Path("case").mkdir()
    shutil.copy(source / "system.json", "case")
    graph = json.loads((source / "graph.json").read_text())
    if device == "cuda":
        graph["command_list"] = starting_on_the_gpu(graph["command_list"])
    Path("case/graph.json").write_text(json.dumps(graph))
    result = bifrost("das", "case/system.json", *switches)

    is_compatible = "--distpy-compat" in switches
    assert "warning" not in result.stderr
    assert ("are distpy's" in result.stderr or "is distpy's" in result.stderr) == (
        is_compatible and (source / "corrected").exists()
    )
    assert ("the corrected one" in result.stderr) == (
        not is_compatible and (source / "corrected").exists()
    )
    files = sorted((source / "expected").glob("*/*"))
    assert files
    for file in files:
        name = file.relative_to(source / "expected")
        # distpy names a window after its first time.
        ours = Path("case/result") / (name.with_stem("1700007200") if name.stem == "0" else name)
        corrected = source / "corrected" / name.with_suffix(".npy")
        read = table_of if file.suffix == ".fbe" else np.load
        actual, expected = (
            read(ours),
            np.load(corrected) if corrected.exists() and not is_compatible else read(file),
        )
        if name.parts[0] == "phase":
            actual = expected + np.angle(np.exp(1j * (actual - expected)))
        assert_near(actual, expected, 1e-5 if "--double" in switches else 1e-4, name)
        if file.suffix == ".fbe":
            assert layout_of(ours) == layout_of(file)


def test_both_recordings_give_their_samples_and_one_noise_log(bifrost, samples):
    folder = samples.parent / "das"
    facts = json.loads((folder / "expected.json").read_text())
    for name, first_m in zip(facts["files"], (-120.4723, -120.0210), strict=True):
        info = bifrost.json("info", folder / name)
        assert (info["labels"], info["shape"], info["dtype"]) == (
            ["time", "locus"],
            facts["shape_time_locus"],
            "i16",
        )
        assert (info["start_utc"][:25], info["tsamp_s"]) == ("2019-05-31T08:38:50.62692", 1e-3)
        assert (info["first_locus_m"], info["locus_step_m"]) == pytest.approx(
            (first_m, 1.020952), abs=1e-4
        )
        values = bifrost.samples_of(folder / name)
        assert (
            hashlib.sha256(values.tobytes()).hexdigest()
            == facts["sha256_samples_time_major_little_endian"]
        )

        bifrost(
            "das",
            write_system(NOISE_LOG, in_directory=str(folder / name), out_directory=name, prf=None),
        )
        table = table_of(f"{name}/fbe/1559291930.626928.fbe")
        assert table[:, 0] == pytest.approx(first_m + 1.020952 * np.arange(1152), abs=1e-3)
        assert_near(table[:, 1:], noise_log(values.T, 1000), 1e-5)
    first, second = (
        table_of(f"{name}/fbe/1559291930.626928.fbe")[:, 1:] for name in facts["files"]
    )
    assert (first == second).all()


def results_of(bifrost, nodes, device, **keys):
    writers = [saved(str(i + 1), i + 1) for i in range(len(nodes))]
    all_nodes = [*nodes, *writers]
    bifrost(
        "das",
        write_system(starting_on_the_gpu(all_nodes) if device == "cuda" else all_nodes, **keys),
    )
    return [np.load(f"out/{i + 1}/{START}.npy") for i in range(len(nodes))]


def test_what_distpy_gets_wrong_or_cannot_do(bifrost, device):
    x = write_chunk(shape=(41, 203), dtype=np.int16).astype(float)
    np.save("in/depths.npy", 10 + 0.5 * np.arange(41)[:, None])
    Path("out/gains").mkdir(parents=True)
    np.save("out/gains/g.npy", gains := np.arange(41.0))
    thinned, spectrum = x[::2, ::4], np.fft.fft(x)
    cases = [
        ({"name": "downsample", "in_uid": 0, "xsample": 2, "tsample": 4}, thinned),
        ({"name": "fft", "in_uid": 0}, spectrum),
        ({"name": "data_load", "in_uid": 0, "directory_out": "gains", "filename": "g.npy"}, gains),
        ({"name": "fft", "in_uid": 1}, np.fft.fft(thinned)),
        (
            {"name": "rms_from_fft", "in_uid": 4, "low_freq": 5, "high_freq": 20},
            np.sqrt(energy(thinned, 5, 20, 50))[:, None] / 51,
        ),
        ({"name": "butter", "in_uid": 1, "freq": 10}, zero_phase(thinned, 5, 10, "low", 50)),
        (
            {
                "name": "butter",
                "in_uid": 0,
                "type": "highpass",
                "freq": 0.1,
                "order": 8,
                "padtype": None,
            },
            zero_phase(x, 8, 0.1, "high", 200, padtype=None),
        ),
        (
            {
                "name": "butter",
                "in_uid": 0,
                "type": "bandstop",
                "freq": [0.2, 0.7],
                "axis": 0,
                "order": 3,
                "padtype": "constant",
            },
            zero_phase(x, 3, [0.2, 0.7], "bandstop", 2, 0, "constant"),
        ),
        (
            {"name": "analytic_signal", "in_uid": 2, "freq": 30, "window_length": 25},
            spectrum * narrow_band(203, 30, 25, 200),
        ),
        (
            {"name": "analytic_signal", "in_uid": 2, "freq": 0.3, "window_length": 7, "axis": 0},
            spectrum * narrow_band(41, 0.3, 7, 2)[:, None],
        ),
        (
            {"name": "hard_threshold", "in_uid": 0, "threshold": 3, "value": 0.5},
            np.where(x > 3, 0.5, x),
        ),
        ({"name": "multiply", "in_uid": 0, "gather_uids": [3], "axis": 0}, x * gains[:, None]),
        ({"name": "add", "in_uid": 2, "gather_uids": [-1, 3]}, spectrum + gains[:, None]),
        ({"name": "diff", "in_uid": 0}, np.pad(np.diff(x), [(0, 0), (0, 1)], "edge")),
        (
            {"name": "diff", "in_uid": 2, "axis": 0, "window_length": 3},
            np.pad(np.diff(spectrum, 3, 0), [(0, 1), (0, 0)], "edge"),
        ),
        (
            {"name": "gather", "in_uid": 0, "gather_uids": [3, 2]},
            np.hstack([x, gains[:, None], spectrum]),
        ),
        ({"name": "clip", "in_uid": 0}, x),
        (
            {"name": "clip", "in_uid": 0, "double_ended": 1, "xmax": 22, "tmin": 200},
            x[:24:-1, 200:],
        ),
        ({"name": "destripe", "in_uid": 0}, destriped(x)),
        ({"name": "roll", "in_uid": 0, "axis": 0, "window_length": -85}, np.roll(x, -85, 0)),
        (
            {"name": "broaden", "in_uid": 0, "window_length": 999},
            np.maximum.accumulate(x[:, ::-1], 1)[:, ::-1],
        ),
        ({"name": "unwrap", "in_uid": 0, "axis": 0}, np.unwrap(x, axis=0)),
        ({"name": "std_dev", "in_uid": 2, "axis": 0}, spectrum.std(0, keepdims=True)),
        ({"name": "extract", "in_uid": 1, "index": -1, "axis": 0}, thinned[-1][:, None]),
    ]
    results = results_of(bifrost, [node for node, _ in cases], device, measured_depth="depths.npy")
    for (node, expected), actual in zip(cases, results, strict=True):
        assert_near(actual, expected, 2e-5, node)
    assert np.load("out/1/measured_depth.npy").tolist() == (10 + np.arange(21.0)).tolist()
    assert np.load("out/1/time.npy").tolist() == list(range(0, 203, 4))
    assert np.load("out/18/measured_depth.npy")[[0, -1]].tolist() == [30, 22.5]


def test_a_large_chunk_goes_through_in_tiles(bifrost):
    x = write_chunk(shape=(301, 3000)).astype(float)
    nodes = [
        {"name": "butter", "in_uid": 0, "freq": 40},
        {"name": "diff", "in_uid": 1, "axis": 0},
        {"name": "roll", "in_uid": 2, "window_length": 7},
        {"name": "clip", "in_uid": 3, "xmin": 3, "tmax": 2800},
        {"name": "fft", "in_uid": 4},
        {
            "name": "multiple_calcs",
            "in_uid": 5,
            "func": "rms_from_fft",
            "low_freq": [1],
            "high_freq": [30],
        },
        saved("level", 6),
    ]
    bifrost("das", write_system(nodes, {"BOXSIZE": 100}), "--distpy-compat")
    steps = np.pad(np.diff(zero_phase(x, 5, 40, "low", 200), axis=0), [(0, 1), (0, 0)], "edge")
    expected = np.sqrt(energy(np.roll(steps, 7, 1)[3:, :2800], 1, 30, 200)) / (
        2 * np.repeat([99, 99, 97], 100)[:298]
    )
    assert_near(np.load(f"out/level/{START}.npy"), expected[:, None], 1e-5)


def test_a_plugin_supplies_a_command(bifrost, build, device):
    x = write_chunk()
    nodes = [{"name": "bounded_select", "in_uid": 0, "max_val": 50}, saved("chosen", 1)]
    plugin = "--plugin", build / "examples/libdas_command.so"
    bifrost("das", write_system(starting_on_the_gpu(nodes)), *plugin)
    assert (np.load(f"out/chosen/{START}.npy") == ((x > 0) & (x <= 50))).all()
    assert "| `bounded_select` | 1 between" in bifrost("das", "--commands", *plugin).stdout
