"""Memory spaces, and memory by its address."""

from collections.abc import Collection
from typing import Any

from bifrost import _creation, _native
from bifrost.ndarray import copy_array, memset_array

_allocations: dict[int, _native.Region] = {}


def space_accessible(space: str, from_spaces: str | Collection[str]) -> bool:
    """Whether code that works in one of `from_spaces`, or in 'any', can use that space."""
    names = {from_spaces} if isinstance(from_spaces, str) else set(from_spaces)
    reached_from = {"cuda_host": {"system"}, "cuda_managed": {"system", "cuda"}}.get(space, set())
    return bool(names & {"any", space, *reached_from})


def alignment() -> int:
    """Of arrays and allocations that the host can reach, in bytes."""
    return _native.ALIGNMENT


def outstanding_allocations() -> int:
    """How many arrays' memory is allocated now, in all spaces. A plan or a block may hold some."""
    return _native.outstanding_allocations()


def raw_malloc(size: int, space: str) -> int:
    region = _native.allocate(size or 1, _creation.checked_space(space))
    _allocations[region.address] = region
    return region.address


def raw_free(ptr: int, space: str = "auto") -> None:
    if _allocations.pop(ptr, None) is None:
        raise ValueError(f"{ptr:#x} is not an address that raw_malloc gave, or it has been freed")


def raw_get_space(ptr: int) -> str:
    return _allocations[ptr].space if ptr in _allocations else _native.space_of(ptr)


def memcpy(dst: Any, src: Any) -> Any:
    """The older name of `copy_array`."""
    return copy_array(dst, src)


def memset(dst: Any, value: int = 0) -> Any:
    """The older name of `memset_array`."""
    return memset_array(dst, value)
