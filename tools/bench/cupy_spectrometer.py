"""Prints the rate of the spectrometer's chain in CuPy, in million complex samples a second."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy as cp


def power_sum(spectra: Any, axes: tuple[int, ...]) -> Any:
    return cp.fft.fftshift((spectra.real**2 + spectra.imag**2).sum(axis=axes), axes=-1)


def in_place(voltages: Any) -> Any:
    samples = voltages.astype(cp.float32).view(cp.complex64)[..., 0]
    return power_sum(cp.fft.fft(samples, axis=2), (1, 3))


def by_polarisation(voltages: Any) -> Any:
    samples = voltages.transpose(0, 1, 3, 2, 4).astype(cp.float32, order="C").view(cp.complex64)
    return power_sum(cp.fft.fft(samples[..., 0]), (1, 2))


def seconds_for(chain: Callable[[Any], Any], voltages: Any, repeats: int) -> float:
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        chain(voltages)
        cp.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def main() -> None:
    nsum, nint, nfft, repeats = map(int, sys.argv[1:])
    voltages = cp.random.randint(-40, 40, (nsum, nint, nfft, 2, 2), dtype=cp.int8)
    best = min(seconds_for(chain, voltages, repeats) for chain in (in_place, by_polarisation))
    print(voltages.size / 2 / best / 1e6)


main()
