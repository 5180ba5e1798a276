"""The text of a lease: `SERIAL.RANDOM@RELAY:HOLDER`.

Serials rise with each new lease on a session. They tell a store that has gone back to an older
save from one in which another client has taken the session. RELAY is the address at which other
workers reach the one that has the lease.
"""

import secrets
import time
from urllib.parse import quote, unquote

_RANDOM_BYTES = 8


def new_lease(holder_id: str, relay_address: str, replacing: str = "") -> str:
    unique = f"{next_serial(replacing)}.{secrets.token_hex(_RANDOM_BYTES)}"
    return f"{unique}@{quote(relay_address)}:{holder_id}"


def next_serial(lease: str) -> int:
    # The time also puts it after any lease that the store has forgotten.
    return max(time.time_ns() // 1000, (serial_of(lease) or 0) + 1)


def serial_of(lease: str) -> int | None:
    """Returns None for a lease that was written without one."""
    serial, dot, _ = lease.partition(":")[0].partition(".")
    return int(serial) if dot else None


def holder_of(lease: str) -> str:
    return lease.partition(":")[2]


def relay_address_of(lease: str) -> str:
    """It is empty in a lease of release 0.1.0."""
    return unquote(lease.partition(":")[0].partition("@")[2])
