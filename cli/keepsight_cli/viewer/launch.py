"""Starts a viewer from a command's options, and refuses those that would expose the cameras."""

import argparse
import asyncio
import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

from keepsight_cli.arguments.server import client_settings, own_token
from keepsight_cli.arguments.viewing import listen_errors, view_address
from keepsight_cli.errors import CommandError, UsageError, report
from keepsight_cli.viewer.app import create_app
from keepsight_cli.viewer.guards import same_site_only
from keepsight_cli.viewer.hosting import serve
from keepsight_cli.viewer.own_session import OwnSession
from keepsight_cli.viewer.visitors import Connect, Visitors, needs_token
from keepsight_client import AsyncClient, InvalidSettingsError, UnavailableError
from keepsight_server.network import Address

_ANSWER_SECONDS = 10.0  # less than the page waits, so that it can name the right fault


@listen_errors()
def server_viewer(arguments: argparse.Namespace) -> AbstractContextManager[str]:
    """The viewer of `keepsight view`. It yields its URL."""
    address = Address.parse(arguments.listen)
    https = _https(arguments)
    connect = _connector(arguments)
    # A host name that is not this machine's own means that a proxy brings in visitors.
    is_shared = not address.is_loopback or bool(arguments.allow_host)
    if not is_shared:
        default: AsyncClient | None = connect(own_token(arguments))
    elif arguments.no_sign_in:
        default, connect = _client_for_everyone(arguments, connect), _refuse_tokens
    else:
        default = None
        _check_sign_in(arguments, connect, is_private=bool(https) or address.is_loopback)
    guard = same_site_only([address.host, *arguments.allow_host], any_address=is_shared)
    return serve(create_app(guard, Visitors(connect, default)), address, https)


@contextmanager
def session_viewer(
    arguments: argparse.Namespace, server: str, session: OwnSession
) -> Iterator[str]:
    """The viewer of a command that feeds a session itself. It yields that session's URL."""
    address = view_address(arguments)
    if arguments.server:
        connect = _connector(arguments)
        visitors = Visitors(connect, connect(own_token(arguments)))
    else:
        visitors = Visitors(lambda token: AsyncClient(server, token=token), AsyncClient(server))
    guard = same_site_only([address.host], any_address=False)
    with serve(create_app(guard, visitors, session), address, None) as url:
        yield f"{url}#/?{urlencode({'session': session.id})}"


def _connector(arguments: argparse.Namespace) -> Connect:
    settings: dict[str, Any] = client_settings(arguments) | {
        "timeout": _ANSWER_SECONDS,
        "reconnect_timeout": _ANSWER_SECONDS,
    }
    return lambda token: AsyncClient(**settings, token=token)


def _client_for_everyone(arguments: argparse.Namespace, connect: Connect) -> AsyncClient:
    if own_token(arguments) or arguments.tls_cert:
        raise CommandError(
            "--no-sign-in would give every visitor the rights of the viewer's own token or "
            "certificate; leave out one or the other"
        )
    with suppress(UnavailableError):
        if asyncio.run(needs_token(connect(None))):
            raise CommandError(f"{arguments.server} wants tokens, so leave out --no-sign-in")
    return connect(None)


def _refuse_tokens(_: str | None) -> AsyncClient:
    raise InvalidSettingsError("this viewer takes no tokens; start it without --no-sign-in")


def _check_sign_in(arguments: argparse.Namespace, connect: Connect, is_private: bool) -> None:
    # A server that is not up yet is asked again at each sign-in.
    with suppress(UnavailableError):
        if not asyncio.run(needs_token(connect(None))):
            raise CommandError(
                f"refusing to share the viewer, since {arguments.server} has no tokens to sign in "
                "with; start it with --tokens-file, or pass --no-sign-in"
            )
    if not (is_private or arguments.insecure):
        raise CommandError(
            f"refusing to take tokens on {arguments.listen} without HTTPS; "
            "set --https-cert and --https-key, or pass --insecure"
        )
    connect("token")  # raises if visitors' tokens would reach the server unencrypted
    if own_token(arguments):
        report("the viewer's own token is not used, since each visitor signs in with theirs")


def _https(arguments: argparse.Namespace) -> ssl.SSLContext | None:
    if not (arguments.https_cert or arguments.https_key):
        return None
    if not (arguments.https_cert and arguments.https_key):
        raise UsageError("HTTPS needs both --https-cert and --https-key")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(arguments.https_cert, arguments.https_key, password="")
    except OSError as error:
        raise CommandError(
            "--https-cert and --https-key must be PEM files, and the key unencrypted and the "
            f"certificate's own: {error.strerror}"
        ) from error
    return context
