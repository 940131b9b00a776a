"""A UDP socket for the capture and transmit classes."""

import contextlib
import socket
import struct
from typing import Self

from bifrost.address import Address, mtu_of

_BUFFER_NBYTE = 256 << 20
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33


class UDPSocket:
    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self.timeout: float | None = 0.0
        """The seconds of silence after which a capture's `recv` returns. 0 waits for ever."""
        self.promisc = False
        """Kept, but without effect."""
        self.sniffed: Address | None = None
        self.is_shut_down = False

    def _open(self, family: int) -> socket.socket:
        if self._socket is None:
            self._socket = socket.socket(family, socket.SOCK_DGRAM)
            self.is_shut_down = False
            for forced, asked in (
                (_SO_RCVBUFFORCE, socket.SO_RCVBUF),
                (_SO_SNDBUFFORCE, socket.SO_SNDBUF),
            ):
                try:
                    self._socket.setsockopt(socket.SOL_SOCKET, forced, _BUFFER_NBYTE)
                except PermissionError:
                    self._socket.setsockopt(socket.SOL_SOCKET, asked, _BUFFER_NBYTE)
        return self._socket

    def _opened(self) -> socket.socket:
        if self._socket is None:
            raise ValueError("the socket is closed, or has yet to be bound or connected")
        return self._socket

    def bind(self, local_addr: Address) -> None:
        """Listens there, beside any other socket that allows it, and joins a multicast group."""
        own = self._open(local_addr.family)
        # To share a port that the kernel chooses would let it choose one that is in use.
        own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, local_addr.port != 0)
        try:
            own.bind(local_addr.sockaddr)
            if local_addr.is_multicast:
                group = socket.inet_pton(own.family, local_addr.address)
                if own.family == socket.AF_INET:
                    own.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group + bytes(4))
                else:
                    request = group + struct.pack("I", local_addr.sockaddr[3])
                    own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
        except OSError as error:
            raise OSError(error.errno, f"cannot listen on {local_addr}: {error.strerror}") from None

    def connect(self, remote_addr: Address) -> None:
        self._open(remote_addr.family).connect(remote_addr.sockaddr)

    def sniff(self, local_addr: Address) -> None:
        """Names the address whose packets a UDPSniffer is to see."""
        self.sniffed = local_addr

    def shutdown(self) -> None:
        """Makes a capture's `recv` return, from any thread."""
        self.is_shut_down = True
        if self._socket is not None:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.is_shut_down = True
        if self._socket is not None:
            self._socket.close()
        self._socket = None

    def fileno(self) -> int:
        return self._opened().fileno()

    @property
    def port(self) -> int:
        """The local one, which the kernel chose if 0 was asked for."""
        return int(self._opened().getsockname()[1])

    @property
    def mtu(self) -> int:
        """Of the route to the address that it is connected to."""
        return mtu_of(self._opened())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
