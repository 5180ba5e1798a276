"""Listening addresses."""

import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from .errors import StartupError

# Elsewhere SO_REUSEPORT exists but sends every connection to one listener.
KERNEL_BALANCES = sys.platform == "linux"
_MAX_PORT = 65535


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, _, port = text.strip().rpartition(":")
        if not host or not port.isdecimal() or int(port) > _MAX_PORT:
            raise StartupError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:50051")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def is_loopback(self) -> bool:
        with explain_listen_errors(self):
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)


@contextmanager
def explain_listen_errors(address: Address) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StartupError(
            f"cannot listen on {address}: {error.strerror}; "
            "stop what is using it or choose another address"
        ) from error


@contextmanager
def reserve(address: Address) -> Iterator[Address]:
    """Holds a port for workers that share it, and yields it (port 0 becomes a real one).

    Sharing is also what would let a second server join silently. So first bind without it, which
    fails on a taken port, and then stay bound, so that the same test fails for the next server.
    """
    with socket.socket(address.family) as holder:
        with explain_listen_errors(address):
            with socket.socket(address.family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
                address = address._replace(port=probe.getsockname()[1])
            if KERNEL_BALANCES:
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                holder.bind(address)
        yield address
