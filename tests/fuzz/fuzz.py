"""Fuzzes our parsers: fuzz.py BUILD SECONDS [TARGET...]"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from seeds import TARGETS, write_seeds


def confined(target, folder):
    """Starts a command that can reach no network, and change nothing but that folder."""
    settings = {
        "BIFROST_FUZZ": target,
        "BIFROST_DEVICE": "cpu",
        "BIFROST_FFT_PLANNING": "estimate",
        "BIFROST_CXX": "/bin/false",
        "BIFROST_CACHE_DIR": "/dev/shm/cache",
        "TMPDIR": "/dev/shm",
        # CFITSIO may ask for an absurd size, and copes when it is refused.
        "ASAN_OPTIONS": "allocator_may_return_null=1",
    }
    words = [
        "bwrap",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--bind",
        folder,
        folder,
    ]
    words += [
        "--unshare-net",
        "--unshare-ipc",
        "--unshare-pid",
        "--die-with-parent",
        "--chdir",
        folder,
    ]
    return [
        *words,
        *(word for pair in settings.items() for word in ("--setenv", *pair)),
        "setarch",
        "-R",
    ]


def fuzz(build, seconds, target):
    folder = build / "corpus" / target
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_seeds(build / "bin/bifrost", target, folder / "inputs")
    limits = [
        f"-max_total_time={seconds}",
        "-timeout=20",
        "-rss_limit_mb=2500",
        "-malloc_limit_mb=600",
    ]
    words = [
        build / "bin/bifrost_fuzz",
        *limits,
        f"-artifact_prefix={folder}/",
        "-print_funcs=0",
        "-max_len=20000",
        folder / "inputs",
    ]
    with (folder / "log").open("w") as log:
        code = subprocess.call([*confined(target, folder), *words], stderr=log)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    end = max((i for i, line in enumerate(lines) if re.match(r"#\d", line)), default=0)
    print(f"{target}:", *lines[end : None if code else end + 1], sep="\n", flush=True)
    return code


if __name__ == "__main__":
    build, seconds, *targets = sys.argv[1:]
    os.environ["UBSAN_OPTIONS"] = "print_stacktrace=1"
    codes = [fuzz(Path(build).resolve(), seconds, each) for each in targets or TARGETS]
    sys.exit(any(codes))
