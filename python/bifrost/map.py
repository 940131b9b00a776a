"""Your own C++ statements on every element, compiled for the CPU or the GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bifrost import _layout, _native
from bifrost._arrays import dtype_of, space_of, view_of
from bifrost._transfers import wrapped


def _argument(name: str, value: Any) -> tuple[str, _native.View, _native.Role]:
    if type(value) is int:
        value = (
            np.int32(value)
            if -(2**31) <= value < 2**31
            else np.int64(value)
            if value < 2**63
            else np.uint64(value)
        )
    elif type(value) in (float, complex):
        value = np.float32(value) if type(value) is float else np.complex64(value)
    try:
        array = wrapped(value)
        view = view_of(array)
    except (TypeError, ValueError) as error:
        raise type(error)(f"map: '{name}': {error}") from None
    if dtype_of(array).veclen > 1:
        return name, view, _native.Role.VECTORS
    is_number = array.ndim == 0 and space_of(array) != "cuda" and not isinstance(value, np.ndarray)
    return name, view, _native.Role.NUMBER if is_number else _native.Role.ARRAY


def map(
    func_string: str,
    data: Mapping[str, Any],
    axis_names: Sequence[str] | None = None,
    shape: Any = None,
    func_name: str | None = None,
    extra_code: str | None = None,
    block_shape: Any = None,
    block_axes: Any = None,
) -> None:
    """Runs the statements once for each index of `shape`, in no defined order.

    `data` gives the arrays and numbers by the names that the code knows them by, and the default
    shape is what the arrays broadcast to. A Python float is an f32. The engine chooses its own
    launch, so `block_shape` and `block_axes` have no effect.

        bf.map("c = a + b", data={"c": c, "a": a, "b": b})
        bf.map("c(i, j) = a(i) * b(j)", {"c": c, "a": a, "b": b}, ("i", "j"), c.shape)
    """
    arguments = [_argument(name, value) for name, value in data.items()]
    lengths = None if shape is None else _layout.as_lengths(shape)
    _native.map(
        func_string, arguments, list(axis_names or ()), lengths, func_name or "", extra_code or ""
    )


def clear_map_cache() -> None:
    """Empties the cache of compiled kernels, in memory and on disk."""
    _native.clear_kernel_cache()


def list_map_cache() -> None:
    """Prints what that cache holds."""
    cache = _native.kernel_cache()
    print(
        f"{len(cache['kernels'])} kernels, {cache['nbyte']} bytes, in {cache['folder'] or 'memory'}"
    )
    for kernel in cache["kernels"]:
        print(" ", kernel)


# So that bf.map.map works although this hides its module.
vars(map)["map"] = map
