"""The examples, the installed package, and what the docs promise."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi
from packets import Listener, read_dada
from scipy.io import wavfile


def run(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_wav_example(build):
    sound = np.random.default_rng(0).integers(-20_000, 20_000, (10_000, 2)).astype(np.int16)
    wavfile.write("audio_file.wav", 44100, sound)
    run(build / "examples/wav_spectrogram")
    header, data = read_sigproc("audio_file.wav.fil")
    power = np.abs(np.fft.rfft(sound[:9984].reshape(39, 256, 2) / 32768, axis=1)) ** 2
    assert np.abs(data - np.minimum(power, 127).swapaxes(1, 2)).max() < 0.501
    assert (header["foff"], header["tsamp"]) == pytest.approx((44100e-6 / 256, 256 / 44100))


def test_the_map_example(build):
    pairs = [line.strip("()").split(",") for line in run(build / "examples/map_arrays").split()]
    assert [complex(*map(float, pair)) for pair in pairs] == [1, 1, 1, 1, 1j, -1]


def test_the_raw_example(build):
    voltages = random_voltages((140_000, 2, 2))
    write_guppi("in.raw", voltages, 20_000)
    assert "fft_0" in run(build / "examples/raw_to_spectra", "in.raw")
    assert_close(read_sigproc("in.raw.fil")[1], spectra(voltages / 128, 1024, 64))
    assert Path("in.raw.png").exists()


def test_the_capture_example(build):
    samples = np.random.default_rng(0).integers(-999, 999, (4, 2048, 2)).astype("<i2")
    samples[2, 5, 0] = 31_000
    with subprocess.Popen(
        [build / "examples/capture_and_dump", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True
    ) as process:
        listener = Listener(process)
        process.send_signal(signal.SIGSTOP)
        listener.send([number.to_bytes(8) + each.tobytes() for number, each in enumerate(samples)])
        process.send_signal(signal.SIGCONT)
        process.stderr.read()
    assert read_dada("all.dada")[1] == samples.tobytes()
    assert read_dada("dumps/loud.dada")[1] == samples.reshape(-1, 2)[3101:5101].tobytes()


@pytest.mark.long
def test_the_burst_example(build, bifrost):
    with subprocess.Popen(
        [build / "examples/find_bursts", "127.0.0.1:0", "found"],
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        address = f"127.0.0.1:{Listener(process).ports[0]}"
        bifrost(
            "simulate",
            "--send",
            address,
            "--centre",
            600,
            "--duration",
            6,
            "--pulse",
            "3:560:0.003:0.1",
        )
        assert re.search(r"S/N \S+ at DM 5[56]\d", process.communicate()[0])
    assert len(list(Path("found").glob("*.dada"))) == 1


@pytest.mark.unsanitized
def test_a_users_block_builds_outside_the_tree_against_an_installation(root, build, tmp_path):
    prefix = tmp_path / "prefix"
    run("make", "-C", root, "install", "PREFIX=~/prefix", f"HOME={tmp_path}", f"BUILD={build}")
    shutil.copytree(root / "docs/examples/user_block", "own")
    expected = ["1", "3", "5", "7", "9", "11", "12", "12", "12"]

    run("cmake", "-G", "Ninja", "-S", "own", "-B", "own/build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "own/build")
    assert run("own/build/user_block").split() == expected

    search = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "bifrost", env=search).split()
    run(
        "g++",
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Werror",
        "own/user_block.cpp",
        *flags,
        "-o",
        "plain",
    )
    assert run("./plain").split() == expected
    run("gcc", "-std=c99", "-Werror", root / "tests/c/array_test.c", *flags, "-o", "from_c")
    run("./from_c", "system")
    shutil.copytree(root / "docs/examples/plugin", "plugin")
    run(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        "plugin",
        "-B",
        "plugin/build",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", "plugin/build")
    assert "slowly" in run(
        prefix / "bin/bifrost", "blocks", "throttle", "--plugin", "plugin/build/libthrottle.so"
    )
    assert "search" in run(
        prefix / "bin/pipeline2dot", prefix / "share/bifrost/pipelines/demo.yaml"
    )


@pytest.mark.parametrize(
    "name",
    [
        "info",
        "convert",
        "spectrometer",
        "search",
        "fold",
        "das",
        "simulate",
        "capture",
        "run",
        "trigger",
        "blocks",
        "doctor",
        "bench",
    ],
)
def test_each_subcommand_has_an_example(bifrost, name):
    assert f"Example:\n  bifrost {name} " in bifrost(name, "--help").stdout


@pytest.mark.parametrize(
    "name",
    [
        "like_top",
        "like_bmon",
        "like_ps",
        "like_pmap",
        "pipeline2dot",
        "getirq",
        "setirq",
        "getsiblings",
    ],
)
def test_each_monitor_has_an_example(tool, name):
    assert f"Example:\n  {name} " in tool(name)("--help").stdout


def test_the_reference_page_is_current(bifrost, root):
    assert (root / "docs/blocks.md").read_text() == bifrost("blocks", "--markdown").stdout, (
        "make docs"
    )
    assert sum(block["kind"] == "view" for block in bifrost.json("blocks")) == 8


def test_links_in_the_docs_lead_somewhere(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for link, place in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if place else [""]
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
            assert place in anchors, f"{page.name}: {link}#{place}"


def test_the_layer_check_catches_an_arrow_the_wrong_way(root):
    Path("rings").mkdir()
    Path("rings/a.cpp").write_text("#include <bifrost/blocks/chainer.hpp>\n")
    result = subprocess.run(
        [sys.executable, root / "tools/dev/check_layers.py"], capture_output=True
    )
    assert result.returncode == 1
    assert b"rings/a.cpp includes blocks/chainer.hpp" in result.stdout
