"""What every relay offers. It belongs to the event loop."""

import asyncio
import secrets
from collections.abc import Callable

# Past this many bytes that wait to be sent, further messages are dropped.
MAX_BACKLOG_BYTES = 16 << 20
_ADDRESS_BYTES = 12


class Relay:
    """Messages to one address arrive in order, or not at all. Sending never waits.

    This class alone serves a worker that shares its store with no other.
    """

    def __init__(self) -> None:
        self.address = secrets.token_hex(_ADDRESS_BYTES)
        """Where other workers reach this one, once it has started."""
        self.on_message: Callable[[bytes], None] = lambda _: None

    async def start(self) -> None:
        """Begins to receive."""

    async def close(self) -> None:
        """Sends what waits, if that is quick, and stops."""

    def send(self, address: str, message: bytes) -> None:
        if address == self.address:
            self._deliver(message)
        else:
            self._send_to_other(address, message)

    def _send_to_other(self, address: str, message: bytes) -> None:
        """There is no other."""

    def _deliver(self, message: bytes) -> None:
        # As a callback of its own, so that a fault in the receiver does not break the connection.
        asyncio.get_running_loop().call_soon(self.on_message, message)
