"""What programs import from the original's ctypes layer. There is no C interface behind it."""

from types import SimpleNamespace
from typing import NoReturn

from bifrost._arrays import SPACE_CODES, BFarray
from bifrost._native import EndOfDataStop

__all__ = ["STATUS_NAMES", "EndOfDataStop", "_bf", "bf"]

STATUS_NAMES = {0: "BF_STATUS_SUCCESS", 1: "BF_STATUS_END_OF_DATA", 2: "BF_STATUS_WOULD_BLOCK"}
_CAPTURE_STATES = ("STARTED", "ENDED", "CONTINUED", "CHANGED", "NO_DATA", "INTERRUPTED", "ERROR")


class _Constants(SimpleNamespace):
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"there is no '{name}': libbifrost has only constants, and no C functions"
        )


bf = _bf = _Constants(
    BFarray=BFarray,
    **{name: code for code, name in STATUS_NAMES.items()},
    **{f"BF_SPACE_{name.upper()}": code for name, code in SPACE_CODES.items()},
    **{f"BF_CAPTURE_{name}": code for code, name in enumerate(_CAPTURE_STATES)},
)
