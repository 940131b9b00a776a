"""Assignment to an array in any space, of anything in any space."""

from typing import Any

import numpy as np

from bifrost import _native
from bifrost._arrays import (
    dtype_of,
    shape_of,
)
from bifrost._conversion import (
    converted,
    holds_packed_bytes,
    holds_tuples,
    negate_imaginary,
    own_type,
)
from bifrost._device_array import DeviceArray
from bifrost._host_array import ndarray
from bifrost._transfers import broadcast, copy_same_type, wrapped
from bifrost.DataType import DataType


def _ready_for(target: Any, value: Any) -> ndarray:
    """`value` in the type of `target`."""
    wanted = own_type(target)
    if isinstance(wanted, DataType) and isinstance(value, int | np.integer):
        return wrapped(np.array(value).astype(target.dtype))
    if target.dtype.names and holds_tuples(value):
        return wrapped(np.array(value, target.dtype))
    source = wrapped(value)
    if source._tags.conjugated and not target._tags.conjugated and dtype_of(source).is_complex:
        source = source.copy()
        source.bf.conjugated = False
        negate_imaginary(source)
    if holds_packed_bytes(source, wanted):
        return source.view(target.dtype)  # type: ignore[no-any-return]
    if own_type(source) == wanted:
        return source
    if target._tags.packed and not source._tags.packed:
        source = broadcast(source, shape_of(target))
    return converted(source, wanted)


def settle(*targets: Any) -> None:
    """Another thread may use an array as soon as it has been filled. A ring sees to that itself."""
    if any(type(a) is DeviceArray and not getattr(a.base, "is_span", False) for a in targets):
        _native.synchronize()


def assign(target: Any, value: Any) -> None:
    """What `target[...] = value` does, in any spaces."""
    copy_same_type(target, _ready_for(target, value))
    settle(target)


def assign_on_host(target: ndarray, key: Any, value: Any) -> None:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, list | np.ndarray | bool) for item in items):
        part = target[key]
        assign(part, value)
        np.ndarray.__setitem__(target, key, part)
    else:
        # With dots, even a single element is a view.
        assign(target[items if any(item is ... for item in items) else (*items, ...)], value)
