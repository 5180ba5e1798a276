"""The server's address and the client's credentials."""

import ipaddress
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import grpc

from keepsight_client.common.redaction import redact
from keepsight_client.errors import InvalidSettingsError
from keepsight_client.tls import TLS

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+))(?P<port>:\d{1,5})?")
_DEFAULT_PORT = 50051
_CHANNEL_OPTIONS = {
    # Without this, channels share one connection, and all sessions land on one worker.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.max_receive_message_length": -1,
    # Pings notice a server that has gone without closing the connection, within 15 s.
    "grpc.keepalive_time_ms": 5_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    # Despite its name, this is how long one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 5_000,
    # The SDK does its own resending, so gRPC need not keep copies of frames.
    "grpc.enable_retries": 0,
}


class Endpoint:
    """Checks the address and credentials once, and opens channels with them."""

    def __init__(self, address: str, tls: TLS | None, token: str | None, insecure: bool) -> None:
        parts = _ADDRESS.fullmatch(address.strip())
        if parts is None:
            raise InvalidSettingsError(f"a server's address is HOST:PORT, not '{redact(address)}'")
        self.address = parts.group() + ("" if parts["port"] else f":{_DEFAULT_PORT}")
        local = _is_loopback(parts["v6"] or parts["host"])
        if token is not None and not (tls or local or insecure):
            raise InvalidSettingsError(
                f"the token would travel to {self.address} unencrypted; use TLS, "
                "or allow it with the insecure option"
            )
        self.metadata = () if token is None else (("authorization", _bearer(token)),)
        self._credentials = _credentials(tls) if tls else None
        options: dict[str, int | str] = {
            **_CHANNEL_OPTIONS,
            "grpc.enable_http_proxy": int(not local),
        }
        if tls and tls.server_name:
            options["grpc.ssl_target_name_override"] = tls.server_name
        self._options = options

    def channel(self, api: Any, extra_options: Mapping[str, int] | None = None) -> Any:
        """A channel with a connection of its own, from the module `grpc` or `grpc.aio`."""
        options = list({**self._options, **(extra_options or {})}.items())
        if self._credentials is None:
            return api.insecure_channel(self.address, options)
        return api.secure_channel(self.address, self._credentials, options)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _bearer(token: str) -> str:
    # Checked here because gRPC's own complaint would quote the token.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise InvalidSettingsError("a token is one word of printable ASCII")
    return f"Bearer {token.strip()}"


def _credentials(tls: TLS) -> grpc.ChannelCredentials:
    if (tls.certificate is None) != (tls.key is None):
        raise InvalidSettingsError("mutual TLS needs both a certificate and its key")
    return grpc.ssl_channel_credentials(*map(_read_pem, (tls.ca, tls.key, tls.certificate)))


def _read_pem(path: str | os.PathLike[str] | None) -> bytes | None:
    if path is None:
        return None
    if "-----BEGIN" in str(path):
        raise InvalidSettingsError("TLS takes the paths of PEM files, not their contents")
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InvalidSettingsError(f"cannot read {path}: {error.strerror}") from error
    if b"-----BEGIN" not in content:
        raise InvalidSettingsError(f"{path} is not a PEM file")
    return content
