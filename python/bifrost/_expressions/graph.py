"""What a traced function computes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bifrost._layout import Lengths

Type: TypeAlias = np.dtype[Any]
# Something that is worked out on the host from the arrays and numbers of a call.
Formula: TypeAlias = Callable[[Sequence[Any]], Any]

# The work on a graph recurses, so a longer chain is cut.
_DEEPEST = 64


@dataclass(eq=False)
class Node:
    dtype: Type
    shape: Lengths
    args: tuple["Node", ...] = ()
    is_stored: bool = field(default=False, kw_only=True)
    """Whether what uses it must read it from memory."""

    def __post_init__(self) -> None:
        inner = [arg for arg in self.args if not arg.is_stored]
        self.depth: int = 1 + max((arg.depth for arg in inner), default=0)
        self.reduces: bool = isinstance(self, Reduce) or any(arg.reduces for arg in inner)
        self.is_stored |= self.depth > _DEEPEST


@dataclass(eq=False, kw_only=True)
class Argument(Node):
    position: int
    is_stored: bool = True


@dataclass(eq=False, kw_only=True)
class Scalar(Node):
    formula: Formula


@dataclass(eq=False, kw_only=True)
class Apply(Node):
    """C++ for each element, with {0} for the first argument. Those are broadcast."""

    template: str


@dataclass(eq=False, kw_only=True)
class Reduce(Node):
    """The axes stay, with a length of 1."""

    operation: str
    axes: Lengths


@dataclass(eq=False, kw_only=True)
class Rearrange(Node):
    sources: tuple[int | None, ...]
    """The argument's axis that each axis is, unless its length is 1."""


@dataclass(eq=False, kw_only=True)
class Call(Node):
    """What no kernel of ours can hold, such as an FFT."""

    function: Callable[..., Any]
    """It takes the arguments of the call, and then the nodes' arrays."""
    is_stored: bool = True


class Trace:
    """What one run of a function took for granted.

    It holds for other calls whose axes are equal where these are, and have lengths of 0 and 1
    where these do, as long as each guard gives what it gave here.
    """

    def __init__(self, arguments: Sequence[Any], space: str) -> None:
        self.space = space
        self.guards: list[tuple[Formula, Any]] = []
        self.axes_by_length = {
            length: (position, axis)
            for position, each in enumerate(arguments)
            for axis, length in enumerate(getattr(each, "shape", ()))
        }
        self.arguments = arguments
        self.nchange = 0
        """How often an array has been changed in place."""
        self._has_fixed_shapes = False

    def fixed(self, formula: Formula) -> Any:
        """Its value, which other calls must then share."""
        value = formula(self.arguments)
        self.guards.append((formula, value))
        return value

    def fix_shapes(self) -> None:
        if not self._has_fixed_shapes:
            self._has_fixed_shapes = True
            self.fixed(self.lengths(tuple(self.axes_by_length)))

    def lengths(self, shape: Lengths) -> Callable[[Sequence[Any]], Lengths]:
        """What a shape of this call is in any other."""
        sources = [self.axes_by_length.get(length) for length in shape]
        return lambda arguments: tuple(
            length if source is None else arguments[source[0]].shape[source[1]]
            for length, source in zip(shape, sources, strict=True)
        )

    def count(self, shape: Lengths) -> Formula:
        lengths = self.lengths(shape)
        return lambda arguments: math.prod(lengths(arguments))


def is_arithmetic(dtype: Type) -> bool:
    return dtype.kind in "biu" or dtype.name in ("float32", "float64", "complex64", "complex128")


def type_in_code(dtype: Type) -> str:
    if dtype.kind == "c":
        return f"Complex<{'float' if dtype.itemsize == 8 else 'double'}>"
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "uint8_t" if dtype.kind == "b" else f"{dtype.name}_t"


def as_scalar(value: Any, dtype: Type) -> Any:
    """With the errors of NumPy 2, under any version."""
    if type(value) is int and dtype.kind in "iu":
        if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise OverflowError(f"the integer {value} is out of bounds for {dtype}")
        return dtype.type(value)
    return np.asarray(value).astype(dtype)[()]


def _spelling(value: float) -> str:
    if math.isfinite(value):
        return value.hex()
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def constant(value: Any, dtype: Type) -> Node:
    number = as_scalar(value, dtype)
    if dtype.kind in "biu":
        text = f"{int(number) % 2**64}ULL"
    else:
        parts = (number.real, number.imag) if dtype.kind == "c" else (number,)
        text = ", ".join(_spelling(float(part)) for part in parts)
    return Apply(dtype, (), template=f"{type_in_code(dtype)}({text})")


def apply(template: str, dtype: Any, *args: Node) -> Node:
    shape = np.broadcast_shapes(*(arg.shape for arg in args))
    return Apply(np.dtype(dtype), shape, args, template=template)


def cast(node: Node, dtype: Any) -> Node:
    dtype = np.dtype(dtype)
    if dtype == node.dtype:
        return node
    if dtype.kind == "b":
        return apply("{0} != 0", dtype, node)
    is_complex = node.dtype.kind == "c" or node.dtype.names is not None
    return apply("{0}.real" if is_complex and dtype.kind != "c" else "{0}", dtype, node)
