"""Prints the rate of a sum or a softmax in GB/s of input: LIBRARY JOB AXIS LENGTH..."""

import importlib
import math
import statistics
import sys
import time
from typing import Any

import numpy as np


def softmax(x: Any, axis: int | None) -> Any:
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def main() -> None:
    library, job, which, *lengths = sys.argv[1:]
    axis, shape = None if which == "all" else int(which), tuple(map(int, lengths))
    values = 4 * np.sin(np.arange(math.prod(shape)) % 10007, dtype=np.float32).reshape(shape)
    module = importlib.import_module("scipy.special" if library == "scipy" else library)
    on_gpu = library == "cupy"
    if on_gpu:
        values = module.asarray(values)
        function = module.sum if job == "sum" else softmax
    else:
        function = module.softmax if library == "scipy" else module.fuse(softmax)
    nqueued = 8 if on_gpu else 1
    seconds = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(nqueued):
            function(values, axis)
        if on_gpu:
            module.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    print(nqueued * values.nbytes / statistics.median(seconds[1:]) / 1e9)


main()
