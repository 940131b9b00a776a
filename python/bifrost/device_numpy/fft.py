"""`numpy.fft`, for arrays in cuda."""

from typing import Any

import numpy as np

from bifrost._device_functions import ON_DEVICE
from bifrost.ndarray import asarray


def fftfreq(n: int, d: float = 1.0) -> Any:
    return asarray(np.fft.fftfreq(n, d), "cuda")


def rfftfreq(n: int, d: float = 1.0) -> Any:
    return asarray(np.fft.rfftfreq(n, d), "cuda")


def __getattr__(name: str) -> Any:
    if name in np.fft.__all__ and getattr(np.fft, name) in ON_DEVICE:
        return getattr(np.fft, name)
    raise AttributeError(f"numpy.fft.{name} has no kernel for arrays in cuda")
