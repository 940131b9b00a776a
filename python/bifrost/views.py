"""Views change the header through which a stream is read. They move no data, and have no thread."""

from typing import Any

from bifrost import _registry
from bifrost._block import BlockView
from bifrost._headers import HeaderTransform

__all__ = ["custom"]


def custom(block: Any, hdr_transform: HeaderTransform) -> BlockView:
    """Any function from header to header."""
    return BlockView(block, hdr_transform)


_registry.add_views(globals())
