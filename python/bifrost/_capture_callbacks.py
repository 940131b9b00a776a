"""The callbacks that give a captured sequence its header, and what each format passes them."""

import ctypes
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from bifrost import _native

Callback: TypeAlias = Callable[..., int | None]

# These start a sequence at the next multiple of the slot, and the others at the nearest.
_WITH_TAG_POINTER = ("simple", "chips", "snap2", "zcu102", "ibeam")
_FAMILIES = (*_WITH_TAG_POINTER, "pbeam", "cor", "tbn", "drx8", "drx", "vdif")


def family_of(fmt: str) -> str:
    """Such as 'ibeam' for 'ibeam2_184'. Empty for a format that has no callback."""
    return next((name for name in _FAMILIES if fmt.lower().startswith(name)), "")


def _setter(family: str) -> Callable[["PacketCaptureCallback", Callback], None]:
    def set_callback(self: "PacketCaptureCallback", fnc: Callback) -> None:
        self.functions[family] = fnc

    set_callback.__name__ = f"set_{family}"
    return set_callback


class PacketCaptureCallback:
    """Functions that are called with a sequence's numbers, then `hdr_ptr` and `hdr_size_ptr`.

    Each stores the address of a header in `hdr_ptr[0]` and its length in `hdr_size_ptr[0]`, and
    returns 0.
    """

    def __init__(self) -> None:
        self.functions: dict[str, Callback] = {}

    set_simple = _setter("simple")
    set_chips = _setter("chips")
    set_snap2 = _setter("snap2")
    set_zcu102 = _setter("zcu102")
    set_ibeam = _setter("ibeam")
    set_pbeam = _setter("pbeam")
    set_cor = _setter("cor")
    set_vdif = _setter("vdif")
    set_tbn = _setter("tbn")
    set_drx = _setter("drx")
    set_drx8 = _setter("drx8")


def first_number(family: str, facts: dict[str, Any], buffer_ntime: int, slot_ntime: int) -> int:
    """seq0. Where one sequence follows straight on from another, no frame may come between."""
    first: int = facts["first"]
    if facts["follows_on"] or not family:
        return first
    if family in _WITH_TAG_POINTER:
        return -(-first // slot_ntime) * slot_ntime
    unit = slot_ntime if family == "pbeam" else buffer_ntime
    return (first + unit // 2) // unit * unit


def _arguments(family: str, facts: dict[str, Any], seq0: int, nsrc: int) -> tuple[int, ...]:
    """Those after seq0 and before the pointers."""
    step, setup, extent = facts["step"], facts["setup"], facts["extent"]
    tensor = facts["header"]["_tensor"]
    shape = tensor["shape"]
    time_tag = seq0 * step + facts["phase"]
    match family:
        case "simple":
            return 0, 0, nsrc
        case "chips":
            return setup[0], shape[1], nsrc
        case "snap2" | "zcu102":
            return setup[2], extent[1], nsrc
        case "ibeam":
            return setup[0], shape[1], shape[2]
        case "pbeam":
            return time_tag, step, setup[0], shape[2], shape[1]
        case "cor":
            return time_tag, setup[0], shape[2], setup[2], shape[1]
        case "tbn":
            return time_tag, step // extent[0], setup[0], nsrc
        case "drx" | "drx8":
            return time_tag, step // extent[0], *facts["tunings"], nsrc
    # Leap seconds put VDIF's count of seconds a little before the start of its epoch.
    date = time.gmtime(setup[0] + 86400)
    epoch = 2 * (date.tm_year - 2000) + (date.tm_mon > 6)
    nbit, is_complex = int(tensor["dtype"].lstrip("cu")), tensor["dtype"].startswith("c")
    return seq0 * shape[2], epoch, setup[1] * shape[2], shape[3], nbit, int(is_complex), nsrc


def tag_and_header(
    function: Callback | None, family: str, facts: dict[str, Any], seq0: int, nsrc: int
) -> tuple[int, bytes]:
    if function is None:
        return seq0, b""
    numbers = _arguments(family, facts, seq0, nsrc)
    has_tag_pointer = family in _WITH_TAG_POINTER
    preset = facts["header"].get("sync_time", 0)
    time_tag = ctypes.c_uint64(preset if has_tag_pointer else numbers[0])
    address, size = ctypes.c_void_p(), ctypes.c_size_t()
    pointers: list[Any] = [ctypes.pointer(address), ctypes.pointer(size)]
    if has_tag_pointer:
        pointers.insert(0, ctypes.pointer(time_tag))
    if declared := getattr(function, "argtypes", None):
        pointers = [
            ctypes.cast(*pair) for pair in zip(pointers, declared[-len(pointers) :], strict=True)
        ]
    if status := function(seq0, *numbers, *pointers):
        raise _native.Error(f"the {family} sequence callback returned {status}")
    if size.value and not address.value:
        raise _native.Error(f"the {family} sequence callback gave a header's size, but no address")
    return time_tag.value, ctypes.string_at(address, size.value) if size.value else b""
