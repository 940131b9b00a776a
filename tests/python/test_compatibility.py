"""What earlier releases offered, read and wrote. The files that they left never change."""

import json
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from fibre import NOISE_LOG, write_chunk, write_system
from formats import assert_close, read_sigproc, spectra
from interface import interface
from live import running
from support import BUILD, ROOT, collected

import bifrost as bf

RELEASES = sorted((ROOT / "tests/compatibility").glob("[0-9]*"))

# What the two boards sent, as [time, freq]. The fourth packet was lost.
START = Fraction(1_700_000_000_250, 1000)
SENT = np.arange(64 * 8).reshape(64, 8) * (1 - 2j)
SENT[8:16, 4:] = 0


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def _release(request, _fresh_start):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def bifrost(*arguments):
    return subprocess.check_output([BUILD / "bin/bifrost", *map(str, arguments)], text=True)


def read_json(name):
    return json.loads(Path(name).read_text())


def assert_holds(new, old, place="all"):
    """It has every key, with a value of the same kind."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{place}.{key}"
            assert_holds(new[key], old[key], f"{place}.{key}")
    elif isinstance(old, list) and old:
        assert_holds(new[0], old[0], place)
    else:
        assert isinstance(new, int | float if isinstance(old, int | float) else type(old)), place


def assert_stream(name, first=0, end=64, lost=np.s_[8:16, 4:]):
    valid = np.ones(SENT.shape)
    valid[lost] = 0
    bifrost("convert", name, "-o", "samples.npy")
    assert (np.load("samples.npy") == (SENT * valid)[first:end]).all()
    with bf.Pipeline():
        gulps = list(bf.blocks.read_file([name]).gulps())
    assert (np.concatenate([gulp.weights for gulp in gulps]) == valid[first:end]).all()
    tensor = gulps[0].header["_tensor"]
    assert (tensor["labels"], tensor["dtype"]) == (["time", "freq"], "ci16")
    assert tensor["scales"][1] == [1400, -0.008]
    start = np.datetime64(int((START + Fraction(first, 8000)) * 10**9), "ns")
    assert json.loads(bifrost("info", name, "--json"))["start_utc"] == str(start)


def test_the_interface_has_only_grown():
    new, old = interface(BUILD), read_json("interface.json")
    for name, block in old["blocks"].items():
        parameters, count = new["blocks"][name]["parameters"], len(block["parameters"])
        assert parameters[:count] == block["parameters"], name
        assert not any(required for _, _, required, _ in parameters[count:]), name
    for part in ("flags", "cxx"):
        for name, entries in old[part].items():
            assert set(entries) <= set(new[part][name]), name
    for part in ("python", "structs"):
        for name, entries in old[part].items():
            assert new[part][name][: len(entries)] == entries, name


@pytest.mark.parametrize("name", ["capture.dada", "capture.bf"])
def test_a_stored_stream_with_its_gaps(name):
    assert_stream(name)


def test_a_declared_format_and_the_counters():
    where = "--packets", "boards.bin", "-o", "new.dada", "--stats", "new.json"
    bifrost("capture", "--format", "boards.yaml", "--nsrc", 2, *where)
    assert_stream("new.dada")
    assert read_json("stats.json").items() <= read_json("new.json").items()
    assert Path("new.dada.gaps.csv").read_text() == Path("capture.dada.gaps.csv").read_text()


def test_our_header_in_spead():
    bifrost("capture", "--format", "spead", "--packets", "spead.bin", "-o", "new.bf")
    assert_stream("new.bf", lost=np.s_[8:16])


def test_a_dump_and_its_record():
    assert_stream("burst.dada", 4, 20)
    record = read_json("burst.json")
    assert json.loads(bifrost("info", "burst.dada", "--json"))["trigger"] == record["request"]
    with running(BUILD, Path("dump.yaml").read_text(), "--serve", 0) as live:
        while live.block("dump")["frames_in"] < 32:
            assert live.process.poll() is None
        (answer,) = live.json("/trigger", record["request"])
    again = read_json(answer["record"])
    assert_holds(again, record)
    assert all(again[key] == record[key] for key in ("request", "outcome", "start", "end"))


def test_a_pipeline_file():
    bifrost("run", "pipeline.yaml", "--set", "input=capture.dada")
    powers = spectra(SENT[:, :, None] / 32768, 4, 2)
    _, first = collected(bf.blocks.read_npy(["powers-4.npy"]))
    assert_close(first.reshape(8, 1, 32), powers)
    assert_close(read_sigproc("doubled.fil")[1], 2.5 * powers)


def test_the_mark_on_a_fibres_results():
    write_system(NOISE_LOG, out_directory="fibre")
    write_chunk()
    with pytest.raises(subprocess.CalledProcessError):
        bifrost("das", "system.json", "--distpy-compat")
    assert json.loads(bifrost("das", "system.json", "--json"))["skipped"] == 1


def test_the_results_of_a_search_and_a_fold():
    sky = "--nchan", 64, "--bandwidth", 64, "--tsamp", 1e-3, "--duration", 8
    bifrost("simulate", "-o", "sky.fil", *sky, "--pulsar", "2:200:0.004:0.1")
    bifrost("search", "sky.fil", "-o", "found", "--max-dm", 400)
    old, new = (
        np.genfromtxt(name, None, delimiter=",", names=True, encoding="utf-8")
        for name in ("candidates.csv", "found/candidates.csv")
    )
    assert new.dtype.names[: len(old.dtype.names)] == old.dtype.names
    assert np.sort(new["time_s"][:4]) == pytest.approx(np.sort(old["time_s"][:4]), abs=0.01)
    bifrost("fold", "sky.fil", "-o", "new.json", "--period", 2, "--dm", 200, "--nbin", 16)
    assert_holds(read_json("new.json"), read_json("profile.json"))
