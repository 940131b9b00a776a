"""Where the calling thread runs."""

from collections.abc import Sequence

from bifrost import _native


def set_core(core: int) -> None:
    """Binds the calling thread. -1 lets it run anywhere."""
    _native.bind_thread([] if core == -1 else [core])


def get_core() -> int:
    """-1 if the calling thread may run on several."""
    cores = _native.thread_cores()
    return cores[0] if len(cores) == 1 else -1


def set_openmp_cores(cores: Sequence[int]) -> None:
    """Confines this thread's work on arrays to those cores, and the thread itself to the first."""
    for core in reversed(cores):
        set_core(core)
    _native.use_workers([] if -1 in cores else list(cores))
