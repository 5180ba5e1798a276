"""The options of every command that talks to a server."""

import argparse
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from keepsight_cli.errors import CommandError
from keepsight_client import TLS, Client, KeepsightError

DEFAULT_SERVER = "localhost:50051"
_CALL_TIMEOUT_SECONDS = 30.0
_CONNECT_TIMEOUT_SECONDS = 2.0  # a mistyped address should fail soon


def add_server_options(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Add `--server` and the credentials. With no default, the command embeds a server."""
    group = parser.add_argument_group("server")
    group.add_argument(
        "--server",
        metavar="HOST:PORT",
        default=os.environ.get("KEEPSIGHT_SERVER") or default,
        help=f"default: $KEEPSIGHT_SERVER, or else {default or 'a server inside this process'}",
    )
    group.add_argument(
        "--token-file",
        metavar="FILE",
        type=Path,
        help="a file that holds the bearer token; default: $KEEPSIGHT_TOKEN",
    )
    group.add_argument("--tls", action="store_true", help="use TLS; the next four imply it")
    group.add_argument("--tls-ca", metavar="FILE", help="the authority that signed the server")
    group.add_argument("--tls-cert", metavar="FILE", help="this client's certificate")
    group.add_argument("--tls-key", metavar="FILE", help="the key of that certificate")
    group.add_argument("--tls-name", metavar="NAME", help="the name in the server's certificate")
    group.add_argument(
        "--insecure", action="store_true", help="send the token to another machine without TLS"
    )


def credential_files(arguments: argparse.Namespace) -> list[Path | str | None]:
    return [arguments.token_file, arguments.tls_ca, arguments.tls_cert, arguments.tls_key]


@contextmanager
def connect(arguments: argparse.Namespace, tracking: bool = False) -> Iterator[Client]:
    """A client of `--server`, or else of an embedded server. `tracking` warms up its tracker."""
    with ExitStack() as stack:
        if arguments.server:
            client = Client(**client_settings(arguments), token=own_token(arguments))
        else:
            from keepsight_server.process.embedded import embedded_server
            from keepsight_trackers import DEFAULT_TRACKER

            tracker = (arguments.tracker or DEFAULT_TRACKER) if tracking else None
            client = Client(stack.enter_context(embedded_server(tracker=tracker)))
        yield stack.enter_context(client)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Report the SDK's errors as the command's own."""
    try:
        yield
    except KeepsightError as error:
        raise CommandError(str(error)) from error


def own_token(arguments: argparse.Namespace) -> str | None:
    if arguments.token_file:
        path: Path = arguments.token_file
        return path.read_text(encoding="utf-8-sig", errors="replace")
    return os.environ.get("KEEPSIGHT_TOKEN") or None


def client_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """How to reach `--server`, apart from the token."""
    tls = TLS(arguments.tls_ca, arguments.tls_cert, arguments.tls_key, arguments.tls_name)
    return {
        "address": arguments.server,
        "tls": tls if arguments.tls or tls != TLS() else False,
        "insecure": arguments.insecure,
        "timeout": getattr(arguments, "timeout", _CALL_TIMEOUT_SECONDS),
        "connect_timeout": _CONNECT_TIMEOUT_SECONDS,
    }
