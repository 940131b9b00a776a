from typing import Any

from bifrost import _native
from bifrost._operation import also_as_module, views_of


@also_as_module
def reduce(idata: Any, odata: Any, op: str = "sum") -> Any:
    """Combines neighbours along the one axis that is shorter in `odata`, which it returns.

    `op` is sum, mean, min, max or stderr (the sum over the root of the count), and with pwr in
    front it acts on the squared magnitudes.
    """
    source, target = views_of(idata, odata)
    long, short = source.shape, target.shape
    axes = [
        axis for axis, pair in enumerate(zip(long, short, strict=False)) if pair[0] != pair[1]
    ] or [0]
    axis = axes[0]
    if (
        len(long) != len(short)
        or len(axes) > 1
        or not long
        or not short[axis]
        or long[axis] % short[axis]
    ):
        raise _native.Error(
            f"cannot reduce {long} to {short}: exactly one axis may shrink, by a whole factor"
        )
    _native.reduce(source, target, axis, long[axis] // short[axis], op)
    return odata
