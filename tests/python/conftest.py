"""The package is imported once, so each run of these tests has one device: see the Makefile."""

import os
import tempfile

import pytest
from support import BUILD, ROOT

_folder = tempfile.TemporaryDirectory(prefix="bifrost-tests-")
os.environ.setdefault("BIFROST_DEVICE", "cpu")
os.environ["BIFROST_CACHE_DIR"] = f"{_folder.name}/cache"
os.environ["BIFROST_RUNTIME_DIR"] = _folder.name
os.environ["BIFROST_FFT_PLANNING"] = "estimate"
if "BIFROST_TEST_DATA" in os.environ:
    os.environ["BIFROST_TEST_DATA"] = str(ROOT / os.environ["BIFROST_TEST_DATA"])


def pytest_unconfigure():
    _folder.cleanup()


@pytest.fixture(autouse=True)
def _fresh_start(tmp_path, monkeypatch):
    import bifrost as bf

    monkeypatch.chdir(tmp_path)
    bf.Pipeline().as_default()


@pytest.fixture(params=["system", "cuda"])
def space(request):
    return request.param


@pytest.fixture
def gpu():
    if os.environ["BIFROST_DEVICE"] != "cuda":
        pytest.skip("it needs a GPU or the emulator")


@pytest.fixture(scope="session")
def data():
    if "BIFROST_TEST_DATA" not in os.environ:
        pytest.skip("BIFROST_TEST_DATA does not name the folder of public sample files")
    return ROOT / os.environ["BIFROST_TEST_DATA"]


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture
def optional():
    def require(module):
        if not any(BUILD.glob(f"lib/bifrost-*/{module}.so")):
            pytest.skip(f"this build has no module {module}")

    return require
