"""Arguments and results, which may be nested."""

from collections.abc import Callable
from typing import Any


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same tuples, lists and dictionaries, with `function` of all that they hold."""
    if isinstance(tree, dict):
        return {key: mapped(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [mapped(function, each) for each in tree]
        return getattr(type(tree), "_make", type(tree))(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found
