"""TLS, tokens, and the principal behind a call."""

import hashlib
import re
import ssl
from pathlib import Path
from typing import Any

import grpc

from ..errors import Reason, Refusal, StartupError
from ..network import Address
from ..settings import Settings

ANONYMOUS = "anonymous"

Context = grpc.aio.ServicerContext[Any, Any]


class Access:
    """Reads the secrets once, so that a replaced worker gets the ones that were checked."""

    def __init__(self, settings: Settings) -> None:
        self._principals = _read_tokens(settings)
        self._certificate = _read(settings.tls_cert)
        self._key = _read(settings.tls_key)
        self._client_authority = _read(settings.tls_client_ca)
        _check_tls(settings)
        if not settings.insecure:
            self._check_exposure(Address.parse(settings.listen))

    @property
    def has_several_principals(self) -> bool:
        """Whether callers can have different names."""
        if self._principals:
            return len(set(self._principals.values())) > 1
        return bool(self._client_authority)

    def credentials(self) -> grpc.ServerCredentials | None:
        if not self._certificate:
            return None
        return grpc.ssl_server_credentials(
            [(self._key, self._certificate)],
            self._client_authority or None,
            require_client_auth=bool(self._client_authority),
        )

    def principal(self, context: Context) -> str:
        """Names the caller: by token if there are tokens, or else by certificate."""
        if self._principals:
            header = str(dict(context.invocation_metadata() or ()).get("authorization", ""))
            scheme, _, token = header.partition(" ")
            name = self._principals.get(_digest(token)) if scheme.lower() == "bearer" else None
            problem = "the token is missing or unknown; send 'authorization: Bearer TOKEN'"
        elif self._client_authority:
            name = next((identity.decode() for identity in context.peer_identities() or ()), None)
            problem = "the client certificate has no subject alternative name or common name"
        else:
            return ANONYMOUS
        if not name:
            raise Refusal(Reason.UNAUTHENTICATED, problem)
        return name

    def _check_exposure(self, address: Address) -> None:
        if address.is_loopback or self._client_authority:
            return
        if not self._principals:
            raise StartupError(
                f"refusing to listen on {address} without authentication; "
                "set --tokens-file or --tls-client-ca, or pass --insecure"
            )
        if not self._certificate:
            raise StartupError(
                f"refusing to take tokens on {address} without TLS; "
                "set --tls-cert and --tls-key, or pass --insecure"
            )


def _digest(token: str) -> bytes:
    # Looking up a digest takes a time that says nothing about the token.
    return hashlib.sha256(token.strip().encode()).digest()


def _read(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path else b""
    except OSError as error:
        raise StartupError(f"cannot read {path}: {error.strerror}") from error


def _read_tokens(settings: Settings) -> dict[bytes, str]:
    try:
        entries = _read(settings.tokens_file).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise StartupError(f"{settings.tokens_file} is not UTF-8 text; save it as UTF-8") from None
    if settings.tokens:
        entries += settings.tokens.get_secret_value().replace(",", "\n").splitlines()
    principals: dict[bytes, str] = {}
    for number, entry in enumerate(map(str.strip, entries), 1):
        if not entry or entry.startswith("#"):
            continue
        name, _, token = map(str.strip, entry.partition(":"))
        if not (name and re.fullmatch("[!-~]+", token)):
            raise StartupError(
                f"token entry {number} is not PRINCIPAL:TOKEN, with one word of ASCII as the token"
            )
        if principals.setdefault(_digest(token), name) != name:
            raise StartupError(f"token entry {number} repeats another principal's token")
    if not principals and (settings.tokens_file or settings.tokens):
        raise StartupError("no tokens were found; write one PRINCIPAL:TOKEN a line")
    return principals


def _check_tls(settings: Settings) -> None:
    """gRPC would report a bad certificate only as a failure to bind."""
    if not (settings.tls_cert or settings.tls_key or settings.tls_client_ca):
        return
    if not (settings.tls_cert and settings.tls_key):
        raise StartupError("TLS needs both --tls-cert and --tls-key")
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
    except ssl.SSLError as error:
        raise StartupError(
            f"the TLS files must be PEM, and the key unencrypted and the certificate's own: {error}"
        ) from error
