"""What the functions on arrays share."""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from bifrost import _native
from bifrost._arrays import view_of
from bifrost._transfers import output, wrapped

_Parameters = ParamSpec("_Parameters")


class AlsoModule(Protocol[_Parameters]):
    """A function that hides its module, and so has itself as an attribute."""

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any: ...
    def __getattr__(self, name: str) -> Callable[_Parameters, Any]: ...


def also_as_module(function: Callable[_Parameters, Any]) -> AlsoModule[_Parameters]:
    """Lets `bf.quantize.quantize` work beside `bf.quantize`."""
    setattr(function, function.__name__, function)
    return cast(AlsoModule[_Parameters], function)


def views_of(source: Any, target: Any) -> tuple[_native.View, _native.View]:
    return view_of(wrapped(source)), view_of(output(target))
