"""One kernel, which computes some nodes from those that are in memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from bifrost import _native
from bifrost._expressions import graph
from bifrost._expressions.graph import Node, Type
from bifrost._layout import Lengths
from bifrost.DataType import DataType

# For each axis of a node, the kernel's axis that it runs along; or -1 if its length is 1.
Places: TypeAlias = tuple[int, ...]

_COSTLY = re.compile(r"\b(a?(sin|cos|tan)h?|exp|log|pow|arc|hypot)\w*\(")
_STATE_NBYTE = {"argmin": 32, "argmax": 32}


class Domain(NamedTuple):
    """The axes that a kernel runs over, none of length 1."""

    lengths: Lengths
    reduced: Lengths | None = None
    """Nothing for a kernel with no reduction."""

    @property
    def kept(self) -> Lengths:
        return tuple(axis for axis in range(len(self.lengths)) if axis not in (self.reduced or ()))


def long_lengths(node: Node) -> Lengths:
    return tuple(length for length in node.shape if length != 1)


def placed_along(node: Node, axes: Sequence[int]) -> Places:
    remaining = iter(axes)
    return tuple(-1 if length == 1 else next(remaining) for length in node.shape)


def used_axes(places: Places) -> Lengths:
    return tuple(place for place in places if place >= 0)


def domain_of(node: graph.Reduce) -> Domain:
    source = node.args[0]
    places = placed_along(source, range(len(source.shape)))
    return Domain(long_lengths(source), used_axes(tuple(places[axis] for axis in node.axes)))


def placed_args(node: Node, places: Places) -> Iterator[tuple[Node, Places]]:
    """Of a node that does not reduce."""
    for arg in node.args:
        if isinstance(node, graph.Rearrange):
            by_source = dict(zip(node.sources, places, strict=True))
            yield arg, tuple(by_source.get(axis, -1) for axis in range(len(arg.shape)))
        else:
            both = zip(arg.shape, places[len(places) - len(arg.shape) :], strict=True)
            yield arg, tuple(-1 if length == 1 else place for length, place in both)


@dataclass(eq=False)
class _Value:
    """A node as the kernel sees it. Equal ones are one."""

    node: Node
    name: str
    args: tuple["_Value", ...]
    is_row: bool
    """Whether it is the same all along the reduced axes."""
    stage: int = 0
    """How many passes over those axes must come before it."""
    places: Places | None = None
    """Of one that is read from memory."""
    is_costly: bool = False
    needs: frozenset["_Value"] = frozenset()
    """The arrays, numbers and reductions that it is made from."""

    @property
    def is_total(self) -> bool:
        return isinstance(self.node, graph.Reduce) and self.places is None


@dataclass
class _Block:
    lines: list[str] = field(default_factory=list)
    known: set[_Value] = field(default_factory=set)

    def declare(self, value: _Value, text: str) -> None:
        self.lines.append(f"const {graph.type_in_code(value.node.dtype)} {value.name} = {text};")
        self.known.add(value)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def _fit(needs: frozenset[_Value], noutput: int) -> bool:
    narray = sum(each.places is not None for each in needs)
    nnumber = sum(isinstance(each.node, graph.Scalar) for each in needs)
    nbyte_by_stage: dict[int, int] = {}
    for each in needs:
        if each.is_total:
            nbyte = _STATE_NBYTE.get(getattr(each.node, "operation", ""), 16)
            nbyte_by_stage[each.stage] = nbyte_by_stage.get(each.stage, 0) + nbyte
    return (
        narray + noutput <= _native.MOST_ARRAYS
        and nnumber <= _native.MOST_NUMBERS
        and max(nbyte_by_stage.values(), default=0) <= _native.MOST_STATE_NBYTE
    )


def _type_name(dtype: Type) -> str:
    return str(DataType(dtype))


class Kernel:
    def __init__(
        self,
        domain: Domain,
        outputs: Sequence[tuple[Node, Places]],
        is_in_memory: Callable[[Node], bool],
    ) -> None:
        self.domain = domain
        self.outputs = outputs
        self._kept = set(domain.kept)
        self._is_in_memory = is_in_memory
        self._by_place: dict[tuple[Node, Places], _Value] = {}
        self._by_meaning: dict[Any, _Value] = {}
        self._results = [self._computed(node, places) for node, places in outputs]
        values = self._by_meaning.values()
        self._arrays = [each for each in values if each.places is not None]
        self._numbers = [each for each in values if isinstance(each.node, graph.Scalar)]
        self.inputs = [(each.node, each.places or ()) for each in self._arrays]
        self.scalars = [each.node for each in self._numbers if isinstance(each.node, graph.Scalar)]

    def is_too_large(self) -> bool:
        return not _fit(
            frozenset().union(*(each.needs for each in self._results)), len(self.outputs)
        )

    def largest_part(self) -> Node:
        """What is best made by a kernel of its own, if this one is too large."""
        parts = (each for each in self._by_meaning.values() if each.args and _fit(each.needs, 1))
        return max(parts, key=lambda each: len(each.needs)).node

    def _add(self, meaning: Any, node: Node, args: Sequence[_Value] = (), **facts: Any) -> _Value:
        key = (meaning, node.dtype, *args)
        if key not in self._by_meaning:
            value = _Value(node, f"v{len(self._by_meaning)}", tuple(args), **facts)
            value.needs = frozenset().union(*(arg.needs for arg in args))
            if not isinstance(node, graph.Apply) or value.places is not None:
                value.needs |= {value}
            self._by_meaning[key] = value
        return self._by_meaning[key]

    def _value(self, node: Node, places: Places) -> _Value:
        if (node, places) not in self._by_place:
            if self._is_in_memory(node) or self._is_better_apart(node, places):
                is_row = set(used_axes(places)) <= self._kept
                value = self._add((node, places), node, is_row=is_row, places=places)
            else:
                value = self._computed(node, places)
            self._by_place[node, places] = value
        return self._by_place[node, places]

    def _is_better_apart(self, node: Node, places: Places) -> bool:
        if isinstance(node, graph.Reduce):
            return domain_of(node) != self.domain or used_axes(places) != self.domain.kept
        # It would be worked out again for each place that it is broadcast to.
        is_repeated = not self._kept <= set(places)
        return node.reduces and is_repeated and not isinstance(node, graph.Rearrange)

    def _computed(self, node: Node, places: Places) -> _Value:
        if isinstance(node, graph.Scalar):
            return self._add(node.formula, node, is_row=True)
        if isinstance(node, graph.Reduce):
            every_axis = range(len(self.domain.lengths))
            term = self._value(node.args[0], placed_along(node.args[0], every_axis))
            return self._add(node.operation, node, [term], is_row=True, stage=term.stage + 1)
        args = [self._value(*each) for each in placed_args(node, places)]
        if not isinstance(node, graph.Apply) or (
            node.template == "{0}" and node.dtype == node.args[0].dtype
        ):
            return args[0]
        return self._add(
            node.template,
            node,
            args,
            is_row=all(arg.is_row for arg in args),
            stage=max((arg.stage for arg in args), default=0),
            is_costly=bool(_COSTLY.search(node.template))
            or any(arg.is_costly and not arg.is_row for arg in args),
        )

    def compiled(self, name: str, for_cpu: bool) -> Callable[[list[Any], Lengths], None]:
        """Takes the inputs, the scalars and the outputs, and the lengths of the domain."""
        names = [each.name for each in self._arrays + self._numbers]
        outputs = [f"out{i}" for i in range(len(self.outputs))]
        per_row = [
            self.domain.reduced is not None and set(used_axes(places)) <= self._kept
            for _, places in self.outputs
        ]
        stages = zip(self._results, per_row, strict=True)
        writer = _Writer(max(1, *(value.stage + (not is_row) for value, is_row in stages)))
        writer.write(list(zip(outputs, self._results, per_row, strict=True)), for_cpu)
        if self.domain.reduced is None:
            code = str(writer.sweeps[0])

            def run_map(values: list[Any], lengths: Lengths) -> None:
                data = list(zip(names + outputs, *zip(*values, strict=True), strict=True))
                _native.map(code, data, [], lengths, name, "")

            return run_map
        inputs = [(each.name, False, each.is_row) for each in self._arrays + self._numbers]
        routine = _native.Routine(
            name,
            inputs + [(key, True, is_row) for key, is_row in zip(outputs, per_row, strict=True)],
            [(f"{each.name}_kept", _type_name(each.node.dtype)) for each in writer.carried],
            list(
                zip(
                    map(str, writer.sweeps), writer.reducers, map(str, writer.finishes), strict=True
                )
            ),
        )
        reduced = self.domain.reduced
        return lambda values, lengths: routine(values, lengths, reduced)


def _elements_under(value: _Value) -> dict[_Value, None]:
    """It and what it is made from in the same pass, the nearest first."""
    found = {} if value.is_row else {value: None}
    waiting = list(found)
    for each in waiting:
        new = [arg for arg in dict.fromkeys(each.args) if not arg.is_row and arg not in found]
        found.update(dict.fromkeys(new))
        waiting += new
    return found


class _Writer:
    """Puts each value into the pass that needs it."""

    def __init__(self, npass: int) -> None:
        self.sweeps = [_Block() for _ in range(npass)]
        self.finishes = [_Block() for _ in range(npass)]
        self.reducers: list[list[list[str]]] = [[] for _ in range(npass)]
        self.carried: list[_Value] = []

    def write(self, outputs: list[tuple[str, _Value, bool]], for_cpu: bool) -> None:
        # A GPU has more time to spare for arithmetic than for memory.
        for name, value, per_row in outputs if for_cpu else ():
            if not per_row:
                self._lend(name, value)
        # An output may be the same memory as an input, so the stores come last.
        stores = []
        for name, value, per_row in outputs:
            block = (self.finishes if per_row else self.sweeps)[-1]
            if not value.args and value.places is not None:
                block.lines.append(f"const auto {name}_value = {value.name};")
                stores.append((block, f"{name} = {name}_value;"))
            else:
                stores.append((block, f"{name} = {self._spelled(value, block)};"))
        for block, line in stores:
            block.lines.append(line)

    def _lend(self, output: str, result: _Value) -> None:
        """Until it is written, an output can hold what would be costly to work out again."""
        totals = sorted(
            (each for each in result.needs if each.is_total), key=lambda each: each.name
        )
        stages = {value: each.stage for each in totals for value in _elements_under(each.args[0])}
        for value in _elements_under(result):
            is_new = value not in self.sweeps[-1].known
            if (
                is_new
                and value.is_costly
                and value in stages
                and value.node.dtype == result.node.dtype
            ):
                earlier = self.sweeps[stages[value] - 1]
                earlier.lines.append(f"{output} = {self._spelled(value, earlier)};")
                return self.sweeps[-1].declare(value, output)
        return None

    def _spelled(self, value: _Value, block: _Block) -> str:
        node = value.node
        if value in block.known or value.places is not None or isinstance(node, graph.Scalar):
            return value.name
        if value.is_row and value.stage and (home := self.finishes[value.stage - 1]) is not block:
            if value not in self.carried:
                home.lines.append(f"{value.name}_kept = {self._spelled(value, home)};")
                self.carried.append(value)
            return f"{value.name}_kept"
        if isinstance(node, graph.Reduce):
            term = self._spelled(value.args[0], self.sweeps[value.stage - 1])
            total = f"{value.name}_total"
            dtype = _type_name(node.args[0].dtype)
            self.reducers[value.stage - 1].append([node.operation, total, term, dtype])
            block.declare(value, f"{total}.index" if node.operation.startswith("arg") else total)
        elif isinstance(node, graph.Apply):
            args = [self._spelled(arg, block) for arg in value.args]
            block.declare(value, node.template.format(*args))
        return value.name
