"""A filter along the first axis of arrays that follow one another."""

from typing import Any

from bifrost import _native
from bifrost._arrays import view_of
from bifrost._operation import views_of
from bifrost._transfers import wrapped


class Fir:
    """y[m] = sum over c of coeffs[c] x[m decim - (ntap - 1) + c].

    So the last coefficient takes the newest sample, the reverse of SciPy's `lfilter`. The past
    starts as zeros and carries from one call to the next.
    """

    def __init__(self) -> None:
        self._plan: _native.Fir | None = None
        self._coeffs: Any = None
        self._decim = 1

    def init(self, coeffs: Any, decim: int = 1, space: str = "cuda") -> None:
        """`coeffs` is real, [ntap] or [ntap, ...]. It is read again by every call.

        The work is done where the output is.
        """
        coeffs = wrapped(coeffs)
        self._plan = _native.Fir(view_of(coeffs), decim)
        self._coeffs, self._decim = coeffs, decim

    def set_coeffs(self, coeffs: Any) -> None:
        """Also forgets the past."""
        self._ready()
        self.init(coeffs, self._decim)

    def reset_state(self) -> None:
        self.set_coeffs(self._coeffs)

    def execute(self, idata: Any, odata: Any) -> Any:
        self._ready()(view_of(self._coeffs), *views_of(idata, odata))
        return odata

    def _ready(self) -> _native.Fir:
        if self._plan is None:
            raise _native.Error("the filter has no coefficients yet: call init first")
        return self._plan
