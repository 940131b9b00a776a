"""Packets into byte rings, one buffer for each call of `recv`."""

import contextlib
import fcntl
import functools
import math
import os
import socket
import struct
import threading
import time
from typing import IO, Any, Self

from bifrost import _capture_callbacks, _native, affinity
from bifrost._capture_callbacks import PacketCaptureCallback
from bifrost._native import Event
from bifrost.proclog import ProcLog
from bifrost.ring import Ring

__all__ = ["DiskReader", "PacketCaptureCallback", "UDPCapture", "UDPSniffer", "UDPVerbsCapture"]

STARTED, ENDED, CONTINUED, CHANGED, NO_DATA, INTERRUPTED, ERROR = range(7)

_SLICE_S = 0.05
_LAST_DRAIN_S = 2.0
_LOG_INTERVAL_S = 0.25


class _Capture:
    _log_name = ""

    def __init__(
        self,
        fmt: str | bytes,
        ring: Ring,
        nsrc: Any,
        src0: int,
        buffer_ntime: int,
        slot_ntime: int,
        sequence_callback: PacketCaptureCallback | None,
        core: int | None,
        sample_rate: float | None,
    ) -> None:
        if slot_ntime < 1:
            raise ValueError(f"a slot has {slot_ntime} frames, but must have at least 1")
        self._format = fmt.decode() if isinstance(fmt, bytes) else fmt
        self._family = _capture_callbacks.family_of(self._format)
        self._ring = ring
        self._nsrc = int(math.prod(nsrc) if isinstance(nsrc, list | tuple) else nsrc)
        self._buffer_ntime, self._slot_ntime = buffer_ntime, slot_ntime
        self._callbacks = sequence_callback or PacketCaptureCallback()
        self._core = -1 if core is None else core
        self._is_in_sequence = self._has_timed_out = self._must_end = False
        self._turn = threading.Lock()
        self._nleft_out = 0
        self._status = CONTINUED
        self._logged_at = 0.0
        self.stats: dict[str, Any] = {}
        """The engine's counts of packets: good, missing, late, duplicate, invalid and so on."""
        self._engine = _native.Capture(
            ring._engine, self._log_name, self._format, self._nsrc, src0, buffer_ntime, sample_rate
        )

    def _start(self) -> None:
        if self._core != -1:
            affinity.set_core(self._core)
        self._ring._give_to(self._engine)
        folder = (kind := ProcLog(f"{self._log_name}/type")).name.rpartition("/")[0]
        self._logs = {
            name: ProcLog(f"{folder}/{name}") for name in ("bind", "out", "sizes", "chans", "stats")
        }
        self._logs["type"] = kind
        kind.update({"type": self._format})
        self._logs["bind"].update({"ncore": 1, "core0": affinity.get_core()})
        self._logs["out"].update({"nring": 1, "ring0": self._ring.name})
        self._logs["sizes"].update(
            {"nsrc": self._nsrc, "nseq_per_buf": self._buffer_ntime, "slot_ntime": self._slot_ntime}
        )
        self._log_stats(True)

    def _log_stats(self, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._logged_at > _LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            log, self.stats = self._engine.stats(at_once)
            self.stats["numbers_before_seq0"] = self._nleft_out
            self._logs["stats"].update(log)

    def _begin_sequence(self) -> None:
        facts = self._engine.describe()
        seq0 = _capture_callbacks.first_number(
            self._family, facts, self._buffer_ntime, self._slot_ntime
        )
        function = self._callbacks.functions.get(self._family)
        if function is None and self._callbacks.functions:
            _native.warn(f"no sequence callback is set for {self._format}, so the header is empty")
        self._engine.begin_sequence(
            seq0,
            *_capture_callbacks.tag_and_header(function, self._family, facts, seq0, self._nsrc),
        )
        self._status = CHANGED if self._is_in_sequence else STARTED
        self._is_in_sequence = True
        self._nleft_out += max(0, seq0 - facts["first"])
        tensor = facts["header"]["_tensor"]
        nchan = dict(zip(tensor["labels"], tensor["shape"], strict=True)).get("freq", 1)
        self._logs["chans"].update(
            {
                "chan0": facts["header"].get("chan0", 0),
                "nchan": nchan,
                "payload_size": facts["payload_nbyte"],
            }
        )

    def _advance(self, wait_s: float, ending: bool = False) -> Event:
        while (event := self._engine.advance(wait_s, ending)) is Event.SEQUENCE:
            self._begin_sequence()
        self._log_stats(event is Event.END)
        return event

    def _note_end(self) -> int:
        had_sequence = self._is_in_sequence
        self._is_in_sequence = self._has_timed_out = False
        return ENDED if had_sequence else NO_DATA

    def _end_sequence(self) -> None:
        while self._advance(0, ending=True) is not Event.END:
            pass
        self._note_end()

    def _timeout_s(self) -> float:
        return math.inf

    def _is_interrupted(self) -> bool:
        return False

    def _receive(self) -> int:
        heard_at = time.monotonic()
        while not (self._must_end or self._is_interrupted()):
            if _native.waits_are_ending():
                raise SystemExit
            left_s = heard_at + self._timeout_s() - time.monotonic()
            event = self._advance(min(max(left_s, 0), _SLICE_S), self._has_timed_out)
            if event is Event.BUFFER:
                status, self._status = self._status, CONTINUED
                return status
            if event is Event.END:
                return self._note_end()
            if event is Event.PACKETS:
                heard_at = time.monotonic()
            elif left_s <= _SLICE_S:
                self._has_timed_out = True
        return INTERRUPTED

    def recv(self) -> int:
        """Fills and commits one buffer.

        Returns 0 if that started a sequence, 2 if it continued one, and 3 if the setup changed.
        After a timeout or at the end of a file, once the last frames are committed, it ends the
        sequence and returns 1, or 4 if there was none. 5 means that the socket or the capture was
        closed. Errors are raised.
        """
        if self._must_end or self._engine.closed:
            return INTERRUPTED
        with self._turn:
            status = self._receive()
        if self._must_end:
            self.end()
        return status

    def flush(self) -> None:
        """Commits the frames that have come, whole or not."""
        self._engine.flush()
        while self._advance(0) is Event.BUFFER:
            pass

    def end(self) -> None:
        """Commits what has come, waiting for room if need be, and ends the ring's writing.

        Any thread may call it. If another is in `recv`, that one does the work.
        """
        self._must_end = True
        if not self._turn.acquire(blocking=False):
            return
        try:
            if not self._engine.closed:
                self._end_sequence()
        finally:
            self._engine.close()
            self._turn.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            return self.end()
        # What failed may fail again, and the readers may be gone.
        deadline = threading.Timer(_LAST_DRAIN_S, self._engine.close)
        deadline.daemon = True
        deadline.start()
        try:
            return self.end()
        except Exception as error:
            return _native.warn(f"the last frames of {self._log_name} are lost: {error}")
        finally:
            deadline.cancel()

    def __del__(self) -> None:
        if engine := vars(self).get("_engine"):
            engine.close()


class UDPCapture(_Capture):
    """From a bound socket. `max_payload_size` is ignored, since packets of any size fit."""

    _log_name = "udp_capture"

    def __init__(
        self,
        fmt: str | bytes,
        sock: Any,
        ring: Ring,
        nsrc: Any,
        src0: int,
        max_payload_size: int,
        buffer_ntime: int,
        slot_ntime: int,
        sequence_callback: PacketCaptureCallback | None,
        core: int | None = None,
        *,
        sample_rate: float | None = None,
    ) -> None:
        super().__init__(
            fmt, ring, nsrc, src0, buffer_ntime, slot_ntime, sequence_callback, core, sample_rate
        )
        self._socket = sock
        self._open()
        self._start()

    def _open(self) -> None:
        self._engine.listen(self._socket.fileno())

    def _timeout_s(self) -> float:
        return self._socket.timeout or math.inf

    def _is_interrupted(self) -> bool:
        if isinstance(self._socket, socket.socket):
            return self._socket.fileno() < 0
        return bool(self._socket.is_shut_down)


@functools.cache
def notice_of_no_verbs() -> None:
    _native.notice("there is no ibverbs path, so the verbs classes use ordinary sockets")


class UDPVerbsCapture(UDPCapture):
    """The same as UDPCapture, after a notice."""

    _log_name = "udp_verbs_capture"

    def _open(self) -> None:
        notice_of_no_verbs()
        super()._open()


def _interface_with(address: str) -> str:
    get_address = 0x8915
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(probe, get_address, struct.pack("40s", os.fsencode(name)))
                if socket.inet_ntoa(answer[20:24]) == address:
                    return name
    return "any"


class UDPSniffer(UDPCapture):
    """Sees, through libpcap, the packets for the address that was given to the socket's `sniff`."""

    _log_name = "udp_sniffer"

    def _open(self) -> None:
        if (address := self._socket.sniffed) is None:
            raise ValueError("call the socket's sniff first")
        wanted = "" if address.address in ("0.0.0.0", "::") else f"dst host {address.address}"
        self._engine.sniff(_interface_with(address.address), address.port, wanted)


class DiskReader(_Capture):
    """From an open file of packets laid end to end, starting where that file stands."""

    _log_name = "disk_reader"

    def __init__(
        self,
        fmt: str | bytes,
        fh: IO[bytes],
        ring: Ring,
        nsrc: Any,
        src0: int,
        buffer_nframe: int,
        slot_nframe: int,
        sequence_callback: PacketCaptureCallback | None,
        core: int | None = None,
        *,
        sample_rate: float | None = None,
    ) -> None:
        super().__init__(
            fmt, ring, nsrc, src0, buffer_nframe, slot_nframe, sequence_callback, core, sample_rate
        )
        self._file = fh
        self._read_from(fh.tell())
        self._start()

    def _read_from(self, position: int) -> None:
        link = f"/proc/self/fd/{self._file.fileno()}"
        name = os.readlink(link)
        self._engine.read(
            name if os.path.exists(name) and os.path.samefile(name, link) else link, position
        )

    def tell(self) -> int:
        """The offset of the first packet that has not been looked at."""
        return self._engine.position()

    def seek(self, offset: int, whence: int = os.SEEK_CUR) -> int:
        """Ends any sequence, goes on from there, and returns that offset."""
        size = os.fstat(self._file.fileno()).st_size
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self.tell(), os.SEEK_END: size}[whence]
        if position < 0:
            raise ValueError(f"offset {position} lies before the start of the file")
        self._engine.drop_unread()
        self._end_sequence()
        self._read_from(position)
        return position
