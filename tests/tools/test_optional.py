"""A host that lacks the libraries of some formats."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

BAND = ["--sample-rate", "1000", "--first-mhz", "1400", "--step-mhz", "1"]


@pytest.fixture
def bare(build, monkeypatch):
    """Runs the command with a copy of the library that has no modules beside it."""
    Path("lib").mkdir()
    for library in (build / "lib").glob("libbifrost.so.*"):
        shutil.copy(library, "lib")
    monkeypatch.setenv("LD_LIBRARY_PATH", "lib")
    np.save("in.npy", np.arange(80, dtype=np.float32).reshape(10, 8))
    program = build / "bin/bifrost"
    return lambda *words: subprocess.run([program, *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "start", "package"),
    [("x.fits", b"SIMPLE  =", "libcfitsio-dev"), ("x.h5", b"\x89HDF\r\n\x1a\n", "libhdf5-dev")],
)
def test_the_missing_package_is_named(bare, name, start, package):
    writing = bare("convert", "in.npy", "-o", name, *BAND)
    assert not list(Path().glob("x.*"))
    Path(name).write_bytes(start.ljust(2880))
    for result in writing, bare("info", name):
        assert result.returncode == 1
        assert package in result.stderr


@pytest.mark.parametrize(("version", "is_taken"), [(12040, True), (11080, False)])
def test_a_toolkit_in_an_unusual_place_is_used_unless_it_is_too_old(root, version, is_taken):
    headers = Path("some where/include").resolve()
    (headers / "nvtx3").mkdir(parents=True)
    for name in ("cuda.h", "nvrtc.h", "cufft.h", "cublas_v2.h", "nvtx3/nvToolsExt.h"):
        (headers / name).write_text(f"#define CUDA_VERSION {version}\n")
    words = ["cmake", "-G", "Ninja", "-S", root, "-B", ".", f"-DBIFROST_CUDA_HOME={headers.parent}"]
    report = subprocess.check_output(words, text=True)
    assert ("Left out: the CUDA back end" not in report) == is_taken
    assert (str(headers) in Path("compile_commands.json").read_text()) == is_taken


def test_the_other_formats_need_none(bare):
    assert bare("convert", "in.npy", "-o", "x.fil", *BAND).returncode == 0
    assert Path("x.fil").read_bytes().endswith(np.load("in.npy").tobytes())
