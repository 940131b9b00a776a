from typing import Any

import numpy as np

from bifrost import _native
from bifrost._arrays import dtype_of
from bifrost._conversion import negate_imaginary
from bifrost._operation import also_as_module, views_of
from bifrost._transfers import output, wrapped


@also_as_module
def unpack(src: Any, dst: Any, align_msb: bool = False) -> Any:
    """Widens packed integers into `dst`, which it returns.

    As in the original, the first value is in the lowest bits of a byte, or the highest if `src` is
    not `native`. So what `quantize` gives must be marked `native=False`. If the two arrays'
    `conjugated` flags differ, the imaginary part is negated.
    """
    source, target = wrapped(src), output(dst)
    if not dtype_of(source).is_signed and target.dtype == np.int8:
        target = target.view(np.uint8)
    _native.unpack(*views_of(source, target), bool(align_msb), source.bf.native)
    if source.bf.conjugated != target.bf.conjugated and dtype_of(target).is_complex:
        negate_imaginary(target)
    return dst
