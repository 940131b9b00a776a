"""A chainer's `blocks` and `views`. The stub of this module lists their members."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any


class _Members:
    def __init__(self, module: ModuleType, chain: Callable[[Any], Callable[..., Any]]) -> None:
        self._module, self._chain = module, chain

    def __getattr__(self, name: str) -> Callable[..., Any]:
        member = getattr(self._module, name)
        chained = functools.wraps(member, updated=())(self._chain(member))
        if not starts_a_chain(member):
            full = inspect.signature(member)
            vars(chained)["__signature__"] = full.replace(
                parameters=list(full.parameters.values())[1:]
            )
        return chained

    def __dir__(self) -> list[str]:
        return list(self._module.__all__)


ChainedBlocks = ChainedViews = _Members


def starts_a_chain(function: Any) -> bool:
    from bifrost import blocks, pipeline

    if isinstance(function, type):
        return (
            issubclass(function, pipeline.SourceBlock)
            or getattr(function, "_kind", {}).get("kind") == "source"
        )
    return function is blocks.source or getattr(function, "is_source", False)
