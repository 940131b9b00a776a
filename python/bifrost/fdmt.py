"""The fast dispersion measure transform of arrays."""

from typing import Any

from bifrost import _native
from bifrost._operation import views_of


class Fdmt:
    """From [..., nchan, ntime] to f32 [..., max_delay, ntime].

    Row r has r samples of delay between the centres of the outer channels, and column t is the
    arrival in the highest. The last r columns of row r are left as they were, or with negative
    delays the first.
    """

    def __init__(self) -> None:
        self._plan: _native.Fdmt | None = None

    def init(
        self,
        nchan: int,
        max_delay: int,
        f0: float,
        df: float,
        exponent: float = -2.0,
        space: str = "cuda",
    ) -> None:
        """Channel c has the centre f0 + c df. The work is done where the arrays are."""
        self._plan = _native.Fdmt(nchan, max_delay, float(f0), float(df), float(exponent))

    def execute(self, idata: Any, odata: Any, negative_delays: bool = False) -> Any:
        if self._plan is None:
            raise _native.Error("the transform has no plan yet: call init first")
        self._plan(*views_of(idata, odata), bool(negative_delays))
        return odata

    def get_workspace_size(self, idata: Any, odata: Any) -> int:
        """0, because the engine keeps its own."""
        return 0

    def execute_workspace(
        self,
        idata: Any,
        odata: Any,
        workspace_ptr: Any,
        workspace_size: int,
        negative_delays: bool = False,
    ) -> Any:
        """The same as `execute`."""
        return self.execute(idata, odata, negative_delays)
