from collections.abc import Sequence
from typing import Any

from bifrost import _native
from bifrost._operation import also_as_module, views_of


@also_as_module
def transpose(dst: Any, src: Any, axes: Sequence[int] | None = None) -> Any:
    """Copies `src.transpose(axes)` into `dst`, which comes first and is returned."""
    _native.transpose(*views_of(src, dst), [] if axes is None else [int(axis) for axis in axes])
    return dst
