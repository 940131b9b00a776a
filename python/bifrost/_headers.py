"""Headers on their way into the engine and out again, so that they come back as they were."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from bifrost import _native

Header: TypeAlias = dict[str, Any]
HeaderTransform: TypeAlias = Callable[[Header], Header]

# It carries what the engine's typed header and strict JSON have no place for.
_NOTES = "_python"
_OPTIONAL = ("labels", "scales", "units")


def _is_blank(entries: object) -> bool:
    return entries is None or (
        isinstance(entries, list | tuple) and all(each is None for each in entries)
    )


def _odd_numbers(value: Any, path: list[Any]) -> list[list[Any]]:
    """The paths of the numbers that are not finite, each followed by that number's name."""
    if isinstance(value, np.ndarray | np.floating):
        value = value.tolist()
    if isinstance(value, dict):
        return [
            each for key, item in value.items() for each in _odd_numbers(item, [*path, str(key)])
        ]
    if isinstance(value, list | tuple):
        return [each for i, item in enumerate(value) for each in _odd_numbers(item, [*path, i])]
    return [[*path, str(value)]] if isinstance(value, float) and not math.isfinite(value) else []


def to_engine(header: object, origin: str) -> str:
    """Checks a header, and gives it as JSON. `origin` says where it came from, for errors."""
    if not isinstance(header, dict):
        raise TypeError(f"{origin} must give a header, which is a dictionary, not {header!r}")
    header = {key: value for key, value in header.items() if key != _NOTES}
    if isinstance(time_tag := header.get("time_tag"), float) and time_tag.is_integer():
        header["time_tag"] = int(time_tag)
    notes: dict[str, list[Any]] = {"odd_numbers": _odd_numbers(header, [])}
    if isinstance(tensor := header.get("_tensor"), dict):
        notes["absent"] = [key for key in _OPTIONAL if key not in tensor]
        notes["tensor"] = [
            [key, value]
            for key, value in tensor.items()
            if key not in ("dtype", "shape", *_OPTIONAL)
        ]
        header["_tensor"] = {key: value for key, value in tensor.items() if not _is_blank(value)}
    if any(notes.values()):
        header[_NOTES] = {key: value for key, value in notes.items() if value}
    try:
        return _native.checked_header(header)
    except _native.Error as error:
        raise ValueError(f"the header from {origin}: {error}") from None


def from_engine(header: Header | str | bytes) -> Header:
    result: Header = header if isinstance(header, dict) else json.loads(header)
    notes, tensor = result.pop(_NOTES, {}), result["_tensor"]
    tensor.update(notes.get("tensor", ()))
    for key in notes.get("absent", ()):
        if _is_blank(tensor[key]):
            del tensor[key]
    for *path, last, name in notes.get("odd_numbers", ()):
        holder: Any = result
        try:
            for step in path:
                holder = holder[step]
            holder[last] = float(name) if holder[last] is None else holder[last]
        except (LookupError, TypeError):
            continue
    return result


def for_engine(transform: HeaderTransform) -> _native.HeaderView:
    if isinstance(transform, _native.HeaderView):
        return transform
    origin = f"the view {getattr(transform, '__name__', 'function')}"
    return _native.HeaderView.custom(
        lambda header: json.loads(to_engine(transform(from_engine(header)), origin))
    )
