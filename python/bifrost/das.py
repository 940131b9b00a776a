"""Fibre sensing: distpy's graphs, and commands of your own for them. See docs/das.md."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bifrost import _creation, _layout, _native
from bifrost._devices import to_host
from bifrost._transfers import wrapped
from bifrost.DataType import DataType
from bifrost.pipeline import Pipeline

__all__ = ["Report", "command", "run", "writer"]

_STRUCTURAL_KEYS = {"uid", "in_uid", "gather_uids", "prf", "nx", "nt"}
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Report:
    processed: int
    skipped: int
    """Chunks whose outputs were all there already."""
    failures: list[str]
    """For each file or chunk that could not be processed, its name and why."""
    conventions: list[str]
    """For each result that `distpy_compat` changes, which form it has."""


class _Field(NamedTuple):
    dtype: str
    shape: list[int]
    prf: float = 0
    depths: list[float] | None = None
    times: list[float] | None = None

    def on(self, region: _native.Region) -> Any:
        dtype, shape = DataType(self.dtype).as_numpy_dtype(), tuple(self.shape)
        return _creation.on_region(
            region, dtype, shape, _layout.dense_strides(shape, dtype.itemsize)
        )

    def copy_of(self, region: _native.Region) -> Any:
        """Other nodes read the same memory, which is soon recycled."""
        array = self.on(region)
        return array.copy() if region.space == "cuda" else np.array(array)

    def noise(self) -> Any:
        values = np.random.default_rng(0).uniform(1, 2, self.shape)
        return values.astype(DataType(self.dtype).as_numpy_dtype())


def _with_arguments(function: Callable[..., Any], node: dict[str, Any], x: _Field) -> Any:
    """Gives it those of the node's keys, and of the facts about its input, that it names."""
    axes = {"depths": x.depths, "times": x.times}
    offered = node | {"prf": x.prf}
    offered |= {name: None if each is None else np.array(each) for name, each in axes.items()}
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return functools.partial(function, **offered)
    names = {each.name for each in parameters}
    for key in sorted(node.keys() - names - _STRUCTURAL_KEYS):
        if isinstance(node[key], int | float):
            warnings.warn(f"{node['name']} takes no '{key}', which is ignored", stacklevel=1)
    return functools.partial(function, **{key: offered[key] for key in names & offered.keys()})


def _plan_command(function: Callable[..., Any], node: dict[str, Any], inputs: list[Any]) -> Any:
    fields = [_Field(*each) for each in inputs]
    bound = _with_arguments(function, node, fields[0])
    sample = np.asarray(to_host(bound(*(each.noise() for each in fields))))
    if sample.ndim > 2 or sample.dtype.kind not in "biufc":
        raise TypeError(
            f"it must return numbers on at most two axes, not {sample.dtype} {sample.shape}"
        )
    dtype = np.float32 if sample.dtype == np.float16 else sample.dtype
    result = _Field(str(DataType(dtype)), list(sample.shape) or [1])

    def compute(regions: list[_native.Region], out: _native.Region) -> None:
        values = wrapped(bound(*map(_Field.copy_of, fields, regions)))
        if values.shape != sample.shape or not np.can_cast(values.dtype, sample.dtype, "same_kind"):
            before = f"{sample.dtype} {sample.shape}"
            raise ValueError(f"it returned {values.dtype} {values.shape}, but {before} before")
        result.on(out)[...] = values

    return result.dtype, result.shape, compute


def _plan_writer(function: Callable[..., Any], node: dict[str, Any], inputs: list[Any]) -> Any:
    fields = [_Field(*each) for each in inputs]
    bound = _with_arguments(function, node, fields[0])

    def write(regions: list[_native.Region], file: str) -> None:
        bound(Path(file), *map(_Field.copy_of, fields, regions))

    return fields[0].dtype, fields[0].shape, write


_commands: dict[str, tuple[str, bool, str, Any]] = {}


def command(function: Any = None, *, name: str | None = None, gpu: bool = False) -> Any:
    """Offers a function to graphs, under its own name unless one is given.

        @bf.das.command
        def median_filter(x, distance=3):
            return scipy.ndimage.median_filter(x, distance)

    It gets the main input and any gathered ones, and by name the node's keys, `prf`, `depths` and
    `times`. It is first tried on noise, for the type and shape of its result. With `gpu`, values
    that are on a GPU reach it there; otherwise they are copied to the host and back.
    """
    if function is None:
        return functools.partial(command, name=name, gpu=gpu)
    name = name or function.__name__
    _commands[name] = name, gpu, "", functools.partial(_plan_command, function)
    return function


def writer(extension: str, *, name: str | None = None) -> Callable[[_Function], _Function]:
    """The same for a function that writes a file for each chunk. It gets the file's path first."""
    if not isinstance(extension, str) or not extension.strip(".") or "/" in extension:
        raise ValueError(f"a writer needs an extension such as '.png', not {extension!r}")

    def register(function: _Function) -> _Function:
        own = name or function.__name__
        plan = functools.partial(_plan_writer, function)
        _commands[own] = own, False, "." + extension.lstrip("."), plan
        return function

    return register


def run(
    system: str | os.PathLike[str],
    *,
    distpy_compat: bool = False,
    double_precision: bool = False,
    follow: float | None = None,
    nthread: int = 0,
) -> Report:
    """Does what `bifrost das` does. Damaged chunks raise nothing, but are in the report."""
    pipeline = Pipeline(name="das", nthread=nthread)
    options = distpy_compat, double_precision, follow, list(_commands.values())
    graph = _native.DasRun(pipeline._unfinished_engine(), system, *options)
    if not graph.only_documents:
        pipeline.run()
    return Report(**graph.report())
