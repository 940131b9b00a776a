"""Options that blocks inherit from the `with` statements around them."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Self

from bifrost import _creation, _native

OPTIONS = (
    "gulp_nframe",
    "buffer_nframe",
    "buffer_factor",
    "buffer_nbyte",
    "core",
    "gpu",
    "fuse",
    "guarantee",
)


class _Stack(threading.local):
    def __init__(self) -> None:
        self.scopes: list[BlockScope] = []


_stack = _Stack()


def open_scopes() -> list["BlockScope"]:
    """Those of this thread, the innermost last."""
    return _stack.scopes


class TempStorage:
    """Scratch memory, which one thread has at a time."""

    def __init__(self, space: str) -> None:
        self.space = _creation.checked_space(space)
        self._region: _native.Region | None = None
        self._lock = threading.Lock()
        self._is_shared = False

    @contextlib.contextmanager
    def allocate(self, size: int) -> Iterator[SimpleNamespace]:
        """A context with `ptr` and `size`."""
        with self._lock:
            if self._region is None or self._region.size < size:
                self._region = _native.allocate(max(size, 1), self.space)
            try:
                yield SimpleNamespace(ptr=self._region.address, size=size)
            finally:
                if self._is_shared:
                    _native.synchronize()


class BlockScope:
    """What is left as None is taken from the enclosing scope.

    name: A prefix for the names of its blocks.
    gulp_nframe: Frames per call. The default is the input header's.
    buffer_nframe, buffer_factor, buffer_nbyte: The input ring's size in frames, gulps or bytes.
    core, gpu: Where the work is done. `core` may be a list.
    share_temp_storage: Its blocks take turns at one scratch allocation.
    fuse: False gives each block a thread of its own. Otherwise native neighbours are fused.
    guarantee: False lets the writer overrun a block, which is then told what it lost.
    """

    def __init__(
        self,
        name: str | None = None,
        gulp_nframe: int | None = None,
        buffer_nframe: int | None = None,
        buffer_factor: int | None = None,
        core: int | Sequence[int] | None = None,
        gpu: int | None = None,
        share_temp_storage: bool = False,
        fuse: bool | None = None,
        *,
        guarantee: bool | None = None,
        buffer_nbyte: int | None = None,
    ) -> None:
        self.gulp_nframe = gulp_nframe
        self.buffer_nframe = buffer_nframe
        self.buffer_factor = buffer_factor
        self.buffer_nbyte = buffer_nbyte
        self.core = core
        self.gpu = gpu
        self.fuse = fuse
        self.guarantee = guarantee
        self.share_temp_storage = share_temp_storage
        self._scope_path: tuple[str, ...] = (name,) if name else ()
        self._temp_storages: dict[str, TempStorage] = {}
        self._shares_temp_storage = share_temp_storage
        if (outer := self._outer_scope()) is None:
            return
        self._scope_path = outer._scope_path + self._scope_path
        for option in OPTIONS:
            if getattr(self, option) is None and (option != "buffer_nframe" or not buffer_factor):
                setattr(self, option, getattr(outer, option))
        if outer._shares_temp_storage:
            self._temp_storages, self._shares_temp_storage = outer._temp_storages, True

    def _outer_scope(self) -> "BlockScope | None":
        return open_scopes()[-1] if open_scopes() else None

    def _engine_options(self) -> dict[str, Any]:
        options = {option: getattr(self, option) for option in OPTIONS}
        for option in ("core", "gpu"):
            if isinstance(options[option], int) and options[option] == -1:
                options[option] = None
        for option in ("fuse", "guarantee"):
            options[option] = None if options[option] is None else bool(options[option])
        return options

    def get_temp_storage(self, space: str) -> TempStorage:
        storage = self._temp_storages.setdefault(space, TempStorage(space))
        storage._is_shared = self._shares_temp_storage
        return storage

    def __enter__(self) -> Self:
        open_scopes().append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        open_scopes().remove(self)


block_scope = BlockScope
