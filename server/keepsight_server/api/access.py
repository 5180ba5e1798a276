"""TLS, tokens, and the principal behind a call."""

import hashlib
import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import Reason, Refusal, StartupError
from ..network import Address
from ..settings import Settings

if TYPE_CHECKING:  # the supervisor reads the secrets, and has no other use for gRPC
    import grpc

ANONYMOUS = "anonymous"
_TOKEN = re.compile(r"(?P<token>[!-~]+)(?P<read_only>\s+read-only)?")

type Context = "grpc.aio.ServicerContext[Any, Any]"


class Caller(NamedTuple):
    principal: str
    read_only: bool = False

    def check_may_change(self) -> None:
        if self.read_only:
            raise Refusal(Reason.READ_ONLY, "the token is read-only, so it may only look")


class Access:
    """Reads the secrets once, so that a replaced worker gets the ones that were checked."""

    def __init__(self, settings: Settings) -> None:
        self._callers = _read_tokens(settings)
        self._certificate = _read(settings.tls_cert)
        self._key = _read(settings.tls_key)
        self._client_authority = _read(settings.tls_client_ca)
        _check_tls(settings)
        if not settings.insecure:
            self._check_exposure(Address.parse(settings.listen))

    @property
    def has_several_principals(self) -> bool:
        """Whether callers can have different names."""
        if self._callers:
            return len({each.principal for each in self._callers.values()}) > 1
        return bool(self._client_authority)

    def credentials(self) -> grpc.ServerCredentials | None:
        import grpc

        if not self._certificate:
            return None
        return grpc.ssl_server_credentials(
            [(self._key, self._certificate)],
            self._client_authority or None,
            require_client_auth=bool(self._client_authority),
        )

    def caller(self, context: Context) -> Caller:
        """Names the caller: by token if there are tokens, or else by certificate."""
        if self._callers:
            header = str(dict(context.invocation_metadata() or ()).get("authorization", ""))
            scheme, _, token = header.partition(" ")
            caller = self._callers.get(_digest(token)) if scheme.lower() == "bearer" else None
            problem = "the token is missing or unknown; send 'authorization: Bearer TOKEN'"
        elif self._client_authority:
            name = next((identity.decode() for identity in context.peer_identities() or ()), None)
            caller = Caller(name) if name else None
            problem = "the client certificate has no subject alternative name or common name"
        else:
            return Caller(ANONYMOUS)
        if caller is None:
            raise Refusal(Reason.UNAUTHENTICATED, problem)
        return caller

    def _check_exposure(self, address: Address) -> None:
        if address.is_loopback or self._client_authority:
            return
        if not self._callers:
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


def _read_tokens(settings: Settings) -> dict[bytes, Caller]:
    try:
        entries = _read(settings.tokens_file).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise StartupError(f"{settings.tokens_file} is not UTF-8 text; save it as UTF-8") from None
    if settings.tokens:
        entries += settings.tokens.get_secret_value().replace(",", "\n").splitlines()
    callers: dict[bytes, Caller] = {}
    for number, entry in enumerate(map(str.strip, entries), 1):
        if not entry or entry.startswith("#"):
            continue
        name, _, rest = map(str.strip, entry.partition(":"))
        parts = _TOKEN.fullmatch(rest)
        if not (name and parts):
            raise StartupError(
                f"token entry {number} is not PRINCIPAL:TOKEN or PRINCIPAL:TOKEN read-only, "
                "with one word of ASCII as the token"
            )
        caller = Caller(name, bool(parts["read_only"]))
        if callers.setdefault(_digest(parts["token"]), caller) != caller:
            raise StartupError(
                f"token entry {number} repeats a token for another principal, or with other rights"
            )
    if not callers and (settings.tokens_file or settings.tokens):
        raise StartupError("no tokens were found; write one PRINCIPAL:TOKEN a line")
    return callers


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
