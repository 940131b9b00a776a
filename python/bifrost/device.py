"""The calling thread's GPU and stream. Without a GPU, these have no effect on the work."""

import threading
from typing import Any, Self

from bifrost import _native


class _Streams(threading.local):
    def __init__(self) -> None:
        # By GPU: those that are the user's.
        self.chosen: dict[int, int | None] = {}


_streams = _Streams()


def get_device_count() -> int:
    return _native.gpu_count()


def set_device(device: int | str) -> None:
    """By its number, or by its PCI id, such as '0000:3b:00.0'."""
    if isinstance(device, str):
        ids = [_native.gpu_pci_id(gpu).lower() for gpu in range(_native.gpu_count())]
        matches = [
            gpu
            for gpu, full in enumerate(ids)
            if device.lower() in (full, full[5:], full[:-2], "0000" + full)
        ]
        if ids and not matches:
            raise _native.Error(f"no GPU has the PCI id {device!r}: there are {', '.join(ids)}")
        device = matches[0] if matches else 0
    _native.set_gpu(device)


def get_device() -> int:
    return _native.current_gpu()


def stream_synchronize() -> None:
    """Waits for the GPU work that this thread has queued."""
    _native.synchronize()


def get_stream() -> int:
    """This thread's cudaStream_t."""
    return _native.gpu_stream() or _streams.chosen.get(get_device()) or 0


def set_stream(stream: int | None) -> None:
    """Queues this thread's work on your cudaStream_t from now on, or with None on its own."""
    _native.set_gpu_stream(stream)
    _streams.chosen[get_device()] = stream


def set_devices_no_spin_cpu() -> None:
    """Has threads that wait for a GPU sleep."""
    _native.sleep_in_waits()


class ExternalStream:
    """A context in which this thread uses a stream of CuPy's, PyCUDA's or PyTorch's."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._outer: list[int | None] = []

    def use(self) -> None:
        names = [name for name in ("ptr", "handle", "cuda_stream") if hasattr(self._stream, name)]
        set_stream(int(getattr(self._stream, names[0]) if names else self._stream))

    def __enter__(self) -> Self:
        self._outer.append(_streams.chosen.get(get_device()))
        self.use()
        return self

    def __exit__(self, *exception: object) -> None:
        set_stream(self._outer.pop())
