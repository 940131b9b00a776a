"""The kernels and calls that compute a graph, in order."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bifrost import _native, _operands
from bifrost._arrays import address_of, view_of
from bifrost._expressions import graph, kernel
from bifrost._expressions.graph import Node, Trace
from bifrost._expressions.kernel import Domain, Kernel, Places

Memory = dict[Node, Any]


def _nearest_reductions(
    root: Node, is_in_memory: Callable[[Node], bool]
) -> Iterator[tuple[graph.Reduce, Places]]:
    waiting = [(root, kernel.placed_along(root, range(len(root.shape))))]
    seen = set(waiting)
    for node, places in waiting:
        if isinstance(node, graph.Reduce):
            yield node, places
            continue
        for each in kernel.placed_args(node, places):
            if each[0].reduces and not is_in_memory(each[0]) and each not in seen:
                seen.add(each)
                waiting.append(each)


def _domain_for(node: Node, is_in_memory: Callable[[Node], bool]) -> tuple[Domain, Places]:
    """That of its latest reduction, if it has a value for each of its rows or of its elements."""
    lengths = kernel.long_lengths(node)
    every_axis = tuple(range(len(lengths)))
    reductions = _nearest_reductions(node, is_in_memory)
    for reduction, places in sorted(reductions, key=lambda each: -each[0].depth):
        domain = kernel.domain_of(reduction)
        if lengths == domain.lengths and kernel.used_axes(places) == domain.kept:
            return domain, kernel.placed_along(node, every_axis)
        if kernel.used_axes(places) == every_axis:
            return domain, kernel.placed_along(node, domain.kept)
    return Domain(lengths), kernel.placed_along(node, every_axis)


def _stored_nodes(wanted: Sequence[Node]) -> Iterator[Node]:
    """Each after those that it is made from."""
    seen: set[Node] = set()
    waiting = [(node, False) for node in wanted]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready and node.is_stored:
            yield node
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((arg, False) for arg in node.args)]


def _walk_of(array: Any, places: Places) -> Any:
    steps = {(place, step) for place, step in zip(places, array.strides, strict=True) if place >= 0}
    return address_of(array), array.itemsize, steps


class _KernelStep:
    def __init__(self, trace: Trace, source: Kernel, name: str) -> None:
        self.inputs = source.inputs
        self.outputs = source.outputs
        self.needs = [node for node, _ in source.inputs]
        self.reduces = source.domain.reduced is not None
        self._space = trace.space
        self._scalars = source.scalars
        self._lengths = trace.lengths(source.domain.lengths or (1,))
        self._shapes = [trace.lengths(node.shape) for node, _ in source.outputs]
        self._run = source.compiled(name, trace.space == "system" or not _native.gpu_count())

    def can_write_into(self, target: Any, places: Places, memory: Memory) -> bool:
        """Whether it then overwrites nothing that is yet to be read."""
        return all(
            not _operands.overlap(target, memory[node])
            or (not self.reduces and _walk_of(target, places) == _walk_of(memory[node], own))
            for node, own in self.inputs
        )

    def __call__(self, given: Sequence[Any], memory: Memory, targets: Memory) -> None:
        lengths = self._lengths(given)
        rank, role = len(lengths), _native.Role
        values = [
            (view_of(memory[node]).placed(places, rank, False), role.ARRAY)
            for node, places in self.inputs
        ]
        for each in self._scalars:
            number = np.asarray(graph.as_scalar(each.formula(given), each.dtype))
            values.append((view_of(number), role.NUMBER))
        for (node, places), shape in zip(self.outputs, self._shapes, strict=True):
            result = targets.get(node)
            if result is None or not self.can_write_into(result, places, memory):
                result = _operands.empty(shape(given), node.dtype, self._space)
            memory[node] = result
            values.append((view_of(result).placed(places, rank, True), role.ARRAY))
        self._run(values, lengths)


class _CallStep:
    def __init__(self, node: graph.Call) -> None:
        self.needs = list(node.args)
        self._node = node

    def __call__(self, given: Sequence[Any], memory: Memory, targets: Memory) -> None:
        result = self._node.function(given, *(memory[each] for each in self.needs))
        memory[self._node] = np.asarray(result) if isinstance(result, np.generic) else result


class _ViewStep:
    def __init__(self, node: graph.Rearrange) -> None:
        self.needs = list(node.args)
        self._node = node
        sources = [each for each in node.sources if each is not None]
        self._order = [sorted(sources).index(each) for each in sources]
        self._spread = (*(None if each is None else slice(None) for each in node.sources), ...)

    def __call__(self, given: Sequence[Any], memory: Memory, targets: Memory) -> None:
        memory[self._node] = memory[self.needs[0]].squeeze().transpose(self._order)[self._spread]


class Program:
    def __init__(
        self, trace: Trace, arguments: Sequence[Node], wanted: list[Node], name: str
    ) -> None:
        self._arguments = [each for each in arguments if isinstance(each, graph.Argument)]
        self._steps: list[_KernelStep | _CallStep | _ViewStep] = []
        self._made: set[Node] = set(arguments)
        self._name = name
        # One by one, so that a long loop in the function does not become a deep recursion here.
        for node in _stored_nodes(wanted):
            self._make(trace, [node])
        self._make(trace, wanted)
        last_uses = {node: i for i, step in enumerate(self._steps) for node in step.needs}
        self._spent = [
            [node for node, last in last_uses.items() if last == i and node not in wanted]
            for i in range(len(self._steps))
        ]

    @property
    def nkernel(self) -> int:
        return sum(isinstance(step, _KernelStep) for step in self._steps)

    def _is_in_memory(self, node: Node) -> bool:
        return node.is_stored or node in self._made

    def _make(self, trace: Trace, nodes: Sequence[Node]) -> None:
        if views := [each for each in nodes if isinstance(each, graph.Rearrange)]:
            self._make(trace, [each.args[0] if each in views else each for each in nodes])
            self._steps += [
                _ViewStep(each) for each in dict.fromkeys(views) if each not in self._made
            ]
            self._made.update(views)
            return
        groups: dict[Domain, list[tuple[Node, Places]]] = {}
        for node in dict.fromkeys(nodes):
            if node in self._made:
                continue
            if isinstance(node, graph.Call):
                self._make(trace, node.args)
                self._steps.append(_CallStep(node))
                self._made.add(node)
            else:
                domain, places = _domain_for(node, self._is_in_memory)
                groups.setdefault(domain, []).append((node, places))
        # What only has a value for each element can go along with a reduction of those.
        for domain in list(groups):
            if domain.reduced is not None:
                groups[domain] += groups.pop(Domain(domain.lengths), [])
        for domain, outputs in groups.items():
            self._make_together(trace, domain, outputs)

    def _make_together(
        self, trace: Trace, domain: Domain, outputs: list[tuple[Node, Places]]
    ) -> None:
        while outputs := [each for each in outputs if each[0] not in self._made]:
            source = Kernel(domain, outputs, self._is_in_memory)
            if missing := [node for node, _ in source.inputs if node not in self._made]:
                self._make(trace, missing)
            elif not source.is_too_large():
                self._steps.append(_KernelStep(trace, source, self._name))
                self._made.update(node for node, _ in outputs)
            elif len(outputs) > 1:
                self._make_together(trace, domain, outputs[: len(outputs) // 2])
            else:
                self._make(trace, [source.largest_part()])

    def __call__(self, given: Sequence[Any], targets: Memory) -> Memory:
        """The wanted nodes' arrays. Those that have targets may have gone straight into them."""
        memory: Memory = {each: given[each.position] for each in self._arguments}
        for step, spent in zip(self._steps, self._spent, strict=True):
            step(given, memory, targets if step is self._steps[-1] else {})
            for node in spent:
                del memory[node]
        return memory
