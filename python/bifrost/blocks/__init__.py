"""Every block of the engine, as a function and as a class, and blocks made of your functions."""

import sys
from typing import NoReturn

from bifrost import _registry
from bifrost._function_blocks import sink, source, transform
from bifrost.blocks import dada_file

__all__ = ["dada_file", "sink", "source", "transform"]

_registry.add_blocks(globals())


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"there is no block '{name}': `bifrost blocks` lists those of the engine",
        name=name,
        obj=sys.modules[__name__],
    )
