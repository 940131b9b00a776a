"""Empty functions, for programs that call them. Nothing is recorded or sent."""

from typing import TypeVar

_Function = TypeVar("_Function")


def track_module() -> None:
    pass


def track_script() -> None:
    pass


def track_function(function: _Function) -> _Function:
    return function


track_function_timed = track_method = track_method_timed = track_function


def is_active() -> bool:
    return False


def enable() -> None:
    pass


def disable() -> None:
    pass
