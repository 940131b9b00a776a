"""Network addresses."""

import ipaddress
import socket
from typing import Any

_MTU_OPTIONS = {socket.AF_INET: (socket.IPPROTO_IP, 14), socket.AF_INET6: (socket.IPPROTO_IPV6, 24)}


def mtu_of(connected: socket.socket) -> int:
    return connected.getsockopt(*_MTU_OPTIONS[connected.family])


class Address:
    """A host and a UDP port. A name that has both kinds of address means IPv4."""

    def __init__(self, address: str | bytes, port: int, family: int | None = None) -> None:
        host = address.decode() if isinstance(address, bytes) else address
        if not 0 <= port <= 65535:
            raise ValueError(f"the port is {port}, but must be from 0 to 65535")
        try:
            found = socket.getaddrinfo(
                host or None, int(port), family or 0, socket.SOCK_DGRAM, flags=socket.AI_PASSIVE
            )
        except socket.gaierror as error:
            raise socket.gaierror(
                error.errno, f"cannot find the host {host!r}: {error.strerror}"
            ) from None
        chosen = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self.family = chosen[0]
        self.sockaddr: tuple[Any, ...] = chosen[4]
        self.address = str(self.sockaddr[0])
        self.port = int(self.sockaddr[1])

    @property
    def is_multicast(self) -> bool:
        return ipaddress.ip_address(self.address).is_multicast

    @property
    def mtu(self) -> int:
        """Of the route to it. Nothing is sent."""
        with socket.socket(self.family, socket.SOCK_DGRAM) as probe:
            probe.connect(self.sockaddr)
            return mtu_of(probe)

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"

    def __repr__(self) -> str:
        return f"Address({self.address!r}, {self.port})"
