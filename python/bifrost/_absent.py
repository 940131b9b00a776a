"""Says why a module of the original is not here."""

import sys
from importlib.abc import MetaPathFinder

_LEGACY = "the legacy layer is left out: use bifrost.pipeline and bifrost.sigproc2"
_REASONS = {
    "bifrost.block": _LEGACY,
    "bifrost.header_standard": _LEGACY,
    "bifrost.sigproc": _LEGACY,
    "bifrost.rdma": "there is no RDMA transport",
}


class _Explainer(MetaPathFinder):
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname in _REASONS:
            raise ImportError(f"there is no {fullname}: {_REASONS[fullname]}", name=fullname)


def explain_on_import() -> None:
    sys.meta_path.append(_Explainer())
