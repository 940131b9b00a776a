"""Prints the rate, in MB/s of the file, at which baseband or sigpyproc reads it at its best gulp."""

import os
import sys
import time
from collections.abc import Callable


def by_baseband(path: str) -> Callable[[int], None]:
    import numpy as np
    from baseband import vdif

    def read(nvalue: int) -> None:
        with vdif.open(path, "rs", squeeze=False, verify=False) as file:
            out = np.empty((nvalue // np.prod(file.shape[1:]), *file.shape[1:]), file.dtype)
            for _ in range(file.shape[0] // len(out)):
                file.read(out=out)

    return read


def by_sigpyproc(path: str) -> Callable[[int], None]:
    from sigpyproc.readers import FilReader, PFITSReader

    def read(nvalue: int) -> None:
        file = (FilReader if path.endswith(".fil") else PFITSReader)(path)
        for _ in file.read_plan(gulp=nvalue // file.header.nchans, quiet=True):
            pass

    return read


def main() -> None:
    path = sys.argv[1]
    read = (by_baseband if path.endswith(".vdif") else by_sigpyproc)(path)
    seconds = []
    # The first also compiles.
    for nvalue in 1 << 21, 1 << 19, 1 << 23:
        start = time.perf_counter()
        read(nvalue)
        seconds.append(time.perf_counter() - start)
    print(os.path.getsize(path) / min(seconds) / 1e6)


main()
