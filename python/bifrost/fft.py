"""Fourier transforms of arrays."""

from typing import Any

from bifrost import _layout, _native
from bifrost._operation import views_of


class Fft:
    """A transform over up to three axes, not normalised. Integers are first scaled to +-1.

    The arrays' types choose between complex to complex, real to complex (always forward) and
    complex to real (always inverse), and the output's chooses the precision.
    """

    workspace_size = 0
    """The engine keeps its own."""

    def __init__(self) -> None:
        self._axes: tuple[int, ...] | None = None
        self._shifts = False
        self._plans: dict[bool, _native.Fft] = {}

    def init(
        self, iarray: Any, oarray: Any, axes: Any = None, apply_fftshift: bool = False
    ) -> None:
        """Plans for arrays like these, by default over all their axes."""
        source, target = views_of(iarray, oarray)
        self._axes = tuple(range(len(source.shape))) if axes is None else _layout.as_lengths(axes)
        self._shifts = bool(apply_fftshift)
        self._plans = {}
        self._plan(source, target, False)

    def _plan(self, source: _native.View, target: _native.View, inverse: bool) -> _native.Fft:
        if self._axes is None:
            raise _native.Error("the transform has no plan yet: call init first")
        inverse = inverse and source.dtype.startswith("c") and target.dtype.startswith("c")
        if inverse not in self._plans:
            self._plans[inverse] = _native.Fft(source, target, self._axes, inverse, self._shifts)
        return self._plans[inverse]

    def execute(self, iarray: Any, oarray: Any, inverse: bool = False) -> Any:
        """Returns `oarray`, and leaves `iarray` as it was."""
        source, target = views_of(iarray, oarray)
        self._plan(source, target, bool(inverse))(source, target)
        return oarray

    def execute_workspace(
        self,
        iarray: Any,
        oarray: Any,
        workspace_ptr: Any,
        workspace_size: int,
        inverse: bool = False,
    ) -> Any:
        """The same as `execute`."""
        return self.execute(iarray, oarray, inverse)
