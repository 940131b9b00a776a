"""Prints the rate of one NumPy expression, in million elements a second."""

import statistics
import sys
import time

import numpy as np


def main() -> None:
    name, size, repeats = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    a = np.linspace(-10, 10, size, dtype=np.float32)
    b = a[::-1].copy()
    c = np.ones_like(a)
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        if name == "add":
            np.add(a, b, out=c)
        else:
            c = a * b + np.sin(a)
        seconds.append(time.perf_counter() - start)
    print(size / statistics.median(seconds[1:]) / 1e6)


main()
