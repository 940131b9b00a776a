import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BIFROST_BUILD", "build")
EXAMPLES = ROOT / "docs/examples/python"
# Only there to end a test that has failed.
LIMIT_S = 120


def host(array):
    return np.asarray(array.copy("system"))


def normal(*shape, dtype=np.float32, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def as_complex(records):
    return records["re"] + 1j * records["im"]


def nibbles(codes):
    """The high and the low half of each byte, in two's complement."""
    return codes.view(np.int8) >> 4, (codes << 4).view(np.int8) >> 4


def collected(stream):
    """The header, and all frames, of a stream of one sequence."""
    gulps = list(stream.gulps())
    axis = gulps[0].header["_tensor"]["shape"].index(-1)
    return gulps[0].header, np.concatenate([np.asarray(gulp.data) for gulp in gulps], axis)


@contextmanager
def started(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *map(str, words)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def script(text):
    Path("script.py").write_text(
        "import sys, threading, time\nimport numpy as np\nimport bifrost as bf\n"
        + textwrap.dedent(text)
    )
    return started("-u", "script.py")


def output_of(*words):
    with started(*words) as process:
        output, errors = process.communicate(timeout=LIMIT_S)
    assert process.returncode == 0, errors
    return output
