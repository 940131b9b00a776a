"""SIGPROC files, read directly. The blocks `read_sigproc` and `write_sigproc` stream them."""

import os
from collections.abc import Mapping
from typing import IO, Any, Self

import numpy as np

from bifrost import _native
from bifrost._arrays import view_of
from bifrost._transfers import wrapped
from bifrost.DataType import DataType


def id2telescope(id_: int) -> str:
    return _native.sigproc_name(False, id_)


def id2machine(id_: int) -> str:
    return _native.sigproc_name(True, id_)


def _number_of(is_machine: bool, name: str) -> int:
    if (number := _native.sigproc_number(is_machine, name)) is None:
        raise ValueError(f"SIGPROC has no number for {name!r}")
    return number


def telescope2id(name: str) -> int:
    return _number_of(False, name)


def machine2id(name: str) -> int:
    return _number_of(True, name)


def write_header(hdr: Mapping[str, Any], f: IO[bytes]) -> None:
    """Writes the keys that SIGPROC knows, and leaves out any others."""
    f.write(_native.format_sigproc_header(dict(hdr)))


class SigprocFile:
    """Frames of [nifs, nchans]. Samples of fewer than 8 bits are widened to bytes."""

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        self._recording: _native.Recording | None = None
        if filename is not None:
            self.open(filename)

    def open(self, filename: str | os.PathLike[str]) -> Self:
        self.header, self.header_size = _native.read_sigproc_header(filename)
        self._recording = _native.Recording.open(filename)
        tensor = self._recording.header["_tensor"]
        self.frame_shape = tuple(tensor["shape"][1:])
        self.frame_size = int(np.prod(self.frame_shape))
        self.dtype = DataType(tensor["dtype"]).as_numpy_dtype()
        self.nbit: int = self.header["nbits"]
        self.signed = self.dtype.kind == "i"
        self.frame_nbit = self.frame_size * self.nbit
        self.frame_nbyte = self.frame_nbit // 8
        self._nframe: int = self._recording.nframe
        self._position = 0
        return self

    def close(self) -> None:
        self._recording = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, key: str) -> Any:
        return self.header[key]

    def nframe(self) -> int:
        return self._nframe

    def duration(self) -> float:
        return float(self.header["tsamp"] * self._nframe)

    def bandwidth(self) -> float:
        return float(self.header["nchans"] * self.header["foff"])

    def cfreq(self) -> float:
        return float(self.header["fch1"] + (self.header["nchans"] - 1) * self.header["foff"] / 2)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        """In bytes from the first frame, or as `whence` says. It must land between two frames."""
        nframe, rest = divmod(8 * offset, self.frame_nbit)
        position = nframe + (0, self._position, self._nframe)[whence]
        if rest or position < 0:
            raise ValueError(
                f"offset {offset} is not the start of a frame of {self.frame_nbit} bits"
            )
        self._position = position

    def read(
        self, nframe_or_start: int | None = None, end: int | None = None
    ) -> np.ndarray[Any, Any]:
        """The next so many frames, by default all; or with `end`, those from a start up to it."""
        if end is not None:
            wanted = range(self._nframe)[nframe_or_start:end]
            self._position, nframe_or_start = wanted.start, len(wanted)
        left = max(0, self._nframe - self._position)
        count = left if nframe_or_start is None else min(left, nframe_or_start)
        frames = np.empty((count, *self.frame_shape), self.dtype)
        self.readinto(frames)
        return frames

    def readinto(self, buf: Any) -> int:
        """Fills a contiguous array with whole frames, and returns how many bytes that made."""
        if self._recording is None:
            raise ValueError("the file is not open")
        target = buf if isinstance(buf, np.ndarray) else np.frombuffer(buf, np.uint8)
        if not target.flags.c_contiguous:
            raise ValueError("the array must be contiguous")
        nbyte = self.frame_size * self.dtype.itemsize
        count = max(0, min(target.nbytes // nbyte, self._nframe - self._position))
        frames = target.reshape(-1).view(np.uint8)[: count * nbyte].view(self.dtype)
        if count:
            self._recording.read(
                self._position, view_of(wrapped(frames.reshape(count, *self.frame_shape)))
            )
        self._position += count
        return count * nbyte
