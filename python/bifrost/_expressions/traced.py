"""What stands in for an array while a function is traced."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

import bifrost
from bifrost._arrays import named_type
from bifrost._expressions import graph, trees
from bifrost._expressions.graph import Node, Trace, Type
from bifrost._expressions.numbers import PLAIN, Number, fixed
from bifrost._layout import Lengths
from bifrost._numpy_methods import WITHOUT_VALUES, NumpyMethods, name_of

CAPTURED_ARRAY = (
    "a fused function can use only the arrays that are its arguments: make the others outside it, "
    "and pass them in"
)


def checked_type(dtype: Any, subject: str) -> Type:
    result: Type = np.dtype(dtype)
    if not graph.is_arithmetic(result):
        name = bifrost._arrays.known_type(result) if result.names else result
        raise TypeError(f"{subject} cannot work in {name or result}: convert with astype first")
    return result


def type_of(operand: Any) -> Any:
    """A NumPy type; or int, float or complex for a Python number, which follows the arrays."""
    value = operand.sample if isinstance(operand, Number) else operand
    if isinstance(value, Traced | np.generic):
        return value.dtype
    if isinstance(value, np.ndarray) and value.ndim == 0 and not hasattr(value, "_address"):
        return value.dtype
    if isinstance(value, bool):
        return np.dtype(bool)
    if isinstance(value, PLAIN):
        return next(each for each in (int, float, complex) if isinstance(value, each))
    if hasattr(value, "shape") or isinstance(value, list | tuple):
        raise TypeError(CAPTURED_ARRAY)
    raise TypeError(f"{value!r} is neither an array nor a number")


def node_of(operand: Any, dtype: Type) -> Node:
    if isinstance(operand, Traced):
        return graph.cast(operand.node, dtype)
    if isinstance(operand, Number):
        return graph.Scalar(dtype, (), formula=operand.formula)
    type_of(operand)
    return graph.constant(operand, dtype)


def trace_of(operands: Any) -> Trace:
    return next(each.trace for each in trees.leaves(operands) if isinstance(each, Traced | Number))


class Traced(NumpyMethods):
    """Records what is done with it."""

    def __init__(self, trace: Trace, node: Node, base: "Traced | None" = None) -> None:
        self.trace = trace
        self._node: Node | None = node
        self._base = base
        self._is_argument = isinstance(node, graph.Argument)
        # In terms of the trace's `nchange`.
        self.first_change: int | None = None
        self.last_use = 0
        self._views: list[weakref.ref[Traced]] = []
        if base is not None:
            base._views.append(weakref.ref(self))

    @property
    def node(self) -> Node:
        if self._node is None:
            raise TypeError("a fused function cannot use a view of an array that it has changed")
        (self if self._base is None else self._base).last_use = self.trace.nchange
        return self._node

    def _is_number(self) -> bool:
        return self.ndim == 0 and self._base is None and not self._is_argument

    def _view(self, node: Node) -> "Traced":
        return Traced(self.trace, node, self if self._base is None else self._base)

    @property
    def dtype(self) -> Type:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def shape(self) -> Lengths:
        self.trace.fix_shapes()
        return self.node.shape

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<a traced array of {self.dtype} with {self.ndim} axes>"

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if isinstance(dtype, str) and dtype in ("i8", "u8"):
            raise TypeError(
                f"{dtype!r} has 64 bits in NumPy and 8 in Bifrost: say np.int64 or np.int8"
            )
        named = named_type(dtype)
        wanted = checked_type(named.as_numpy_dtype() if named else dtype, "a fused function")
        if self.dtype.names and wanted.kind != "c":
            raise TypeError(f"convert complex integers to a complex type, not to {wanted}")
        if wanted == self.dtype and not copy:
            return self
        return Traced(self.trace, graph.cast(self.node, wanted)).copy()

    def copy(self) -> "Traced":
        checked_type(self.dtype, "a fused function")
        return Traced(self.trace, graph.apply("{0}", self.dtype, self.node))

    def conj(self) -> Any:
        return np.conjugate(self)

    def _part(self, template: str) -> "Traced":
        part = np.empty(0, checked_type(self.dtype, "a fused function")).real.dtype
        return self._view(graph.apply(template, part, self.node))

    @property
    def real(self) -> "Traced":
        return self if self.dtype.kind in "biuf" else self._part("{0}.real")

    @property
    def imag(self) -> "Traced":
        return self._part("{0}.imag" if self.dtype.kind == "c" else "0")

    # Each axis is known by its length.
    def _model(self) -> np.ndarray[Any, Any]:
        lengths = [1 if length == 1 else 2 + axis for axis, length in enumerate(self.node.shape)]
        return np.empty(lengths, np.dtype([]))

    def _like(self, model: np.ndarray[Any, Any]) -> "Traced":
        sources = tuple(None if length == 1 else length - 2 for length in model.shape)
        shape = tuple(1 if axis is None else self.node.shape[axis] for axis in sources)
        return self._view(graph.Rearrange(self.dtype, shape, (self.node,), sources=sources))

    def __getitem__(self, key: Any) -> "Traced":
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, Traced | list | np.ndarray) for item in items):
            raise IndexError(
                "a fused function takes only integers, slices, None and ... as indices"
            )
        if not any(item is ... for item in items):
            part = self[(*items, ...)]
            return part if part.ndim else part.copy()
        if len(items) <= self.ndim + 1 and all(item is ... or _is_whole(item) for item in items):
            return self
        if all(item is None or item is ... or _is_whole(item) for item in items):
            return self._like(self._model()[items])
        return self._view(outside_kernels(lambda a, key: a[key], self, items).node)

    def reshape(self, *shape: Any, order: str = "C") -> "Traced":
        reshaped = outside_kernels(lambda a, shape: a.reshape(*shape, order=order), self, shape)
        return self._view(reshaped.node)

    def ravel(self, order: str = "C") -> "Traced":
        return self.reshape(-1, order=order)

    def __setitem__(self, key: Any, value: Any) -> None:
        items = key if isinstance(key, tuple) else (key,)
        chosen = [i for i, item in enumerate(items) if item is not ... and not _is_whole(item)]
        mask = items[chosen[0]] if len(chosen) == 1 else None
        if isinstance(mask, Traced) and mask.dtype.kind == "b" and not getattr(value, "ndim", 0):
            first = chosen[0]
            if any(item is ... for item in items[:first]):
                first += self.ndim - mask.ndim - (len(items) - 2) - 1
            if mask.node.shape != self.node.shape[first : first + mask.ndim]:
                raise IndexError(f"a mask of the shape {mask.shape} does not fit {self.shape}")
            mask = mask[(..., *[None] * (self.ndim - mask.ndim - first))]
            self.overwrite(Traced(self.trace, node_of(value, self.dtype)), mask)
        elif not chosen:
            self.overwrite(Traced(self.trace, node_of(value, self.dtype)))
        else:
            raise IndexError(
                "in one kernel, only a whole array, or a number under a mask, can be assigned"
            )

    def overwrite(self, value: "Traced", where: Any = True, casting: Any = "unsafe") -> "Traced":
        if self._base is not None:
            raise TypeError("a fused function cannot change an array through a view of it")
        if not np.can_cast(value.dtype, checked_type(self.dtype, "an output"), casting):
            raise TypeError(f"cannot cast {value.dtype} to {self.dtype} by the rule {casting!r}")
        node = graph.cast(value.node, self.dtype)
        if where is not True:
            mask = node_of(where, np.dtype(bool))
            node = graph.apply("{0} ? {1} : {2}", self.dtype, mask, node, self.node)
        if np.broadcast_shapes(node.shape, self.node.shape) != self.node.shape:
            raise ValueError(f"the output has the shape {self.node.shape}, not {node.shape}")
        self._node = graph.Apply(self.dtype, self.node.shape, (node,), template="{0}")
        self.trace.nchange += 1
        self.first_change = self.first_change or self.trace.nchange
        for reference in self._views:
            if (view := reference()) is not None:
                view._node = None
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc is np.matmul:
            return outside_kernels(ufunc, *inputs, **kwargs)
        return bifrost._expressions.ufuncs.record(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in WITHOUT_VALUES:
            return WITHOUT_VALUES[function](*args, **kwargs)
        if (own := bifrost._expressions.functions.FUSABLE.get(function)) is not None:
            out = kwargs.get("out")
            result = own(*args, **{key: each for key, each in kwargs.items() if key != "out"})
            return result if out is None else out.overwrite(result, casting="same_kind")
        if function in (np.flip, np.broadcast_to) and args:
            return self._view(outside_kernels(function, *args, **kwargs).node)
        if function in bifrost._device_functions.ON_DEVICE:
            return outside_kernels(function, *args, **kwargs)
        raise TypeError(f"{name_of(function)} cannot be part of a fused function")

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "an array has no values while its function is traced: use np.where in place of 'if', "
            "and NumPy's functions in place of those of Python and of other libraries"
        )

    __array__ = __bool__ = __complex__ = __float__ = __int__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"an array in a fused function has no attribute '{name}'")


def _is_whole(item: Any) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def outside_kernels(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Records a call that takes arrays in memory, and makes new ones or views."""
    if kwargs.get("out") is not None:
        raise TypeError(f"in a fused function, {function.__name__} cannot take out")
    trace = trace_of((args, kwargs))
    trace.fix_shapes()
    nodes: list[Node] = []

    # What fills its place, given the arguments of a call and the arrays of the nodes.
    def filler(value: Any) -> Callable[[Any, Any], Any]:
        if isinstance(value, Traced):
            nodes.append(value.node)
            position = len(nodes) - 1
            return lambda _, arrays: arrays[position]
        if isinstance(value, Number) and isinstance(value.sample, float | complex | np.inexact):
            formula = value.formula
            return lambda given, _: formula(given)
        if isinstance(value, np.ndarray):
            type_of(value)
        if isinstance(value, slice):
            value = slice(fixed(value.start), fixed(value.stop), fixed(value.step))
        plain = fixed(value)
        return lambda *_: plain

    fillers = trees.mapped(filler, (args, kwargs))

    def run(given: Sequence[Any], *arrays: Any, called: Any = function) -> Any:
        positional, named = trees.mapped(lambda fill: fill(given, arrays), fillers)
        return called(*positional, **named)

    zeros = (bifrost._operands.zeros(each.shape, each.dtype, trace.space) for each in nodes)
    # A user's code may not be fit for zeros.
    sample = run(trace.arguments, *zeros, called=getattr(function, "_results_for", function))
    if not isinstance(sample, tuple):
        return Traced(trace, graph.Call(sample.dtype, sample.shape, tuple(nodes), function=run))
    whole = graph.Call(np.dtype(object), (), tuple(nodes), function=run)

    def part(i: int) -> Node:
        return graph.Call(
            sample[i].dtype, sample[i].shape, (whole,), function=lambda _, all: all[i]
        )

    return tuple(Traced(trace, part(i)) for i in range(len(sample)))
