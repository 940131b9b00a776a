"""Installations in clean environments, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi
from support import BUILD, EXAMPLES, ROOT

pytestmark = pytest.mark.long
CLEAN = {
    key: value
    for key, value in os.environ.items()
    if not key.startswith(("PYTHON", "LD_", "MAKE", "MFLAGS", "BIFROST_"))
}


def run(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=CLEAN).stdout


def install_and_check(*requirements):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", *requirements)
    voltages = random_voltages((140_000, 2, 2))
    write_guppi("in.raw", voltages, 20_000)
    Path("spectrometer.py").write_text((EXAMPLES / "spectrometer.py").read_text())
    run("env/bin/python", "spectrometer.py", "in.raw")
    run(
        "env/bin/bifrost", "spectrometer", "in.raw", "-o", "x.fil", "--nfft", "1024", "--nint", "64"
    )
    for name in ("in.raw.fil", "x.fil"):
        assert_close(read_sigproc(name)[1], spectra(voltages / 128, 1024, 64))
    for source, target in ("x.fil", "x.fits"), ("x.fits", "x.h5"), ("x.h5", "back.fil"):
        run("env/bin/bifrost", "convert", source, "-o", target)
    assert (read_sigproc("back.fil")[1] == read_sigproc("x.fil")[1]).all()
    assert "like_top" in run("env/bin/like_top", "--help")
    (package,) = Path("env").glob("lib/*/site-packages/bifrost")
    assert all(
        (package / name).exists() for name in ("py.typed", "_native.pyi", "blocks/__init__.pyi")
    )
    return package


def test_a_wheel_carries_all_that_it_needs():
    run("make", "-C", ROOT, "wheel", f"BUILD={BUILD}")
    (wheel,) = (BUILD / "dist").glob("bifrost_stream-*manylinux*.whl")
    package = install_and_check(wheel, "numpy==1.26.4")
    modules = [*package.glob("_native*.so"), *package.glob("lib/bifrost-*/[fh]*.so")]
    assert len(modules) == 3
    (note,) = package.parent.glob("*.dist-info/licenses/libraries/libfftw3-single*.txt")
    assert "General Public License" in note.read_text()
    lines = run("ldd", package / "bin/bifrost", *modules).splitlines()
    outside = {
        line.split()[0].split(".so")[0]
        for line in lines
        if "=>" in line and "/site-packages/" not in line
    }
    assert outside == {"libc", "libm", "libresolv", "libgcc_s", "libstdc++"}


def test_pip_installs_from_git():
    install_and_check(f"git+file://{ROOT}")
