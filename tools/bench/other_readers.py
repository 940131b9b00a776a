"""Prints the MB/s at which baseband or sigpyproc reads a file, at its best gulp."""

import os
import sys
import time
from collections.abc import Iterator

LONGEST_S = 1.5


def by_baseband(path: str, nvalue: int) -> Iterator[float]:
    """After each gulp, yields the share of the file that has been read."""
    import numpy as np
    from baseband import vdif

    with vdif.open(path, "rs", squeeze=False, verify=False) as file:
        out = np.empty((nvalue // np.prod(file.shape[1:]), *file.shape[1:]), file.dtype)
        while file.tell() + len(out) <= file.shape[0]:
            file.read(out=out)
            yield file.tell() / file.shape[0]


def by_sigpyproc(path: str, nvalue: int) -> Iterator[float]:
    from sigpyproc.readers import FilReader, PFITSReader

    file = (FilReader if path.endswith(".fil") else PFITSReader)(path)
    done = 0
    for nsample, _, _ in file.read_plan(gulp=nvalue // file.header.nchans, quiet=True):
        done += nsample
        yield done / file.header.nsamples


def shares_a_second(shares: Iterator[float]) -> float:
    # Opening the file and compiling are not timed.
    first = next(shares)
    start = time.perf_counter()
    rate = 0.0
    for share in shares:
        seconds = time.perf_counter() - start
        rate = (share - first) / seconds
        if seconds > LONGEST_S:
            break
    return rate


def main() -> None:
    from astropy.utils import data, iers

    # Astropy would fetch tables of time, and for sigpyproc a list of observatories.
    data.conf.allow_internet = iers.conf.auto_download = False
    path = sys.argv[1]
    read = by_baseband if path.endswith(".vdif") else by_sigpyproc
    best = max(shares_a_second(read(path, 1 << power)) for power in (19, 21, 23))
    print(best * os.path.getsize(path) / 1e6)


main()
