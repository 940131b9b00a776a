"""What native blocks and Python blocks share."""

import itertools
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import bifrost
from bifrost import _native
from bifrost._headers import HeaderTransform
from bifrost._pipeline import Pipeline, await_answer, get_default_pipeline
from bifrost._scopes import BlockScope, open_scopes
from bifrost.ring2 import Ring, ring_view

if TYPE_CHECKING:
    from bifrost._iteration import Gulp

_numbers: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
_PACKAGE = str(Path(__file__).parent) + "/"


def _place_in_script(block: object) -> str:
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or (frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is block)
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def ring_of(source: Any) -> Ring:
    """A ring, or the first output of a block, a view or a chainer."""
    source = getattr(source, "last_block", source)
    if isinstance(source, Ring):
        return source
    if not isinstance(source, Stream):
        raise TypeError(f"an input must be a block or a frame ring, not {source!r}")
    if not hasattr(source, "orings"):
        raise TypeError(f"the constructor of {type(source).__name__} must call that of its base")
    if not source.orings:
        raise ValueError(f"{source.name} is a sink, and has no output")
    return source.orings[0]


class Stream:
    """Something with outputs: a block, or a view of one."""

    name: str
    orings: list[Ring]

    def gulps(self, **options: Any) -> Iterator["Gulp"]:
        """Runs the pipeline, and gives each gulp of this stream with its header and its gaps."""
        return bifrost._iteration.GulpIterator(self, options)

    def __iter__(self) -> Iterator[np.ndarray[Any, Any]]:
        """Runs the pipeline, and gives each gulp of this stream as an array in system memory."""
        return map(lambda gulp: gulp.data, self.gulps())  # noqa: C417


class BlockView(Stream):
    """A block whose outputs are seen through other headers. In all else it is that block."""

    def __init__(self, block: Any, header_transform: HeaderTransform) -> None:
        self.base = block = getattr(block, "last_block", block)
        rings = block.orings if isinstance(block, Stream) and block.orings else [ring_of(block)]
        self.name = block.name
        self.orings = [ring_view(ring, header_transform) for ring in rings]

    def __getattr__(self, name: str) -> Any:
        if name == "base" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.base, name)


def block_view(block: Any, header_transform: HeaderTransform) -> BlockView:
    """Shows a stream through any function from header to header. It moves no data."""
    return BlockView(block, header_transform)


class Block(BlockScope, Stream):
    """Takes the options of `block_scope`."""

    _driver: Any = None
    _may_be_stuck = True
    _in_engine: Any = None

    def __init__(
        self,
        irings: Sequence[Any],
        name: str | None = None,
        type_: str | None = None,
        **options: Any,
    ) -> None:
        self.irings = [ring_of(source) for source in irings]
        self.pipeline = self._choose_pipeline()
        self.type = self._type_name = type_ or type(self).__name__
        super().__init__(name or f"{self.type}_{next(_numbers[self.type])}", **options)
        self._engine_name = "/".join(self._scope_path)
        self.name = f"{self.pipeline.name}/{self._engine_name}"
        if any(block._engine_name == self._engine_name for block in self.pipeline.blocks):
            raise ValueError(f"there already is a block called '{self.name}'")
        self.orings = []
        self.shutdown_event = threading.Event()
        """Set when the pipeline is to stop. A source that waits for anything should watch it."""
        self._added_at = _place_in_script(self)
        self._engine_inputs = [
            ring
            if ring.owner
            else bifrost._function_blocks.RingSource(ring, self.pipeline).orings[0]
            for ring in self.irings
        ]
        self.pipeline.blocks.append(self)

    def _choose_pipeline(self) -> Pipeline:
        feeders: set[Pipeline] = {ring.owner.pipeline for ring in self.irings if ring.owner}
        if len(feeders) > 1:
            raise ValueError("the inputs of a block belong to different pipelines")
        pipeline = feeders.pop() if feeders else get_default_pipeline()
        if pipeline._run is not None:
            raise _native.Error(f"{pipeline.name} has started, and takes no more blocks")
        return pipeline

    def _outer_scope(self) -> BlockScope:
        scopes = open_scopes()
        pipelines = [scope for scope in scopes if isinstance(scope, Pipeline)]
        return scopes[-1] if scopes and pipelines[-1:] in ([], [self.pipeline]) else self.pipeline

    def _for_engine(self) -> _native.LooseBlock:
        raise TypeError(
            f"{self.name} must be a SourceBlock, TransformBlock, SinkBlock or MultiTransformBlock"
        )

    def _note_stop(self) -> None:
        self.shutdown_event.set()

    def _note_abort(self) -> None:
        """Called, perhaps often, once nothing more that it does can be of use."""

    def _as_text(self) -> str:
        """So that a block can be given where the engine takes a block's name."""
        return self._engine_name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'name', '')!r}>"

    def create_ring(self, *args: Any, **kwargs: Any) -> Ring:
        """An output, to be put in `orings`."""
        kwargs["owner"] = self
        return Ring(*args, **kwargs)

    def status(self) -> dict[str, Any]:
        """Its part of the pipeline's status: frames, losses, times and counters."""
        blocks: list[dict[str, Any]] = self.pipeline.status()["blocks"]
        return next(block for block in blocks if block["name"] == self._engine_name)

    def change(self, timeout_s: float = 10.0, **values: Any) -> dict[str, Any]:
        """Sets live parameters between two gulps, and says from which frame they hold."""
        answer = await_answer(self.pipeline._built().change(self._engine_name, values, timeout_s))
        if answer["outcome"] != "applied":
            raise _native.Error(f"{self.name}: {answer['error']}")
        return answer
