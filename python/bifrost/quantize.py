from typing import Any

from bifrost import _native
from bifrost._operation import also_as_module, views_of


@also_as_module
def quantize(src: Any, dst: Any, scale: float = 1.0) -> Any:
    """Scales, clips symmetrically, and rounds half to even into `dst`, which it returns."""
    _native.quantize(*views_of(src, dst), float(scale))
    return dst
