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


def on_device(values):
    import bifrost as bf

    return bf.device_numpy.asarray(values)


def extreme(rng, shape, dtype, special=True):
    """Ordinary values, values of every size, and those at which functions change their rule."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "c":
        result = np.empty(shape, dtype)
        result.real, result.imag = (extreme(rng, shape, result.real.dtype, special) for _ in "ri")
        return result
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        edges = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)
        small = rng.integers(max(limits.min, -3), 70, shape).astype(dtype)
        wide = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    else:
        limits = np.finfo(dtype)
        sizes = [0, 0.5, 1, 2, 3, 1 + limits.eps, 1 - limits.epsneg, limits.tiny, limits.max]
        sizes += [limits.smallest_subnormal, np.inf, np.nan] if special else []
        edges = np.array([sign * size for size in sizes for sign in (1, -1)], dtype)
        small = (rng.normal(size=shape) * rng.choice([1, 30, 500], shape)).astype(dtype)
        powers = rng.integers(limits.minexp, limits.maxexp - 1, shape)
        wide = np.ldexp(rng.uniform(-1, 1, shape), powers).astype(dtype)
    return np.choose(rng.integers(3, size=shape), [small, wide, rng.choice(edges, shape)])


def assert_same(actual, expected, ulps=4, atol=0.0, message=""):
    """In shape, type and value, wherever `actual` lies."""
    import bifrost as bf

    actual, expected = np.asarray(bf.to_host(actual)), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), message
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected, message)
    limits = np.finfo(expected.dtype)
    atol += ulps * float(limits.smallest_subnormal)
    return np.testing.assert_allclose(actual, expected, ulps * limits.eps, atol, err_msg=message)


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
