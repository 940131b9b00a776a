"""DADA files whose header you interpret yourself. `read_dada` does that for the usual ones."""

import io
import os
from collections.abc import Callable, Sequence
from typing import Any

from bifrost import _native
from bifrost._frames import FrameSpan
from bifrost._headers import Header
from bifrost._python_blocks import SourceBlock

_USUAL_HEADER_NBYTE = 4096


class DadaFileReadBlock(SourceBlock):
    """`header_callback` turns a file's keys, which are strings, into a header."""

    def __init__(
        self,
        filename: str | os.PathLike[str] | Sequence[Any],
        header_callback: Callable[[dict[str, str]], Header],
        gulp_nframe: int,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        names = [filename] if isinstance(filename, str | os.PathLike) else filename
        super().__init__(names, gulp_nframe, *args, **kwargs)
        self.header_callback = header_callback
        self._takes_device_memory = False

    def create_reader(self, sourcename: Any) -> io.BufferedReader:
        return open(sourcename, "rb")

    def on_sequence(self, reader: Any, sourcename: Any) -> list[Header]:
        size = _native.dada_keys(reader.read(_USUAL_HEADER_NBYTE)).get(
            "HDR_SIZE", str(_USUAL_HEADER_NBYTE)
        )
        if not size.isdecimal() or int(size) > os.fstat(reader.fileno()).st_size:
            raise ValueError(f"{sourcename}: the file does not hold a header of {size} bytes")
        reader.seek(0)
        header = {"name": sourcename} | self.header_callback(
            _native.dada_keys(reader.read(int(size)))
        )
        if list(header["_tensor"]["shape"])[:1] != [-1]:
            raise ValueError(f"{sourcename}: the frame axis must be the first")
        return [header]

    def on_data(self, reader: Any, ospans: list[FrameSpan]) -> list[int]:
        (ospan,) = ospans
        nframe, rest = divmod(reader.readinto(ospan.data.reshape(-1).view("u8")), ospan.frame_nbyte)
        if rest:
            _native.warn(f"{reader.name}: the last {rest} bytes are less than a frame")
        return [nframe]


def read_dada_file(
    filename: str | os.PathLike[str] | Sequence[Any],
    header_callback: Callable[[dict[str, str]], Header],
    gulp_nframe: int,
    *args: Any,
    **kwargs: Any,
) -> DadaFileReadBlock:
    """One sequence for each file, with the header that the callback makes of its keys."""
    return DadaFileReadBlock(filename, header_callback, gulp_nframe, *args, **kwargs)
