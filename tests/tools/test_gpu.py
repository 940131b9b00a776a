"""The commands on the emulator, and on hosts whose GPU is missing or out of order."""

import json
import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from bursts import Band, search
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi
from scipy.io import wavfile

SPECTROMETER = ["spectrometer", "in.raw", "-o", "x.fil", "--nfft", 64, "--nint", 4]


@pytest.fixture
def emulator(build, monkeypatch):
    if "Left out: the CUDA" in (build / "configure.log").read_text():
        pytest.skip("this build has no CUDA")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "emulator"))
    monkeypatch.delenv("BIFROST_DEVICE")
    return build / "emulator/libemulator.so"


@pytest.fixture
def voltages():
    samples = random_voltages((36_000, 3, 2))
    write_guppi("in.raw", samples, 6000)
    return samples / 128


def test_search_and_fold_on_the_gpu_match_the_cpu(bifrost, emulator):
    band = Band(16, foff=-10.0)
    data = band.noise(1500)
    band.inject(data, 0.7, 30, 0.003, 20)
    band.write("x.fil", data, nbits=8)
    bifrost("simulate", "-o", "x.raw", "--nchan", 2, "--duration", 0.01, "--pulsar", "0.001:5:1e-4")
    fold = ["fold", "x.raw", "-o", "x.png", "--period", 0.001, "--dm", 5, "--nbin", 32, "--device"]
    (on_cpu,) = search(bifrost, "--device", "cpu", max_dm=50)
    (on_gpu,) = search(bifrost, "--device", "cuda", max_dm=50)
    assert on_gpu == pytest.approx(on_cpu, rel=1e-3)
    folded = bifrost.json(*fold, "cuda")
    assert folded["gpu"] == 0
    assert folded["profile"] == pytest.approx(bifrost.json(*fold, "cpu")["profile"], rel=1e-4)


def names_in(summary):
    return [block["name"] for block in summary["blocks"]]


@pytest.mark.parametrize("options", [[], ["--no-fuse", "--gpu", 1]], ids=str)
def test_spectra_on_the_gpu_match_numpy(bifrost, emulator, voltages, options):
    products = [(8, 128, "IQUV"), (1024, 5, "I"), (1001, 3, "coherence"), (16384, 2, "IQUV")]
    nfft, nint, pol = (",".join(map(str, column)) for column in zip(*products, strict=True))
    summary = bifrost.json(
        *SPECTROMETER[:4], "--nfft", nfft, "--nint", nint, "--pol", pol, *options
    )
    assert "copy_4" in names_in(summary)
    assert summary["gpu"] == (1 if options else 0)
    for i, product in enumerate(products):
        assert_close(read_sigproc(f"x.{i:04}.fil")[1], spectra(voltages, *product))


def test_both_devices_write_the_same_header_and_values(bifrost, emulator):
    wavfile.write("in.wav", 8000, np.random.default_rng(0).integers(-999, 999, (9000, 3), np.int16))
    for device in ("cpu", "cuda"):
        arguments = ["-o", f"{device}.fil", "--nfft", 100, "--nint", 7, "--device", device]
        assert ("copy_0" in names_in(bifrost.json("spectrometer", "in.wav", *arguments))) == (
            device == "cuda"
        )
    (header, data), (gpu_header, gpu_data) = read_sigproc("cpu.fil"), read_sigproc("cuda.fil")
    assert gpu_header == header
    assert_close(gpu_data, data)


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("EMULATOR_GPUS", "0", "the NVIDIA driver finds no GPU"),
        ("EMULATOR_DRIVER", "11080", "too old: it supports CUDA 11.8"),
        ("EMULATOR_INIT_ERROR", "803", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    ],
)
def test_a_bad_driver_is_an_error_only_if_the_gpu_is_required(
    bifrost, emulator, voltages, monkeypatch, setting, value, cause
):
    monkeypatch.setenv(setting, value)
    assert cause in bifrost.refuses(*SPECTROMETER, "--device", "cuda")
    assert bifrost(*SPECTROMETER).stderr.count(cause) == 1
    assert_close(read_sigproc("x.fil")[1], spectra(voltages, 64, 4))
    assert cause in bifrost("doctor").stdout
    assert bifrost(*SPECTROMETER, "--device", "cpu").stderr == ""


def test_a_driver_that_cannot_be_loaded_is_named(
    bifrost, emulator, voltages, monkeypatch, tmp_path
):
    Path("lib").mkdir()
    Path("lib/libcuda.so.1").write_text("not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    assert "libcuda.so.1 cannot be loaded" in bifrost.refuses(*SPECTROMETER, "--device", "cuda")


def test_a_gpu_that_is_full_or_not_there_is_an_error(bifrost, emulator, voltages, monkeypatch):
    assert "there is no GPU 2: this host has 2" in bifrost.refuses(*SPECTROMETER, "--gpu", 2)
    monkeypatch.setenv("EMULATOR_MEMORY_MIB", "40")
    assert "GPU 0 (Emulator) is out of memory" in bifrost.refuses(*SPECTROMETER)


def test_a_gpu_that_is_taken_is_left_alone(bifrost, emulator, voltages, monkeypatch):
    monkeypatch.setenv("EMULATOR_BUSY_GPU", "0")
    assert bifrost.json(*SPECTROMETER, "--gpu", 1)["gpu"] == 1
    assert "opening GPU 0 failed" in bifrost.refuses(*SPECTROMETER, "--device", "cuda")
    assert "the CPU does the GPU's work" in bifrost(*SPECTROMETER).stderr


def test_without_a_gpu_the_example_runs_after_one_notice(build, monkeypatch):
    wavfile.write("audio_file.wav", 44100, np.zeros(1000, np.int16))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for device, code, message in [
        ("auto", 0, "the CPU does the GPU's work, because"),
        ("cuda", 1, "a GPU is required, but"),
        ("gpu", 1, "must be auto, cpu or cuda"),
    ]:
        monkeypatch.setenv("BIFROST_DEVICE", device)
        result = subprocess.run(build / "examples/wav_spectrogram", capture_output=True, text=True)
        assert (result.returncode != 0, result.stderr.count(message)) == (code, 1)


def test_profilers_see_each_block_by_name(bifrost, emulator, voltages, monkeypatch):
    monkeypatch.setenv("NVTX_INJECTION64_PATH", str(emulator))
    ranges = set(bifrost(*SPECTROMETER, "--no-fuse").stderr.splitlines())
    blocks = ["copy_0", "fft_0", "detect_0", "accumulate_0", "copy_1", "write_sigproc_0"]
    assert {f"range: {name}" for name in blocks} <= ranges


def test_doctor_reports_the_host_with_a_remedy_for_each_limit(bifrost):
    def limited():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

    rows = {
        row["name"]: row
        for row in json.loads(bifrost("doctor", "--json", preexec_fn=limited).stdout)
    }
    assert (rows["locked memory"]["value"], rows["locked memory"]["verdict"]) == (
        "64.0 KiB",
        "advice",
    )
    assert f"may use {len(os.sched_getaffinity(0))}" in rows["topology"]["value"]
    assert {
        "vector instructions",
        "receiving socket buffers",
        "transparent huge pages",
        "FFTW",
    } <= set(rows)
    assert all((row["verdict"] == "ok") == (row["remedy"] is None) for row in rows.values())
    assert rows["compiler"]["verdict"] == "ok"


def test_doctor_compares_every_operation_on_every_gpu(bifrost, emulator, root):
    rows = bifrost.json("doctor")
    released = json.loads((root / "tests/compatibility/0.1/interface.json").read_text())["blocks"]
    operations = {name for name, block in released.items() if block["kind"] == "transform"}
    # It only moves samples between hosts.
    operations.remove("corner_turn")
    for gpu in (0, 1):
        compared = [row for row in rows if row["section"] == f"Operations on GPU {gpu}"]
        assert operations <= {row["name"].split(",")[0] for row in compared}
        assert {row["verdict"] for row in compared} == {"ok"}


def test_doctor_finds_a_gpu_that_computes_wrongly(bifrost, emulator, monkeypatch, tmp_path):
    # The emulator compiles kernels with this, which turns their rounding into truncation.
    compiler = tmp_path / "wrong-g++"
    compiler.write_text(
        "#!/bin/sh\n"
        'for a; do case $a in *.cpp) sed -i "s/(rint(scaled))/(scaled)/" "$a";; esac; done\n'
        'exec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    for name, value in [
        ("BIFROST_CXX", compiler),
        ("BIFROST_CACHE_DIR", tmp_path),
        ("EMULATOR_GPUS", 1),
    ]:
        monkeypatch.setenv(name, str(value))
    result = bifrost("doctor", code=1)
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("  failed")]
    assert failed == ["quantize", "scrunch"]


def test_processes_share_the_cache_and_mend_it(bifrost, monkeypatch, tmp_path):
    monkeypatch.setenv("BIFROST_CACHE_DIR", str(tmp_path))

    def compiles():
        return any(
            row["name"] == "compiler" and row["verdict"] == "ok" for row in bifrost.json("doctor")
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: compiles(), range(4)))
    (entry,) = tmp_path.glob("kernels-*/*")
    whole, inode = entry.read_bytes(), entry.stat().st_ino
    assert compiles()
    assert entry.stat().st_ino == inode
    entry.write_bytes(whole[:-100])
    assert compiles()
    assert entry.stat().st_size == len(whole)


@pytest.mark.unsanitized
def test_the_bundle_is_small_complete_and_runs_with_one_command(
    root, build, emulator, monkeypatch, tmp_path
):
    subprocess.run([root / "tools/package/gpu-bundle", build, "a bundle"], check=True)
    bundle = tmp_path / "a bundle"
    assert sum(file.stat().st_size for file in bundle.rglob("*")) < 50e6
    for program in bundle.glob("own-libc/bifrost*"):
        listing = subprocess.check_output(["ldd", program], text=True, cwd=bundle)
        assert all(
            str(bundle) in line
            for line in listing.splitlines()
            if "=>" in line and "ld-linux" not in line
        )

    # NumPy has CuPy's interface, which is enough to run the baseline's script.
    Path("cupy.py").write_text(
        "from numpy import *\nfrom types import SimpleNamespace as N\n"
        "cuda = N(Device=lambda: N(synchronize=lambda: None))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("GTEST_FILTER", "Gpu.Work*")
    monkeypatch.setenv("BIFROST_BUNDLE_LIBC", "own")
    subprocess.run(
        [bundle / "run", "--gpu-mib", "1", "--rounds", "1"],
        check=True,
        env=os.environ | {"OUT": "out"},
    )
    report = Path("out/report.txt").read_text()
    for expected in (
        "[  PASSED  ] 1 test",
        "device-to-device copy",
        "pinned upload",
        "CuPy  ",
        "All passed",
    ):
        assert expected in report
