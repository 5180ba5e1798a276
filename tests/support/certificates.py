"""A throwaway authority, with certificates for a loopback server and for clients."""

from pathlib import Path
from typing import NamedTuple

import trustme


class Certificates(NamedTuple):
    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path
    other_client_cert: Path
    other_client_key: Path


def make_certificates(folder):
    """The clients are named alice.example and bob.example."""
    authority = trustme.CA()
    parts = [authority.cert_pem]
    for names in (("localhost", "127.0.0.1"), ("alice.example",), ("bob.example",)):
        issued = authority.issue_cert(*names)
        parts += [issued.cert_chain_pems[0], issued.private_key_pem]
    files = Certificates(*(Path(folder) / f"{name}.pem" for name in Certificates._fields))
    for part, file in zip(parts, files, strict=True):
        part.write_to_path(str(file))
    return files
