import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return ROOT / os.environ.get("BIFROST_BUILD", "build")


@pytest.fixture(scope="session")
def samples():
    if "BIFROST_TEST_DATA" not in os.environ:
        pytest.skip("BIFROST_TEST_DATA does not name the folder of public sample files")
    return Path(os.environ["BIFROST_TEST_DATA"]).resolve() / "samples"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIFROST_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("BIFROST_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))
    monkeypatch.setenv("BIFROST_FFT_PLANNING", "estimate")
    monkeypatch.setenv("BIFROST_DEVICE", "cpu")


class Command:
    def __init__(self, program):
        self.program = program

    def __call__(self, *arguments, code=0, **options):
        words = [self.program, *map(str, arguments)]
        result = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
        if "which the build left out" in result.stderr:
            pytest.skip(result.stderr.rsplit(": this ", 1)[-1].strip())
        assert result.returncode == code, result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def samples_of(self, *arguments, says=None):
        """The values, having checked for that warning, or that there is none."""
        messages = self("convert", *arguments, "-o", "samples.npy").stderr
        assert says in messages if says else "warning" not in messages, messages
        return np.load("samples.npy")

    def refuses(self, *arguments, code=1, **options):
        """Returns the one error message, having checked that no file appeared or changed."""

        def files():
            return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

        before = files()
        lines = self(*arguments, code=code, **options).stderr.splitlines()
        assert files() == before
        (error,) = [line for line in lines if line.startswith(f"{self.program.name}: error: ")]
        return error


@pytest.fixture(scope="session")
def bifrost(build):
    return Command(build / "bin" / "bifrost")


@pytest.fixture(scope="session")
def tool(build):
    return lambda name: Command(build / "bin" / name)
