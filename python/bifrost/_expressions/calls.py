"""Calls of a function of arrays, each through the program that its trace gave."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from bifrost import _operands
from bifrost._assignment import settle
from bifrost._expressions import graph, trees
from bifrost._expressions.graph import Trace
from bifrost._expressions.numbers import Number
from bifrost._expressions.program import Program
from bifrost._expressions.traced import Traced, checked_type
from bifrost._host_array import ndarray
from bifrost._transfers import wrapped

_MOST_SIGNATURES = 2048
_MOST_PLANS_EACH = 32
_UNCHANGING = (type(None), type(...), bool, str, type, np.dtype, np.ufunc)


class _Position(int):
    """Stands for an array or a number among the arguments."""


class _Arguments:
    """Those of one call, with the arrays and numbers taken out."""

    def __init__(self, name: str, args: Any, kwargs: Any) -> None:

        self.originals: list[Any] = []
        self.signature: list[Any] = [*kwargs]
        self._name = name
        self._lengths = {0: 0, 1: 1}
        self.args = self._taken(tuple(args))
        self.kwargs = {key: self._taken(value) for key, value in kwargs.items()}
        arrays = [each for each in self.originals if isinstance(each, np.ndarray)]
        self.space = _operands.only_space(name, arrays)
        self.given = [
            _operands.bare(each, self.space) if isinstance(each, np.ndarray) else each
            for each in self.originals
        ]
        self.has_ours = any(isinstance(each, ndarray) for each in arrays)

    def _taken(self, value: Any) -> Any:
        if isinstance(value, tuple):
            self.signature.append(("tuple", type(value), len(value)))
            return getattr(type(value), "_make", tuple)(self._taken(each) for each in value)
        if isinstance(value, _UNCHANGING):
            self.signature.append(("is", type(value), value))
            return value
        if isinstance(value, int | float | complex | np.generic):
            self.signature.append(type(value))
            return self._add(value)
        for position, each in enumerate(self.originals):
            if each is value:
                self.signature.append(("same", position))
                return _Position(position)
        array = _operands.as_operand(self._name, value)
        # Lengths count only in which of them are equal.
        lengths = (self._lengths.setdefault(each, len(self._lengths)) for each in array.shape)
        self.signature.append((array.dtype, _operands.is_conjugated(array), *lengths))
        return self._add(array)

    def _add(self, original: Any) -> _Position:
        self.originals.append(original)
        return _Position(len(self.originals) - 1)


def _comparable(value: Any) -> Any:
    """So that NaN equals NaN, and 0.0 does not equal -0.0."""
    return repr(value) if isinstance(value, float | complex | np.inexact) else value


def _conjugated_if_flagged(node: graph.Node, array: Any) -> graph.Node:
    if not _operands.is_conjugated(array):
        return node
    return graph.apply("{0}.conj()", checked_type(node.dtype, "a lazy conjugate"), node)


def _stand_in(trace: Trace, position: int, original: Any) -> tuple[Any, graph.Node | None]:
    if not isinstance(original, np.ndarray):
        return Number(trace, lambda given: given[position]), None
    node = graph.Argument(trace.arguments[position].dtype, original.shape, position=position)
    return Traced(trace, _conjugated_if_flagged(node, original)), node


class Plan:
    """What a function does with arguments like some."""

    def __init__(self, function: Callable[..., Any], name: str, arguments: _Arguments) -> None:
        trace = Trace(arguments.given, arguments.space)
        pairs = [_stand_in(trace, *each) for each in enumerate(arguments.originals)]
        stand_ins = [each for each, _ in pairs]
        before = {i: each.node for i, each in enumerate(stand_ins) if isinstance(each, Traced)}
        args, kwargs = trees.mapped(
            lambda each: stand_ins[each] if isinstance(each, _Position) else each,
            (arguments.args, arguments.kwargs),
        )
        returned = function(*args, **kwargs)
        changed = {i: time for i in before if (time := stand_ins[i].first_change) is not None}
        self._must_not_overlap = [
            (i, other)
            for i, time in changed.items()
            for other in before
            if other != i and (other in changed or stand_ins[other].last_use >= time)
        ]
        self._name = name

        def recorded(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                raise TypeError(f"{name} returns an array that does not come from its arguments")
            for position in before:
                if value is stand_ins[position]:
                    return _Position(position)
            return value.node if isinstance(value, Traced) else value

        self._returned = trees.mapped(recorded, returned)
        self._changes = {
            position: _conjugated_if_flagged(
                stand_ins[position].node, arguments.originals[position]
            )
            for position, node in before.items()
            if stand_ins[position].node is not node
        }
        self._results = [
            each for each in trees.leaves(self._returned) if isinstance(each, graph.Node)
        ]
        nodes = [node for _, node in pairs if node is not None]
        self.program = Program(trace, nodes, [*self._results, *self._changes.values()], name)
        self._guards = [(formula, _comparable(value)) for formula, value in trace.guards]
        # The formulas keep the trace, which must not keep the arrays.
        trace.arguments = ()

    def fits(self, arguments: _Arguments) -> bool:
        return all(
            _comparable(formula(arguments.given)) == value for formula, value in self._guards
        )

    def run(self, arguments: _Arguments) -> Any:
        given, originals = arguments.given, arguments.originals
        for position in self._changes:
            if not originals[position].flags.writeable:
                raise ValueError("an array that would be changed is read-only")
        if any(_operands.overlap(given[i], given[k]) for i, k in self._must_not_overlap):
            raise ValueError(
                f"{self._name} changes an array that overlaps another that it then uses"
            )
        targets = {node: given[position] for position, node in self._changes.items()}
        memory = self.program(given, targets if len(targets) == 1 else {})
        for position, node in self._changes.items():
            if memory[node] is not given[position]:
                given[position][...] = memory[node]
            if not originals[position].dtype.isnative:
                originals[position][...] = given[position]

        settle(*targets.values(), *(memory[each] for each in self._results))

        def result(value: Any) -> Any:
            if isinstance(value, _Position):
                return originals[value]
            if isinstance(value, Number):
                return value.formula(given)
            if not isinstance(value, graph.Node):
                return value
            array = memory[value]
            if arguments.space == "system" and array.ndim == 0:
                return array[()]
            if hasattr(array, "_address") and array.ndim == 0:
                return array._as_number()
            return wrapped(array) if arguments.has_ours else array

        return trees.mapped(result, self._returned)


_plans: dict[Any, list[Plan]] = {}
_lock = threading.Lock()


def _plan(function: Callable[..., Any], name: str, arguments: _Arguments) -> Plan:
    key = (function, arguments.space, *arguments.signature)
    for plan in _plans.get(key, ()):
        if plan.fits(arguments):
            return plan
    plan = Plan(function, name, arguments)
    with _lock:
        _plans[key] = [plan, *_plans.pop(key, [])][:_MOST_PLANS_EACH]
        if len(_plans) > _MOST_SIGNATURES:
            del _plans[next(iter(_plans))]
    return plan


def is_tracing(*trees_of_arguments: Any) -> bool:
    return any(isinstance(each, Traced | Number) for each in trees.leaves(trees_of_arguments))


def plan_for(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Plan:
    return _plan(function, name, _Arguments(name, args, kwargs))


def call(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """`name` is for errors and for lists of the kernel cache."""
    if is_tracing([each for each in (*args, *kwargs.values()) if not isinstance(each, list)]):
        return function(*args, **kwargs)
    arguments = _Arguments(name, args, kwargs)
    with _operands.on_gpu_of(arguments.given):
        return _plan(function, name, arguments).run(arguments)
