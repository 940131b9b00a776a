"""The pipeline, which hands its blocks to the engine's."""

import itertools
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from bifrost import _native, _signals
from bifrost._headers import for_engine
from bifrost._run import POLL_S, Run
from bifrost._scopes import BlockScope, open_scopes
from bifrost.ring2 import ReadSequence, Ring

if TYPE_CHECKING:
    from bifrost._block import Block

_numbers = itertools.count()
_default: "Pipeline | None" = None


def await_answer(answer: _native.Answer) -> dict[str, Any]:
    while (result := answer.wait(POLL_S)) is None:
        pass
    return result


class Pipeline(BlockScope):
    """A graph of blocks, which runs once. Blocks that are made within `with` join it.

    nthread: The threads that share the work of one operation. 0 means one per core.
    memory_limit: A cap in bytes on rings and running sums. 0 means the host's memory.
    publish_status: Whether the monitors can see it.

    It also takes the options of `block_scope`.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        nthread: int = 0,
        memory_limit: int = 0,
        publish_status: bool = True,
        **scope: Any,
    ) -> None:
        super().__init__(**scope)
        self._scope_path = ()
        self.name = name or f"Pipeline_{next(_numbers)}"
        self.blocks: list[Block] = []
        self.shutdown_timeout = 5.0
        """The seconds for which a stop waits for a call into a Python block."""
        self._engine: _native.Pipeline | None = _native.Pipeline(
            self.name, nthread, memory_limit, publish_status
        )
        self._lock = threading.RLock()
        self._run: Run | None = None
        self._server: _native.Server | None = None
        self._signals: list[_signals.SignalWatch] = []
        self._last_status: dict[str, Any] = {}
        self._last_dot = ""
        self._outside_readers: weakref.WeakSet[ReadSequence] = weakref.WeakSet()
        self._iterated: list[Any] = []
        self._has_unraised_error = self._have_blocks_been_told = False

    @property
    def _has_ended(self) -> bool:
        return self._engine is None

    def _unfinished_engine(self) -> _native.Pipeline:
        if self._engine is None:
            raise _native.Error(f"{self.name} has ended, and a pipeline runs only once")
        return self._engine

    def _block_named(self, name: str) -> "Block | None":
        """None for one that the engine added by itself."""
        return next((block for block in self.blocks if name == block._engine_name), None)

    def _stream(self, ring: Ring) -> _native.Stream:
        root = ring._root
        if root not in root.owner.orings:
            raise ValueError(f"ring '{ring.name}' is not among the orings of {root.owner.name}")
        views = [for_engine(transform) for transform in ring._transforms()]
        return self._added(root.owner).stream(root.owner.orings.index(root), views)

    def _added(self, block: "Block") -> _native.AddedBlock:
        """A block is handed over late, since its constructor may go on after that of its base."""
        with self._lock:
            engine = self._unfinished_engine()
            if block._in_engine is None:
                inputs = [self._stream(ring) for ring in block._engine_inputs]
                options = block._engine_options() | {"name": block._engine_name}
                try:
                    block._in_engine = engine.add(block._for_engine(), inputs, options)
                except _native.Error as error:
                    raise _native.Error(
                        f"{block.name}: {error} (added at {block._added_at})"
                    ) from None
            added: _native.AddedBlock = block._in_engine
            return added

    def _built(self) -> _native.Pipeline:
        if self._run is None:
            for block in self.blocks:
                self._added(block)
        return self._unfinished_engine()

    def _tap(self, ring: Ring) -> _native.Ring:
        return self._unfinished_engine().tap(
            self._added(ring.owner).stream(ring.owner.orings.index(ring), [])
        )

    def _start(self) -> Run:
        with self._lock:
            engine = self._built()
            if self._run is not None:
                raise _native.Error(f"{self.name} is already running")
            self._run = Run(self, engine)
            return self._run

    def _tell_blocks_to_stop(self, is_abort: bool = False) -> None:
        # A signal's handler may come here while this thread is inside, and holds an event's lock.
        if not self._have_blocks_been_told:
            self._have_blocks_been_told = True
            for block in self.blocks:
                block._note_stop()
        for block in self.blocks if is_abort else ():
            block._note_abort()

    def _let_go(self) -> None:
        """Frees the rings and closes the sockets, without waiting for the garbage collector."""
        engine = self._unfinished_engine()
        self._last_status, self._last_dot = engine.status(), engine.dot_graph()
        self._tell_blocks_to_stop()
        self._engine = self._server = None
        for block in self.blocks:
            block._in_engine = None

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if self._has_unraised_error and self._run and exception[0] is None:
            self._run.raise_any_error()

    def run(self) -> None:
        """Returns when every block has finished, or raises the first failure.

        Ctrl-C stops the sources, lets what they have given reach the sinks, and then raises
        KeyboardInterrupt. A second cancels.
        """
        try:
            self._start().finish()
        finally:
            for watch in reversed(self._signals):
                watch.restore()

    def shutdown(self) -> None:
        """Stops the sources, from any thread. What they gave is processed, and `run` returns."""
        if (engine := self._engine) is not None:
            engine.shutdown()
            self._tell_blocks_to_stop()

    def cancel(self) -> None:
        """Abandons what is under way, from any thread. `run` raises Cancelled."""
        if (engine := self._engine) is not None:
            engine.cancel()
            self._tell_blocks_to_stop(is_abort=True)

    def shutdown_on_signals(self, signals: Iterable[int] | None = None) -> None:
        """Until the run ends, the first of these calls `shutdown`, and the second `cancel`.

        By default they are HUP, INT, QUIT, TERM and TSTP.
        """
        self._signals.append(
            _signals.SignalWatch(self, _signals.USUAL if signals is None else signals)
        )

    def as_default(self) -> "Pipeline":
        """Makes it the one that blocks join outside any `with`."""
        global _default
        _default = self
        return self

    def status(self) -> dict[str, Any]:
        """What the monitors see, from any thread."""
        return (
            self._last_status
            if (engine := self._engine) is None
            else (engine if self._run else self._built()).status()
        )

    def dot_graph(self) -> Any:
        """A `graphviz.Digraph`. Once data have flowed, its edges show their headers."""
        import graphviz

        text = self._last_dot if self._has_ended else self._built().dot_graph()
        return graphviz.Digraph(self.name, body=text.splitlines(keepends=True)[1:-1])

    def serve(self, listen: str | int = 0, token: str = "", hosts: Sequence[str] = ()) -> str:
        """Serves the page, the metrics and the controls until the run ends, and returns a link.

        Call it once all blocks are there. `listen` is 'HOST:PORT', or a port on loopback.
        """
        self._server = _native.Server(self._built(), str(listen), token, list(hosts))
        return self._server.link


def get_default_pipeline() -> Pipeline:
    """That of the innermost `with`, or else a global one, which is replaced once it has run."""
    global _default
    for scope in reversed(open_scopes()):
        if isinstance(scope, Pipeline):
            return scope
    if _default is None or _default._has_ended:
        _default = Pipeline()
    return _default
