"""How `bifrost das` treats its graph, its input and its output."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from fibre import (
    NOISE_LOG,
    START,
    WITSML,
    assert_near,
    noise_log,
    saved,
    table_of,
    write_chunk,
    write_system,
)


def outputs():
    return sorted(
        str(path.relative_to("out")) for path in Path("out").glob("[!.]*/*") if path.is_file()
    )


def logs(*seconds):
    return [f"fbe/{START + second}.fbe" for second in seconds]


def node(name, in_uid=0, **keys):
    return {"name": name, "in_uid": in_uid, **keys}


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("ftt")], "node 1 (ftt): there is no command 'ftt': did you mean 'fft'?"),
        (
            [node("sta_lta")],
            "node 1 (sta_lta): 'sta_lta' is one of distpy's commands "
            "for further signal processing, "
            "which are not built in: supply it with @bifrost.das.command",
        ),
        ([node("kmeans")], "for learning and plotting"),
        ([node("abs", 7)], "node 1 (abs): its in_uid 7 is no node's uid"),
        ([{"name": "abs"}], "node 1 (abs): it has no in_uid"),
        ([node("add", gather_uids=[9])], "node 1 (add): its gather_uids entry 9 is no node's uid"),
        ([node("add", gather_uids=[-1])], "node 1 (add): it needs 1 further input"),
        (
            [node("abs", 2), node("real", 1)],
            "node 1 (abs): it is part of a cycle: 1 reads 2 reads 1",
        ),
        ([node("abs"), node("real", uid=1)], "node 1 (real): node 1 (abs) has that uid too"),
        (
            [node("fft"), node("rms_from_fft", 1, high_freq=101)],
            "node 2 (rms_from_fft): the band's upper edge is 101, "
            "which is beyond the Nyquist frequency of 100",
        ),
        (
            [node("downsample", tsample=4), node("butter", 1, freq=30)],
            "node 2 (butter): freq is 30, which is not below the Nyquist frequency of 25",
        ),
        (
            [node("rms_from_fft", low_freq=50, high_freq=20)],
            "the band from 50 to 20 Hz has no bins",
        ),
        ([node("multiple_calcs")], "node 1 (multiple_calcs): func is null, but must be"),
        ([node("butter", freq=5, type="bandpass")], "freq must be two rising numbers"),
        (
            [node("butter", freq=0.1, axis=0)],
            "the axis has 6 samples, but must have more than the 18",
        ),
        ([node("lin_transform", m="2")], "node 1 (lin_transform): m: expected a number"),
        ([node("extract", index=200)], "index is 200, but must be from -200 to 199"),
        ([node("mean", axis=2)], "axis is 2"),
        ([node("clip", xmin=4, xmax=1)], "xmin and xmax keep nothing"),
        ([node("downsample", xsample=2), node("add", gather_uids=[1])], "node 2 (add): the shapes"),
        ([node("fft"), node("argmax", 1)], "node 2 (argmax): its input is complex"),
        ([node("data_load", filename="no.npy")], "node 1 (data_load): "),
        ([saved("../in")], "node 1 (write_npy): directory_out is '../in', but must lie within"),
        (
            [saved("a"), saved("./a/")],
            "node 2 (write_npy): node 1 (write_npy) writes the same files",
        ),
        ([node("write_witsml", directory_out="a", labels=["\x01"])], "XML cannot hold"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_node(bifrost, nodes, words):
    write_chunk()
    assert words in bifrost.refuses("das", write_system([*nodes, saved("all") | {"uid": 99}]))
    assert not Path("out").exists()


def test_a_band_is_checked_before_there_is_a_chunk(bifrost):
    system = write_system([node("butter", freq=300), saved("a", 1)])
    assert "node 1 (butter): freq is 300" in bifrost.refuses("das", system, "--follow", 600)


@pytest.mark.parametrize(
    ("nodes", "keys", "words"),
    [
        ([saved("NONE")], {}, "it writes nothing"),
        ([saved(".")], {"out_directory": "in"}, "it would write among its input"),
        ([saved("a")], {"in_directory": "absent"}, "its input absent does not exist"),
        ([saved("a")], {"in_directory": "."}, "has no .npy, .h5 or .tdms files"),
        ([saved("a")], {"config": None}, "system.json: it has no config"),
        ([saved("a")], {"prf": 0}, "prf is 0"),
        ([saved("a")], {"measured_depth": "absent.npy"}, "absent.npy"),
    ],
)
def test_a_wrong_system_is_refused(bifrost, nodes, keys, words):
    write_chunk()
    assert words in bifrost.refuses("das", write_system(nodes, **keys))


def test_nodes_are_found_by_uid_and_files_from_the_system(bifrost):
    x = write_chunk()
    nodes = [saved("a", 20) | {"uid": 5}, node("soft_threshold", uid=20, treshold=9, comment="x")]
    write_system(
        nodes, in_drive="..", out_drive="..", project=Path.cwd().name, data="in", results="out"
    )
    for name in ("system.json", "graph.json"):
        Path(name).write_text(Path(name).read_text().replace(",", ",\r\n"), "utf-16")
    result = bifrost("das", Path("system.json").resolve(), cwd="in")
    assert (
        "node 20 (soft_threshold): 'treshold' is ignored: did you mean 'threshold'?"
        in result.stderr
    )
    assert (np.load(f"out/a/{START}.npy") == np.minimum(x, 0)).all()


@pytest.mark.parametrize(("graph", "switches"), [({"document": 1}, []), ({}, ["--check"])])
def test_a_check_writes_nothing(bifrost, graph, switches):
    write_chunk()
    assert "in order" in bifrost("das", write_system(NOISE_LOG, graph), *switches).stdout
    assert not Path("out").exists()


def test_chunks_of_any_layout_type_and_length(bifrost):
    x = write_chunk(dtype=np.int16)
    forms = [
        np.asfortranarray(x),
        x.astype(">f8"),
        x.astype(np.float16),
        x[:, :150],
        (x > 0).astype(np.uint8),
    ]
    for second, form in enumerate(forms, 1):
        np.save(f"in/{START + second}.npy", form)
    Path("in/notes.txt").write_text("no chunk")
    Path("in/old").mkdir()
    bifrost("das", write_system(NOISE_LOG))
    for file, form in zip(logs(*range(6)), [x, *forms], strict=True):
        assert_near(table_of(f"out/{file}")[:, 1:], noise_log(form), 1e-5)


def test_damaged_chunks_are_named_and_the_others_processed(bifrost):
    good = {second: write_chunk(second) for second in range(1, 8)}
    write_chunk(0, (6, 1))
    np.save("in/depths.npy", np.arange(6.0))
    Path(f"in/{START + 2}.npy").write_bytes(Path(f"in/{START + 2}.npy").read_bytes()[:-1])
    Path(f"in/{START + 3}.npy").write_bytes(b"")
    write_chunk(4, (5, 200))
    write_chunk(5, (6, 20, 10))
    shutil.move(f"in/{START + 6}.npy", "in/copy of one.npy")
    result = bifrost("das", write_system(NOISE_LOG, measured_depth="depths.npy"), "--json", code=1)
    causes = [
        "node 3 (multiple_calcs)",
        "cut short",
        "is empty",
        "has 6 depths",
        "its shape is",
        "Unix seconds",
    ]
    names = [*(f"{START + second}.npy" for second in (0, 2, 3, 4, 5)), "copy of one.npy"]
    for failure, name, cause in zip(
        json.loads(result.stdout)["failures"], names, causes, strict=True
    ):
        assert name in failure
        assert cause in failure
        assert f"warning: {failure}" in result.stderr
    assert outputs() == logs(1, 7)
    assert_near(table_of(f"out/{logs(7)[0]}")[:, 1:], noise_log(good[7]), 1e-5)


def test_it_resumes_with_what_is_not_whole(bifrost):
    for second in range(3):
        write_chunk(second)
    system = write_system([*NOISE_LOG, saved("raw")])
    bifrost("das", system)
    whole = {name: Path("out", name).read_bytes() for name in outputs()}
    Path(f"out/raw/{START + 1}.npy").unlink()
    summary = bifrost.json("das", system)
    assert (summary["processed"], summary["skipped"]) == (1, 2)
    assert {name: Path("out", name).read_bytes() for name in outputs()} == whole


def test_the_two_kinds_of_level_are_never_mixed(bifrost):
    write_chunk()
    bifrost("das", system := write_system(NOISE_LOG))
    assert "were made without --distpy-compat" in bifrost.refuses("das", system, "--distpy-compat")
    shutil.rmtree("out/fbe")
    bifrost("das", system, "--distpy-compat")
    assert "were made with --distpy-compat" in bifrost.refuses("das", system)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("abs"), node("rms_from_fft", 1)], "has had no fft along axis 1"),
        ([node("fft"), node("up_wave", 1)], "has had no fft along axis 0"),
        ([node("abs"), node("butter", 1, freq=9, cutoff=20)], "'cutoff' is ignored"),
    ],
)
def test_a_likely_slip_gets_a_warning(bifrost, nodes, words):
    write_chunk()
    assert words in bifrost("das", write_system([*nodes, saved("a", 2)])).stderr


def test_a_value_for_each_locus_stays_so_in_a_square_chunk(bifrost):
    x = write_chunk(shape=(5, 5))
    nodes = [node("argmax", axis=1), node("add", gather_uids=[1]), saved("a", 2)]
    bifrost("das", write_system(nodes))
    assert_near(np.load(f"out/a/{START}.npy"), x + x.argmax(1)[:, None], 1e-6)


def test_axes_that_differ_from_an_earlier_runs_are_noticed(bifrost):
    write_chunk()
    bifrost("das", system := write_system([saved("a")]))
    write_chunk(1, (5, 100))
    assert "measured_depth.npy: the chunks' axes differ" in bifrost("das", system).stderr
    assert len(np.load("out/a/time.npy")) == 200


def await_file(name, process):
    while not Path(name).exists():
        assert process.poll() is None
        time.sleep(0.02)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_follows_a_folder_and_goes_on_after_an_interruption(bifrost, ending):
    system = write_system(NOISE_LOG)
    with subprocess.Popen(
        [bifrost.program, "das", system, "--follow", "600"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            samples = write_chunk(0)
            whole = Path(f"in/{START}.npy").read_bytes()
            Path(f"in/{START + 1}.npy").write_bytes(whole[:300])
            next(line for line in process.stderr if "cut short" in line)
            Path(f"in/{START + 1}.npy").write_bytes(whole)
            await_file(f"out/{logs(1)[0]}", process)
            process.send_signal(ending)
            assert process.wait(120) == (0 if ending == signal.SIGINT else -ending)
        finally:
            process.kill()
    write_chunk(2)
    assert bifrost.json("das", system, "--follow", 0.1)["processed"] == 1
    assert outputs() == logs(0, 1, 2)
    assert_near(table_of(f"out/{logs(1)[0]}")[:, 1:], noise_log(samples), 1e-5)


def test_labels_stay_text_and_numbers_read_back_exactly(bifrost):
    values = np.array([[1e-5, 1e16], [0.1 + 0.2, np.nan], [-0.0, np.inf]])
    write_chunk()
    np.save(f"in/{START}.npy", values)
    labels, style = ["</mnemonic><b>&amp;", 'Δ "x"\n{}'], 'a" b="<c>'
    keys = {"labels": labels, "data_style": style, "low_freq": [1, 2], "high_freq": [2, 3]}
    bifrost("das", write_system([node("write_witsml", directory_out="fbe", **keys)]))
    root = ElementTree.parse(f"out/{logs(0)[0]}")
    assert [each.text for each in root.iter(WITSML + "mnemonic")] == ["DEPTH", *labels]
    assert root.find(f".//{WITSML}dtsMeasurement").attrib == {"uid": style}
    rows = [each.text for each in root.iter(WITSML + "data")]
    assert rows == ["0.0, 1e-05, 1e+16", "1.0, 0.30000000000000004, NULL", "2.0, -0.0, inf"]


def test_the_reference_is_current_and_has_all_of_tier_one(bifrost, root):
    page = bifrost("das", "--commands").stdout
    assert (root / "docs/das-commands.md").read_text() == page, "make docs"
    assert page.count("| Yes |") + page.count("| Through a copy |") == 38
