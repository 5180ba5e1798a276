"""Whose rights a request has: those of the token that signed in, or else the viewer's own."""

import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import hdrs, web

from keepsight_client import AsyncClient, AuthenticationError, InvalidSettingsError

Connect = Callable[[str | None], AsyncClient]

_SIGN_IN_SECONDS = 12 * 3600
_MAX_SIGN_INS_PER_TOKEN = 256
_KEY_BYTES = 32


@dataclass(frozen=True)
class _SignIn:
    token: str = field(repr=False)
    client: AsyncClient
    expiry: float


class Visitors:
    """Tokens stay in this process's memory. A browser holds only a random key, in a cookie."""

    def __init__(self, connect: Connect, default: AsyncClient | None) -> None:
        """`connect` makes a client for a token. `default` serves those who have not signed in."""
        self._connect = connect
        self._default = default
        self._sign_ins: dict[str, _SignIn] = {}

    def client_for(self, request: web.Request) -> AsyncClient:
        if sign_in := self._sign_in_of(request):
            return sign_in.client
        if self._default is None:
            raise AuthenticationError("sign in first")
        return self._default

    def has_signed_in(self, request: web.Request) -> bool:
        return self._sign_in_of(request) is not None

    async def sign_in(self, request: web.Request, token: str, response: web.Response) -> None:
        if not await needs_token(self._connect(None)):
            # It would take any word for a token, and grant the rights of the viewer's certificate.
            raise InvalidSettingsError("the server has no tokens, so nobody can sign in")
        client = self._connect(token)
        await client.get_caller()
        self._forget(request)
        self._make_room(token)
        key = secrets.token_urlsafe(_KEY_BYTES)
        self._sign_ins[key] = _SignIn(token, client, time.time() + _SIGN_IN_SECONDS)
        is_https = request.headers[hdrs.ORIGIN].startswith("https:")
        response.set_cookie(
            _cookie_name(request), key, httponly=True, samesite="Strict", secure=is_https
        )

    def sign_out(self, request: web.Request, response: web.Response) -> None:
        self._forget(request)
        response.del_cookie(_cookie_name(request))

    def _sign_in_of(self, request: web.Request) -> _SignIn | None:
        sign_in = self._sign_ins.get(request.cookies.get(_cookie_name(request), ""))
        return sign_in if sign_in and time.time() < sign_in.expiry else None

    def _forget(self, request: web.Request) -> None:
        self._sign_ins.pop(request.cookies.get(_cookie_name(request), ""), None)

    def _make_room(self, token: str) -> None:
        """The limit is for each token, so that nobody can crowd out other people."""
        same = [key for key, each in self._sign_ins.items() if each.token == token]
        expired = [key for key, each in self._sign_ins.items() if each.expiry <= time.time()]
        for key in {*same[: 1 - _MAX_SIGN_INS_PER_TOKEN], *expired}:
            del self._sign_ins[key]


async def needs_token(client_without_one: AsyncClient) -> bool:
    try:
        await client_without_one.get_caller()
    except AuthenticationError:
        return True
    return False


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies between a host's ports, so each viewer needs a name of its own."""
    return "keepsight-" + re.sub(r"[^a-z0-9]", "-", request.host.lower())
