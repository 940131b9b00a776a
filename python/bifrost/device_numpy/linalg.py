"""`numpy.linalg`, for arrays in cuda."""

from typing import NoReturn

from numpy.linalg import norm

__all__ = ["norm"]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"numpy.linalg.{name} has no kernel for arrays in cuda")
