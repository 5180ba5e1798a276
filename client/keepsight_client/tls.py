"""The settings of an encrypted connection."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class TLS:
    """PEM files for an encrypted connection. `TLS()` trusts the public authorities."""

    ca: str | os.PathLike[str] | None = None
    """The authority that signed the server's certificate."""
    certificate: str | os.PathLike[str] | None = None
    """This client's certificate, for mutual TLS."""
    key: str | os.PathLike[str] | None = None
    """The private key of that certificate."""
    server_name: str | None = None
    """The name in the server's certificate, when it is not the host that is dialled."""
