"""One run of a pipeline: its thread, its stopping, and its outcome."""

import contextlib
import os
import threading
import time
from typing import TYPE_CHECKING, Any

from bifrost import _native
from bifrost._bell import Bell

if TYPE_CHECKING:
    from bifrost._pipeline import Pipeline

POLL_S = 0.05

_under_way: set["Run"] = set()
os.register_at_fork(after_in_child=_under_way.clear)


class BlockError(_native.Error):
    """The failure of a native block. The message has its name and the cause."""

    __module__ = "bifrost"


class PipelineInitError(Exception):
    """A block failed before its first sequence began. It is also of the failure's own type."""

    __module__ = "bifrost.pipeline"


def under_way() -> list["Run"]:
    return list(_under_way)


def _as_init_error(error: Exception) -> BaseException:
    own = type(error)
    try:
        parts: Any = error.__reduce__()
        _, arguments, *state = parts
        both: Exception = type(
            own.__name__, (own, PipelineInitError), {"__module__": own.__module__}
        )(*arguments)
        both.args = error.args
        both.__setstate__(state[0] if state else {})
        both.__cause__, both.__context__ = error.__cause__, error.__context__
        both.__suppress_context__ = error.__suppress_context__
        return both.with_traceback(error.__traceback__)
    except Exception:
        plain = PipelineInitError(f"{own.__name__}: {error}")
        plain.__cause__ = error
        return plain


class Run:
    """The engine runs on another thread, so that this one can take signals and exceptions."""

    def __init__(self, pipeline: "Pipeline", engine: _native.Pipeline) -> None:
        self._pipeline = pipeline
        self._engine: _native.Pipeline | None = engine
        self._python_blocks = [block for block in pipeline.blocks if block._driver is not None]
        self.has_ended = False
        self._end_bell = Bell()
        self.error: BaseException | None = None
        self._lock = threading.RLock()
        self._calls: dict[Any, tuple[int, float]] = {}
        self._given_up: set[str] = set()
        self._is_exiting = False
        # Blocks may use arrays that this thread has prepared on a GPU.
        _native.synchronize()
        self._thread = threading.Thread(
            target=self._work, args=(engine,), name=pipeline.name, daemon=True
        )
        self._thread.start()

    def _ends_within(self, seconds: float) -> bool:
        if not self.has_ended:
            self._end_bell.wait(seconds)
        return self.has_ended

    @property
    def has_failed(self) -> bool:
        engine = self._engine
        return self.error is not None or (engine is not None and engine.has_failed())

    def _work(self, engine: _native.Pipeline) -> None:
        _under_way.add(self)
        error: BaseException | None = None
        try:
            engine.run()
        except BaseException as raised:
            error = raised
        self._end(error)

    def _error_from(self, engine: _native.Pipeline) -> BaseException | None:
        if (failure := engine.failure()) is None:
            return None
        name, cause, error = failure
        block = self._pipeline._block_named(name)
        if block is None:
            return error or BlockError(f"{name}: {cause}")
        if error is None:
            error = BlockError(f"{block.name}: {cause} (added at {block._added_at})")
        else:
            # An exception may refuse new attributes.
            with contextlib.suppress(Exception):
                error.add_note(f"in {block.name}, which was added at {block._added_at}")
        has_begun = block.status()["nsequence"] > 0
        return error if has_begun or not isinstance(error, Exception) else _as_init_error(error)

    def _end(self, error: BaseException | None) -> None:
        with self._lock:
            if (engine := self._engine) is None:
                return
            try:
                self.error = error
                self.error = self._error_from(engine) or error
                self._pipeline._let_go()
            finally:
                self._engine = None
                _under_way.discard(self)
                self.has_ended = True
                self._end_bell.ring()

    def _stuck_blocks(self) -> list[Any]:
        """Those that have been in one call to Python for too long since they were told to stop."""
        stuck = []
        for block in self._python_blocks:
            ncall = block._in_engine.ncall
            seen, since = self._calls.get(block, (-1, 0.0))
            if ncall != seen:
                self._calls[block] = ncall, time.monotonic()
            elif (
                ncall % 2
                and block._may_be_stuck
                and time.monotonic() - since > self._pipeline.shutdown_timeout
            ):
                stuck.append(block)
        return stuck

    def _look(self, engine: _native.Pipeline) -> None:
        if not self._python_blocks or not self._python_blocks[0]._in_engine.stop_requested:
            return
        self._pipeline._tell_blocks_to_stop(is_abort=engine.has_failed())
        for block in self._stuck_blocks():
            seconds = self._pipeline.shutdown_timeout
            problem = f"{block.name} did not return within {seconds} s of the stop"
            if block.irings:
                self._pipeline.cancel()
                self.error = self.error or _native.Error(f"{problem}, so the run was cancelled")
            elif block.name not in self._given_up:
                # What a silent source has given can still be seen through to the end.
                _native.warn(f"{problem}, and is left behind")
                block._driver.is_left_behind = True
                block.orings[0]._engine.end_stream()
            self._given_up.add(block.name)
        if self._given_up and all(
            block.name in self._given_up or block.status()["finished"]
            for block in self._pipeline.blocks
        ):
            self._end(self.error)

    def poll(self, seconds: float = POLL_S) -> bool:
        """Returns whether the run has ended."""
        if _native.waits_are_ending():
            self._pipeline.shutdown()
        if not self._ends_within(seconds):
            with self._lock:
                if self._engine is not None:
                    self._look(self._engine)
        if self.has_ended and not self._given_up:
            # The rings and sockets go when that thread lets go of the engine.
            self._thread.join()
        return self.has_ended

    def _await_end(self) -> None:
        while not self.poll():
            pass

    def stop(self) -> None:
        """Drains, or if that is interrupted, cancels."""
        try:
            self._pipeline.shutdown()
            self._await_end()
        except BaseException:
            self._pipeline.cancel()
            self._ends_within(0.5)
            _under_way.discard(self)
            raise

    def raise_any_error(self) -> None:
        error, self.error = self.error, None
        if error is not None and self._is_exiting:
            _native.warn(str(error))
        elif error is not None:
            raise error

    def finish(self) -> None:
        try:
            self._await_end()
        except BaseException:
            _native.notice("stopping once the data under way are done; interrupt again to cancel")
            self.stop()
            if self.error is not None:
                _native.warn(str(self.error))
            raise
        self.raise_any_error()

    def finish_at_exit(self) -> None:
        self._is_exiting = True
        # Nothing is going to read these any more.
        for sink in self._pipeline._iterated:
            sink._note_abort()
        for reader in list(self._pipeline._outside_readers):
            reader.close()
        with contextlib.suppress(KeyboardInterrupt):
            self.stop()
        self.raise_any_error()
