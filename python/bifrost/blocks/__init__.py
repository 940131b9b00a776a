"""Every block of the engine, as a function and as a class, and blocks made of your functions."""

from bifrost import _registry
from bifrost._function_blocks import sink, source, transform
from bifrost.blocks import dada_file

__all__ = ["dada_file", "sink", "source", "transform"]

_registry.add_blocks(globals())
