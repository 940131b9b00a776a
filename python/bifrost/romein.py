"""Gridding of visibilities, each with a kernel of its own."""

from typing import Any

from bifrost import _native
from bifrost._arrays import dtype_of, view_of
from bifrost._transfers import output, wrapped
from bifrost.ndarray import empty
from bifrost.unpack import unpack


def _swapped(array: Any, axis: int) -> Any:
    """With a negative axis and the one before it exchanged."""
    order = list(range(array.ndim))
    if array.ndim > -axis:
        order[axis - 1], order[axis] = order[axis], order[axis - 1]
    return array.transpose(*order)


class Romein:
    """Adds each value times conj(kernel[v, u]) to grid[y + v, x + u].

    positions is integer [3, ..., npol, nvis], as x, y and an unused z; kernels is
    [..., npol, nvis, s, s]; the input is [..., npol, nvis]; and the grid is
    [..., npol, ngrid, ngrid]. Without `polmajor`, nvis comes before npol. Cells off the grid are
    dropped, and the grid is not cleared first.
    """

    def __init__(self) -> None:
        self._ngrid: int | None = None

    def init(self, positions: Any, kernels: Any, ngrid: int, polmajor: bool = True) -> None:
        """The arrays are read again by every call. The work is done where the grid is."""
        self.set_positions(positions)
        self.set_kernels(kernels)
        self._ngrid, self._polmajor = ngrid, polmajor

    def set_positions(self, positions: Any) -> None:
        self._positions = wrapped(positions)

    def set_kernels(self, kernels: Any) -> None:
        self._kernels = wrapped(kernels)

    def execute(self, idata: Any, odata: Any) -> Any:
        """As for `unpack`, the real part of a native ci4 is in the low half of its byte."""
        if self._ngrid is None:
            raise _native.Error("the gridder has no kernels yet: call init first")
        values, positions, kernels = wrapped(idata), self._positions, self._kernels
        grid = output(odata)
        if tuple(grid.shape[-2:]) != (self._ngrid, self._ngrid):
            raise _native.Error(f"the grid is {list(grid.shape)}, but ngrid is {self._ngrid}")
        if str(dtype_of(values)) == "ci4":
            values = unpack(values, empty(values.shape, "ci8", values.bf.space))
        if not self._polmajor:
            values, positions = _swapped(values, -1), _swapped(positions, -1)
            kernels = _swapped(kernels, -3)
        _native.romein(view_of(values), view_of(positions), view_of(kernels), view_of(grid))
        return odata
