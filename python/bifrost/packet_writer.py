"""Packets from arrays, with the header fields that the caller gives."""

import operator
import threading
import time
from typing import IO, Any, Self

from bifrost import _native, affinity
from bifrost._arrays import view_of
from bifrost._transfers import wrapped
from bifrost.packet_capture import notice_of_no_verbs
from bifrost.proclog import ProcLog

__all__ = ["DiskWriter", "HeaderInfo", "UDPTransmit", "UDPVerbsTransmit"]

_MOST_IN_A_BATCH = 1024
_LOG_INTERVAL_S = 0.25


class HeaderInfo:
    """The fields that are the same in all the packets of a call. All start at 0."""

    def __init__(self) -> None:
        self.nsrc = self.nchan = self.chan0 = self.tuning = self.gain = self.decimation = 0

    def set_nsrc(self, nsrc: int) -> None:
        self.nsrc = nsrc

    def set_nchan(self, nchan: int) -> None:
        self.nchan = nchan

    def set_chan0(self, chan0: int) -> None:
        self.chan0 = chan0

    def set_tuning(self, tuning: int) -> None:
        self.tuning = tuning

    def set_gain(self, gain: int) -> None:
        self.gain = gain

    def set_decimation(self, decimation: int) -> None:
        self.decimation = decimation


def _field(name: str, value: Any, least: int = 0) -> int:
    if not least <= (number := operator.index(value)) < 2**63:
        raise ValueError(f"{name} is {value}, which no packet can hold")
    return number


class _Writer:
    _log_name = ""

    def __init__(self, fmt: str | bytes, socket: int | None, core: int | None) -> None:
        name = fmt.decode() if isinstance(fmt, bytes) else fmt
        self._engine = _native.PacketWriter(name, socket)
        if core not in (None, -1):
            affinity.set_core(core or 0)
        self._frame_count = self._npacket = 0
        self._rate = self._due_at = 0.0
        self._type_log = ProcLog(f"{self._log_name}/type")
        self._type_log.update({"type": name})
        self._stats_log = ProcLog(self._type_log.name.rpartition("/")[0] + "/stats")
        self._log_stats()

    def _log_stats(self) -> None:
        self._is_log_due = False
        nbyte = self._npacket * self._engine.payload_nbyte
        faults = dict.fromkeys(
            ("nmissing_bytes", "ninvalid", "ninvalid_bytes", "nlate", "nlate_bytes"), 0
        )
        self._stats_log.update(
            {"ngood_bytes": nbyte, "nvalid": self._npacket, "nvalid_bytes": nbyte, **faults}
        )

    def _deliver(self, packets: bytes) -> None:
        """For those that the engine has not sent itself."""

    def set_rate_limit(self, rate_limit: float) -> None:
        """In packets a second. 0 sets none."""
        if not rate_limit >= 0:
            raise ValueError(f"the rate limit is {rate_limit}, but cannot be negative")
        self._rate = rate_limit

    def reset_counter(self) -> None:
        """Starts the frame count of tbn, tbf and tbx from 0 again."""
        self._frame_count = 0

    def _pace(self, npacket: int) -> None:
        # A sleep that ran over is made up for, but a pause earns no burst.
        now = time.monotonic()
        self._due_at = max(self._due_at, now - 0.002) + npacket / self._rate
        time.sleep(max(0, self._due_at - now))

    def send(
        self,
        headerinfo: HeaderInfo,
        seq: int,
        seq_increment: int,
        src: int,
        src_increment: int,
        idata: Any,
    ) -> None:
        """Entry (i, j) of `idata`, [ntime, nsource, elements], becomes one packet.

        Its sequence value is seq + i seq_increment, and its source src + j src_increment.
        """
        view = view_of(wrapped(idata))
        self._engine.check(view)
        ntime, nsource, _ = view.shape
        fields = [
            _field(name, getattr(headerinfo, name))
            for name in ("nsrc", "nchan", "chan0", "tuning", "gain", "decimation")
        ]
        numbers = (
            _field("seq", seq),
            _field("seq_increment", seq_increment),
            _field("src", src),
            _field("src_increment", src_increment, -(2**31)),
        )
        batch = _native.Batch(*numbers, self._frame_count, *fields)
        step = (
            min(max(1, int(self._rate / 2000)), _MOST_IN_A_BATCH)
            if self._rate
            else _MOST_IN_A_BATCH
        )
        for begin in range(0, ntime * nsource, step):
            end = min(begin + step, ntime * nsource)
            self._deliver(self._engine.write(batch, view, begin, end))
            self._npacket += end - begin
            if self._rate:
                self._pace(end - begin)
        self._frame_count += ntime
        if not self._is_log_due:
            self._is_log_due = True
            timer = threading.Timer(_LOG_INTERVAL_S, self._log_stats)
            timer.daemon = True
            timer.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._log_stats()


class UDPTransmit(_Writer):
    """Through a connected socket. That nobody listens is no error."""

    _log_name = "udp_transmit"

    def __init__(self, fmt: str | bytes, sock: Any, core: int | None = None) -> None:
        super().__init__(fmt, sock.fileno(), core)


class UDPVerbsTransmit(UDPTransmit):
    """The same as UDPTransmit, after a notice."""

    _log_name = "udp_verbs_transmit"

    def __init__(self, fmt: str | bytes, sock: Any, core: int | None = None) -> None:
        notice_of_no_verbs()
        super().__init__(fmt, sock, core)


class DiskWriter(_Writer):
    """To a file that is open for writing bytes."""

    _log_name = "disk_writer"

    def __init__(self, fmt: str | bytes, fh: IO[Any], core: int | None = None) -> None:
        super().__init__(fmt, None, core)
        self._file = getattr(fh, "buffer", fh)
        # The stream of a text file goes with it.
        self._given_file = fh

    def _deliver(self, packets: bytes) -> None:
        rest = memoryview(packets)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._file.flush()
