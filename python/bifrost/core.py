"""Facts about this build and this host."""

from bifrost import _native
from bifrost.libbifrost import STATUS_NAMES


def cuda_enabled() -> bool:
    """Whether a GPU is in use. The cuda spaces work either way."""
    return _native.gpu_count() > 0


def debug_enabled() -> bool:
    return False


def status_string(status: int) -> str:
    return STATUS_NAMES.get(status, f"unknown status {status}")
